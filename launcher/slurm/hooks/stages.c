#include "slurm/hooks/stages.h"

#include "os/cleanup.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"
#include "privileged/ledger.h"
#include "scheduler/ranks.h"
#include "slurm/hooks/monitors.h"
#include "slurm/slurm.h"
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"
#define CONNECT_SEC 100
#define GATE_PAUSE_SEC 0.05
#define STEP_LIMIT_SEC 5.0

/* Hooks that run as the owner have the job's environment, where any other system's variables could be, so
 * they are looked for first. */
static const struct scheduler *find_caller(struct hook_context *context, bool is_task,
                                           char *const *operands) {
    for (int as_owner = 1; as_owner >= 0; as_owner--)
        for (uint32_t i = 0; i < SCHEDULER_COUNT; i++) {
            const struct scheduler *row = schedulers[i];
            *context = (struct hook_context){i};
            if (row->read_hook && row->hooks_run_as_owner == as_owner && (!is_task || row->task_variable) &&
                (!as_owner || *scheduler_variable(row->id_variable)) && row->read_hook(context, operands))
                return row;
        }
    return NULL;
}

static int take_own_identity(struct hook_context *context, const struct scheduler *row, struct error *error) {
    pid_t daemon = getppid();
    if (geteuid() == 0)
        return error_set(error, -EPERM, "under %s the hooks run as the owner, not root", row->title);
    if (scheduler_find_daemon(&daemon) != row)
        return error_set(error, -ESRCH, "no %s is among this hook's parents", row->daemon);
    const struct passwd *entry = getpwuid(geteuid());
    TEXT_SET(context->user, "%s", entry ? entry->pw_name : "");
    TEXT_SET(context->uid, "%u", geteuid());
    TEXT_SET(context->gid, "%u", getegid());
    context->task = daemon;
    return 0;
}

static void copy_row(struct hook_context *context, const struct scheduler *row) {
    TEXT_SET(context->daemon, "%s", row->daemon);
    TEXT_SET(context->id_variable, "%s", row->id_variable);
    TEXT_SET(context->cgroups, "%s", row->cgroups);
    TEXT_SET(context->node_cgroups, "%s", row->node_cgroups ? row->node_cgroups : "");
    TEXT_SET(context->task_parent, "%s", row->task_parent ? row->task_parent : "");
    TEXT_SET(context->extend_command, "%s", row->extend_command ? row->extend_command : "");
    for (size_t i = 0; i < HOOK_MAX_COMMANDS && row->commands[i]; i++)
        TEXT_SET(context->commands[i], "%s", row->commands[i]);
}

/* A node that is not named after its machine may share that with other nodes. Else this gives "". */
static const char *name_among_nodes(const char *node) {
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    return hook_is_plain_word(node) && strncmp(host, node, strlen(node)) != 0 ? node : "";
}

int hook_read_context(struct hook_context *context, bool is_task, const char *folder, char *const *operands,
                      struct error *error) {
    const struct scheduler *row = find_caller(context, is_task, operands);
    if (!row)
        return error_set(error, -EINVAL, "this is no such hook of a batch system that headroom knows");
    if (row->hooks_run_as_owner && take_own_identity(context, row, error) < 0)
        return -EPERM;
    if (!isdigit((unsigned char)*context->job_id) || !hook_is_plain_word(context->job_id))
        return error_set(error, -EINVAL, "\"%s\" is not a job's id", context->job_id);
    copy_row(context, row);
    context->uses_ledger = row == &scheduler_slurm && !folder && geteuid() == 0 && *context->node &&
                           hook_is_plain_word(context->node);
    const char *node = name_among_nodes(context->node);
    /* Such a job has a temporary folder that lasts from its prolog to its epilog. */
    folder = folder ? folder : row->hooks_run_as_owner ? environment_or("TMPDIR", HOOK_FOLDER) : HOOK_FOLDER;
    if ((size_t)TEXT_SET(context->socket_path, "%s/job-%s%s%s", folder, context->job_id, *node ? "-" : "",
                         node) >= sizeof context->socket_path)
        return error_set(error, -ENAMETOOLONG, "the path of the job's socket in %s is too long", folder);
    return 0;
}

/* In a build folder, headroom-hook lies beside this program. */
int hook_prolog(const struct hook_context *given, struct error *error) {
    struct hook_context context = *given;
    context.sets_limits = context.uses_ledger && slurm_settings_of_cgroups().sets_limits;
    char beside[PATH_MAX + sizeof HEADROOM_HOOK_PATH] = "";
    int ends[2];
    setenv("PATH", DEFAULT_PATH, false);
    if (readlink("/proc/self/exe", beside, PATH_MAX) < 0 || pipe2(ends, O_CLOEXEC) < 0 ||
        write(ends[1], &context, sizeof context) != sizeof context || dup2(ends[0], STDIN_FILENO) < 0 ||
        dup2(open("/proc/self/exe", O_PATH | O_CLOEXEC), HOOK_PROGRAM_FD) < 0 ||
        (!context.task && chdir("/") < 0))
        return error_errno(error, -errno, "cannot prepare for " HEADROOM_HOOK_PATH);
    *strrchr(beside, '/') = '\0';
    TEXT_ADD(beside, "/%s", basename(HEADROOM_HOOK_PATH));
    execl(beside, beside, NULL);
    execl(HEADROOM_HOOK_PATH, HEADROOM_HOOK_PATH, NULL);
    return error_errno(error, -errno, "cannot run " HEADROOM_HOOK_PATH);
}

/* It waits for room, or else the owner could keep the epilog out by filling the queue. */
static int connect_to_job(const struct hook_context *context) {
    struct sockaddr_un address = {AF_UNIX};
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    TEXT_SET(address.sun_path, "%s", context->socket_path);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){CONNECT_SEC}, sizeof(struct timeval));
    return connect(fd, (struct sockaddr *)&address, sizeof address) < 0 ? -errno : fd_take(&fd);
}

static bool is_gate_closed(const char *job) {
    struct stat status;
    return stat(ledger_path(node_name(), LEDGER_GATE, job).text, &status) == 0 &&
           clock_epoch_sec() < (double)status.st_mtime + LEDGER_GATE_SEC;
}

/* A task's cgroup lies in its step's, whose memory.high the node lifts once it has set its memory.max. */
static bool lacks_step_limit(void) {
    char own[PATH_MAX], path[PATH_MAX + 64];
    uint64_t bytes = UINT64_MAX;
    file_read(AT_FDCWD, "/proc/self/cgroup", own, sizeof own);
    const char *name = strstr(own, "0::/");
    TEXT_SET(path, "/sys/fs/cgroup%.*s/../memory.high", name ? (int)strcspn(name + 3, "\n") : 0,
             name ? name + 3 : "");
    file_read_number(AT_FDCWD, path, &bytes);
    return bytes != UINT64_MAX;
}

void hook_await_start(void) {
    const char *job = environment_text("SLURM_JOB_ID");
    while (is_gate_closed(job))
        clock_sleep(GATE_PAUSE_SEC);
    if (access(ledger_path(node_name(), LEDGER_JOB, job).text, F_OK) < 0 ||
        !slurm_settings_of_cgroups().sets_limits)
        return;
    for (double until_sec = clock_monotonic_sec() + STEP_LIMIT_SEC;
         lacks_step_limit() && clock_monotonic_sec() < until_sec;)
        clock_sleep(GATE_PAUSE_SEC);
}

static void await_close(int fd) {
    poll(&(struct pollfd){fd, POLLIN}, 1, (int)(1000 * HOOK_PATIENCE_SEC));
}

int hook_task_prolog(const struct hook_context *context, struct error *error) {
    const struct scheduler *row = schedulers[context->scheduler];
    if (!*scheduler_variable(row->task_variable))
        return error_set(error, -EINVAL, "%s is not set, so this is no task's prolog", row->task_variable);
    if (strtol(scheduler_variable(row->local_rank_variable), NULL, 10) != 0)
        return 0;
    AUTO_CLOSE int fd = connect_to_job(context);
    if (fd < 0)
        return error_errno(error, fd, "job %s is not watched: no prolog listens at %s", context->job_id,
                           context->socket_path);
    if (user_monitor_send_environment(fd) < 0)
        return 0;
    hook_await_start();
    await_close(fd);
    return 0;
}

/* An epilog also runs on nodes where the job never started anything, and so had no prolog. A scheduler that
 * is asked how the job ended gives no answer while an epilog runs, so there it does not wait. */
int hook_epilog(const struct hook_context *context, struct error *error) {
    static const char *const files[] = {LEDGER_JOB, LEDGER_TOP_UP, LEDGER_GATE};
    struct hook_message message = {HOOK_END};
    for (size_t i = 0; context->uses_ledger && i < COUNT_OF(files); i++)
        unlink(ledger_path(context->node, files[i], context->job_id).text);
    AUTO_CLOSE int fd = connect_to_job(context);
    TEXT_SET(message.text, "%s", context->ending);
    unlink(context->socket_path);
    if (fd >= 0 && hook_send(fd, &message) && !(schedulers[context->scheduler]->topics & TOPIC_END))
        await_close(fd);
    return fd < 0 && fd != -ENOENT ? error_errno(error, fd, "job %s lost its monitors", context->job_id) : 0;
}
