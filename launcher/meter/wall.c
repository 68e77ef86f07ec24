#include "meter/wall.h"

#include "meter/counters.h"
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
static bool is_near(const struct wall *wall) {
    char text[8192];
    uint64_t limit_bytes = read_bytes(wall->limit_fd, UNLIMITED);
    uint64_t margin_bytes = MIN(MARGIN_BYTES, limit_bytes / MARGIN_PARTS);
    uint64_t room_bytes = counter_less(limit_bytes, read_bytes(wall->usage_fd, 0));
    if (room_bytes >= margin_bytes || file_reread(wall->stat_fd, text, sizeof text) < 0)
        return false;
    bool is_v1 = wall->version == 1;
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

void wall_open(struct wall *wall, const struct cgroup_place *own) {
    char path[CGROUP_PATH_MAX];
    *wall = (struct wall){0};
    if (hierarchy_find_tightest(own, CONTROL_MEMORY, path) == UNLIMITED)
        return;
    AUTO_CLOSE int folder_fd = folder_open(AT_FDCWD, path);
    wall->version = own->version;
    wall->limit_fd = open_and_prime(folder_fd, control_file(own->version, CONTROL_MEMORY));
    wall->usage_fd =
        open_and_prime(folder_fd, own->version == 1 ? "memory.usage_in_bytes" : "memory.current");
    wall->stat_fd = open_and_prime(folder_fd, "memory.stat");
}

void wall_close(struct wall *wall) {
    if (!wall->version)
        return;
    fd_close(&wall->limit_fd);
    fd_close(&wall->usage_fd);
    fd_close(&wall->stat_fd);
    wall->version = 0;
}

double wall_delay_sec(struct wall *wall, double now_sec) {
    double waited_sec = wall->reached_at_sec > 0 ? now_sec - wall->reached_at_sec : 0;
    if (!wall->version || waited_sec >= MOST_DELAY_SEC || !is_near(wall)) {
        wall->reached_at_sec = 0;
        return 0;
    }
    wall->reached_at_sec = now_sec - waited_sec;
    return fmin(fmax(waited_sec, FIRST_DELAY_SEC), MOST_DELAY_SEC - waited_sec);
}
