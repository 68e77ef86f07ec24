/* What the logs of all batch systems have in common: a job's id, shape, tries, GPUs and exit. */
#include "history/import/formats.h"

#include "text/hash.h"
#include "text/names.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DAY_SEC 86400.0
#define RECENT_JOBS 65536

/* A job can use a little more than its CPUs, and logs round its run time down. */
#define MOST_CPU_FACTOR 1.25
#define RUNTIME_SLACK_SEC 2

/* Logs write an unset or wrapped counter as a vast number. */
#define MOST_NODE_BYTES 0x1p47

/* The tries of one job are not next to each other in a log. A fixed table keeps the memory bounded. */
struct recent_job {
    uint64_t key;
    double start_sec, end_sec, earlier_tries;
    double plain_start_sec; /* of the try whose id does not end with its start */
    bool may_run_again;
};

void job_set_count(struct hr_job *job, const char *key, double count) {
    if (count >= 1)
        hr_job_set(job, &(struct hr_attribute){key, .number = round(fmin(count, INT32_MAX))});
}

void run_set_start(struct hr_run *run, double start_sec, double end_sec, const struct import *import) {
    run->job.start_sec = start_sec > 0             ? start_sec
                         : end_sec > 0             ? end_sec - run->runtime_sec
                         : run->job.submit_sec > 0 ? run->job.submit_sec
                                                   : import->written_sec - run->runtime_sec;
}

void record_set_exit(struct record *record, double code, bool by_signal) {
    record->has_exit_code = code >= 0 && code < 256;
    record->exit_code = record->has_exit_code ? (int)code : 0;
    record->exit_signal = by_signal && record->exit_code > 128 ? record->exit_code - 128 : 0;
}

enum hr_status status_at_limits(const struct hr_run *run, enum hr_status otherwise) {
    if (run->job.requested_sec > 0 && run->runtime_sec >= run->job.requested_sec)
        return HR_TIMEOUT;
    return run->job.requested_bytes > 0 && run->peak_bytes >= run->job.requested_bytes ? HR_OOM : otherwise;
}

void host_tally_add(struct host_tally *tally, const char *host, size_t length, double cpus) {
    bool is_new = !tally->last || length != tally->last_length || memcmp(host, tally->last, length) != 0;
    double own = cpus + (is_new ? 0 : tally->last_cpus);
    *tally = (struct host_tally){
        host, length, tally->hosts + is_new, tally->cpus + cpus, own, fmax(tally->most_cpus, own)};
}

uint64_t node_share(double bytes, double share) {
    return (uint64_t)fmin(fmax(ceil(bytes * (share > 0 && share < 1 ? share : 1)), 0), 0x1p60);
}

/* Counts the job's earlier tries, and returns whether this one's id needs its start. */
static bool count_try(struct recent_job *table, uint64_t key, struct logged_job *job) {
    const struct hr_run *run = &job->record.run;
    struct recent_job *entry = &table[key % RECENT_JOBS], last = *entry;
    double start = run->job.start_sec, wait_sec = start - last.end_sec;
    /* A job number that comes again days after its job ended is another job's. */
    if (last.key != key ||
        (!last.may_run_again && fabs(start - last.start_sec) > DAY_SEC && wait_sec > DAY_SEC))
        last = (struct recent_job){0};
    if (last.key && job->earlier_tries == 0 && start >= last.start_sec)
        job->earlier_tries = last.earlier_tries + (start > last.start_sec && wait_sec > -RUNTIME_SLACK_SEC);
    if (!job->may_run_again && last.plain_start_sec == 0)
        last.plain_start_sec = start;
    /* A job that has ended does not push out the entry of a job that is to run again. */
    if (last.key || job->may_run_again || !entry->may_run_again)
        *entry = (struct recent_job){key,
                                     start,
                                     start + run->runtime_sec,
                                     job->earlier_tries,
                                     last.plain_start_sec,
                                     job->may_run_again};
    return job->may_run_again || start != last.plain_start_sec;
}

static void make_id(struct import *import, struct logged_job *job, char *id, size_t size) {
    struct hr_attribute cluster = {.text = import->cluster};
    double start_sec = job->record.run.job.start_sec;
    if (!cluster.text)
        hr_job_get(&job->record.run.job, "cluster", &cluster);
    snprintf(id, size, "%s-%.64s%s%.120s", job->scheduler, cluster.text ? cluster.text : "",
             cluster.text ? "-" : "", job->record.scheduler_job);
    bool is_ambiguous = count_try(import->recent_jobs, hash_text(id), job);
    text_add(id, size, "%s", job->day);
    if (is_ambiguous || !job->has_day)
        text_add(id, size, "-%.0f", start_sec);
}

static void drop_contradictions(struct import *import, struct logged_job *job) {
    struct hr_run *run = &job->record.run;
    size_t line = job->line ? job->line : lines_number(import->lines);
    if (!cpu_time_is_possible(run, run->cpu_sec)) {
        import_drop_figure(import, line, "the CPU time is more than its CPUs could give");
        run->cpu_sec = 0;
    }
    if ((double)run->peak_bytes > MOST_NODE_BYTES) {
        import_drop_figure(import, line, "the memory is more than a node has");
        run->peak_bytes = 0;
    }
    if ((double)run->job.requested_bytes > MOST_NODE_BYTES) {
        import_drop_figure(import, line, "the request is more than a node has");
        run->job.requested_bytes = 0;
    }
    if (run->job.submit_sec > run->job.start_sec + RUNTIME_SLACK_SEC) {
        import_drop_figure(import, line, "the submit time is after the start");
        run->job.submit_sec = 0;
    }
}

bool cpu_time_is_possible(const struct hr_run *run, double cpu_sec) {
    return run->job.cpus == 0 ||
           cpu_sec <= MOST_CPU_FACTOR * run->job.cpus * (run->runtime_sec + RUNTIME_SLACK_SEC);
}

static void set_attributes(struct logged_job *job) {
    struct hr_job *about = &job->record.run.job;
    hr_job_set(about,
               &(struct hr_attribute){"job_id", job->job_id ? job->job_id : job->record.scheduler_job});
    job_set_count(about, "nodes", job->nodes);
    job_set_count(about, "tasks", job->tasks);
    job_set_count(about, "cpus_per_task", job->tasks >= 1 ? floor(about->cpus / job->tasks) : 0);
    job_set_count(about, "gpus", job->gpus);
    if (job->earlier_tries > 0 || job->may_run_again)
        hr_job_set(about, &(struct hr_attribute){"try", .number = job->earlier_tries});
}

int logged_job_emit(struct import *import, struct logged_job *job) {
    char id[256], name[256];
    struct hr_run *run = &job->record.run;
    struct hr_attribute extra[HR_ATTRIBUTE_COUNT];
    if (!import->recent_jobs && !(import->recent_jobs = calloc(RECENT_JOBS, sizeof *import->recent_jobs)))
        return import_fail_for_memory(import);
    for (size_t i = 0; i < run->job.extra_count; i++)
        extra[i] = run->job.extra[i];
    run->job.extra = extra;
    run->job.extra_capacity = HR_ATTRIBUTE_COUNT;
    run->job.id = id;
    run->job.label = run->job.label ? run->job.label : run->job.name;
    run->job.name = task_name(run->job.name, job->comment, name, sizeof name);
    make_id(import, job, id, sizeof id);
    drop_contradictions(import, job);
    run->job.has_submit = run->job.submit_sec > 0;
    set_attributes(job);

    double gpus = fmax(job->gpus, 1), busy = fmin(job->busy_gpus, gpus), end_sec = run->runtime_sec;
    const struct hr_point points[] = {
        {end_sec, busy / gpus}, {end_sec, busy * end_sec}, {end_sec, job->gpu_bytes}};
    const struct hr_series series[] = {
        {HR_GPU, 0, &points[0], 1}, {HR_GPU_TIME, 0, &points[1], 1}, {HR_GPU_MEMORY, 0, &points[2], 1}};
    run->series = job->has_gpu_use ? series : series + 2;
    run->series_count = 2 * job->has_gpu_use + (job->gpu_bytes > 0);
    return import_emit(import, &job->record);
}
