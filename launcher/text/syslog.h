/* One line to the system's log. syslog(3) waits for a daemon that is behind, which a supervisor must never
 * do. */
#pragma once

#include <stdbool.h>

void syslog_send(bool is_warning, const char *format, ...) __attribute__((format(printf, 2, 3)));
