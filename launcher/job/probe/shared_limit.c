#include "job/probe/shared_limit.h"

#include "job/probe/counters.h"
#include "os/cleanup.h"
#include "os/file.h"
#include "os/folder.h"
#include "text/units.h"
#include <math.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>

/* The margin is more than the fastest job takes during one sample. Under a small limit it must be far less
 * than the reserve that the pool keeps, since pausing a job must not be put off. */
#define MARGIN_BYTES (8 * MIB)
#define MARGIN_PARTS 128

#define FIRST_DELAY_SEC 0.01

/* A kill is over well within this. A job that stays at the limit is still sampled, this far apart. */
#define MOST_DELAY_SEC 0.5

static uint64_t read_bytes(int fd, uint64_t otherwise) {
    char text[32], *end;
    file_reread(fd, text, sizeof text);
    uint64_t bytes = strtoull(text, &end, 10);
    return end == text ? otherwise : bytes;
}

/* Page cache is room, since the kernel drops it before it kills. The limit is read anew, since a top-up may
 * have raised it. */
static bool is_near(const struct backoff *backoff) {
    char text[8192];
    uint64_t limit_bytes = read_bytes(backoff->limit_fd, UNLIMITED);
    uint64_t margin_bytes = MIN(MARGIN_BYTES, limit_bytes / MARGIN_PARTS);
    uint64_t room_bytes = counter_less(limit_bytes, read_bytes(backoff->usage_fd, 0));
    if (room_bytes >= margin_bytes || file_reread(backoff->stat_fd, text, sizeof text) < 0)
        return false;
    bool is_v1 = backoff->version == 1;
    room_bytes += file_field(text, is_v1 ? "total_active_file" : "active_file") +
                  file_field(text, is_v1 ? "total_inactive_file" : "inactive_file");
    return room_bytes < margin_bytes;
}

/* The kernel allocates a file's buffer at its first read, which must not come at the limit. */
static int open_and_prime(int folder_fd, const char *name) {
    char text[8];
    int fd = openat(folder_fd, name, O_RDONLY | O_CLOEXEC);
    file_reread(fd, text, sizeof text);
    return fd;
}

void backoff_open(struct backoff *backoff, const struct cgroup_place *own) {
    char path[CGROUP_PATH_MAX];
    *backoff = (struct backoff){0};
    if (hierarchy_find_tightest(own, CONTROL_MEMORY, path) == UNLIMITED)
        return;
    AUTO_CLOSE int folder_fd = folder_open(AT_FDCWD, path);
    backoff->version = own->version;
    backoff->limit_fd = open_and_prime(folder_fd, control_file(own->version, CONTROL_MEMORY));
    backoff->usage_fd = open_and_prime(folder_fd, counters_usage_file(own->version));
    backoff->stat_fd = open_and_prime(folder_fd, "memory.stat");
}

void backoff_close(struct backoff *backoff) {
    if (!backoff->version)
        return;
    fd_close(&backoff->limit_fd);
    fd_close(&backoff->usage_fd);
    fd_close(&backoff->stat_fd);
    backoff->version = 0;
}

double backoff_delay_sec(struct backoff *backoff, double now_sec) {
    double waited_sec = backoff->reached_at_sec > 0 ? now_sec - backoff->reached_at_sec : 0;
    if (!backoff->version || waited_sec >= MOST_DELAY_SEC || !is_near(backoff)) {
        backoff->reached_at_sec = 0;
        return 0;
    }
    backoff->reached_at_sec = now_sec - waited_sec;
    return fmin(fmax(waited_sec, FIRST_DELAY_SEC), MOST_DELAY_SEC - waited_sec);
}

/* Reads a file of the cgroup that `length` bytes of the path name. */
static bool read_above(const char *path, size_t length, const char *file, char text[512]) {
    AUTO_CLOSE int fd = counters_open_above(path, length);
    return file_read(fd, file, text, 512) > 0;
}

static bool count_kills(const char *path, size_t length, uint64_t *kills) {
    char text[512];
    return read_above(path, length, "memory.events", text) && file_find_field(text, "oom_kill", kills);
}

/* The root has no such counter, so the first cgroup on the path that has one is the outermost. */
static uint64_t count_outer_kills(const char *path) {
    uint64_t kills = 0;
    for (size_t length = 1; length < strlen(path); length++)
        if (path[length] == '/' && count_kills(path, length, &kills))
            break;
    return kills;
}

struct group_oom group_oom_find(const struct cgroup_place *own, char path[CGROUP_PATH_MAX]) {
    const struct cgroup_folder *folder = &own->in[CONTROLLER_MEMORY];
    struct group_oom group = {0};
    char text[512];
    for (size_t length = folder->mount_length; own->version == 2 && length <= strlen(folder->path); length++)
        if (strchr("/", folder->path[length]) && read_above(folder->path, length, "memory.oom.group", text) &&
            text[0] == '1' && count_kills(folder->path, length, &group.kills)) {
            snprintf(path, CGROUP_PATH_MAX, "%.*s", (int)length, folder->path);
            group.cgroup = path;
            break;
        }
    return group;
}

void group_oom_update(struct group_oom *group) {
    if (group->cgroup)
        group->outer_kills = count_outer_kills(group->cgroup);
}

bool group_oom_has_happened(const struct group_oom *group, bool was_likely) {
    uint64_t kills;
    if (!group->cgroup)
        return false;
    if (count_kills(group->cgroup, strlen(group->cgroup), &kills))
        return kills > group->kills;
    return was_likely && count_outer_kills(group->cgroup) > group->outer_kills;
}

/* v1 tells a cgroup of an OOM in it or in any of its ancestors. */
void oom_events_open(struct oom_events *events, const struct cgroup_place *place, size_t name_length) {
    const struct cgroup_folder *own = &place->in[CONTROLLER_MEMORY];
    *events = (struct oom_events){*place, name_length ? own->mount_length + name_length : 0, -1};
    if (!name_length || place->version != 1)
        return;
    AUTO_CLOSE int folder_fd = folder_open(AT_FDCWD, own->path);
    events->event_fd = counters_watch_v1(folder_fd, "memory.oom_control", 0);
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
    if (read_above(events->place.in[CONTROLLER_MEMORY].path, events->job_length, "memory.events", text))
        events->count += file_field(text, "oom");
    return events->count > 0;
}

bool oom_events_seen(struct oom_events *events) {
    return events->count > 0 ||
           (events->job_length && (events->place.version == 1 ? seen_on_v1(events) : seen_on_v2(events)));
}

bool oom_events_step_had_kill(const struct oom_events *events) {
    const char *path = events->place.in[CONTROLLER_MEMORY].path;
    size_t length =
        events->job_length && events->place.version == 2 ? (size_t)(strrchr(path, '/') - path) : 0;
    uint64_t kills;
    return length > events->job_length && count_kills(path, length, &kills) && kills > 0;
}

bool oom_events_limit_was_reached(const struct oom_events *events) {
    AUTO_CLOSE int fd =
        events->job_length ? counters_open_above(events->place.in[CONTROLLER_MEMORY].path, events->job_length)
                           : -1;
    uint64_t peak_bytes = UNLIMITED, limit_bytes = UNLIMITED;
    file_read_number(fd, control_file(events->place.version, CONTROL_MEMORY), &limit_bytes);
    file_read_number(fd, counters_peak_file(events->place.version), &peak_bytes);
    return limit_bytes < UNLIMITED / 4 && peak_bytes > limit_bytes - limit_bytes / 50;
}
