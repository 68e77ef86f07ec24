#include "os/file.h"

#include "os/cleanup.h"
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>

ssize_t file_reread(int fd, char *text, size_t size) {
    text[0] = '\0';
    ssize_t length = pread(fd, text, size - 1, 0);
    if (length < 0)
        return -errno;
    text[length] = '\0';
    return length;
}

ssize_t file_read(int folder_fd, const char *path, char *text, size_t size) {
    text[0] = '\0';
    AUTO_CLOSE int fd = openat(folder_fd, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd < 0 ? -errno : file_reread(fd, text, size);
}

int file_read_number(int folder_fd, const char *path, uint64_t *number) {
    char text[64], *end;
    ssize_t length = file_read(folder_fd, path, text, sizeof text);
    if (length < 0)
        return (int)length;
    if (text[0] == '-' || strncmp(text, "max", 3) == 0) {
        *number = UINT64_MAX;
        return 0;
    }
    uint64_t value = strtoull(text, &end, 10);
    if (end == text)
        return -EINVAL;
    *number = value;
    return 0;
}

static int write_formatted(int fd, const char *format, va_list arguments) {
    char text[256];
    int length = vsnprintf(text, sizeof text, format, arguments);
    if (length < 0 || (size_t)length >= sizeof text)
        return -EOVERFLOW;
    return write(fd, text, (size_t)length) < 0 ? -errno : 0;
}

int file_rewrite(int fd, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int result = write_formatted(fd, format, arguments);
    va_end(arguments);
    return result;
}

int file_write(int folder_fd, const char *path, const char *format, ...) {
    AUTO_CLOSE int fd = openat(folder_fd, path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    va_list arguments;
    va_start(arguments, format);
    int result = write_formatted(fd, format, arguments);
    va_end(arguments);
    return result;
}

int file_write_all(int fd, const void *bytes, size_t size) {
    for (const char *next = bytes; size > 0;) {
        ssize_t written = write(fd, next, size);
        if (written < 0 && errno == EINTR)
            continue;
        if (written < 0)
            return -errno;
        next += written;
        size -= (size_t)written;
    }
    return 0;
}

bool file_find_field(const char *text, const char *key, uint64_t *number) {
    size_t length = strlen(key);
    for (const char *at = text; (at = strstr(at, key)); at += length) {
        if ((at == text || at[-1] == '\n') && (at[length] == ' ' || at[length] == ':')) {
            *number = strtoull(at + length + 1, NULL, 10);
            return true;
        }
    }
    return false;
}

uint64_t file_field(const char *text, const char *key) {
    uint64_t number = 0;
    file_find_field(text, key, &number);
    return number;
}
