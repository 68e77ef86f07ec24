/* Reads and writes the cgroups of a node's jobs.
 *
 * With AllowedRAMSpace=1600, Slurm writes a job's booking as its memory.high and 16 times that as its
 * memory.max, and does so again whenever it starts a step. That kills nothing, and we then write our own
 * figures over it. */
#include "privileged/node.h"

#include "os/cgroup_controls.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/folder.h"
#include "privileged/hook_search.h"
#include <limits.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/param.h>

#define LEAST_UNLIMITED (UNLIMITED / 4)

/* Slurm repeats a job's limit on each step, and on the user's part of a step. */
#define LIMITED_DEPTH 2

/* A job is stalled if its memory is full and it reads this many evicted pages again in a second. */
#define STALL_PAGES 64
#define FULL_SHARE 0.9

/* memory.high only slows a job, so one that is held for long or gets far past it is frozen. That interrupts
 * some of its system calls, as Slurm's own suspending does, so a brief wait goes without. */
#define FREEZE_SEC 2.0
#define FREEZE_SHARE 1.25

/* slurmstepd is in the job's cgroup too, and must have room to work while the job is frozen. */
#define STEPD_BYTES (64 * MIB_BYTES)
#define THAWED_GROWTH_BYTES (8 * MIB_BYTES)

struct memory_folder {
    int version;
    char path[PATH_MAX];
};

static struct memory_folder cgroup_of(const struct ledger_job *job) {
    struct memory_folder cgroup = {0};
    const char *mount = hook_memory_mount(&cgroup.version);
    if (job->is_measured && *job->context.cgroup)
        TEXT_SET(cgroup.path, "%s%s", mount, job->context.cgroup);
    return cgroup;
}

/* UNLIMITED for a file that is missing. */
static uint64_t read_bytes(int folder_fd, const char *file) {
    uint64_t bytes = UNLIMITED;
    file_read_number(folder_fd, file, &bytes);
    return bytes < LEAST_UNLIMITED ? bytes : UNLIMITED;
}

static void write_bytes(int folder_fd, const char *file, uint64_t bytes) {
    if (read_bytes(folder_fd, file) != bytes)
        file_write(folder_fd, file, "%s", control_format(2, CONTROL_MEMORY, bytes).text);
}

static const char *next_subfolder(DIR *folder) {
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (entry->d_type == DT_DIR && entry->d_name[0] != '.')
            return entry->d_name;
    return NULL;
}

/* Slurm 26.05 can lower a running job's memory. That is then its owner's request, and a rescue starts anew.
 */
static void read_slurm_limit(const struct node_jobs *node, struct ledger_job *job, int fd, int version) {
    const char *hard = control_file(version, CONTROL_MEMORY);
    uint64_t bytes = read_bytes(fd, node->ledger->sets_limits ? "memory.high" : hard);
    if (bytes == UNLIMITED || (job->slurm_bytes > 0 && bytes >= job->slurm_bytes))
        return;
    job->most_bytes = job->slurm_bytes > 0        ? bytes
                      : node->ledger->sets_limits ? read_bytes(fd, hard)
                                                  : UNLIMITED;
    job->slurm_bytes = bytes;
    job->rescued_bytes = 0;
    job->memory.granted_bytes = job->memory.granted_bytes > 0 ? bytes : 0;
}

/* Cache and what else the kernel can take back are no need. What has gone to swap is. */
static void read_use(struct ledger_job *job, int fd) {
    char stat[8192];
    uint64_t current_bytes = 0, swap_bytes = 0;
    double now_sec = clock_monotonic_sec();
    file_read_number(fd, "memory.current", &current_bytes);
    file_read_number(fd, "memory.swap.current", &swap_bytes);
    file_read(fd, "memory.stat", stat, sizeof stat);
    uint64_t cache_bytes = file_field(stat, "active_file") + file_field(stat, "inactive_file") +
                           file_field(stat, "slab_reclaimable") + file_field(stat, "swapcached");
    uint64_t refaults = file_field(stat, "workingset_refault_file") + file_field(stat, "workingset_refault");
    job->need_bytes = current_bytes - MIN(cache_bytes, current_bytes) + swap_bytes;
    if (now_sec < job->refaults_at + 1)
        return;
    job->is_stalled = (double)current_bytes > FULL_SHARE * (double)job->soft_bytes && job->refaults_at > 0 &&
                      (double)refaults > (double)job->refaults + STALL_PAGES * (now_sec - job->refaults_at);
    job->refaults = refaults;
    job->refaults_at = now_sec;
}

/* Away from its script's node, a job's cgroup may come and go with each step. So the watch is set each time.
 */
bool node_measure(const struct node_jobs *node, struct ledger_job *job, int watch_fd) {
    struct memory_folder cgroup = cgroup_of(job);
    AUTO_CLOSE int fd = folder_open(AT_FDCWD, cgroup.path);
    char path[PATH_MAX + NAME_MAX];
    job->need_bytes = 0;
    if (fd < 0)
        return false;
    TEXT_SET(path, "%s/%s", cgroup.path, control_file(cgroup.version, CONTROL_SOFT_LIMIT));
    if (node->ledger->sets_limits || job->rescued_bytes > 0)
        inotify_add_watch(watch_fd, path, IN_MODIFY);
    read_slurm_limit(node, job, fd, cgroup.version);
    if (cgroup.version == 2 && job->memory.granted_bytes < job->memory.owner_bytes)
        read_use(job, fd);
    return true;
}

static void add_to_file(int folder_fd, const char *file, uint64_t least_bytes, uint64_t extra_bytes) {
    uint64_t bytes = read_bytes(folder_fd, file);
    if (bytes >= least_bytes && bytes != UNLIMITED)
        file_write(folder_fd, file, "%" PRIu64, bytes + extra_bytes);
}

/* For a rescue where Slurm sets the limits itself. A step with a smaller limit of its own keeps it. On v1 the
 * limit with swap may never be the lower one. */
static void raise_limits(int version, int parent_fd, const char *name, int depth, uint64_t from_bytes,
                         uint64_t to_bytes) {
    AUTO_CLOSEDIR DIR *folder = from_bytes < to_bytes ? folder_list(parent_fd, name, O_NOFOLLOW) : NULL;
    if (folder && read_bytes(dirfd(folder), control_file(version, CONTROL_MEMORY)) == from_bytes) {
        if (version == 1)
            add_to_file(dirfd(folder), control_file(1, CONTROL_SWAP), 0, to_bytes - from_bytes);
        add_to_file(dirfd(folder), control_file(version, CONTROL_MEMORY), 0, to_bytes - from_bytes);
        add_to_file(dirfd(folder), control_file(version, CONTROL_SOFT_LIMIT), from_bytes / 2,
                    to_bytes - from_bytes);
    }
    for (const char *child; folder && depth > 0 && (child = next_subfolder(folder));)
        raise_limits(version, dirfd(folder), child, depth - 1, from_bytes, to_bytes);
}

/* A step that Slurm has just made still has a memory.high. If that is the whole job's, or its CPUs' share of
 * a booking by the CPU, it stands for that much of the owner's request. Any other is what the step asked for.
 */
static void set_step_limit(const struct ledger_job *job, int user_fd) {
    uint64_t bytes = read_bytes(user_fd, "memory.high"), limit_bytes = job->memory.owner_bytes;
    double share = (double)bytes / (double)job->slurm_bytes;
    if (bytes == UNLIMITED && read_bytes(user_fd, "memory.max") != job->written_limit_bytes)
        return;
    if (share < 1)
        limit_bytes = job->booking.is_by_cpu ? (uint64_t)(share * (double)job->request_bytes) : bytes;
    write_bytes(user_fd, "memory.max", limit_bytes);
    write_bytes(user_fd, "memory.high", UNLIMITED);
}

/* Slurm thaws a job to cancel or to resume it, and it is then frozen again only if it grows. */
static bool must_freeze(const struct ledger_job *job) {
    if (job->need_bytes <= job->soft_bytes || job->soft_bytes >= job->memory.owner_bytes)
        return false;
    if (job->frozen_bytes > 0)
        return job->need_bytes > job->frozen_bytes + THAWED_GROWTH_BYTES;
    return (job->held_at > 0 && clock_monotonic_sec() > job->held_at + FREEZE_SEC) ||
           (double)job->need_bytes > FREEZE_SHARE * (double)job->soft_bytes;
}

static void write_soft_limit(const struct ledger_job *job, int fd, uint64_t frozen_bytes) {
    uint64_t bytes = frozen_bytes > 0 ? roundup(frozen_bytes + STEPD_BYTES, MIB_BYTES) : job->soft_bytes;
    write_bytes(fd, "memory.high", bytes < job->memory.owner_bytes ? bytes : UNLIMITED);
}

/* The ledger says that a job is frozen from before it is until after it is thawed, in case we are killed. */
void node_set_limits(const struct node_jobs *node, struct ledger_job *job) {
    struct memory_folder cgroup = cgroup_of(job);
    uint64_t limit_bytes = job->memory.owner_bytes;
    if (!node->ledger->sets_limits) {
        raise_limits(cgroup.version, AT_FDCWD, cgroup.path, LIMITED_DEPTH, job->slurm_bytes, limit_bytes);
        raise_limits(cgroup.version, AT_FDCWD, cgroup.path, LIMITED_DEPTH, job->written_limit_bytes,
                     limit_bytes);
        job->written_limit_bytes = limit_bytes;
        return;
    }
    AUTO_CLOSEDIR DIR *steps = folder_list(AT_FDCWD, cgroup.path, O_NOFOLLOW);
    bool freezes = must_freeze(job);
    bool thaws =
        job->frozen_bytes > 0 && (job->need_bytes <= job->soft_bytes || job->soft_bytes >= limit_bytes);
    if (!steps)
        return;
    job->frozen_bytes = freezes ? job->need_bytes : job->frozen_bytes;
    write_bytes(dirfd(steps), "memory.max", limit_bytes);
    if (!freezes)
        write_soft_limit(job, dirfd(steps), thaws ? 0 : job->frozen_bytes);
    for (const char *step; (step = next_subfolder(steps));) {
        char path[NAME_MAX + sizeof "/user"];
        TEXT_SET(path, "%s/user", step);
        AUTO_CLOSE int user_fd = folder_open(dirfd(steps), path);
        set_step_limit(job, user_fd);
        if (freezes || thaws)
            file_write(user_fd, "cgroup.freeze", "%d", freezes);
    }
    job->frozen_bytes = thaws ? 0 : job->frozen_bytes;
    job->written_limit_bytes = limit_bytes;
}

static bool is_known_cgroup(const struct node_jobs *node, const char *name) {
    for (const struct node_job *job = node->jobs; job < node->jobs + node->count; job++)
        if ((job->is_counted || job->ledger->is_top_up) &&
            strcmp(basename(job->ledger->context.cgroup), name) == 0)
            return true;
    return false;
}

/* v1 keeps each user's jobs apart, and there only the controller tells of the others. */
uint64_t node_other_cgroups_bytes(const struct node_jobs *node) {
    struct memory_folder cgroup = {0};
    uint64_t sum_bytes = 0;
    for (size_t i = 0; i < node->count && !*cgroup.path; i++)
        cgroup = cgroup_of(node->jobs[i].ledger);
    if (cgroup.version != 2 || !*cgroup.path)
        return 0;
    *strrchr(cgroup.path, '/') = '\0';
    AUTO_CLOSEDIR DIR *scope = folder_list(AT_FDCWD, cgroup.path, 0);
    for (const char *name; (name = next_subfolder(scope));) {
        AUTO_CLOSE int fd = is_known_cgroup(node, name) ? -1 : folder_open(dirfd(scope), name);
        uint64_t bytes = fd < 0 ? UNLIMITED : read_bytes(fd, "memory.high");
        sum_bytes += bytes == UNLIMITED ? 0 : bytes;
    }
    return sum_bytes;
}
