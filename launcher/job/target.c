/* A job that is already running: finding it from its process or its cgroup, and watching it for `attach`. */
#include "job/monitor.h"

#include "job/launch.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/folder.h"
#include "text/units.h"
#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/signalfd.h>

#define MAX_WORDS_BYTES (2 * MIB)

char **target_read_words(pid_t pid, const char *file) {
    AUTO_FREE char *text = malloc(MAX_WORDS_BYTES);
    ssize_t length = text ? process_read(pid, file, text, MAX_WORDS_BYTES) : 0;
    size_t count = 0;
    for (ssize_t at = 0; at < length; at += (ssize_t)strlen(text + at) + 1)
        count++;
    char **words = count ? malloc((count + 1) * sizeof *words + (size_t)length + 1) : NULL;
    if (!words)
        return NULL;
    char *word = memcpy(words + count + 1, text, (size_t)length + 1);
    for (size_t i = 0; i < count; word += strlen(word) + 1)
        words[i++] = word;
    words[count] = NULL;
    return words;
}

/* Only the job's own user may choose which files this reads, and which jobs the scheduler is asked about. */
static void detect_scheduler_of(pid_t pid, struct allocation *allocation) {
    char status[4096];
    process_read(pid, "status", status, sizeof status);
    AUTO_FREE char **theirs =
        file_field(status, "Uid") == geteuid() ? target_read_words(pid, "environ") : NULL;
    char **own = environ;
    if (!theirs)
        return;
    environ = theirs;
    scheduler_detect_process(allocation, pid);
    environ = own;
}

/* Arguments name files from the job's folder, so it is described from there. */
static void describe(struct monitor_plan *plan, struct description *description, pid_t pid,
                     const char *name) {
    struct error ignored;
    char folder[64];
    snprintf(folder, sizeof folder, "/proc/%d/cwd", pid);
    AUTO_FREE char **argv = target_read_words(pid, "cmdline");
    AUTO_CLOSE int own_folder_fd = folder_open(AT_FDCWD, ".");
    bool has_moved = own_folder_fd >= 0 && chdir(folder) == 0;
    description_create(description, argv ? argv : (char *[]){"unknown", NULL},
                       &(struct description_hints){name, .ignore_stdin = true}, &ignored);
    if (!has_moved || fchdir(own_folder_fd) < 0)
        description->job.folder = NULL;
    detect_scheduler_of(pid, &plan->allocation);
    description_add_requests(&description->job, &plan->allocation, &(struct hr_limits){0});
    plan->job = description->job;
}

static double age_sec(const struct process_stat *stat) {
    return fmax(clock_boot_sec() - (double)stat->start_ticks / (double)sysconf(_SC_CLK_TCK), 0);
}

static int find_process(struct monitor_plan *plan, struct description *description, pid_t pid,
                        const char *name, struct error *error) {
    struct process_stat stat;
    if (pid <= 0 || process_stat_read(pid, &stat) < 0 || process_has_ended(&stat))
        return error_set(error, -ESRCH, "no process %u is running", (unsigned)pid);
    plan->subject = (struct subject){.root = pid, .includes_root = true};
    describe(plan, description, pid, name);
    plan->job.start_sec = clock_epoch_sec() - age_sec(&stat);
    return 0;
}

bool target_locate_cgroup(const char *name, struct cgroup_place *place) {
    hierarchy_find_roots(place);
    for (struct cgroup_folder *folder = place->in; folder < place->in + CONTROLLER_COUNT; folder++) {
        size_t room = sizeof folder->path - folder->mount_length;
        if (!*folder->path ||
            (size_t)snprintf(folder->path + folder->mount_length, room, "/%s", name + (*name == '/')) >=
                room ||
            access(folder->path, F_OK) < 0)
            *folder = (struct cgroup_folder){0};
    }
    struct counters counters;
    AUTO_CLOSE int fd = folder_open(AT_FDCWD, place->in[CONTROLLER_MEMORY].path);
    if (fd < 0 || counters_read(place->version, fd, -1, &counters) < 0)
        place->version = 0;
    return place->version;
}

static pid_t find_oldest(const struct cgroup_place *place) {
    CLEANUP(pid_list_free) struct pid_list pids = {0};
    AUTO_CLOSE int fd = folder_open(AT_FDCWD, place->in[CONTROLLER_MEMORY].path);
    struct process_stat stat;
    uint64_t least_ticks = UINT64_MAX;
    pid_t oldest = 0;
    hierarchy_list_processes(fd, &pids);
    for (size_t i = 0; i < pids.count; i++)
        if (process_stat_read(pids.pids[i], &stat) == 0 && stat.start_ticks < least_ticks) {
            least_ticks = stat.start_ticks;
            oldest = pids.pids[i];
        }
    return oldest;
}

static int find_cgroup(struct monitor_plan *plan, struct description *description, const char *path,
                       const char *name, struct error *error) {
    struct cgroup_place *place = &plan->subject.place;
    hierarchy_find_roots(place);
    const struct cgroup_folder root = place->in[CONTROLLER_MEMORY];
    AUTO_FREE char *real = realpath(path, NULL);
    bool is_folder = real && strncmp(real, root.path, root.mount_length) == 0;
    if (!target_locate_cgroup(is_folder ? real + root.mount_length : path, place))
        return error_set(error, -ENOENT, "%s is not a cgroup with a memory controller; try --pid", path);
    pid_t oldest = find_oldest(place);
    if (!oldest)
        return error_set(error, -ESRCH, "no process is running in %s", path);
    describe(plan, description, oldest, name);
    return 0;
}

/* These signals end the watch and leave the job alone. */
static int take_over_signals(void) {
    sigset_t set = signal_set((int[]){SIGINT, SIGTERM, SIGHUP, 0});
    sigprocmask(SIG_BLOCK, &set, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return signalfd(-1, &set, SFD_CLOEXEC);
}

static bool is_attached(struct monitor_client *client) {
    const struct monitor *monitor = client->context;
    return monitor->presence.absent_since_sec == 0 && !client->sources[0].revents;
}

static int follow(const struct attach_options *settings, const struct monitor_plan *plan,
                  struct error *error) {
    AUTO_FREE struct monitor *monitor = monitor_attach(plan);
    if (!monitor)
        return error_errno(error, -ENOMEM, "cannot watch the job");
    monitor->journal.is_quiet = settings->is_quiet;
    monitor->journal.commands[0] = settings->warning_command;
    monitor->journal.commands[1] = plan->policy->of[POLICY_NOTIFY].text;
    int result = monitor_open_outputs(monitor, settings->log_path, settings->json_path, error);
    if (result == 0) {
        AUTO_CLOSE int signal_fd = take_over_signals();
        monitor_read_output(monitor, settings->progress_path);
        monitor_run(monitor,
                    &(struct monitor_client){{{signal_fd, POLLIN}}, is_attached, .context = monitor});
        monitor_judge(monitor, &(struct outcome){.has_status = monitor->presence.absent_since_sec == 0,
                                                 .status = HR_LOST});
        result =
            monitor_store(monitor) < 0 ? error_set(error, -EIO, "the run's record could not be written") : 0;
        monitor_tell(monitor);
    }
    monitor_release(monitor, result < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
    return result;
}

int target_watch(const struct attach_options *settings, struct error *error) {
    CLEANUP(description_destroy) struct description description = {0};
    struct monitor_plan plan = {.limits = settings->limits, .uses_history = true};
    CLEANUP(policy_file_destroy) struct policy_file policy_file = {0};
    struct policy policy;
    int result = settings->cgroup
                     ? find_cgroup(&plan, &description, settings->cgroup, settings->name, error)
                     : find_process(&plan, &description, (pid_t)settings->pid, settings->name, error);
    if (result < 0 || (result = policy_load(&policy_file, &plan.job, &policy, error)) < 0)
        return result;
    plan.policy = &policy;
    return follow(settings, &plan, error);
}
