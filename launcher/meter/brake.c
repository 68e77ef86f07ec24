#include "meter/brake.h"

#include "meter/penalty.h"
#include "os/cleanup.h"
#include "os/file.h"
#include "text/units.h"
#include <math.h>
#include <sys/eventfd.h>
#include <sys/param.h>

/* A job that the pool lets run can always take this much more. */
#define LEAST_ROOM_BYTES (16 * MIB)
#define LEAST_CPU_QUOTA_USEC 1000
#define THRESHOLD_SLEEP_SEC 0.1
#define LONGEST_LOOK_GAP_SEC 1.0
#define WAKE_TRIES 10

unsigned brake_set_bounds(struct meter *meter, const uint64_t bounds[BOUND_COUNT]) {
    unsigned failed = 0;
    for (int i = 0; i < BOUND_COUNT; i++) {
        uint64_t value = bound_value(meter->version, bounds, i);
        meter->bounds[i] = bounds[i];
        if (value != UNLIMITED &&
            meter_write(meter, i, i == CONTROL_CPU ? MAX(value, LEAST_CPU_QUOTA_USEC) : value) < 0)
            failed |= 1U << i;
    }
    meter->cpu_quota_usec = bounds[CONTROL_CPU];
    return failed;
}

/* memory.high also limits a job's cache and dirty pages, which can slow a writer many times over. So it is
 * never set at the grant, only where the job would take memory from others, and never below what the job has.
 */
static uint64_t choose_limit(const struct meter *meter, double room_bytes) {
    if (isinf(room_bytes))
        return UNLIMITED;
    uint64_t held_bytes = MIN(meter->last.usage_bytes, meter->brake_bytes);
    uint64_t least_bytes = MAX(meter->reading.need_bytes + LEAST_ROOM_BYTES, held_bytes);
    uint64_t limit_bytes = MAX((uint64_t)fmax(room_bytes, 0) / MIB * MIB, least_bytes);
    /* Close under the ceiling, it would only stall a job that is about to be killed. */
    return limit_bytes < meter->bounds[CONTROL_MEMORY] ? limit_bytes : UNLIMITED;
}

void brake_limit(struct meter *meter, double room_bytes) {
    if (meter->version != 2 || meter->control_fds[CONTROL_GRANT] < 0)
        return;
    uint64_t limit_bytes = choose_limit(meter, room_bytes);
    if (limit_bytes != meter->brake_bytes)
        meter_write(meter, CONTROL_GRANT, limit_bytes);
    meter->brake_bytes = limit_bytes;
    if (meter->wake_tries > 0)
        meter->wake_tries = penalty_end(meter) ? 0 : meter->wake_tries - 1;
}

static void apply_memory(struct meter *meter, uint64_t grant_bytes) {
    if (grant_bytes != meter->grant_bytes)
        meter_write(meter, meter->version == 1 ? CONTROL_GRANT : CONTROL_PROTECTION, grant_bytes);
    meter->grant_bytes = grant_bytes;
    if (meter->reading.pressure.held)
        meter->wake_tries = WAKE_TRIES;
}

static void apply_cpus(struct meter *meter, double cpus) {
    uint64_t quota_usec =
        cpus > 0 ? MAX((uint64_t)(cpus * CPU_PERIOD_USEC), LEAST_CPU_QUOTA_USEC) : UNLIMITED;
    quota_usec = MIN(quota_usec, meter->bounds[CONTROL_CPU]);
    if (quota_usec != meter->cpu_quota_usec)
        meter_write(meter, CONTROL_CPU, quota_usec);
    meter->cpu_quota_usec = quota_usec;
}

void brake_apply(struct meter *meter, const struct hr_grant *grant) {
    if (meter->control_fds[CONTROL_GRANT] < 0)
        return;
    apply_memory(meter, grant->memory_bytes);
    apply_cpus(meter, grant->cpus);
}

void brake_lift(struct meter *meter) {
    meter_write(meter, CONTROL_GRANT, UNLIMITED);
    meter_write(meter, CONTROL_PROTECTION, 0);
    meter_write(meter, CONTROL_CPU, meter->bounds[CONTROL_CPU]);
    meter_write(meter, CONTROL_FREEZE, false);
    meter->grant_bytes = 0;
    meter->brake_bytes = UNLIMITED;
    meter->cpu_quota_usec = meter->bounds[CONTROL_CPU];
}

static struct pollfd register_v1_event(const struct meter *meter, const char *file,
                                       uint64_t threshold_bytes) {
    AUTO_CLOSE int event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    AUTO_CLOSE int file_fd = openat(meter->memory_fd, file, O_RDONLY | O_CLOEXEC);
    int result = file_write(meter->memory_fd, "cgroup.event_control", "%d %d %" PRIu64, event_fd, file_fd,
                            threshold_bytes);
    return (struct pollfd){result < 0 ? -1 : fd_take(&event_fd), POLLIN};
}

/* The threshold counts cache too, so each time that cache alone trips it, it is set further off. */
static void arm_threshold(struct meter *meter) {
    struct pollfd *event = &meter->events[METER_EVENT_THRESHOLD];
    uint64_t usage_bytes = meter->last.usage_bytes, need_bytes = meter->reading.need_bytes;
    uint64_t room_bytes = MAX(counter_less(meter->grant_bytes, need_bytes) * 3 / 4, 4 * MIB);
    bool tripped = meter->threshold_bytes > 0 && usage_bytes >= meter->threshold_bytes;
    meter->allowance_bytes = tripped ? meter->last.reclaimable_bytes : meter->allowance_bytes / 2;
    uint64_t wanted_bytes = usage_bytes + MAX(room_bytes, meter->allowance_bytes);
    if (meter->threshold_bytes > usage_bytes && meter->threshold_bytes < wanted_bytes + room_bytes / 3)
        return;
    fd_close(&event->fd);
    if (meter->version == 1)
        *event = register_v1_event(meter, "memory.usage_in_bytes", wanted_bytes);
    meter->threshold_bytes = wanted_bytes;
}

/* v2 has no thresholds, but a look at its usage and its high-water mark costs a fraction of a sample. */
static bool has_passed_threshold(const struct meter *meter) {
    uint64_t usage_bytes = 0, peak_bytes = 0;
    if (meter->version != 2 || meter->threshold_bytes == 0)
        return false;
    file_read_number(meter->memory_fd, "memory.current", &usage_bytes);
    file_read_number(meter->memory_fd, "memory.peak", &peak_bytes);
    return MAX(usage_bytes, peak_bytes > meter->last.peak_usage_bytes ? peak_bytes : 0) >=
           meter->threshold_bytes;
}

double brake_listen(struct meter *meter, double sleep_sec, double age_sec) {
    struct pollfd *event = &meter->events[METER_EVENT_MEMORY];
    if (meter->scope == SCOPE_TREE) {
        fd_close(&event->fd);
        return sleep_sec;
    }
    if (event->fd < 0 && meter->version == 2)
        *event = (struct pollfd){openat(meter->memory_fd, "memory.events", O_RDONLY | O_CLOEXEC), POLLPRI};
    else if (event->fd < 0)
        *event = register_v1_event(meter, "memory.oom_control", 0);
    if (meter->grant_bytes == 0 || sleep_sec < THRESHOLD_SLEEP_SEC)
        return sleep_sec;
    if (meter->threshold_sample != meter->samples)
        arm_threshold(meter);
    meter->threshold_sample = meter->samples;
    double look_sec = fmin(fmax(age_sec / 20, THRESHOLD_SLEEP_SEC), LONGEST_LOOK_GAP_SEC);
    return meter->version == 1 ? sleep_sec : fmin(sleep_sec, look_sec);
}

bool brake_hear(struct meter *meter, bool is_early) {
    bool heard = is_early && meter->threshold_sample == meter->samples && has_passed_threshold(meter);
    for (struct pollfd *event = meter->events; event < meter->events + METER_EVENT_COUNT; event++) {
        char text[512];
        eventfd_t count;
        if (!event->revents)
            continue;
        if (meter->version == 1) {
            heard |= eventfd_read(event->fd, &count) == 0;
        } else if (file_reread(event->fd, text, sizeof text) < 0) {
            fd_close(&event->fd); /* the cgroup is gone, and would poll as ready for ever */
        } else {
            /* Cache that streams against the ceiling raises "max" a hundred times a second, to no purpose. */
            uint64_t events =
                file_field(text, "high") + file_field(text, "oom") + file_field(text, "oom_kill");
            heard |= events != meter->events_heard;
            meter->events_heard = events;
        }
    }
    return heard;
}
