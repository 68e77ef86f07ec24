/* Loads a batch, and has what running it here and on a cluster have in common. */
#include "batch/batch.h"

#include "slurm/slurm.h"
#include "text/hash.h"
#include <errno.h>
#include <math.h>
#include <sys/signalfd.h>

#define MAX_KINDS 256
#define CAPACITY_RUNS 16384
#define MAX_REFUSALS_SHOWN 20

#define AT(field) offsetof(struct batch_settings, field)

const struct option_spec cluster_option_table[] = {
    {"partition", OPTION_TEXT, AT(partition), "NAME", "Slurm's partition (default: its default)"},
    {"nodes", OPTION_COUNT, AT(nodes), "N", "spread the tasks over this many nodes at a time"},
    {"node-cpus", OPTION_NUMBER, AT(node_cpus), "N", "the most CPUs for one block (default: a node's)"},
    {"node-memory", OPTION_SIZE, AT(node_bytes), "SIZE", "the most memory for one block (default: a node's)"},
    {"queue-limit", OPTION_DURATION, AT(limit_sec), "DURATION",
     "the longest block (default: the partition's limit)"},
    {0},
};

int batch_settings_settle(struct batch_settings *settings, char **operands, struct error *error) {
    if (operands[0] && operands[1])
        return error_set(error, -EINVAL, "give one file of tasks");
    if (!operands[0] && !settings->runner && !settings->block && isatty(STDIN_FILENO))
        return error_set(error, -EINVAL, "give a file of tasks, or pipe them in");
    settings->path = operands[0] ? operands[0] : "-";
    settings->job.config.pool_bytes = settings->pool_bytes;
    return job_options_settle(&settings->job, error);
}

static int find_cluster(struct batch *batch, bool is_plan, struct error *error) {
    const struct batch_settings *given = batch->settings;
    struct hr_cluster *cluster = &batch->cluster;
    if (given->nodes > CLUSTER_MAX_BLOCKS)
        return error_set(error, -EINVAL, "--nodes is at most %d", CLUSTER_MAX_BLOCKS);
    if (given->limit_sec > 0 && given->limit_sec < 60)
        return error_set(error, -EINVAL, "--queue-limit is at least 1m, since Slurm counts in minutes");
    *cluster = (struct hr_cluster){.limit_sec = INFINITY, .nodes = given->nodes ? given->nodes : 1};
    bool is_whole = given->node_bytes > 0 && given->node_cpus > 0 && given->limit_sec > 0;
    int result = is_whole ? 0 : slurm_describe(given->partition, cluster, &(size_t){0}, error);
    if (result < 0 && (!is_plan || given->partition))
        return result;
    if (result < 0)
        cluster->node = batch->budget.amount;
    cluster->node.bytes = given->node_bytes > 0 ? (double)given->node_bytes : cluster->node.bytes;
    cluster->node.cpus = given->node_cpus > 0 ? given->node_cpus : cluster->node.cpus;
    cluster->limit_sec = given->limit_sec > 0 ? 60 * floor(given->limit_sec / 60) : cluster->limit_sec;
    return 0;
}

static int open_log(struct batch *batch, struct error *error) {
    const struct batch_settings *settings = batch->settings;
    int fd = log_open(settings->log_path, false, error);
    if (fd == -EWOULDBLOCK && settings->resumes) {
        message_print("%s: waiting for it", error->text);
        fd = log_open(settings->log_path, true, error);
    }
    if (fd < 0 && (settings->needs_log || fd == -EWOULDBLOCK))
        return fd;
    if (fd < 0) {
        message_print("%s; going on without it", error->text);
        return 0;
    }
    batch->log_fd = fd;
    if (settings->resumes)
        return log_restore(settings->log_path, &batch->list, settings->retries_failed, error);
    int result = log_mark_start(fd);
    return result < 0 ? error_errno(error, result, "cannot write the log %s", settings->log_path) : 0;
}

static struct phrase peak_key(uint64_t command_hash, const struct hr_job *job) {
    struct phrase key;
    snprintf(key.text, sizeof key.text, "%" PRIx64 " %" PRIx64 " %" PRIx64, command_hash,
             hash_text(job->folder), job->input_bytes);
    return key;
}

static int learn(const struct record *record, void *context) {
    struct batch *batch = context;
    const struct hr_run *run = &record->run;
    if (run->status == HR_COMPLETED && run->job.command)
        json_object_set_new(batch->peaks, peak_key(hash_text(run->job.command), &run->job).text,
                            json_real((double)run->peak_bytes));
    return hr_predictor_learn(batch->predictor, run);
}

static bool is_new_kind(uint64_t *seen, size_t *count, const struct hr_job *job) {
    uint64_t kind = hash_text(job->name) * 31 + hash_text(job->arguments);
    for (size_t i = 0; i < *count; i++)
        if (seen[i] == kind)
            return false;
    seen[(*count)++] = kind;
    return true;
}

static int look_up_kinds(struct batch *batch, const char *site_history, struct error *error) {
    CLEANUP(history_release) struct history *history = NULL;
    int result = history_open(&history, error);
    if (result == 0)
        history_use_site(history, site_history);
    uint64_t seen[MAX_KINDS];
    for (size_t i = 0, kinds = 0; result == 0 && i < batch->list.count && kinds < MAX_KINDS; i++) {
        struct task *task = &batch->list.tasks[i];
        if (task->state == TASK_WAITING && is_new_kind(seen, &kinds, &task->work.job))
            result = description_look_up(NULL, &task->work.job, history,
                                         &(struct earlier_runs){batch->predictor, learn, batch}, error);
    }
    return result;
}

/* A history that cannot be read leaves the predictor empty, and one line says so. */
static int load_forecasts(struct batch *batch, const char *site_history, struct error *error) {
    if (!(batch->predictor = hr_predictor_create()) || !(batch->peaks = json_object()))
        return error_errno(error, -ENOMEM, "cannot forecast the tasks");
    hr_predictor_set_capacity(batch->predictor, CAPACITY_RUNS);
    if (look_up_kinds(batch, site_history, error) < 0)
        message_print("%s", error->text);
    return 0;
}

int batch_load(struct batch *batch, bool is_plan, struct error *error) {
    const struct batch_settings *settings = batch->settings;
    struct policy policy;
    struct cgroup_place place;
    struct allocation allocation;
    int result = policy_load(&batch->policy_file, NULL, &policy, error);
    if (result < 0)
        return result;
    hierarchy_find(getpid(), &place);
    scheduler_detect(&allocation);
    pool_find_budget(&batch->budget, settings->pool_bytes, &policy, &allocation, &place);
    if ((result = task_list_read(&batch->list, settings->path, settings->block, &settings->job, error)) < 0 ||
        (settings->log_path && (result = open_log(batch, error)) < 0) ||
        ((is_plan || settings->uses_slurm) && (result = find_cluster(batch, is_plan, error)) < 0))
        return result;
    batch->done_before = batch->list.in_state[TASK_COMPLETED];
    return load_forecasts(batch, policy_site_history(&policy), error);
}

/* A signal that the caller ignores, as nohup does, stays ignored. */
static int take_signals(struct batch *batch) {
    sigset_t taken = signal_set((int[]){SIGCHLD, 0});
    batch->caller =
        (struct caller){getpid(), getpgrp(), .ignores_sigchld = signal(SIGCHLD, SIG_DFL) == SIG_IGN};
    for (const int *stopping = (int[]){SIGINT, SIGTERM, SIGHUP, 0}; *stopping; stopping++) {
        struct sigaction action;
        if (sigaction(*stopping, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&taken, *stopping);
    }
    batch->signal_fd = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
    sigaddset(&taken, SIGPIPE);
    sigaddset(&taken, SIGXFSZ);
    return batch->signal_fd < 0 || sigprocmask(SIG_BLOCK, &taken, &batch->caller.blocked) < 0 ? -errno : 0;
}

int batch_run(struct batch *batch, struct error *error) {
    int result = realpath("/proc/self/exe", batch->program) ? take_signals(batch) : -errno;
    if (result < 0 || (result = console_open(&batch->console, batch->settings->is_quiet)) < 0)
        return error_errno(error, result, "cannot start the batch");
    result = batch->settings->uses_slurm ? cluster_run(batch, error) : local_run(batch, error);
    console_close(&batch->console);
    return result;
}

void batch_release(struct batch *batch) {
    fd_close(&batch->log_fd);
    hr_predictor_destroy(batch->predictor);
    json_decref(batch->peaks);
    task_list_release(&batch->list);
    policy_file_destroy(&batch->policy_file);
}

bool batch_rules_out(const struct batch *batch, const struct task *task, struct hr_amount room,
                     const char *place, struct error *reason) {
    const struct hr_limits *limits = &task->work.limits;
    double peak_bytes =
        json_real_value(json_object_get(batch->peaks, peak_key(task->command_hash, &task->work.job).text));
    if ((double)limits->request_bytes > room.bytes)
        return error_set(reason, -E2BIG, "it asks for %s of memory, but %s has %s",
                         size_format((double)limits->request_bytes).text, place,
                         size_format(room.bytes).text);
    if (limits->request_cpus > room.cpus)
        return error_set(reason, -E2BIG, "it asks for %g CPUs, but %s has %g", limits->request_cpus, place,
                         room.cpus);
    if (peak_bytes > room.bytes && limits->request_bytes == 0)
        return error_set(reason, -E2BIG,
                         "it needed %s of memory last time, but %s has %s (to try anyway, give --memory)",
                         size_format(peak_bytes).text, place, size_format(room.bytes).text);
    return false;
}

void batch_refuse(struct batch *batch, struct task *task, const char *reason) {
    if (batch->plan_refusals) {
        json_array_append_new(batch->plan_refusals,
                              json_pack("{sI so so}", "line", (json_int_t)task->line, "name",
                                        json_text(task->work.job.name), "reason", json_text(reason)));
        if (!batch->settings->is_json)
            message_print("line %zu (%s) can never run: %s", task->line, task->work.job.name, reason);
        return;
    }
    AUTO_JSON json_t *entry = log_entry_create(task, "refused", false, NULL);
    json_object_set_new(entry, "reason", json_text(reason));
    log_append(batch->log_fd, entry);
    task_set_state(&batch->list, task, TASK_FAILED);
    if (++batch->refusals <= MAX_REFUSALS_SHOWN)
        console_print(&batch->console, "line %zu (%s) can never run: %s", task->line, task->work.job.name,
                      reason);
    else if (batch->refusals == MAX_REFUSALS_SHOWN + 1)
        console_print(&batch->console, "more tasks can never run; the log has them all");
}

void batch_poll(struct batch *batch, struct pollfd *sources, size_t count, double duration_sec) {
    struct signalfd_siginfo received;
    sources[0] = (struct pollfd){batch->signal_fd, POLLIN};
    poll(sources, count, (int)(duration_sec * 1000));
    while (read(batch->signal_fd, &received, sizeof received) == sizeof received)
        if (received.ssi_signo != SIGCHLD && batch->stop_requests++ == 0)
            batch->stop_signal = (int)received.ssi_signo;
}
