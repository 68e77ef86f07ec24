#include "job/probe/oom_events.h"

#include "job/probe/wakeups.h"
#include "os/cleanup.h"
#include "os/file.h"
#include "os/folder.h"
#include <string.h>
#include <sys/eventfd.h>

static int open_above(const struct oom_events *events, size_t length) {
    char path[CGROUP_PATH_MAX];
    snprintf(path, sizeof path, "%.*s", (int)length, events->place.in[CONTROLLER_MEMORY].path);
    return folder_open(AT_FDCWD, path);
}

/* v1 tells a cgroup of an OOM in it or in any of its ancestors. */
void oom_events_open(struct oom_events *events, const struct cgroup_place *place, size_t name_length) {
    const struct cgroup_folder *own = &place->in[CONTROLLER_MEMORY];
    *events = (struct oom_events){*place, name_length ? own->mount_length + name_length : 0, -1};
    if (!name_length || place->version != 1)
        return;
    AUTO_CLOSE int folder_fd = folder_open(AT_FDCWD, own->path);
    events->event_fd = wakeups_register_v1(folder_fd, "memory.oom_control", 0);
}

/* The cgroup's removal counts as one event too. */
static bool seen_on_v1(struct oom_events *events) {
    eventfd_t count = 0;
    if (eventfd_read(events->event_fd, &count) == 0)
        events->count += count - (access(events->place.in[CONTROLLER_MEMORY].path, F_OK) < 0);
    return events->count > 0;
}

/* The job's count includes those of its steps, even after they have ended. */
static bool seen_on_v2(struct oom_events *events) {
    char text[512];
    AUTO_CLOSE int fd = open_above(events, events->job_length);
    file_read(fd, "memory.events", text, sizeof text);
    events->count += file_field(text, "oom");
    return events->count > 0;
}

bool oom_events_seen(struct oom_events *events) {
    return events->count > 0 ||
           (events->job_length && (events->place.version == 1 ? seen_on_v1(events) : seen_on_v2(events)));
}

bool oom_events_limit_was_reached(const struct oom_events *events) {
    AUTO_CLOSE int fd = events->job_length ? open_above(events, events->job_length) : -1;
    uint64_t peak_bytes = UNLIMITED, limit_bytes = UNLIMITED;
    file_read_number(fd, control_file(events->place.version, CONTROL_MEMORY), &limit_bytes);
    file_read_number(fd, events->place.version == 1 ? "memory.max_usage_in_bytes" : "memory.peak",
                     &peak_bytes);
    return limit_bytes < UNLIMITED / 4 && peak_bytes > limit_bytes - limit_bytes / 50;
}
