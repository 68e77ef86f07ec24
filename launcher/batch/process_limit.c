#include "batch/process_limit.h"

#include "os/cgroup.h"
#include "os/cleanup.h"
#include "os/file.h"
#include <math.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define OWN_PROCESSES 4  /* the runner, the supervisor, its history thread and its watchdog */
#define TASK_PROCESSES 4 /* a shell and a pipeline of three */

static double count_own_threads(void) {
    AUTO_CLOSEDIR DIR *folder = opendir("/proc");
    double count = 0;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        struct stat status;
        struct process_stat stat;
        if (pid > 0 && fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 && status.st_uid == getuid() &&
            process_stat_read(pid, &stat) == 0)
            count += (double)stat.threads;
    }
    return count;
}

static double free_under_rlimit(void) {
    struct rlimit limit;
    return getuid() == 0 || getrlimit(RLIMIT_NPROC, &limit) < 0 || limit.rlim_cur == RLIM_INFINITY
               ? INFINITY
               : (double)limit.rlim_cur - count_own_threads();
}

static double free_in_cgroup(void) {
    struct cgroup_place place;
    char folder[CGROUP_PATH_MAX], path[CGROUP_PATH_MAX + 16];
    uint64_t limit, used = 0;
    if (hierarchy_find(getpid(), &place) < 0 ||
        (limit = hierarchy_find_tightest(&place, CONTROL_PIDS, folder)) == UNLIMITED)
        return INFINITY;
    snprintf(path, sizeof path, "%s/pids.current", folder);
    file_read_number(AT_FDCWD, path, &used);
    return (double)limit - (double)used;
}

size_t process_limit_tasks(size_t most) {
    double tasks = fmin(free_under_rlimit(), free_in_cgroup()) / (OWN_PROCESSES + TASK_PROCESSES);
    return (size_t)fmin(fmax(tasks, 1), (double)most);
}

/* The kernel keeps no count of the forks that RLIMIT_NPROC refused, so the message is all there is. */
bool process_limit_was_hit(const char *text, size_t length) {
    static const char *const messages[] = {"temporarily unavailable", "annot fork", "an't fork",
                                           "start new thread", "create native thread"};
    for (size_t i = 0; i < COUNT_OF(messages); i++)
        if (memmem(text, length, messages[i], strlen(messages[i])))
            return true;
    return false;
}
