/* Writes ceilings and grants to a job's own cgroup, and hears from the kernel when the job nears them.
 * Without such a cgroup every call does nothing. */
#pragma once

#include "meter/meter.h"

/* Sets the ceilings, once, before the job starts. Returns a bit for each control that could not be set. */
unsigned brake_set_bounds(struct meter *meter, const uint64_t bounds[BOUND_COUNT]);

/* Neither of the kernel's controls for a memory grant slows a job: they only steer reclaim. */
void brake_apply(struct meter *meter, const struct hr_grant *grant);

/* On v2, has the kernel hold the job if it passes `room_bytes`, which may be INFINITY. Not for a paused job.
 */
void brake_limit(struct meter *meter, double room_bytes);

/* Leaves the job under its ceilings alone: not slowed, throttled or frozen. */
void brake_lift(struct meter *meter);

/* Makes the meter's `events` ready for a poll, and returns for how much of `sleep_sec` that may last. Arming
 * v1's threshold takes milliseconds, so that waits for a sleep long enough to need it. */
double brake_listen(struct meter *meter, double sleep_sec, double age_sec);

/* Acknowledges the events that a poll found. Returns whether a sample is called for. `is_early` says that
 * none is due anyway. */
bool brake_hear(struct meter *meter, bool is_early);
