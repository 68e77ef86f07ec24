#include "text/message.h"

#include "os/cleanup.h"
#include "os/file.h"
#include <paths.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syslog.h>
#include <sys/un.h>
#include <unistd.h>

int error_set(struct error *error, int code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    return code;
}

void text_add(char *text, size_t size, const char *format, ...) {
    size_t length = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + length, size - length, format, arguments);
    va_end(arguments);
}

int error_errno(struct error *error, int code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    TEXT_ADD(error->text, ": %s", strerror(-code));
    return code;
}

/* mbrtowc would go by the locale, which belongs to the job and may not be installed. */
size_t text_decode(const char *text, uint32_t *code) {
    static const uint32_t least[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
    const unsigned char *at = (const unsigned char *)text;
    if ((*code = *at) < 0x80)
        return *at >= 0x20 && *at != 0x7f;
    size_t length = *at >= 0xf8 ? 0 : *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : *at >= 0xc0 ? 2 : 0;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (at[i] & 0x3f);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code >= least[length] && *code <= 0x10ffff && !surrogate ? length : 0;
}

char *text_make_printable(char *text) {
    for (char *at = text; *at;) {
        size_t length = text_decode(at, &(uint32_t){0});
        if (length == 0)
            *at++ = '?';
        at += length;
    }
    return text;
}

void message_write(int fd, const char *text) {
    char line[1024];
    snprintf(line, sizeof line - 1, "headroom: %s", text);
    size_t length = strlen(text_make_printable(line));
    line[length++] = '\n';
    file_write_all(fd, line, length);
}

void message_print(const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    message_write(STDERR_FILENO, text);
}

void syslog_send(bool is_warning, const char *format, ...) {
    static const struct sockaddr_un address = {AF_UNIX, _PATH_LOG};
    char line[1024];
    int length = snprintf(line, sizeof line,
                          "<%d>headroom[%d]: ", LOG_USER | (is_warning ? LOG_WARNING : LOG_INFO), getpid());
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - (size_t)length, format, arguments);
    va_end(arguments);
    text_make_printable(line);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    sendto(fd, line, strlen(line), MSG_NOSIGNAL, (const struct sockaddr *)&address, sizeof address);
}
