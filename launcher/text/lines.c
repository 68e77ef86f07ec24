#include "text/lines.h"

#include "os/cleanup.h"
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#define CHUNK_BYTES (64 << 10)

struct lines {
    const char *path;
    gzFile file;
    off_t file_bytes;
    char *buffer, *line;
    size_t capacity, start, end; /* buffer[start..end] is not yet given out, and is followed by a NUL */
    size_t number;
    bool at_end, accepts_damage;
};

int lines_open(struct lines **lines, const char *path, struct error *error) {
    bool is_stdin = strcmp(path, "-") == 0;
    AUTO_CLOSE int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_errno(error, -errno, "cannot read %s", path);
    struct lines *opened = calloc(1, sizeof *opened);
    if (!opened || !(opened->buffer = calloc(1, 1)) || !(opened->file = gzdopen(fd, "rb"))) {
        lines_close(&opened);
        return error_errno(error, -ENOMEM, "cannot read %s", path);
    }
    fd_take(&fd);
    gzbuffer(opened->file, CHUNK_BYTES);
    opened->path = is_stdin ? "stdin" : path;
    opened->file_bytes = S_ISREG(status.st_mode) ? status.st_size : 0;
    *lines = opened;
    return 0;
}

int lines_open_text(struct lines **lines, const char *name, const char *text, struct error *error) {
    if (!(*lines = malloc(sizeof **lines)))
        return error_errno(error, -ENOMEM, "cannot read %s", name);
    **lines = (struct lines){name, .buffer = strdup(text), .end = strlen(text), .at_end = true};
    return (*lines)->buffer ? 0 : error_errno(error, -ENOMEM, "cannot read %s", name);
}

void lines_close(struct lines **lines) {
    if (!*lines)
        return;
    if ((*lines)->file)
        gzclose((*lines)->file);
    free((*lines)->buffer);
    free(*lines);
    *lines = NULL;
}

static int make_room(struct lines *lines) {
    lines->end -= lines->start;
    if (lines->start > 0)
        memmove(lines->buffer, lines->buffer + lines->start, lines->end + 1);
    lines->start = 0;
    if (lines->end + CHUNK_BYTES < lines->capacity)
        return 0;
    size_t capacity = 2 * (lines->end + CHUNK_BYTES);
    char *buffer = realloc(lines->buffer, capacity);
    if (!buffer)
        return -ENOMEM;
    lines->buffer = buffer;
    lines->capacity = capacity;
    return 0;
}

static int read_chunk(struct lines *lines, struct error *error) {
    if (make_room(lines) < 0)
        return error_errno(error, -ENOMEM, "cannot read %s", lines->path);
    char *chunk = lines->buffer + lines->end;
    int length = gzread(lines->file, chunk, CHUNK_BYTES), code = Z_OK;
    if (length <= 0)
        gzerror(lines->file, &code);
    if (code == Z_ERRNO)
        return error_errno(error, -errno, "cannot read %s", lines->path);
    if (code != Z_OK)
        return error_set(error, -EINVAL, "%s: the gzip data is %s after line %zu", lines->path,
                         code == Z_BUF_ERROR ? "cut short" : "damaged", lines->number);
    char *nul = memchr(chunk, '\0', (size_t)length);
    if (nul && lines->accepts_damage && (lines->number > 0 || strpbrk(chunk, "\r\n")))
        for (; nul; nul = memchr(nul, '\0', (size_t)(chunk + length - nul)))
            *nul = '?';
    if (nul)
        return error_set(
            error, -EINVAL,
            "%s holds NUL bytes, as UTF-16 and binary files do: save it as UTF-8 text, plain or gzip",
            lines->path);
    chunk[length] = '\0';
    lines->end += (size_t)length;
    lines->at_end = length == 0;
    return 0;
}

/* Reads on until the buffer holds the whole line and what follows a CR, and measures the line. */
static int measure_line(struct lines *lines, size_t *length, struct error *error) {
    for (*length = 0;;) {
        *length += strcspn(lines->buffer + lines->start + *length, "\r\n");
        if (*length > LINES_MAX_BYTES)
            return error_set(error, -E2BIG, "%s:%zu: the line is longer than the limit of %d MiB",
                             lines->path, lines->number + 1, LINES_MAX_BYTES >> 20);
        if (lines->at_end || lines->start + *length + 1 < lines->end)
            return 0;
        int result = read_chunk(lines, error);
        if (result < 0)
            return result;
    }
}

static int advance(struct lines *lines, struct error *error) {
    size_t length;
    int result = measure_line(lines, &length, error);
    if (result < 0 || lines->start == lines->end)
        return result;
    char *line = lines->buffer + lines->start;
    lines->start += length + (line[length] != '\0') + (line[length] == '\r' && line[length + 1] == '\n');
    line[length] = '\0';
    lines->line = strncmp(line, "\xef\xbb\xbf", 3) == 0 ? line + 3 : line;
    lines->number++;
    return 1;
}

int lines_next(struct lines *lines, char **line, struct error *error) {
    int result = advance(lines, error);
    while (result > 0 && lines->line[strspn(lines->line, " \t\x1a")] == '\0')
        result = advance(lines, error);
    *line = lines->line;
    return result;
}

void lines_accept_damage(struct lines *lines) {
    lines->accepts_damage = true;
}

double lines_share(const struct lines *lines) {
    return lines->file_bytes > 0 ? (double)gzoffset(lines->file) / (double)lines->file_bytes : 0;
}

size_t lines_number(const struct lines *lines) {
    return lines->number;
}

const char *lines_path(const struct lines *lines) {
    return lines->path;
}

int lines_refuse(const struct lines *lines, struct error *error, const char *format, ...) {
    char text[sizeof error->text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return error_set(error, -EINVAL, "%s:%zu: %s", lines->path, lines->number, text);
}
