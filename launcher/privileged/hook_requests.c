#include "privileged/hook_requests.h"

#include "os/clock.h"
#include "privileged/site_handover.h"
#include "scheduler/template.h"
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define COMMAND_SEC 60

/* The node's process may first have to ask the controller for the node's size. */
#define RESCUE_PATIENCE_SEC 30.0
#define RESCUE_PAUSE_SEC 0.02

bool hook_run_command(char *const *words, int output_fd) {
    int status = -1;
    pid_t pid = fork();
    if (pid == 0) {
        alarm(COMMAND_SEC);
        if (dup2(output_fd, STDOUT_FILENO) >= 0)
            execvp(words[0], words);
        _exit(1);
    }
    return pid > 0 && waitpid(pid, &status, 0) == pid && status == 0;
}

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
    if (!is_own_job(service->context->job_id, job))
        return "that is another job";
    if (!hook_is_plain_word(argument) || !template_expand(&words, template, job, argument))
        return "that is no command of the scheduler's";
    if (ftruncate(service->answer_fd, 0) < 0 || lseek(service->answer_fd, 0, SEEK_SET) < 0)
        return "the answer cannot be kept";
    return hook_run_command(words.at, service->answer_fd) ? NULL : "the scheduler refused";
}

/* The node's process decides, and sets the limit. */
static const char *raise_memory(struct hook_service *service, const struct hook_message *request,
                                struct hook_message *reply) {
    volatile struct ledger_job *job = service->ledger;
    if (!job || job->slurm_bytes == 0)
        return "no cgroup limits the job's memory";
    double most_bytes = (double)job->request_bytes + service->settings.graces[HR_MEMORY];
    double bytes = floor(fmin(request->to, most_bytes) / MIB_BYTES) * MIB_BYTES;
    reply->from = reply->to = (double)job->memory.owner_bytes;
    if (!(bytes > reply->from))
        return "the site allows no more";
    job->rescue_bytes = (uint64_t)bytes;
    utimensat(AT_FDCWD, ledger_job_path(service->ledger).text, NULL, 0);
    for (double until_sec = clock_monotonic_sec() + RESCUE_PATIENCE_SEC;
         job->rescue_bytes > 0 && clock_monotonic_sec() < until_sec;)
        clock_sleep(RESCUE_PAUSE_SEC);
    job->rescue_bytes = 0;
    reply->to = fmax((double)job->rescued_bytes, reply->from);
    return reply->to > reply->from ? NULL : "the node has no memory to spare";
}

/* The command adds to the limit, so the grace binds whatever `from` claims. */
static const char *raise_time(struct hook_service *service, const struct hook_message *request,
                              struct hook_message *reply) {
    char argument[32];
    double minutes =
        fmin(ceil((request->to - request->from) / 60), floor(service->settings.graces[HR_TIME] / 60));
    if (service->was_extended || !(minutes > 0))
        return "the site allows no more";
    service->was_extended = true;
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
    case HOOK_UNBOOK:
        if (service->ledger)
            service->ledger->wants_whole_time = true;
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
