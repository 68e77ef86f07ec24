/* Writes ceilings and grants to a job's own cgroup, and hears from the kernel when the job nears them.
 * Without such a cgroup every call does nothing. */
#pragma once

#include "meter/meter.h"

/* Sets the ceilings, once, before the job starts. Returns a bit for each control that could not be set. */
unsigned brake_set_bounds(struct meter *meter, const uint64_t bounds[BOUND_COUNT]);

/* `requested` tells whether the user gave a memory request; without one the job gets a far looser rein. */
void brake_apply(struct meter *meter, const struct hr_grant *grant, bool requested);

/* Leaves the job under its ceilings alone: not slowed, throttled or frozen. */
void brake_lift(struct meter *meter);

/* Makes the meter's `events` ready for a poll. Arming v1's threshold takes milliseconds, so that waits for a
 * sleep long enough to need it. */
void brake_listen(struct meter *meter, double sleep_sec);

/* Acknowledges the events that a poll found. Returns whether one of them calls for a sample. */
bool brake_hear(struct meter *meter);
