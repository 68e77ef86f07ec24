#include "privileged/hook_requests.h"

#include "os/cgroup_controls.h"
#include "os/cleanup.h"
#include "os/file.h"
#include "os/folder.h"
#include "privileged/site_handover.h"
#include "scheduler/template.h"
#include <math.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>

#define MIB_BYTES 1048576.0
#define LEAST_UNLIMITED (UNLIMITED / 4)
#define COMMAND_SEC 60

/* Slurm repeats a job's limit on each step, and on the user's part of a step. */
#define LIMITED_DEPTH 2

/* Of the node's memory, this share is never lent. */
#define RESERVE_SHARE 0.02

/* The job's id, or that with the index of a task in an array: "12" or "12_3". */
static bool is_own_job(const char *own, const char *job) {
    if (strncmp(job, own, strlen(own)) != 0)
        return false;
    const char *rest = job + strlen(own);
    return !*rest || (*rest == '_' && rest[1] && !rest[1 + strspn(rest + 1, "0123456789")]);
}

/* Runs one of the scheduler's fixed commands. Returns a refusal, or NULL. */
static const char *run_command(const struct hook_service *service, const char *template, const char *job,
                               const char *argument) {
    struct template_words words;
    int status = -1;
    if (!is_own_job(service->context->job_id, job))
        return "that is another job";
    if (!hook_is_plain_word(argument) || !template_expand(&words, template, job, argument))
        return "that is no command of the scheduler's";
    if (ftruncate(service->answer_fd, 0) < 0 || lseek(service->answer_fd, 0, SEEK_SET) < 0)
        return "the answer cannot be kept";
    pid_t pid = fork();
    if (pid == 0) {
        alarm(COMMAND_SEC);
        if (dup2(service->answer_fd, STDOUT_FILENO) >= 0)
            execvp(words.at[0], words.at);
        _exit(1);
    }
    return pid > 0 && waitpid(pid, &status, 0) == pid && status == 0 ? NULL : "the scheduler refused";
}

static uint64_t read_limit(int version, int folder_fd) {
    uint64_t bytes = UNLIMITED;
    file_read_number(folder_fd, control_file(version, CONTROL_MEMORY), &bytes);
    return bytes;
}

static uint64_t read_job_limit(const struct hook_service *service) {
    AUTO_CLOSE int fd = folder_open(AT_FDCWD, service->cgroup);
    return read_limit(service->version, fd);
}

static const char *next_subfolder(DIR *folder) {
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_type == DT_DIR && entry->d_name[0] != '.')
            return entry->d_name;
    return NULL;
}

static void add_to_file(int folder_fd, const char *file, uint64_t least_bytes, uint64_t extra_bytes) {
    uint64_t bytes;
    if (file_read_number(folder_fd, file, &bytes) == 0 && bytes >= least_bytes && bytes < LEAST_UNLIMITED)
        file_write(folder_fd, file, "%" PRIu64, bytes + extra_bytes);
}

/* A step with a smaller limit of its own keeps it. On v1 the limit with swap may never be the lower one. */
static void raise_limits(int version, int parent_fd, const char *name, int depth, uint64_t from_bytes,
                         uint64_t extra_bytes) {
    AUTO_CLOSEDIR DIR *folder = folder_list(parent_fd, name, O_NOFOLLOW);
    if (folder && read_limit(version, dirfd(folder)) == from_bytes) {
        if (version == 1)
            add_to_file(dirfd(folder), control_file(1, CONTROL_SWAP), 0, extra_bytes);
        add_to_file(dirfd(folder), control_file(version, CONTROL_MEMORY), 0, extra_bytes);
        add_to_file(dirfd(folder), control_file(version, CONTROL_SOFT_LIMIT), from_bytes / 2, extra_bytes);
    }
    for (const char *child; folder && depth > 0 && (child = next_subfolder(folder));)
        raise_limits(version, dirfd(folder), child, depth - 1, from_bytes, extra_bytes);
}

/* What the cgroups below a folder have been promised and are yet to use. Cache does not count as use. */
static double unclaimed_bytes(int version, int parent_fd, const char *name, int depth) {
    AUTO_CLOSEDIR DIR *folder = folder_list(parent_fd, name, 0);
    double sum_bytes = 0;
    for (const char *child; folder && (child = next_subfolder(folder));) {
        char stat[8192];
        AUTO_CLOSE int fd = folder_open(dirfd(folder), child);
        uint64_t limit_bytes = read_limit(version, fd);
        file_read(fd, "memory.stat", stat, sizeof stat);
        uint64_t used_bytes = version == 2 ? file_field(stat, "anon") + file_field(stat, "shmem")
                                           : file_field(stat, "total_rss") + file_field(stat, "total_shmem");
        if (limit_bytes < LEAST_UNLIMITED)
            sum_bytes += (double)(limit_bytes - MIN(limit_bytes, used_bytes));
        else if (depth > 0)
            sum_bytes += unclaimed_bytes(version, fd, ".", depth - 1);
    }
    return sum_bytes;
}

/* v1 groups the jobs by user, so they lie one level deeper. */
static double spare_bytes(const struct hook_service *service) {
    char meminfo[512];
    bool is_by_user = service->version == 1;
    AUTO_CLOSE int job_fd = folder_open(AT_FDCWD, service->cgroup);
    file_read(AT_FDCWD, "/proc/meminfo", meminfo, sizeof meminfo);
    return 1024 * ((double)file_field(meminfo, "MemAvailable") -
                   RESERVE_SHARE * (double)file_field(meminfo, "MemTotal")) -
           unclaimed_bytes(service->version, job_fd, is_by_user ? "../.." : "..", is_by_user);
}

static const char *raise_memory(struct hook_service *service, const struct hook_message *request,
                                struct hook_message *reply) {
    uint64_t limit_bytes = read_job_limit(service);
    if (limit_bytes >= LEAST_UNLIMITED)
        return "no cgroup limits the job's memory";
    /* If the scheduler has lowered the limit, the grace counts from there. */
    if (service->first_bytes == 0 || limit_bytes < service->first_bytes)
        service->first_bytes = service->raised_bytes = limit_bytes;
    double most_bytes = (double)service->first_bytes + service->settings.graces[HR_MEMORY];
    double extra_bytes = floor((fmin(request->to, most_bytes) - (double)limit_bytes) / MIB_BYTES) * MIB_BYTES;
    reply->from = reply->to = (double)limit_bytes;
    if (!(extra_bytes > 0))
        return "the site allows no more";
    if (extra_bytes > spare_bytes(service))
        return "the node has no memory to spare";
    raise_limits(service->version, AT_FDCWD, service->cgroup, LIMITED_DEPTH, limit_bytes,
                 (uint64_t)extra_bytes);
    service->raised_bytes = read_job_limit(service);
    if (service->raised_bytes <= limit_bytes || service->raised_bytes >= LEAST_UNLIMITED)
        return "the cgroup would not take it";
    reply->to = (double)service->raised_bytes;
    return NULL;
}

void hook_restore_limit(const struct hook_service *service) {
    if (service->raised_bytes > service->first_bytes && service->raised_bytes < LEAST_UNLIMITED &&
        read_job_limit(service) >= service->first_bytes)
        raise_limits(service->version, AT_FDCWD, service->cgroup, LIMITED_DEPTH, service->first_bytes,
                     service->raised_bytes - service->first_bytes);
}

/* The command adds to the limit, so the grace binds whatever `from` claims. */
static const char *raise_time(struct hook_service *service, const struct hook_message *request,
                              struct hook_message *reply) {
    char argument[32];
    double minutes =
        fmin(ceil((request->to - request->from) / 60), floor(service->settings.graces[HR_TIME] / 60));
    if (service->extensions > service->settings.extensions || !(minutes > 0))
        return "the site allows no more";
    service->extensions++;
    TEXT_SET(argument, "%.0f", minutes);
    const char *refusal = run_command(service, service->context->extend_command, request->job, argument);
    reply->from = request->from;
    reply->to = request->from + (refusal ? 0 : 60 * minutes);
    return refusal;
}

static const char *(*const raisers[HR_RESOURCE_COUNT])(struct hook_service *, const struct hook_message *,
                                                       struct hook_message *) = {
    [HR_MEMORY] = raise_memory, [HR_TIME] = raise_time};

static const char *dispatch(struct hook_service *service, const struct hook_message *request,
                            struct hook_message *reply) {
    /* A query needs no settings, and they may depend on its answer. */
    if (request->kind != HOOK_ASK && (request->kind == HOOK_SETTINGS) != (service->settings.kind == 0))
        return "settings come first, and once";
    switch (request->kind) {
    case HOOK_SETTINGS:
        service->settings = *request;
        return NULL;
    case HOOK_ASK:
        return run_command(service, service->context->commands[request->index], request->job, request->text);
    case HOOK_RAISE:
        return *service->context->extend_command && raisers[request->index]
                   ? raisers[request->index](service, request, reply)
                   : "that cannot be raised under this scheduler";
    case HOOK_SETTLE:
        return NULL;
    case HOOK_SHARE:
        return site_hand_over(service->settings.text, service->site_user, service->site_group);
    default:
        return "that is no request";
    }
}

struct hook_message hook_serve(struct hook_service *service, const struct hook_message *request) {
    struct hook_message reply = {HOOK_REPLY, request->kind == HOOK_RAISE ? request->index : 0};
    const char *refusal = dispatch(service, request, &reply);
    TEXT_SET(reply.text, "%s", refusal ? refusal : "");
    return reply;
}
