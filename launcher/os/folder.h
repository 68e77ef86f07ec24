/* Folders. A path is relative to `parent_fd`, which may be AT_FDCWD. */
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <sys/types.h>

/* A descriptor that serves only to reach what is below, or -1. */
int folder_open(int parent_fd, const char *path);

/* A listing, or NULL. `flags` may add O_NOFOLLOW. */
DIR *folder_list(int parent_fd, const char *path, int flags);

/* Creates a folder and any missing parents. Returns 0 or a negative errno. */
int folder_create(const char *path, mode_t mode);

/* Opens a folder that is no link, and makes it first if `mode` is not 0. Returns a descriptor or a negative
 * errno. */
int subfolder_open(int parent_fd, const char *name, mode_t mode);

/* Acts on each entry whose name matches a shell pattern. Returns the first error; a missing folder is none.
 */
typedef int file_action(int folder_fd, const char *name);
int folder_each_match(int parent_fd, const char *path, const char *pattern, file_action *act);

/* A file_action. It is no error if the file has gone, or is a folder. */
int file_remove(int folder_fd, const char *name);
