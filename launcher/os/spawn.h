/* Starts a program that is no part of the job. */
#pragma once

#include <sys/types.h>

/* It gets a session of its own, default signals, no input, `output_fd` as stdout, and the variables in
 * `extra` (which may be NULL) on top of our own. Returns its pid or a negative errno. */
pid_t spawn_aside(char *const *argv, char *const *extra, int output_fd);
