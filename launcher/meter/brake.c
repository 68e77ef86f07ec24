#include "meter/brake.h"

#include "meter/penalty.h"
#include "os/cleanup.h"
#include "os/file.h"
#include "os/machine.h"
#include "text/units.h"
#include <sys/eventfd.h>
#include <sys/param.h>

/* The room for page cache above the grant. */
#define LEAST_ALLOWANCE_BYTES (16 * MIB)
#define UNREQUESTED_ALLOWANCE_BYTES (512 * MIB)

#define LEAST_CPU_QUOTA_USEC 1000
#define THRESHOLD_SLEEP_SEC 0.1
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

/* memory.high counts cache, but is there only to catch need. So the room for cache grows whenever cache
 * presses on it, and what the job has cached stays when its grant falls. */
static uint64_t choose_brake(struct meter *meter, bool requested) {
    uint64_t least_bytes = requested ? LEAST_ALLOWANCE_BYTES : UNREQUESTED_ALLOWANCE_BYTES;
    uint64_t kept_bytes =
        MIN(meter->last.reclaimable_bytes, counter_less(meter->brake_bytes, meter->grant_bytes));
    meter->allowance_bytes = MAX(meter->allowance_bytes, MAX(least_bytes, kept_bytes));
    bool cache_pressed =
        meter->last.brake_events > meter->before.brake_events && !meter->reading.pressure.held;
    if (cache_pressed && meter->brake_bytes != UNLIMITED)
        meter->allowance_bytes = MIN(2 * meter->allowance_bytes, (uint64_t)machine_memory_bytes());
    uint64_t brake_bytes = meter->grant_bytes + MAX(meter->allowance_bytes, meter->grant_bytes / 8);
    /* Close under the ceiling, a brake would only stall a job that is about to be killed. */
    return brake_bytes < meter->bounds[CONTROL_MEMORY] ? brake_bytes : UNLIMITED;
}

static void wake_if_held(struct meter *meter) {
    if (meter->reading.pressure.held)
        meter->wake_tries = WAKE_TRIES;
    if (meter->wake_tries > 0)
        meter->wake_tries = penalty_end(meter) ? 0 : meter->wake_tries - 1;
}

static void apply_memory(struct meter *meter, uint64_t grant_bytes, bool requested) {
    bool changed = grant_bytes != meter->grant_bytes;
    meter->grant_bytes = grant_bytes;
    if (meter->version == 1) {
        if (changed)
            meter_write(meter, CONTROL_GRANT, grant_bytes);
        return;
    }
    uint64_t brake_bytes = choose_brake(meter, requested);
    if (changed || brake_bytes != meter->brake_bytes)
        meter_write(meter, CONTROL_GRANT, brake_bytes);
    meter->brake_bytes = brake_bytes;
    wake_if_held(meter);
}

static void apply_cpus(struct meter *meter, double cpus) {
    uint64_t quota_usec =
        cpus > 0 ? MAX((uint64_t)(cpus * CPU_PERIOD_USEC), LEAST_CPU_QUOTA_USEC) : UNLIMITED;
    quota_usec = MIN(quota_usec, meter->bounds[CONTROL_CPU]);
    if (quota_usec != meter->cpu_quota_usec)
        meter_write(meter, CONTROL_CPU, quota_usec);
    meter->cpu_quota_usec = quota_usec;
}

void brake_apply(struct meter *meter, const struct hr_grant *grant, bool requested) {
    if (meter->control_fds[CONTROL_GRANT] < 0)
        return;
    apply_memory(meter, grant->memory_bytes, requested);
    apply_cpus(meter, grant->cpus);
}

void brake_lift(struct meter *meter) {
    meter_write(meter, CONTROL_GRANT, UNLIMITED);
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
    *event = register_v1_event(meter, "memory.usage_in_bytes", wanted_bytes);
    meter->threshold_bytes = wanted_bytes;
}

void brake_listen(struct meter *meter, double sleep_sec) {
    struct pollfd *event = &meter->events[METER_EVENT_MEMORY];
    if (meter->scope == SCOPE_TREE) {
        fd_close(&event->fd);
        return;
    }
    if (event->fd < 0 && meter->version == 2)
        *event = (struct pollfd){openat(meter->memory_fd, "memory.events", O_RDONLY | O_CLOEXEC), POLLPRI};
    else if (event->fd < 0)
        *event = register_v1_event(meter, "memory.oom_control", 0);
    if (meter->version == 1 && meter->grant_bytes > 0 && sleep_sec >= THRESHOLD_SLEEP_SEC)
        arm_threshold(meter);
}

bool brake_hear(struct meter *meter) {
    bool heard = false;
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
