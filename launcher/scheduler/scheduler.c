#include "scheduler/scheduler.h"

#include "os/cleanup.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/machine.h"
#include "os/process.h"
#include "scheduler/notation.h"
#include "scheduler/template.h"
#include <fnmatch.h>
#include <headroom/attributes.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#define ADDRESS(constant, name) &scheduler_##name,
#define NAME(constant, name) #name,

const struct scheduler *const schedulers[SCHEDULER_COUNT] = {SCHEDULERS(ADDRESS)};
const char *const request_syntax_names[] = {SCHEDULERS(NAME) "nextflow", "snakemake", "headroom", NULL};

/* The cgroup of the batch job that a process is in. */
struct job_cgroup {
    const struct scheduler *scheduler; /* NULL if it is in none */
    uint64_t limit_bytes;              /* 0 without a limit below the machine's size */
};

const char *scheduler_variable(const char *name) {
    return name ? environment_text(name) : "";
}

size_t scheduler_find_in_cgroup(const char *path, enum request_syntax *syntax) {
    size_t shortest = 0;
    bool is_root = strcspn(path, "\n") <= strlen("/"); /* as in most of v1's hierarchies */
    for (enum request_syntax i = 0; i < SCHEDULER_COUNT && !is_root; i++) {
        size_t length = template_match_cgroup(schedulers[i]->cgroups, ANY_JOB, path);
        if (length > 0 && (shortest == 0 || length < shortest)) {
            shortest = length;
            *syntax = i;
        }
    }
    return shortest;
}

static uint64_t read_memory_limit(const char *name, int length) {
    char path[PATH_MAX];
    uint64_t bytes = 0;
    TEXT_SET(path, "/sys/fs/cgroup%.*s/memory.max", length, name);
    if (file_read_number(AT_FDCWD, path, &bytes) < 0) {
        TEXT_SET(path, "/sys/fs/cgroup/memory%.*s/memory.limit_in_bytes", length, name);
        file_read_number(AT_FDCWD, path, &bytes);
    }
    /* A job that is not constrained gets the node's memory as its limit, rounded down. */
    return (double)bytes < 0.99 * (machine_memory_bytes() - machine_swap_bytes()) ? bytes : 0;
}

static struct job_cgroup find_job_cgroup(pid_t pid) {
    char text[4096];
    struct job_cgroup found = {0};
    enum request_syntax syntax;
    process_read(pid, "cgroup", text, sizeof text);
    for (const char *at = strstr(text, ":/"); at && !found.limit_bytes;
         at = strstr(strchrnul(at, '\n'), ":/")) {
        size_t length = scheduler_find_in_cgroup(at + 1, &syntax);
        if (length > 0)
            found = (struct job_cgroup){schedulers[syntax], read_memory_limit(at + 1, (int)length)};
    }
    return found;
}

const struct scheduler *scheduler_find_daemon(pid_t *pid) {
    struct process_stat stat;
    for (; *pid > 0 && process_stat_read(*pid, &stat) == 0; *pid = stat.parent)
        for (size_t i = 0; i < SCHEDULER_COUNT; i++)
            if (strcmp(stat.name, schedulers[i]->daemon) == 0)
                return schedulers[i];
    return NULL;
}

static double end_epoch_sec(const struct scheduler *scheduler) {
    return scheduler ? notation_amount(scheduler_variable(scheduler->end_variable)) : 0;
}

/* A job that was submitted or started from another system's job has the variables of both. It belongs to the
 * system that started it; failing that to a pilot, and then to the first in the table. A cgroup alone tells
 * of a job that has lost its environment, or of a login that was adopted into one. */
static const struct scheduler *find_scheduler(pid_t pid, const struct scheduler *of_cgroup) {
    const struct scheduler *first = NULL, *with_end = NULL;
    size_t count = 0;
    for (size_t i = 0; i < SCHEDULER_COUNT; i++) {
        if (*scheduler_variable(schedulers[i]->id_variable) &&
            (count++ == 0 || schedulers[i]->runs_in_other_jobs))
            first = schedulers[i];
        if (end_epoch_sec(schedulers[i]) > 0)
            with_end = schedulers[i];
    }
    if (count == 0)
        return of_cgroup ? of_cgroup : with_end;
    const struct scheduler *starter = count > 1 ? scheduler_find_daemon(&pid) : NULL;
    starter = starter ? starter : of_cgroup;
    return starter && *scheduler_variable(starter->id_variable) ? starter : first;
}

void scheduler_detect_process(struct allocation *allocation, pid_t pid) {
    struct job_cgroup cgroup = find_job_cgroup(pid);
    const struct scheduler *scheduler = find_scheduler(pid, cgroup.scheduler);
    *allocation = (struct allocation){scheduler};
    if (!scheduler)
        return;
    allocation->system = scheduler->title;
    allocation->form.syntax = scheduler->syntax;
    TEXT_SET(allocation->job_id, "%s", scheduler_variable(scheduler->id_variable));
    TEXT_SET(allocation->name, "%s", scheduler_variable(scheduler->name_variable));
    TEXT_SET(allocation->queue, "%s", scheduler_variable(scheduler->queue_variable));
    TEXT_SET(allocation->account, "%s", scheduler_variable(scheduler->account_variable));
    TEXT_SET(allocation->qos, "%s", scheduler_variable(scheduler->qos_variable));
    TEXT_SET(allocation->cluster, "%s", scheduler_variable(scheduler->cluster_variable));
    allocation->try = notation_amount(scheduler_variable(scheduler->try_variable));
    for (size_t i = 0; i < COUNT_OF(scheduler->index_variables) && !allocation->in_array; i++)
        allocation->in_array =
            hr_parameter_number(scheduler_variable(scheduler->index_variables[i]), &allocation->array_index);
    allocation->cpus = allocation->form.cpus = notation_amount(scheduler_variable(scheduler->cpus_variable));
    allocation->memory_bytes = cgroup.scheduler == scheduler ? cgroup.limit_bytes : 0;
    allocation->deadline_epoch_sec = end_epoch_sec(scheduler);
    scheduler->read_job(allocation);
    allocation->in_step = allocation->in_step && !scheduler_started_script(pid);
    /* A pilot's jobs end with the job that it came in. */
    notation_lower(&allocation->deadline_epoch_sec, end_epoch_sec(cgroup.scheduler));
}

void scheduler_detect(struct allocation *allocation) {
    scheduler_detect_process(allocation, getpid());
}

const char *allocation_shown_id(const struct allocation *allocation) {
    return *allocation->array_task ? allocation->array_task : allocation->job_id;
}

bool scheduler_started_script(pid_t pid) {
    struct process_stat stat;
    char title[64];
    if (process_stat_read(pid, &stat) < 0 || process_read(stat.parent, "cmdline", title, sizeof title) <= 0)
        return false;
    for (size_t i = 0; i < SCHEDULER_COUNT; i++)
        if (schedulers[i]->script_parent && fnmatch(schedulers[i]->script_parent, title, 0) == 0)
            return true;
    return false;
}
