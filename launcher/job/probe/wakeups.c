#include "job/probe/wakeups.h"

#include "os/cleanup.h"
#include "os/file.h"
#include "text/units.h"
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#define THRESHOLD_SLEEP_SEC 0.1
#define LONGEST_LOOK_GAP_SEC 1.0

int wakeups_register_v1(int folder_fd, const char *file, uint64_t threshold_bytes) {
    AUTO_CLOSE int event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    AUTO_CLOSE int file_fd = openat(folder_fd, file, O_RDONLY | O_CLOEXEC);
    int result =
        file_write(folder_fd, "cgroup.event_control", "%d %d %" PRIu64, event_fd, file_fd, threshold_bytes);
    return result < 0 ? -1 : fd_take(&event_fd);
}

/* The threshold counts cache too, so each time that cache alone trips it, it is set further off. */
static void arm_threshold(struct probe *probe) {
    struct pollfd *event = &probe->events[PROBE_EVENT_THRESHOLD];
    uint64_t usage_bytes = probe->last.usage_bytes, need_bytes = probe->reading.need_bytes;
    uint64_t room_bytes = MAX(counter_less(probe->grant_bytes, need_bytes) * 3 / 4, 4 * MIB);
    bool tripped = probe->threshold_bytes > 0 && usage_bytes >= probe->threshold_bytes;
    probe->allowance_bytes = tripped ? probe->last.reclaimable_bytes : probe->allowance_bytes / 2;
    uint64_t wanted_bytes = usage_bytes + MAX(room_bytes, probe->allowance_bytes);
    if (probe->threshold_bytes > usage_bytes && probe->threshold_bytes < wanted_bytes + room_bytes / 3)
        return;
    fd_close(&event->fd);
    if (probe->version == 1)
        *event = (struct pollfd){wakeups_register_v1(probe->memory_fd, "memory.usage_in_bytes", wanted_bytes),
                                 POLLIN};
    probe->threshold_bytes = wanted_bytes;
}

/* v2 has no thresholds, but a look at its usage and its high-water mark costs a fraction of a sample. */
static bool has_passed_threshold(const struct probe *probe) {
    uint64_t usage_bytes = 0, peak_bytes = 0;
    if (probe->version != 2 || probe->threshold_bytes == 0)
        return false;
    file_read_number(probe->memory_fd, "memory.current", &usage_bytes);
    file_read_number(probe->memory_fd, "memory.peak", &peak_bytes);
    return MAX(usage_bytes, peak_bytes > probe->last.peak_usage_bytes ? peak_bytes : 0) >=
           probe->threshold_bytes;
}

double wakeups_prepare(struct probe *probe, double sleep_sec, double age_sec) {
    struct pollfd *event = &probe->events[PROBE_EVENT_MEMORY];
    if (probe->scope == SCOPE_TREE) {
        fd_close(&event->fd);
        return sleep_sec;
    }
    if (event->fd < 0 && probe->version == 2)
        *event = (struct pollfd){openat(probe->memory_fd, "memory.events", O_RDONLY | O_CLOEXEC), POLLPRI};
    else if (event->fd < 0)
        *event = (struct pollfd){wakeups_register_v1(probe->memory_fd, "memory.oom_control", 0), POLLIN};
    if (probe->grant_bytes == 0 || sleep_sec < THRESHOLD_SLEEP_SEC)
        return sleep_sec;
    if (probe->threshold_sample != probe->samples)
        arm_threshold(probe);
    probe->threshold_sample = probe->samples;
    double look_sec = fmin(fmax(age_sec / 20, THRESHOLD_SLEEP_SEC), LONGEST_LOOK_GAP_SEC);
    return probe->version == 1 ? sleep_sec : fmin(sleep_sec, look_sec);
}

bool wakeups_check(struct probe *probe, bool is_early) {
    bool has_event = is_early && probe->threshold_sample == probe->samples && has_passed_threshold(probe);
    for (struct pollfd *event = probe->events; event < probe->events + PROBE_EVENT_COUNT; event++) {
        char text[512];
        eventfd_t count;
        if (!event->revents)
            continue;
        if (probe->version == 1) {
            has_event |= eventfd_read(event->fd, &count) == 0;
        } else if (file_reread(event->fd, text, sizeof text) < 0) {
            fd_close(&event->fd); /* the cgroup is gone, and would poll as ready for ever */
        } else {
            /* Cache that streams against the ceiling raises "max" a hundred times a second, to no purpose. */
            uint64_t events =
                file_field(text, "high") + file_field(text, "oom") + file_field(text, "oom_kill");
            has_event |= events != probe->event_count;
            probe->event_count = events;
        }
    }
    return has_event;
}
