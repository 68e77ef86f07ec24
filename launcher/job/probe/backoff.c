#include "job/probe/backoff.h"

#include "job/probe/counters.h"
#include "os/cleanup.h"
#include "os/file.h"
#include "os/folder.h"
#include "text/units.h"
#include <math.h>
#include <sys/param.h>

/* More than the fastest job takes while one sample is made; but of a small limit, far less than the reserve
 * that the pool keeps, since pausing a job must not be put off. */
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

/* Page cache is room, since the kernel drops it before it kills. A rescue may have raised the limit. */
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
    backoff->usage_fd =
        open_and_prime(folder_fd, own->version == 1 ? "memory.usage_in_bytes" : "memory.current");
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
