/* Errors that carry their context to the user, and the one way to print or log a line. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Library code fills an error and returns a negative errno; only a command prints it. */
struct error {
    char text[512];
};

/* Both return `code`, a negative errno. error_errno adds that errno's description. */
int error_set(struct error *error, int code, const char *format, ...) __attribute__((format(printf, 3, 4)));
int error_errno(struct error *error, int code, const char *format, ...) __attribute__((format(printf, 3, 4)));

/* Prints "headroom: ..." on stderr as one write of one line, whatever the arguments hold. */
void message_print(const char *format, ...) __attribute__((format(printf, 1, 2)));
void message_write(int fd, const char *text);

/* Appends to the string in an array, cutting off what does not fit. */
#define TEXT_ADD(array, ...) text_add(array, sizeof(array), __VA_ARGS__)
void text_add(char *text, size_t size, const char *format, ...) __attribute__((format(printf, 3, 4)));

/* Returns the length of the printable UTF-8 character that starts the text, and sets its code. 0 if there is
 * none. */
size_t text_decode(const char *text, uint32_t *code);

/* Replaces control characters and bytes that are not UTF-8 with '?', so that users' text stays text. */
char *text_make_printable(char *text);

/* Sends one line to the system's log. syslog(3) would wait for a daemon that is behind, which a supervisor
 * must never do. */
void syslog_send(bool is_warning, const char *format, ...) __attribute__((format(printf, 2, 3)));
