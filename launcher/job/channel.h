/* A child process with a socket to its parent. */
#pragma once

#include <sys/socket.h>
#include <sys/types.h>

/* Forks, and gives each of the two processes its own end of a socket pair of this type, which is closed on
 * exec. Returns as fork does, but a negative errno on failure. */
pid_t channel_fork(int type, int *channel);
