#include "job/placement.h"

#include "os/cleanup.h"
#include "os/file.h"
#include "os/folder.h"
#include <errno.h>
#include <math.h>
#include <sched.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

/* The kernel's scale of weights. */
#define DEFAULT_SHARES 1024
#define WEIGHT_PER_NICE 1.25
#define LOWEST_NICE 19

/* A CPU cgroup changes the job's share of a busy machine, so a job gets one only if its CPUs are limited. */
static unsigned wanted_controllers(const struct placement *placement) {
    const uint64_t *enclosing = placement->enclosing;
    bool cpu = placement->options.limits_cpu || enclosing[CONTROL_CPU] != UNLIMITED;
    bool pids = placement->options.limits_pids || enclosing[CONTROL_PIDS] != UNLIMITED;
    return (unsigned)cpu << CONTROLLER_CPU | (unsigned)pids << CONTROLLER_PIDS;
}

/* A nice value counts only among the processes of one CPU cgroup, so a new one needs the same weight. */
static void carry_nice(const struct placement *placement) {
    const char *path = placement->child_cgroup.place.in[CONTROLLER_CPU].path;
    bool is_idle = sched_getscheduler(0) == SCHED_IDLE;
    int nice = is_idle ? LOWEST_NICE : getpriority(PRIO_PROCESS, 0);
    if (nice <= 0 || strcmp(path, placement->outer.in[CONTROLLER_CPU].path) == 0)
        return;
    AUTO_CLOSE int folder_fd = folder_open(AT_FDCWD, path);
    if (placement->outer.version == 2)
        file_write(folder_fd, "cpu.weight.nice", "%d", nice);
    else
        file_write(folder_fd, "cpu.shares", "%.0f", DEFAULT_SHARES / pow(WEIGHT_PER_NICE, nice));
    if (is_idle)
        file_write(folder_fd, "cpu.idle", "1");
}

static int measure_child_cgroup(struct placement *placement) {
    int result =
        probe_use_cgroup(placement->probe, &placement->child_cgroup.place, &placement->outer, SCOPE_CGROUP);
    if (result < 0)
        return result;
    placement->place = placement->child_cgroup.place;
    carry_nice(placement);
    probe_open_controls(placement->probe, &placement->place, &placement->outer);
    return 0;
}

static int enter_child_cgroup(const struct launch *launch, int channel, void *child_cgroup) {
    (void)launch, (void)channel;
    return child_cgroup_enter(child_cgroup, 0);
}

static int try_child_cgroup(struct placement *placement, struct error *error) {
    pid_t self = getpid();
    if (!placement->options.is_task)
        child_cgroup_sweep(&placement->outer, false);
    int result = child_cgroup_create(&placement->child_cgroup, &placement->outer,
                                     wanted_controllers(placement), &(struct pid_list){&self, 1}, error);
    if (result < 0)
        return result;
    result = (placement->options.is_task ? launch_vfork : launch_fork)(
        placement->launch, enter_child_cgroup, &placement->child_cgroup, placement->child);
    if (result == 0) {
        if ((result = launch_await(placement->child)) == 0 && (result = measure_child_cgroup(placement)) == 0)
            return 0;
        launch_abandon(placement->child);
    }
    child_cgroup_remove(&placement->child_cgroup);
    return error_errno(error, result, "cannot enter a new cgroup below %s",
                       hierarchy_name(&placement->outer));
}

static int try_helper(struct placement *placement, struct error *error) {
    struct probe *probe = placement->probe;
    uint64_t site[BOUND_COUNT];
    int result = helper_client_start(placement->launch, placement->child, probe->control_fds,
                                     &placement->obstacle, error);
    if (result < 0)
        return result;
    if ((result = hierarchy_locate(&placement->outer, placement->child->pid, &placement->place)) < 0 ||
        (result = probe_use_cgroup(probe, &placement->place, &placement->outer, SCOPE_CGROUP)) < 0) {
        launch_abandon(placement->child);
        for (int i = 0; i < CONTROL_COUNT; i++)
            fd_close(&probe->control_fds[i]);
        helper_client_tidy();
        return error_errno(error, result, "cannot read the cgroup that the helper made");
    }
    hierarchy_read_bounds(&placement->place, site);
    for (int i = 0; i < BOUND_COUNT; i++)
        placement->enclosing[i] = MIN(placement->enclosing[i], site[i]);
    return 0;
}

static int fill_scope(struct placement *placement, struct error *error) {
    struct cgroup_place scope;
    pid_t pids[] = {placement->child->pid, placement->anchor.pid};
    struct pid_list ours = {pids, COUNT_OF(pids)};
    char name[64];
    snprintf(name, sizeof name, "headroom-job-%d.scope", placement->child->pid);
    int result = scope_start(name, &ours, error);
    if (result < 0)
        return result;
    if (hierarchy_locate(&placement->outer, pids[0], &scope) < 0 || !strstr(hierarchy_name(&scope), name))
        return error_set(error, -ESRCH, "systemd did not move the job into %s", name);
    if ((result = child_cgroup_create(&placement->child_cgroup, &scope, wanted_controllers(placement), &ours,
                                      error)) < 0)
        return result;
    if ((result = child_cgroup_enter(&placement->child_cgroup, pids[0])) < 0 ||
        (result = measure_child_cgroup(placement)) < 0)
        return error_errno(error, result, "cannot enter a cgroup in %s", name);
    return 0;
}

/* Only the job moves to the scope. The supervisor stays in the caller's login session, so that the session
 * lasts as long as it would have with the job in it. */
static int try_scope(struct placement *placement, struct error *error) {
    int result = scope_check(&placement->outer, error);
    if (result < 0)
        return result;
    if ((result = launch_fork(placement->launch, NULL, NULL, placement->child)) < 0)
        return error_errno(error, result, "cannot start a process");
    if ((result = watchdog_start(&placement->anchor, placement->probe)) < 0)
        error_errno(error, result, "cannot start a process");
    else if ((result = fill_scope(placement, error)) == 0)
        return 0;
    launch_abandon(placement->child);
    watchdog_dismiss(&placement->anchor);
    return result;
}

static bool try_cgroups(struct placement *placement) {
    static int (*const ways[PLACED_PROCESS])(struct placement *, struct error *) = {
        [PLACED_CHILD_CGROUP] = try_child_cgroup, [PLACED_HELPER] = try_helper, [PLACED_SCOPE] = try_scope};
    if (!placement->outer.version) {
        error_set(&placement->refusals[PLACED_CHILD_CGROUP], 0,
                  "no cgroup hierarchy with a memory controller is in reach");
        return false;
    }
    for (placement->kind = PLACED_CHILD_CGROUP; placement->kind < PLACED_PROCESS; placement->kind++)
        if (ways[placement->kind](placement, &placement->refusals[placement->kind]) == 0)
            return true;
    return false;
}

static int refuse_cgroup_mode(const struct placement *placement, const char *scheduler, struct error *error) {
    const struct error *why = placement->refusals;
    if (scheduler)
        return error_set(error, -EPERM,
                         "--mode cgroup: a %s job stays in the scheduler's cgroup; use --mode auto",
                         scheduler);
    return error_set(error, -EPERM, "--mode cgroup: %s%s%s. See 'headroom doctor'",
                     why[PLACED_CHILD_CGROUP].text, why[PLACED_HELPER].text[0] ? "; " : "",
                     why[PLACED_HELPER].text);
}

static void find_enclosing(struct placement *placement, const struct cgroup_place *known) {
    if (known)
        hierarchy_locate(known, getpid(), &placement->outer);
    else
        hierarchy_find(getpid(), &placement->outer);
    hierarchy_read_bounds(&placement->outer, placement->enclosing);
}

static void stay_in_place(struct placement *placement) {
    if (!placement->outer.version)
        return;
    placement->place = placement->outer;
    probe_use_cgroup(placement->probe, &placement->outer, &placement->outer,
                     placement->kind == PLACED_SCHEDULER ? SCOPE_ENCLOSING : SCOPE_TREE);
}

int placement_start(struct placement *placement, const struct placement_options *options,
                    const struct launch *launch, struct child *child, struct probe *probe,
                    struct error *error) {
    placement->options = *options;
    placement->launch = launch;
    placement->child = child;
    placement->probe = probe;
    placement->defers_lookup = options->mode == MODE_PROCESS && options->may_defer_lookup;
    for (int i = 0; i < BOUND_COUNT; i++)
        placement->enclosing[i] = UNLIMITED;
    if (!placement->defers_lookup)
        find_enclosing(placement, options->outer);
    if (options->mode != MODE_PROCESS && !options->scheduler && try_cgroups(placement))
        return 0;
    placement->kind = options->scheduler && options->mode == MODE_AUTO ? PLACED_SCHEDULER : PLACED_PROCESS;
    if (options->mode == MODE_CGROUP)
        return refuse_cgroup_mode(placement, options->scheduler, error);
    stay_in_place(placement);
    int result = launch_fork(launch, NULL, NULL, child);
    return result < 0 ? error_errno(error, result, "cannot start a process") : 0;
}

bool placement_finish_lookup(struct placement *placement) {
    if (!placement->defers_lookup)
        return false;
    placement->defers_lookup = false;
    find_enclosing(placement, NULL);
    stay_in_place(placement);
    return true;
}

void placement_end(struct placement *placement) {
    if (placement->kind == PLACED_CHILD_CGROUP)
        child_cgroup_remove(&placement->child_cgroup);
    else if (placement->kind == PLACED_HELPER)
        helper_client_tidy();
    /* systemd removes a scope, with all below it, once it is empty. */
    watchdog_dismiss(&placement->anchor);
}

bool placement_has_cgroup(const struct placement *placement) {
    return placement->kind != PLACED_SCHEDULER && placement->kind != PLACED_PROCESS;
}

const char *placement_mode(const struct placement *placement) {
    return placement_has_cgroup(placement)       ? "cgroup"
           : placement->kind == PLACED_SCHEDULER ? "scheduler"
                                                 : "process";
}

const char *placement_name(const struct placement *placement) {
    static const char *const names[][2] = {[PLACED_SCHEDULER] = {"scheduler", "scheduler"},
                                           [PLACED_CHILD_CGROUP] = {"cgroup-v1", "cgroup-v2"},
                                           [PLACED_HELPER] = {"helper-v1", "helper-v2"},
                                           [PLACED_SCOPE] = {"systemd-scope", "systemd-scope"},
                                           [PLACED_PROCESS] = {"process-tree", "process-tree"}};
    return names[placement->kind][placement->outer.version == 2];
}
