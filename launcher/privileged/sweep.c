/* Root's check of the helper's cgroups, for whatever their supervisors did not or would not do. */
#include "privileged/site_tree.h"

#include "job/probe/child_cgroup.h"
#include "job/probe/probe.h"
#include "os/array.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "os/folder.h"
#include "policy/helper_protocol.h"
#include "policy/policy.h"
#include "text/message.h"
#include "text/units.h"
#include <math.h>
#include <pwd.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

/* A supervisor gets this long, or the ceiling again if that is shorter, to end its job gently. */
#define GRACE_SEC 60.0
#define KILL_TRIES 100
#define MAX_DEPTH 8

struct job_name {
    unsigned uid;
    int number;
};

struct site_sweep {
    int version;
    const struct policy_file *config;
    bool is_freezer; /* the hierarchy that has the locks and the start times */
    int depth;
    unsigned uid;
    struct job_name *supervised; /* learnt in the freezer's hierarchy */
    size_t supervised_count;
    struct sweep_counts counts;
};

static bool is_supervised(struct site_sweep *sweep, int run_fd, int number) {
    if (sweep->is_freezer) {
        AUTO_CLOSE int lock_fd =
            openat(run_fd, control_file(sweep->version, CONTROL_FREEZE), O_WRONLY | O_CLOEXEC);
        if (lock_fd >= 0 && flock(lock_fd, LOCK_EX | LOCK_NB) < 0 &&
            ARRAY_GROW(sweep->supervised, sweep->supervised_count))
            sweep->supervised[sweep->supervised_count++] = (struct job_name){sweep->uid, number};
    }
    for (size_t i = 0; i < sweep->supervised_count; i++)
        if (sweep->supervised[i].uid == sweep->uid && sweep->supervised[i].number == number)
            return true;
    return false;
}

static double time_ceiling_sec(const struct site_sweep *sweep) {
    const struct passwd *user = getpwuid(sweep->uid);
    char login[256];
    struct policy policy;
    snprintf(login, sizeof login, "%s", user ? user->pw_name : "");
    policy_resolve(sweep->config, &(struct policy_subject){.user = login}, &policy);
    return policy.of[POLICY_MAX_TIME].number;
}

/* On v1 the user can freeze `run` again between our thaws, so the killing is repeated. */
static bool kill_job(int version, int run_fd) {
    struct probe probe;
    probe_init(&probe, 0, false);
    probe.scope = SCOPE_CGROUP;
    probe.version = version;
    probe.memory_fd = fcntl(run_fd, F_DUPFD_CLOEXEC, 0);
    for (int i = CONTROL_FREEZE; i <= CONTROL_KILL; i++)
        probe.control_fds[i] = openat(run_fd, control_file(version, i), O_WRONLY | O_CLOEXEC);
    int tries = 0;
    for (; tries < KILL_TRIES && probe_signal(&probe, 0) > 0; tries++) {
        probe_kill(&probe);
        clock_sleep(0.01);
    }
    probe_destroy(&probe);
    return tries > 0;
}

static void end_if_overdue(struct site_sweep *sweep, int user_fd, const char *name, int run_fd) {
    struct stat job;
    double ceiling_sec = time_ceiling_sec(sweep);
    if (fstatat(user_fd, name, &job, 0) < 0)
        return;
    double age_sec = clock_boot_sec() - (double)job.st_mtim.tv_sec - (double)job.st_mtim.tv_nsec / 1e9;
    if (age_sec <= ceiling_sec + fmin(ceiling_sec, GRACE_SEC) || !kill_job(sweep->version, run_fd))
        return;
    sweep->counts.ended++;
    syslog_send(true, "kill uid=%u cgroup=%s: running for %s, past the site's ceiling of %s", sweep->uid,
                name, duration_format(age_sec).text, duration_format(ceiling_sec).text);
}

static void sweep_job(int user_fd, const char *name, void *context) {
    struct site_sweep *sweep = context;
    int number;
    char path[64];
    if (sscanf(name, "job-%9d", &number) != 1)
        return;
    snprintf(path, sizeof path, "job-%d/" RUN_FOLDER, number);
    AUTO_CLOSE int run_fd = folder_open(user_fd, path);
    if (sweep->is_freezer)
        end_if_overdue(sweep, user_fd, name, run_fd);
    if (is_supervised(sweep, run_fd, number))
        return;
    child_cgroup_lift(sweep->version, run_fd);
    sweep->counts.removed += child_cgroup_remove_folder(user_fd, name) == 0 && sweep->is_freezer;
}

/* Only root's folders are entered: below a delegated one a user could have built a tree that looks like ours.
 */
static int open_roots_folder(int parent_fd, const char *name) {
    struct stat folder;
    AUTO_CLOSE int fd = openat(parent_fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fd >= 0 && fstat(fd, &folder) == 0 && folder.st_uid == 0 ? fd_take(&fd) : -1;
}

static void sweep_user(int tree_fd, const char *name, void *context) {
    struct site_sweep *sweep = context;
    AUTO_CLOSE int user_fd = open_roots_folder(tree_fd, name);
    if (sscanf(name, "user-%10u", &sweep->uid) == 1)
        hierarchy_visit_children(user_fd, sweep_job, sweep);
}

/* On v1 there is a tree below each cgroup that the helper was called from. */
static void find_trees(int parent_fd, const char *name, void *context) {
    struct site_sweep *sweep = context;
    AUTO_CLOSE int folder_fd = open_roots_folder(parent_fd, name);
    if (++sweep->depth <= MAX_DEPTH)
        hierarchy_visit_children(folder_fd, strcmp(name, SITE_FOLDER) == 0 ? sweep_user : find_trees, sweep);
    sweep->depth--;
}

struct sweep_counts sweep_site(const struct cgroup_place *roots, const struct policy_file *config) {
    const char *freezer = roots->in[CONTROLLER_FREEZER].path;
    struct site_sweep sweep = {roots->version, config, .is_freezer = true};
    find_trees(AT_FDCWD, freezer, &sweep);
    sweep.is_freezer = false;
    for (int i = 0; i < CONTROLLER_COUNT; i++)
        if (strcmp(roots->in[i].path, freezer) != 0)
            find_trees(AT_FDCWD, roots->in[i].path, &sweep);
    free(sweep.supervised);
    return sweep.counts;
}
