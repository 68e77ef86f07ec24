/* Makes a job's cgroups as children of the caller's, removes them, and sweeps up after dead supervisors.
 * The name holds the supervisor's pid and start time, so anyone can tell whether it still lives. */
#include "job/probe/child_cgroup.h"

#include "os/cleanup.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/folder.h"
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#define NAME_FORMAT "headroom-%d-%" PRIu64 "-%" PRIu64
#define NAME_PATTERN "headroom-%9d-%19" SCNu64 "-%19" SCNu64

/* A cgroup stays busy for a moment after its last process is killed. */
#define REMOVE_TRIES 100
#define REMOVE_PAUSE_SEC 0.005

/* The name also holds the pid namespace, since containers can share a hierarchy and a pid means nothing
 * outside its own. */
static uint64_t pid_namespace(void) {
    struct stat namespace;
    return stat("/proc/self/ns/pid", &namespace) == 0 ? namespace.st_ino : 0;
}

/* Two controllers may share a hierarchy, and on v2 they all do. */
static bool is_first_in_hierarchy(const struct cgroup_place *place, int controller) {
    for (int i = 0; i < controller; i++)
        if (strcmp(place->in[i].path, place->in[controller].path) == 0)
            return false;
    return place->in[controller].path[0] != '\0';
}

static bool is_joined(const struct child_cgroup *child_cgroup, int controller) {
    return is_first_in_hierarchy(&child_cgroup->place, controller) &&
           strcmp(child_cgroup->place.in[controller].path, child_cgroup->outer.in[controller].path) != 0;
}

static int make_child(const char *parent, const char *name, const char *suffix, char path[CGROUP_PATH_MAX]) {
    char child[CGROUP_PATH_MAX];
    if (snprintf(child, sizeof child, "%s/%s%s", parent, name, suffix) >= (int)sizeof child)
        return -ENAMETOOLONG;
    if (mkdir(child, 0755) < 0 && errno != EEXIST)
        return -errno;
    memcpy(path, child, sizeof child);
    return 0;
}

static int move_process(const char *folder, const char *file, pid_t pid) {
    AUTO_CLOSE int folder_fd = folder_open(AT_FDCWD, folder);
    return file_write(folder_fd, file, "%d", pid);
}

static int vacate(struct child_cgroup *child_cgroup, int outer_fd, const char *name,
                  const struct pid_list *ours, struct error *error) {
    const char *outer = child_cgroup->outer.in[CONTROLLER_MEMORY].path;
    CLEANUP(pid_list_free) struct pid_list pids = {0};
    pid_list_read(&pids, outer_fd, "cgroup.procs");
    for (size_t i = 0; i < pids.count; i++)
        if (!pid_list_has(ours, pids.pids[i]))
            return error_set(error, -EBUSY, "cgroup %s holds other processes",
                             hierarchy_name(&child_cgroup->outer));
    int result = make_child(outer, name, ".supervisor", child_cgroup->supervisor_path);
    for (size_t i = 0; i < pids.count && result == 0; i++)
        result = move_process(child_cgroup->supervisor_path, "cgroup.procs", pids.pids[i]);
    return result < 0 ? error_errno(error, result, "cannot move headroom into a child of cgroup %s",
                                    hierarchy_name(&child_cgroup->outer))
                      : 0;
}

static int enable_controllers(struct child_cgroup *child_cgroup, const char *name, unsigned wanted,
                              const struct pid_list *ours, struct error *error) {
    AUTO_CLOSE int outer_fd = folder_open(AT_FDCWD, child_cgroup->outer.in[CONTROLLER_MEMORY].path);
    /* Memory goes first. In a cgroup with processes it fails cleanly, but cpu would leave it threaded. */
    int result = file_write(outer_fd, "cgroup.subtree_control", "+memory");
    if (result == -EBUSY) {
        if (vacate(child_cgroup, outer_fd, name, ours, error) < 0)
            return -EBUSY;
        result = file_write(outer_fd, "cgroup.subtree_control", "+memory");
        /* The job's grant must not be kept at the cost of the supervisor's own pages. */
        AUTO_CLOSE int supervisor_fd = folder_open(AT_FDCWD, child_cgroup->supervisor_path);
        file_write(supervisor_fd, control_file(2, CONTROL_PROTECTION), "max");
    }
    if (result == -ENOENT)
        return error_set(error, result, "cgroup %s has no memory controller",
                         hierarchy_name(&child_cgroup->outer));
    if (result < 0)
        return error_errno(error, result, "cannot manage cgroup %s", hierarchy_name(&child_cgroup->outer));
    for (int i = 0; i < CONTROLLER_COUNT; i++)
        if (wanted & 1U << i)
            file_write(outer_fd, "cgroup.subtree_control", "+%s", controller_names[i]);
    return 0;
}

static int make_children(struct child_cgroup *child_cgroup, const char *name, unsigned wanted,
                         struct error *error) {
    wanted |= 1U << CONTROLLER_MEMORY | 1U << CONTROLLER_FREEZER;
    for (int i = 0; i < CONTROLLER_COUNT; i++) {
        const char *outer = child_cgroup->outer.in[i].path;
        bool with_memory = strcmp(outer, child_cgroup->outer.in[CONTROLLER_MEMORY].path) == 0;
        int result = *outer && (with_memory || wanted & 1U << i)
                         ? make_child(outer, name, "", child_cgroup->place.in[i].path)
                         : 0;
        if (result < 0 && i == CONTROLLER_MEMORY)
            return error_errno(error, result, "cannot make a cgroup in %s",
                               hierarchy_name(&child_cgroup->outer));
    }
    return 0;
}

int child_cgroup_create(struct child_cgroup *child_cgroup, const struct cgroup_place *outer, unsigned wanted,
                        const struct pid_list *ours, struct error *error) {
    struct process_stat self;
    char name[64];
    *child_cgroup = (struct child_cgroup){.outer = *outer, .place = *outer};
    int result = process_stat_read(getpid(), &self);
    if (result < 0)
        return error_errno(error, result, "cannot read /proc");
    snprintf(name, sizeof name, NAME_FORMAT, getpid(), self.start_ticks, pid_namespace());
    if (outer->version == 2)
        result = enable_controllers(child_cgroup, name, wanted, ours, error);
    if (result == 0)
        result = make_children(child_cgroup, name, wanted, error);
    if (result < 0)
        child_cgroup_remove(child_cgroup);
    return result;
}

int child_cgroup_enter(const struct child_cgroup *child_cgroup, pid_t pid) {
    /* On v1, moving a thread spares the wait for a lock that moving a process takes. */
    const char *file = child_cgroup->place.version == 1 ? "tasks" : "cgroup.procs";
    int result = 0;
    for (int i = 0; i < CONTROLLER_COUNT && result == 0; i++)
        if (is_joined(child_cgroup, i))
            result = move_process(child_cgroup->place.in[i].path, file, pid);
    return result;
}

static void remove_child(int parent_fd, const char *name, void *context) {
    (void)context;
    child_cgroup_remove_folder(parent_fd, name);
}

int child_cgroup_remove_folder(int parent_fd, const char *name) {
    if (unlinkat(parent_fd, name, AT_REMOVEDIR) == 0)
        return 0;
    AUTO_CLOSE int folder_fd = folder_open(parent_fd, name);
    CLEANUP(pid_list_free) struct pid_list pids = {0};
    if (folder_fd < 0)
        return -errno;
    hierarchy_list_processes(folder_fd, &pids);
    if (pids.count > 0)
        return -ENOTEMPTY;
    hierarchy_visit_children(folder_fd, remove_child, NULL);
    return unlinkat(parent_fd, name, AT_REMOVEDIR) == 0 ? 0 : -errno;
}

static void move_back(const struct child_cgroup *child_cgroup) {
    AUTO_CLOSE int outer_fd = folder_open(AT_FDCWD, child_cgroup->outer.in[CONTROLLER_MEMORY].path);
    for (int i = CONTROLLER_COUNT; i-- > 0;)
        file_write(outer_fd, "cgroup.subtree_control", "-%s", controller_names[i]);
    AUTO_CLOSE int supervisor_fd = folder_open(AT_FDCWD, child_cgroup->supervisor_path);
    CLEANUP(pid_list_free) struct pid_list pids = {0};
    pid_list_read(&pids, supervisor_fd, "cgroup.procs");
    for (size_t i = 0; i < pids.count; i++)
        file_write(outer_fd, "cgroup.procs", "%d", pids.pids[i]);
    rmdir(child_cgroup->supervisor_path);
}

void child_cgroup_remove(struct child_cgroup *child_cgroup) {
    bool removed = true;
    for (int i = 0; i < CONTROLLER_COUNT; i++) {
        int result = 0;
        for (int tries = 0; is_joined(child_cgroup, i) && tries < REMOVE_TRIES; tries++) {
            if ((result = child_cgroup_remove_folder(AT_FDCWD, child_cgroup->place.in[i].path)) != -EBUSY)
                break;
            clock_sleep(REMOVE_PAUSE_SEC);
        }
        removed &= result == 0;
    }
    /* Disabling the controllers would strip the ceilings from any process that was left to run. */
    if (child_cgroup->supervisor_path[0] && removed)
        move_back(child_cgroup);
    *child_cgroup = (struct child_cgroup){0};
}

void child_cgroup_lift(int version, int folder_fd) {
    static const enum control grants[] = {CONTROL_SOFT_LIMIT, CONTROL_CPU, CONTROL_FREEZE,
                                          CONTROL_PROTECTION};
    for (size_t i = 0; i < COUNT_OF(grants); i++) {
        uint64_t value = grants[i] < CONTROL_FREEZE ? UNLIMITED : 0;
        file_write(folder_fd, control_file(version, grants[i]), "%s",
                   control_format(version, grants[i], value).text);
    }
}

struct sweep {
    int version;
    bool recursive;
    size_t removed;
};

static bool is_abandoned(const char *name) {
    pid_t pid;
    uint64_t start_ticks, namespace;
    return sscanf(name, NAME_PATTERN, &pid, &start_ticks, &namespace) == 3 && namespace == pid_namespace() &&
           process_is_gone(pid, start_ticks);
}

static void sweep_child(int parent_fd, const char *name, void *context) {
    struct sweep *sweep = context;
    bool abandoned = is_abandoned(name);
    if (!abandoned && !sweep->recursive)
        return;
    AUTO_CLOSE int folder_fd = openat(parent_fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (abandoned) {
        child_cgroup_lift(sweep->version, folder_fd);
        sweep->removed += child_cgroup_remove_folder(parent_fd, name) == 0;
    }
    hierarchy_visit_children(folder_fd, sweep_child, sweep);
}

size_t child_cgroup_sweep(const struct cgroup_place *outer, bool recursive) {
    size_t removed = 0;
    for (int i = 0; i < CONTROLLER_COUNT; i++) {
        if (!is_first_in_hierarchy(outer, i))
            continue;
        struct sweep sweep = {outer->version, recursive};
        AUTO_CLOSE int outer_fd = folder_open(AT_FDCWD, outer->in[i].path);
        hierarchy_visit_children(outer_fd, sweep_child, &sweep);
        removed = sweep.removed > removed ? sweep.removed : removed;
    }
    return removed;
}
