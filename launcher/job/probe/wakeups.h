/* Has the kernel wake the monitor when a job's cgroup nears its grant or runs out of memory. */
#pragma once

#include "job/probe/probe.h"

/* Makes the probe's `events` ready for a poll, and returns for how much of `sleep_sec` that may last. Arming
 * v1's threshold takes milliseconds, so that waits for a sleep long enough to need it. */
double wakeups_prepare(struct probe *probe, double sleep_sec, double age_sec);

/* Acknowledges the events that a poll found. Returns whether a sample is called for. `is_early` says that
 * none is due anyway. */
bool wakeups_check(struct probe *probe, bool is_early);

/* Returns an eventfd for a file of a v1 cgroup, or -1. memory.oom_control ignores the threshold. */
int wakeups_register_v1(int folder_fd, const char *file, uint64_t threshold_bytes);
