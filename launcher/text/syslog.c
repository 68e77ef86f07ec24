#include "text/syslog.h"

#include "os/cleanup.h"
#include "text/message.h"
#include <paths.h>
#include <stdarg.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syslog.h>
#include <sys/un.h>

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
