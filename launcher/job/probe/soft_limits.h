/* Writes limits and grants to a job's own cgroup, and has the kernel wake the monitor when the job nears its
 * grant or runs out of memory. A job without a cgroup of its own is left as it is.
 *
 * v1's oom_kill_disable would hold a job exactly at its limit, but it is never set: it makes system calls
 * fail. */
#pragma once

#include "job/probe/probe.h"

/* Sets the hard limits once, before the job starts. They never move: runtimes size their heaps from them, and
 * on v2 lowering one kills. Returns a bit for each control that could not be set. */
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
