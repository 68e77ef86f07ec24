/* Asks systemd for a delegated transient scope: root's system manager, or anyone else's own user manager. */
#include "job/probe/child_cgroup.h"

#include "job/probe/counters.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "os/file.h"
#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>
#include <systemd/sd-bus.h>

#define PATIENCE_SEC 10.0

/* libsystemd brings five more libraries with it, so it is loaded only by the runs that use it. */
/* clang-format off */
#define BUS_FUNCTIONS(X) \
    X(open_user) X(open_system) X(close_unref) X(call) X(error_free) X(message_new_method_call) \
    X(message_append) X(message_unref)
/* clang-format on */

struct bus_library {
#define DECLARE(name) __typeof__(sd_bus_##name) *(name);
    BUS_FUNCTIONS(DECLARE)
};

static bool bus_load(struct bus_library *bus) {
    void *library = dlopen("libsystemd.so.0", RTLD_NOW | RTLD_LOCAL);
    bool loaded = library;
#define LOAD(name) loaded = loaded && (bus->name = dlsym(library, "sd_bus_" #name));
    BUS_FUNCTIONS(LOAD)
    return loaded;
}

static bool is_leavable(const char *name) {
    return !strstr(name, "/headroom") &&
           (fnmatch("/user.slice/user-*.slice/session-*.scope", name, FNM_PATHNAME) == 0 ||
            fnmatch("/user.slice/user-*.slice/user@*.service/*", name, 0) == 0);
}

/* The scope stays below the user's slice, so only the levels under that are left behind. */
static const char *find_lost_limit(const struct cgroup_place *outer) {
    static const char *const files[] = {"memory.high", "cpuset.cpus", "io.max"};
    const struct cgroup_folder *folder = &outer->in[CONTROLLER_MEMORY];
    for (const char *end = strstr(folder->path + folder->mount_length + strlen("/user.slice/"), "/"); *end;) {
        end = strchrnul(end + 1, '/');
        AUTO_CLOSE int fd = counters_open_above(folder->path, (size_t)(end - folder->path));
        char text[8];
        for (size_t i = 0; i < COUNT_OF(files); i++)
            if (file_read(fd, files[i], text, sizeof text) > 1 && strcmp(text, "max\n") != 0)
                return files[i];
    }
    return NULL;
}

int scope_check(const struct cgroup_place *outer, struct error *error) {
    if (outer->version != 2)
        return error_set(error, -ENOTSUP, "systemd delegates no controllers on cgroup v1");
    if (access("/run/systemd/system", F_OK) < 0)
        return error_set(error, -ENOTSUP, "systemd is not running");
    if (!is_leavable(hierarchy_name(outer)))
        return error_set(error, -EPERM, "a scope would take the job out of %s", hierarchy_name(outer));
    const char *lost = find_lost_limit(outer);
    return lost ? error_set(error, -EPERM, "a scope would escape the %s set on or above %s", lost,
                            hierarchy_name(outer))
                : 0;
}

static int request_scope(const struct bus_library *bus, sd_bus *connection, const char *name,
                         const struct pid_list *pids, struct error *error) {
    sd_bus_message *call = NULL;
    sd_bus_error failure = SD_BUS_ERROR_NULL;
    int result = bus->message_new_method_call(connection, &call, "org.freedesktop.systemd1",
                                              "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager",
                                              "StartTransientUnit");
    /* The list of pids ends this call's arguments, so the second is read only if there are two. */
    if (result >= 0)
        result = bus->message_append(call, "ssa(sv)", name, "fail", 5, "Description", "s",
                                     "Jobs started by headroom", "Delegate", "b", 1, "CollectMode", "s",
                                     "inactive-or-failed", "TasksMax", "t", UINT64_MAX, "PIDs", "au",
                                     (unsigned)pids->count, pids->pids[0], pids->pids[pids->count - 1]);
    if (result >= 0 && (result = bus->message_append(call, "a(sa(sv))", 0)) >= 0)
        result = bus->call(connection, call, (uint64_t)(PATIENCE_SEC * 1e6), &failure, NULL);
    if (result < 0)
        error_set(error, result, "systemd gave no scope: %s",
                  failure.message ? failure.message : strerror(-result));
    bus->error_free(&failure);
    bus->message_unref(call);
    return MIN(result, 0);
}

/* systemd answers before it moves the processes. */
static int await_arrival(const char *name, const struct pid_list *pids, struct error *error) {
    double until_sec = clock_monotonic_sec() + PATIENCE_SEC;
    for (size_t arrived = 0; arrived < pids->count;) {
        char text[4096];
        process_read(pids->pids[arrived], "cgroup", text, sizeof text);
        if (strstr(text, name))
            arrived++;
        else if (clock_monotonic_sec() < until_sec)
            clock_sleep(0.001);
        else
            return error_set(error, -ETIMEDOUT, "systemd did not move the processes into %s", name);
    }
    return 0;
}

int scope_start(const char *name, const struct pid_list *pids, struct error *error) {
    struct bus_library bus;
    sd_bus *connection = NULL;
    if (!bus_load(&bus))
        return error_set(error, -ENOENT, "libsystemd is not installed");
    int result = getuid() == 0 ? bus.open_system(&connection) : bus.open_user(&connection);
    if (result < 0)
        return error_errno(error, result, "cannot reach systemd's %s manager",
                           getuid() == 0 ? "system" : "user");
    result = request_scope(&bus, connection, name, pids, error);
    bus.close_unref(connection);
    return result < 0 ? result : await_arrival(name, pids, error);
}
