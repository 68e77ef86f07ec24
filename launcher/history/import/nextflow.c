/* Nextflow's trace file, with raw or human-readable values. */
#include "history/import/formats.h"
#include "os/cleanup.h"
#include "scheduler/notation.h"
#include "text/hash.h"
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define MS 0.001
#define EXIT_KILLED 137

static const struct column columns[] = {{"task_id"},  {"hash"},           {"native_id", "job_id"},
                                        {"name"},     {"process"},        {"status"},
                                        {"exit"},     {"submit"},         {"start"},
                                        {"complete"}, {"duration"},       {"realtime"},
                                        {"%cpu"},     {"pcpu"},           {"peak_rss"},
                                        {"rss"},      {"cpus", "cpus"},   {"memory", "requested_memory"},
                                        {"time"},     {"queue", "queue"}, {"cpu_model", "node"},
                                        {"hostname"}, {"rchar"},          {"wchar"},
                                        {"attempt"},  {"accelerator"},    {0}};

/* Nextflow says only that a task failed. Its own retry recipes read 137 as out of memory. */
static enum hr_status failure_kind(const struct record *record) {
    const struct hr_run *run = &record->run;
    if (run->job.requested_sec > 0 && run->runtime_sec >= 0.95 * run->job.requested_sec)
        return HR_TIMEOUT;
    return record->exit_code == EXIT_KILLED ? HR_OOM : HR_FAILED;
}

static enum hr_status read_status(struct row *row, const struct record *record) {
    const char *status = row_text(row, "status");
    if (!status)
        return !record->has_exit_code   ? HR_RUNNING
               : record->exit_code == 0 ? HR_COMPLETED
                                        : failure_kind(record);
    if (strcasecmp(status, "COMPLETED") == 0 || strcasecmp(status, "CACHED") == 0)
        return HR_COMPLETED;
    if (strcasecmp(status, "FAILED") == 0)
        return failure_kind(record);
    if (strcasecmp(status, "ABORTED") == 0)
        return HR_CANCELLED;
    if (strcasecmp(status, "RUNNING") != 0 && strcasecmp(status, "SUBMITTED") != 0 &&
        strcasecmp(status, "NEW") != 0)
        row_reject(row, "status", "a status like COMPLETED");
    return HR_RUNNING;
}

/* Nextflow subtracts times that come from the clocks of two machines, and counters that may wrap. */
static void drop_negative_figures(struct row *row) {
    static const char *const names[] = {"duration", "realtime", "%cpu",  "pcpu",
                                        "peak_rss", "rss",      "rchar", "wchar"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *text = row_text(row, names[i]);
        if (!text || text[0] != '-' || !isdigit((unsigned char)text[1]))
            continue;
        import_drop_figure(row->import, lines_number(row->import->lines), "a time or a size is negative");
        row_set(row, names[i], NULL);
    }
}

static void read_times(struct row *row, struct hr_run *run) {
    double submit = row_moment(row, "submit").epoch_sec, start = row_moment(row, "start").epoch_sec;
    double complete = row_moment(row, "complete").epoch_sec, duration = row_duration(row, "duration", MS);
    run->runtime_sec = row_text(row, "realtime") ? row_duration(row, "realtime", MS) : duration;
    run->job.has_submit = submit > 0;
    run->job.submit_sec = submit;
    run_set_start(run, start,
                  complete == 0 && submit > 0 ? submit + fmax(duration, run->runtime_sec) : complete,
                  row->import);
    run->job.requested_sec = row_duration(row, "time", MS);
    run->cpu_sec = row_number(row, row_cell(row, "pcpu") ? "pcpu" : "%cpu") / 100 * run->runtime_sec;
}

static void read_resources(struct row *row, struct record *record) {
    double exit_code = row_number(row, "exit");
    record->run.peak_bytes = (uint64_t)row_size(row, row_either(row, "peak_rss", "rss"), 1);
    record->run.host = row_text(row, "hostname");
    record->scheduler_job = row_text(row, "native_id");
    record->read_bytes = (uint64_t)row_size(row, "rchar", 1);
    record->written_bytes = (uint64_t)row_size(row, "wchar", 1);
    if (row_text(row, "exit"))
        record_set_exit(record, exit_code, false);
    job_set_count(&record->run.job, "try", row_number(row, "attempt") - 1);
    job_set_count(&record->run.job, "gpus", row_number(row, "accelerator"));
}

/* A resumed workflow lists a cached task again, with its hash and its times. A task that ran again may have
 * the same hash, but not the same date. Without those, the row's other cells tell tasks apart. */
static uint64_t task_key(struct row *row, const char *process) {
    double date_sec =
        row_moment(row, row_either(row, "submit", row_either(row, "start", "complete"))).epoch_sec;
    if (row_text(row, "hash") && date_sec > 0)
        return (hash_text(row_cell(row, "hash")) * 31 + hash_text(process)) * 31 + (uint64_t)date_sec;
    uint64_t key = 0;
    for (size_t column = 0; columns[column].name; column++)
        if (!row_text(row, "hash") || !notation_is_listed("task_id status", columns[column].name))
            key = key * 31 + hash_text(row->cells[column]);
    return key;
}

static int read_row(struct row *row) {
    char id[32], process[512];
    const char *name = row_text(row, row_either(row, "process", "name"));
    if (!name)
        return import_skip(row->import, NULL, "the task has no name");
    const char *tag = strstr(name, " (");
    snprintf(process, sizeof process, "%.*s", (int)(tag ? (size_t)(tag - name) : strlen(name)), name);
    snprintf(id, sizeof id, "nextflow-%016" PRIx64, task_key(row, process));
    drop_negative_figures(row);
    struct record record = {.run.job = row_job(row)};
    record.run.job.id = id;
    record.run.job.name = process;
    read_times(row, &record.run);
    read_resources(row, &record);
    record.run.status = read_status(row, &record);
    if (row->bad_column)
        return row_skip_unreadable(row);
    if (record.run.status == HR_RUNNING)
        return import_skip(row->import, NULL, "the task has not ended");
    if (!row_text(row, "realtime") && (row_cell(row, "realtime") || !row_text(row, "duration")))
        return import_skip(row->import, NULL, "the task has no run time");
    return import_emit(row->import, &record);
}

const struct row_format nextflow_format = {
    .title = "Nextflow trace",
    .columns = columns,
    .required = {{"name", "process", .alternatives = "process"},
                 {"status", "exit", .alternatives = "exit"},
                 {"realtime", "duration", .alternatives = "duration"}},
    .how_to_export =
        "export it with 'nextflow log RUN -f hash,name,status,exit,submit,start,realtime,pcpu,peak_rss,"
        "cpus,memory,time' under a line of those names, or add them to trace.fields",
    .read_row = read_row,
};
