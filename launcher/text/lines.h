/* The lines of a file, plain or gzip, whichever way they end. "-" is stdin. */
#pragma once

#include "text/message.h"
#include <stdbool.h>

#define LINES_MAX_BYTES (16 << 20)

struct lines;

int lines_open(struct lines **lines, const char *path, struct error *error);

/* Reads a copy of the text, which messages call `name`. */
int lines_open_text(struct lines **lines, const char *name, const char *text, struct error *error);
void lines_close(struct lines **lines);

/* Gives the next line that is not blank, without its ending. Returns 1, or 0 at the end of the file.
 * The caller may change the line, which lasts until the next call. */
int lines_next(struct lines *lines, char **line, struct error *error);

/* From now on NUL bytes after the first line, which a crash leaves in a log, read as "?". */
void lines_accept_damage(struct lines *lines);

/* The share of the file read so far, or 0 for a pipe. */
double lines_share(const struct lines *lines);

size_t lines_number(const struct lines *lines);
const char *lines_path(const struct lines *lines);

/* Fills an error that names the file and the current line, and returns -EINVAL. */
int lines_refuse(const struct lines *lines, struct error *error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
