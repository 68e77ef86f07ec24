/* Learns a user's jobs from Slurm's accounting: those from before headroom was used, and those that it cannot
 * watch. */
#pragma once

#include <stdbool.h>

/* Unless that was done lately, starts a process that adds the caller's ended jobs to their history. It holds
 * none of the caller's files, and says nothing. This waits for it no longer than `wait_msec`. "Lately" is a
 * day, since watched jobs record themselves, or else seconds if the reading `is_urgent`. */
void accounting_refresh(bool is_urgent, int wait_msec);
