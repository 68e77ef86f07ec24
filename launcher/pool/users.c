#include "pool/users.h"

#include "os/cleanup.h"
#include "os/clock.h"
#include "os/file.h"
#include <limits.h>
#include <math.h>
#include <string.h>

#define CPU_WINDOW_SEC 0.2
#define PRESENT_BYTES 0x1p20

struct user_totals {
    double bytes, cpu_sec, users;
};

static void add_user(int tree_fd, const char *name, struct user_totals *totals) {
    char path[NAME_MAX + 32], text[4096];
    snprintf(path, sizeof path, "%s/memory.stat", name);
    file_read(tree_fd, path, text, sizeof text);
    uint64_t anonymous;
    double bytes = file_find_field(text, "total_rss", &anonymous)
                       ? (double)(anonymous + file_field(text, "total_shmem"))
                       : (double)(file_field(text, "anon") + file_field(text, "shmem"));
    snprintf(path, sizeof path, "%s/cpu.stat", name);
    file_read(tree_fd, path, text, sizeof text);
    totals->bytes += bytes;
    totals->cpu_sec += (double)file_field(text, "usage_usec") / 1e6;
    totals->users += bytes >= PRESENT_BYTES;
}

static struct user_totals add_users(const char *site_tree) {
    struct user_totals totals = {0};
    char own[32];
    snprintf(own, sizeof own, "user-%u", getuid());
    AUTO_CLOSEDIR DIR *tree = opendir(site_tree);
    for (struct dirent *entry; tree && (entry = readdir(tree));)
        if (strncmp(entry->d_name, "user-", strlen("user-")) == 0 && strcmp(entry->d_name, own) != 0)
            add_user(dirfd(tree), entry->d_name, &totals);
    return totals;
}

bool other_users_measure(struct other_users *others, const char *site_tree, struct hr_amount budget,
                         struct hr_member *member) {
    struct user_totals totals = add_users(site_tree);
    double now = clock_monotonic_sec(), share = totals.users / (totals.users + 1);
    if (now - others->read_at >= CPU_WINDOW_SEC) {
        double cpus = others->read_at > 0 ? (totals.cpu_sec - others->cpu_sec) / (now - others->read_at) : 0;
        *others = (struct other_users){now, totals.cpu_sec, fmax(cpus, 0)};
    }
    struct hr_amount held = {fmin(totals.bytes, share * budget.bytes),
                             floor(fmin(others->cpus, share * budget.cpus))};
    *member = (struct hr_member){
        .state = HR_MEMBER_RUNNING,
        .is_fixed = true,
        .need_bytes = held.bytes,
        .demand = hr_demand_flat(held, INFINITY),
    };
    return totals.users > 0;
}
