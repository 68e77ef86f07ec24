#include "estimate/nextflow_config.h"
#include "job/sizing.h"
#include "os/array.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "text/units.h"
#include <errno.h>
#include <fnmatch.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

/* Pipelines often retry a killed task with more, and the config takes the place of that. */
enum { OWN_RETRIES = 2 };

/* Nextflow asks Slurm for a signal 30 s before the limit and ends the task at it. Slurm sends it up to 60 s
 * earlier still. */
#define SIGNAL_LEAD_SEC 120

/* A running task's time limit is known only roughly. */
#define SAME_REQUEST_SHARE 0.05

/* A request that changes with more than this share of the tasks is worked out for each of them. */
#define STEADY_CHANGE_SHARE 0.25

/* What history says of one process. */
struct process {
    char *name, *user;
    struct hr_request most, latest; /* of its requests; the latest is of a first attempt */
    double latest_end_sec;
    size_t tasks, changes, retries_due;
    bool has_failed, differs_within_run;
};

struct processes {
    struct process *all;
    size_t count;
};

/* A selector is a regular expression, in which these stand for themselves. */
static const char NAME_CHARACTERS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_:";

static bool is_task(const struct hr_job *job) {
    return job->name && *job->name && !job->name[strspn(job->name, NAME_CHARACTERS)] &&
           ((job->id && strncmp(job->id, "nextflow-", strlen("nextflow-")) == 0) ||
            (job->command && strstr(job->command, ".command.sh")));
}

static void processes_release(struct processes *processes) {
    for (size_t i = 0; i < processes->count; i++) {
        free(processes->all[i].name);
        free(processes->all[i].user);
    }
    free(processes->all);
}

static struct process *find_or_add(struct processes *processes, const struct hr_job *job) {
    for (size_t i = processes->count; i-- > 0;)
        if (strcmp(processes->all[i].name, job->name) == 0)
            return &processes->all[i];
    char *name = ARRAY_GROW(processes->all, processes->count) ? strdup(job->name) : NULL;
    if (!name)
        return NULL;
    processes->all[processes->count] = (struct process){name};
    return &processes->all[processes->count++];
}

static bool amounts_differ(double one, double other) {
    return one > 0 && other > 0 && fabs(one - other) > SAME_REQUEST_SHARE * other;
}

/* A trace need not say which attempt a task is. A larger request after a task was killed is then its retry.
 */
static void follow_request(struct process *process, const struct hr_run *run, struct hr_request request) {
    const struct hr_request *latest = &process->latest;
    bool differs = amounts_differ((double)request.memory_bytes, (double)latest->memory_bytes) ||
                   amounts_differ(request.time_sec, latest->time_sec);
    bool is_larger =
        differs && (request.memory_bytes > latest->memory_bytes || request.time_sec > latest->time_sec);
    bool is_retry = hr_job_number(&run->job, HR_ATTR_TRY) > 0 || (is_larger && process->retries_due > 0);
    process->retries_due -= is_retry && process->retries_due > 0;
    process->retries_due += run->status == HR_OOM || run->status == HR_TIMEOUT;
    if (is_retry)
        return;
    double submit_sec = run->job.has_submit ? run->job.submit_sec : run->job.start_sec;
    process->tasks++;
    process->changes += differs;
    process->differs_within_run |= differs && submit_sec < process->latest_end_sec;
    process->latest = request;
    process->latest_end_sec = run->job.start_sec + run->runtime_sec;
}

static int add_task(const struct record *record, void *processes) {
    const struct hr_job *job = &record->run.job;
    if (!is_task(job))
        return 0;
    struct process *process = find_or_add(processes, job);
    if (!process)
        return -ENOMEM;
    struct hr_request owner = hr_job_owner_request(job);
    process->most = (struct hr_request){MAX(owner.memory_bytes, process->most.memory_bytes),
                                        fmax(owner.time_sec, process->most.time_sec)};
    process->has_failed |= record->run.status == HR_FAILED;
    follow_request(process, &record->run, owner);
    free(process->user);
    process->user = job->user ? strdup(job->user) : NULL;
    return job->user && !process->user ? -ENOMEM : 0;
}

/* Nextflow also tries a selector on the last part of each process's name. */
static bool has_namesake(const struct processes *processes, const char *name) {
    for (size_t i = 0; i < processes->count; i++) {
        const char *colon = strrchr(processes->all[i].name, ':');
        if (colon && strcmp(colon + 1, name) == 0)
            return true;
    }
    return false;
}

/* Why a block would override something that matters, or NULL. A new config changes a request only between
 * runs. */
static const char *find_obstacle(const struct processes *processes, const struct process *process) {
    if (process->has_failed)
        return "it has failed before, so its own errorStrategy may matter";
    if (process->differs_within_run ||
        (process->changes > 1 && (double)process->changes > STEADY_CHANGE_SHARE * (double)process->tasks))
        return "its request differs from task to task, as when a closure works it out from the input";
    return has_namesake(processes, process->name)
               ? "its selector would also match the processes of that name in workflows"
               : NULL;
}

static void allow_for_signal(struct hr_tries *tries, double owner_sec) {
    size_t count = 0;
    for (; count < tries->count; count++)
        if ((tries->amounts[count] += SIGNAL_LEAD_SEC) >= owner_sec && tries->reason != HR_TRIES_RAISED)
            break;
    tries->count = count;
}

/* After `count` tries comes the owner's request, and then its multiples. */
static void write_directive(FILE *stream, enum hr_resource resource, const struct hr_tries *tries,
                            double owner, size_t count) {
    const char *unit = resource == HR_TIME ? "m" : "MB";
    double size = resource == HR_TIME ? 60 : MIB;
    if (tries->count == 0)
        return;
    double last = ceil(fmax(owner, tries->amounts[tries->count - 1]) / size);
    fprintf(stream, "        %s = { ", hr_resource_describe(resource)->name);
    for (size_t i = 0; i < count; i++)
        fprintf(stream, "task.attempt == %zu ? %.0f.%s : ", i + 1,
                i < tries->count ? ceil(tries->amounts[i] / size) : last, unit);
    fprintf(stream, "%.0f.%s * (task.attempt - %zu) }\n", last, unit, count);
}

static void write_process(FILE *stream, const struct hr_job *job, struct sizing *sizing) {
    /* Nextflow enforces a time limit even on one machine, so none is added. */
    if (job->requested_sec == 0)
        sizing->tries[HR_TIME].count = 0;
    allow_for_signal(&sizing->tries[HR_TIME], job->requested_sec);
    const struct hr_tries *memory = &sizing->tries[HR_MEMORY], *time = &sizing->tries[HR_TIME];
    size_t count = memory->count > time->count ? memory->count : time->count;
    fprintf(stream, "\n    // %s: %s\n", job->name, sizing->reasons[HR_MEMORY]);
    if (job->requested_sec > 0)
        fprintf(stream, "    // %s: %s\n", job->name, sizing->reasons[HR_TIME]);
    if (count == 0)
        return;
    fprintf(stream, "    withName: '%s' {\n", job->name);
    write_directive(stream, HR_MEMORY, memory, (double)job->requested_bytes, count);
    write_directive(stream, HR_TIME, time, job->requested_sec, count);
    fprintf(stream,
            "        errorStrategy = { task.attempt <= %zu || (task.attempt <= %zu && task.exitStatus in "
            "((130..145) "
            "+ 104)) ? 'retry' : 'finish' }\n        maxRetries = %zu\n    }\n",
            count, count + OWN_RETRIES, count + OWN_RETRIES);
}

static int size_process(FILE *stream, struct history *history, const struct processes *processes,
                        const struct process *process, struct error *error) {
    const char *obstacle = find_obstacle(processes, process);
    struct sizing sizing;
    struct hr_job job = {.user = process->user,
                         process->name,
                         .start_sec = clock_epoch_sec(),
                         .requested_bytes = process->most.memory_bytes,
                         process->most.time_sec};
    int result = obstacle ? 0 : sizing_of_task(&sizing, history, &job, error);
    if (obstacle)
        fprintf(stream, "\n    // %s: left alone: %s\n", process->name, obstacle);
    else if (result == 0)
        write_process(stream, &job, &sizing);
    return result;
}

static bool is_selected(const struct process *process, const char *pattern) {
    return !pattern || fnmatch(pattern, process->name, 0) == 0;
}

int nextflow_config_write(FILE *stream, struct history *history, const char *pattern, struct error *error) {
    CLEANUP(processes_release) struct processes processes = {0};
    size_t selected = 0;
    error_errno(error, -ENOMEM, "cannot list the processes");
    int result = history_each(history, &(struct history_filter){0}, add_task, &processes, error);
    if (result < 0)
        return result;
    for (size_t i = 0; i < processes.count; i++)
        selected += is_selected(&processes.all[i], pattern);
    if (selected == 0)
        return error_set(
            error, -ENOENT,
            "history has no Nextflow tasks%s: run the pipeline with headroom.config, or import its trace",
            pattern ? " of that name" : "");
    fputs("// Written by 'headroom requests --nextflow'. Use it with 'nextflow run -c'.\n"
          "// A process below loses its own errorStrategy: remove any whose errors are to be ignored.\n"
          "// Each time limit has 2 min more, since Nextflow has Slurm end a task that much early at most.\n"
          "process {",
          stream);
    for (size_t i = 0; i < processes.count; i++)
        if (is_selected(&processes.all[i], pattern) &&
            (result = size_process(stream, history, &processes, &processes.all[i], error)) < 0)
            return result;
    fputs("}\n", stream);
    return 0;
}
