#include "job/probe/soft_limits.h"

#include "job/probe/penalty.h"
#include "text/units.h"
#include <math.h>
#include <sys/param.h>

/* A job that the pool lets run can always take this much more. */
#define LEAST_ROOM_BYTES (16 * MIB)
#define LEAST_CPU_QUOTA_USEC 1000
#define WAKE_TRIES 10

unsigned probe_set_bounds(struct probe *probe, const uint64_t bounds[BOUND_COUNT]) {
    unsigned failed = 0;
    for (int i = 0; i < BOUND_COUNT; i++) {
        uint64_t value = bound_value(probe->version, bounds, i);
        probe->bounds[i] = bounds[i];
        if (value != UNLIMITED &&
            probe_write(probe, i, i == CONTROL_CPU ? MAX(value, LEAST_CPU_QUOTA_USEC) : value) < 0)
            failed |= 1U << i;
    }
    probe->cpu_quota_usec = bounds[CONTROL_CPU];
    return failed;
}

/* memory.high also limits a job's cache and dirty pages, which can slow a writer many times over. So it is
 * never set at the grant, only where the job would take memory from others, and never below what the job has.
 */
static uint64_t choose_limit(const struct probe *probe, double room_bytes) {
    if (isinf(room_bytes))
        return UNLIMITED;
    uint64_t held_bytes = MIN(probe->last.usage_bytes, probe->soft_limit_bytes);
    uint64_t least_bytes = MAX(probe->reading.need_bytes + LEAST_ROOM_BYTES, held_bytes);
    uint64_t limit_bytes = MAX((uint64_t)fmax(room_bytes, 0) / MIB * MIB, least_bytes);
    /* Close under the ceiling, it would only stall a job that is about to be killed. */
    return limit_bytes < probe->bounds[CONTROL_MEMORY] ? limit_bytes : UNLIMITED;
}

void soft_limits_set_room(struct probe *probe, double room_bytes) {
    if (probe->version != 2 || probe->control_fds[CONTROL_SOFT_LIMIT] < 0)
        return;
    uint64_t limit_bytes = choose_limit(probe, room_bytes);
    if (limit_bytes != probe->soft_limit_bytes)
        probe_write(probe, CONTROL_SOFT_LIMIT, limit_bytes);
    probe->soft_limit_bytes = limit_bytes;
    if (probe->wake_tries > 0)
        probe->wake_tries = penalty_end(probe) ? 0 : probe->wake_tries - 1;
}

/* The kernel goes by need and cache together when it chooses whom to take memory from. */
static void apply_memory(struct probe *probe, uint64_t grant_bytes) {
    uint64_t protected_bytes = grant_bytes + reuse_seen_bytes(&probe->reuse);
    if (protected_bytes != probe->protected_bytes)
        probe_write(probe, probe->version == 1 ? CONTROL_SOFT_LIMIT : CONTROL_PROTECTION, protected_bytes);
    probe->protected_bytes = protected_bytes;
    probe->grant_bytes = grant_bytes;
    if (probe->reading.pressure.held)
        probe->wake_tries = WAKE_TRIES;
}

static void apply_cpus(struct probe *probe, double cpus) {
    uint64_t quota_usec =
        cpus > 0 ? MAX((uint64_t)(cpus * CPU_PERIOD_USEC), LEAST_CPU_QUOTA_USEC) : UNLIMITED;
    quota_usec = MIN(quota_usec, probe->bounds[CONTROL_CPU]);
    if (quota_usec != probe->cpu_quota_usec)
        probe_write(probe, CONTROL_CPU, quota_usec);
    probe->cpu_quota_usec = quota_usec;
}

void soft_limits_apply(struct probe *probe, const struct hr_grant *grant) {
    if (probe->control_fds[CONTROL_SOFT_LIMIT] < 0)
        return;
    apply_memory(probe, grant->memory_bytes);
    apply_cpus(probe, grant->cpus);
}

void soft_limits_lift(struct probe *probe) {
    probe_write(probe, CONTROL_SOFT_LIMIT, UNLIMITED);
    probe_write(probe, CONTROL_PROTECTION, 0);
    probe_write(probe, CONTROL_CPU, probe->bounds[CONTROL_CPU]);
    probe_write(probe, CONTROL_FREEZE, false);
    probe->grant_bytes = probe->protected_bytes = 0;
    probe->soft_limit_bytes = UNLIMITED;
    probe->cpu_quota_usec = probe->bounds[CONTROL_CPU];
}
