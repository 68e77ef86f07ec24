/* Writes ceilings and grants to a job's own cgroup. Without such a cgroup every call does nothing. */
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
