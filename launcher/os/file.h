/* Small files such as those of /proc and cgroups. Everything returns a negative errno on
 * failure. A path is relative to `folder_fd`, which may be AT_FDCWD. */
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Reads up to size - 1 bytes as a string, and returns their number. */
ssize_t file_read(int folder_fd, const char *path, char *text, size_t size);
ssize_t file_reread(int fd, char *text, size_t size);

/* Reads a file that holds one number. "max" and negative numbers give UINT64_MAX. */
int file_read_number(int folder_fd, const char *path, uint64_t *number);

/* Writes to an existing file in one call. */
int file_write(int folder_fd, const char *path, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
int file_rewrite(int fd, const char *format, ...) __attribute__((format(printf, 2, 3)));

int file_write_all(int fd, const void *bytes, size_t size);

/* Finds the line "KEY NUMBER" or "KEY: NUMBER" in a file's text. */
bool file_find_field(const char *text, const char *key, uint64_t *number);

/* The same, with 0 for a missing key. */
uint64_t file_field(const char *text, const char *key);
