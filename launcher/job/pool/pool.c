/* The pool: the memory and CPUs that concurrent jobs on a machine share. Each supervisor keeps one file in
 * the pool's folder up to date, and reads the files of the others.
 *
 * Nobody waits for a lock. The lock on an entry only shows that its writer is alive, and an entry that is not
 * renewed in time is ignored. Other users' entries are never read: their use comes from the kernel. */
#include "job/pool/pool.h"

#include "os/array.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/machine.h"
#include "os/random.h"
#include "policy/helper_table.h"
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)
#define MAX_ANCESTORS 24
#define READ_ATTEMPTS 3
#define CREATION_SEC 60

/* This bounds the time that a survey takes in a shared folder that someone has flooded. */
#define MAX_NAMES 50000

#define CPU_WINDOW_SEC 0.2
#define PRESENT_BYTES 0x1p20

/* One supervisor's file, as it is in memory. A file of another size is ignored. */
struct pool_entry {
    uint64_t scope; /* 0 for the machine's budget */
    double valid_until;
    pid_t supervisor;
    pid_t ancestors[MAX_ANCESTORS]; /* nearest first; the rest are 0 */
    struct hr_member member;
    uint64_t checksum; /* tells a whole entry from one that was caught half written */
};

struct pool {
    const struct pool_budget *budget;
    DIR *folder;
    int fd;        /* of the caller's entry, which is live while this stays open; negative until it is made */
    char name[48]; /* of that entry: UID.ID */
    struct pool_entry own, *entries;
    size_t count;
    struct other_users others;
    struct hr_member *members;
    pid_t *parents;
};

/* The scheduler has already divided the node, so its other jobs are no concern of this one. */
static void limit_to_allocation(struct pool_budget *budget, const struct allocation *allocation) {
    if (allocation->memory_bytes > 0)
        budget->amount.bytes = fmin(budget->amount.bytes, (double)allocation->memory_bytes);
    if (allocation->cpus > 0)
        budget->amount.cpus = fmin(budget->amount.cpus, allocation->cpus);
    if (!budget->has_scope)
        snprintf(budget->scope, sizeof budget->scope, "%s %s", allocation->system, allocation->job_id);
    budget->has_scope = true;
}

void pool_find_budget(struct pool_budget *budget, uint64_t asked_bytes, const struct policy *policy,
                      const struct allocation *allocation, const struct cgroup_place *outer) {
    uint64_t bounds[BOUND_COUNT];
    hierarchy_read_bounds(outer, bounds);
    double cgroup_cpus =
        bounds[CONTROL_CPU] == UNLIMITED ? INFINITY : (double)bounds[CONTROL_CPU] / CPU_PERIOD_USEC;
    *budget =
        (struct pool_budget){{fmin(policy->of[POLICY_POOL_MEMORY].number, machine_memory_bytes()),
                              fmin(fmin(policy->of[POLICY_POOL_CPUS].number, cgroup_cpus), machine_cpus())}};
    if (!table_find_site_tree(outer, budget->site_tree))
        *budget->site_tree = '\0';
    /* Jobs share a cgroup's budget if the same cgroup sets it, wherever below that they are. */
    budget->has_scope = (double)bounds[CONTROL_MEMORY] < budget->amount.bytes;
    if (budget->has_scope)
        budget->amount.bytes = (double)hierarchy_find_tightest(outer, CONTROL_MEMORY, budget->scope);
    if (allocation->system)
        limit_to_allocation(budget, allocation);
    budget->limit_bytes = budget->amount.bytes;
    if (asked_bytes > 0 && (double)asked_bytes < budget->amount.bytes) {
        budget->amount.bytes = (double)asked_bytes;
        budget->has_scope = true;
        *budget->scope = '\0';
    }
}

/* Another user may have taken the name first, so the folder counts only if it proves to be private. */
static int open_private(const char *parent) {
    char path[PATH_MAX];
    struct stat status;
    snprintf(path, sizeof path, "%s/headroom-pool-%u", parent, getuid());
    mkdir(path, 0700);
    AUTO_CLOSE int fd = open(path, FOLDER_FLAGS | O_NOFOLLOW);
    if (fd < 0 || fstat(fd, &status) < 0)
        return -errno;
    return status.st_uid == getuid() && !(status.st_mode & 022) ? fd_take(&fd) : -EPERM;
}

static int open_folder(struct error *error) {
    const char *chosen = environment_or("HEADROOM_POOL", NULL);
    if (chosen) {
        int result = folder_create(chosen, 0700), fd = result < 0 ? -1 : open(chosen, FOLDER_FLAGS);
        return fd >= 0
                   ? fd
                   : error_errno(error, result < 0 ? result : -errno, "cannot open the pool in %s", chosen);
    }
    int fd = open(SITE_POOL_FOLDER, FOLDER_FLAGS);
    if (fd < 0)
        fd = open_private("/dev/shm");
    if (fd < 0)
        fd = open_private(environment_or("XDG_RUNTIME_DIR", "/tmp"));
    return fd >= 0 ? fd : error_errno(error, fd, "cannot make a private folder for the pool in /dev/shm");
}

/* It is never 0, which an empty file and the machine's scope both have. */
static uint64_t checksum(const void *bytes, size_t size) {
    return crc32_z(0, bytes, size) << 31 | 1;
}

static struct process_stat stat_of(pid_t pid) {
    struct process_stat stat;
    return process_stat_read(pid, &stat) == 0 ? stat : (struct process_stat){0};
}

static void identify(struct pool *pool) {
    const struct pool_budget *budget = pool->budget;
    struct pool_entry *own = &pool->own;
    if (budget->has_scope)
        own->scope = checksum(budget->scope, strlen(budget->scope)) + 2 * (uint64_t)budget->amount.bytes;
    own->supervisor = getpid();
    own->member.id = random_number();
    snprintf(pool->name, sizeof pool->name, "%u.%016" PRIx64, getuid(), own->member.id);
    pid_t ancestor = getppid();
    for (size_t i = 0; i < MAX_ANCESTORS && ancestor > 0; i++, ancestor = stat_of(ancestor).parent)
        own->ancestors[i] = ancestor;
}

int pool_open(struct pool **opened, const struct pool_budget *budget, struct error *error) {
    AUTO_CLOSE int fd = open_folder(error);
    if (fd < 0)
        return fd;
    struct pool *pool = calloc(1, sizeof *pool);
    if (!pool || !(pool->folder = fdopendir(fd))) {
        free(pool);
        return error_errno(error, -ENOMEM, "cannot open the pool");
    }
    fd_take(&fd);
    pool->fd = -1;
    pool->budget = budget;
    identify(pool);
    *opened = pool;
    return 0;
}

void pool_close(struct pool *pool) {
    if (!pool)
        return;
    if (pool->fd >= 0)
        unlinkat(dirfd(pool->folder), pool->name, 0);
    fd_close(&pool->fd);
    closedir(pool->folder);
    free(pool->entries);
    free(pool->members);
    free(pool->parents);
    free(pool);
}

static int create_entry(const struct pool *pool) {
    AUTO_CLOSE int fd = openat(dirfd(pool->folder), pool->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) < 0)
        return -errno;
    return fd_take(&fd);
}

int pool_publish(struct pool *pool, struct hr_member *member, double valid_sec) {
    struct pool_entry *own = &pool->own;
    member->id = own->member.id;
    if (pool->fd < 0 && (pool->fd = create_entry(pool)) < 0)
        return pool->fd;
    own->member = *member;
    own->valid_until = clock_monotonic_sec() + valid_sec;
    own->checksum = checksum(own, offsetof(struct pool_entry, checksum));
    ssize_t written = pwrite(pool->fd, own, sizeof *own, 0);
    return written == sizeof *own ? 0 : written < 0 ? -errno : -ENOSPC;
}

/* Removes an entry whose writer has died. An empty file may belong to a writer that has yet to lock it. */
static bool is_live(int folder_fd, const char *name, int fd) {
    struct stat status;
    struct flock lock = {.l_type = F_RDLCK};
    if (fstat(fd, &status) < 0 || status.st_uid != getuid() || !S_ISREG(status.st_mode) ||
        status.st_nlink != 1 || fcntl(fd, F_OFD_GETLK, &lock) < 0)
        return false;
    if (lock.l_type == F_UNLCK &&
        (status.st_size > 0 || clock_epoch_sec() - (double)status.st_mtime > CREATION_SEC))
        unlinkat(folder_fd, name, 0);
    return lock.l_type != F_UNLCK;
}

/* Returns false for anything but a live entry of this user's. */
static bool read_entry(const struct pool *pool, const char *name, struct pool_entry *entry) {
    if (strncmp(name, pool->name, strcspn(pool->name, ".") + 1) != 0)
        return false;
    AUTO_CLOSE int fd = openat(dirfd(pool->folder), name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0 || !is_live(dirfd(pool->folder), name, fd))
        return false;
    for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++)
        if (pread(fd, entry, sizeof *entry, 0) == sizeof *entry &&
            entry->checksum == checksum(entry, offsetof(struct pool_entry, checksum)))
            return true;
    return false;
}

static int by_supervisor(const void *left, const void *right) {
    return ((const struct pool_entry *)left)->supervisor - ((const struct pool_entry *)right)->supervisor;
}

/* Also makes room for the view, which adds one member for other users and one for the caller. */
static int read_entries(struct pool *pool) {
    const struct dirent *file;
    struct pool_entry entry;
    pool->count = 0;
    rewinddir(pool->folder);
    for (size_t names = 0;
         names < MAX_NAMES && pool->count < POOL_MAX_MEMBERS && (file = readdir(pool->folder)); names++) {
        if (!read_entry(pool, file->d_name, &entry))
            continue;
        if (!ARRAY_GROW(pool->entries, pool->count))
            return -ENOMEM;
        pool->entries[pool->count++] = entry;
    }
    if (pool->count > 0)
        qsort(pool->entries, pool->count, sizeof entry, by_supervisor);
    free(pool->members);
    free(pool->parents);
    pool->members = calloc(pool->count + 2, sizeof *pool->members);
    pool->parents = calloc(pool->count + 2, sizeof *pool->parents);
    return pool->members && pool->parents ? 0 : -ENOMEM;
}

struct user_totals {
    double bytes, cpu_sec, users;
};

static void add_user(int tree_fd, const char *name, void *context) {
    struct user_totals *totals = context;
    char own[32], text[4096];
    uint64_t anonymous;
    snprintf(own, sizeof own, "user-%u", getuid());
    if (strncmp(name, "user-", strlen("user-")) != 0 || strcmp(name, own) == 0)
        return;
    AUTO_CLOSE int folder_fd = folder_open(tree_fd, name);
    file_read(folder_fd, "memory.stat", text, sizeof text);
    double bytes = file_find_field(text, "total_rss", &anonymous)
                       ? (double)(anonymous + file_field(text, "total_shmem"))
                       : (double)(file_field(text, "anon") + file_field(text, "shmem"));
    file_read(folder_fd, "cpu.stat", text, sizeof text);
    totals->bytes += bytes;
    totals->cpu_sec += (double)file_field(text, "usage_usec") / 1e6;
    totals->users += bytes >= PRESENT_BYTES;
}

bool other_users_measure(struct other_users *others, const char *site_tree, struct hr_amount budget,
                         struct hr_member *member) {
    struct user_totals totals = {0};
    AUTO_CLOSE int tree_fd = folder_open(AT_FDCWD, site_tree);
    hierarchy_visit_children(tree_fd, add_user, &totals);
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

/* Returns the supervisor whose job this entry's job is a part of, or 0. */
static pid_t find_outer_supervisor(const struct pool *pool, const struct pool_entry *entry) {
    struct pool_entry key;
    for (size_t i = 0; pool->count > 0 && i < MAX_ANCESTORS && (key.supervisor = entry->ancestors[i]); i++)
        if (bsearch(&key, pool->entries, pool->count, sizeof key, by_supervisor))
            return key.supervisor;
    return 0;
}

/* A nested run is already counted in the outer one, so it shares only with the runs nested beside it. */
static bool is_peer(const struct pool *pool, const struct pool_entry *entry, pid_t outer, double now) {
    return entry->member.id != pool->own.member.id && now <= entry->valid_until &&
           (entry->scope == pool->own.scope ||
            (!pool->own.scope && entry->member.state != HR_MEMBER_WAITING)) &&
           find_outer_supervisor(pool, entry) == outer;
}

/* A job in a smaller pool takes up room in the machine's pool, but only its own pool can pause or end it. */
static struct hr_member as_fixed(struct hr_member member) {
    member.is_fixed = true;
    member.state = HR_MEMBER_RUNNING;
    member.step_bytes = 0;
    return member;
}

int pool_survey(struct pool *pool, bool thorough, struct pool_view *view) {
    const struct pool_budget *budget = pool->budget;
    int result = read_entries(pool);
    if (result < 0)
        return result;
    size_t count = 0;
    pid_t outer = find_outer_supervisor(pool, &pool->own);
    double now = clock_monotonic_sec();
    for (size_t i = 0; i < pool->count; i++) {
        const struct pool_entry *entry = &pool->entries[i];
        if (!is_peer(pool, entry, outer, now) || (thorough && stat_of(entry->supervisor).state == 'T'))
            continue;
        pool->parents[count] = entry->ancestors[0];
        pool->members[count++] = entry->scope == pool->own.scope ? entry->member : as_fixed(entry->member);
    }
    if (*budget->site_tree && !budget->has_scope && !outer)
        count += other_users_measure(&pool->others, budget->site_tree, budget->amount, &pool->members[count]);
    *view = (struct pool_view){pool->members, pool->parents, count};
    return 0;
}
