/* On v2 a task that passes memory.high sleeps for up to two seconds, and raising the limit does not wake it.
 * Freezing and thawing does, but it also makes some system calls fail or return short. */
/* Writes ceilings and grants to a job's own cgroup. Without such a cgroup every call does nothing. */
/* Has the kernel wake the monitor when a job's cgroup nears its grant or runs out of memory. */
#pragma once

#include "job/probe/probe.h"

/* Sets the ceilings, once, before the job starts. Returns a bit for each control that could not be set. */
unsigned probe_set_bounds(struct probe *probe, const uint64_t bounds[BOUND_COUNT]);

/* Neither of the kernel's controls for a memory grant slows a job: they only steer reclaim. */
void soft_limits_apply(struct probe *probe, const struct hr_grant *grant);

/* On v2, has the kernel hold the job if it passes `room_bytes`, which may be INFINITY. Not for a paused job.
 */
void soft_limits_set_room(struct probe *probe, double room_bytes);

/* Leaves the job under its ceilings alone: not slowed, throttled or frozen. */
void soft_limits_lift(struct probe *probe);

/* Makes the probe's `events` ready for a poll, and returns for how much of `sleep_sec` that may last. Arming
 * v1's threshold takes milliseconds, so that waits for a sleep long enough to need it. */
double wakeups_prepare(struct probe *probe, double sleep_sec, double age_sec);

/* Acknowledges the events that a poll found. Returns whether a sample is called for. `is_early` says that
 * none is due anyway. */
bool wakeups_check(struct probe *probe, bool is_early);

/* Returns an eventfd for a file of a v1 cgroup, or -1. memory.oom_control ignores the threshold. */
int wakeups_register_v1(int folder_fd, const char *file, uint64_t threshold_bytes);
