/* Writes ceilings and grants to a job's own cgroup, and hears from the kernel when the job nears them.
 * Without such a cgroup every call does nothing. */
#pragma once

#include "probe/probe.h"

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
double soft_limits_prepare_poll(struct probe *probe, double sleep_sec, double age_sec);

/* Acknowledges the events that a poll found. Returns whether a sample is called for. `is_early` says that
 * none is due anyway. */
bool soft_limits_check_events(struct probe *probe, bool is_early);
