/* The job ClassAds that condor_history prints. Memory is in MiB, except for the resident set in KiB. */
#include "history/import/formats.h"
#include "text/units.h"
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { REMOVED = 3, COMPLETED = 4 };
enum { HELD_FOR_MEMORY = 34, HELD_FOR_JOB_DURATION = 46, HELD_FOR_EXECUTE_DURATION = 47 };

/* "ST" is a column of condor_history's default listing. It is here so that such a listing is recognised and
 * refused with advice. */
static const struct column columns[] = {{"ClusterId"},
                                        {"ProcId"},
                                        {"GlobalJobId"},
                                        {"Owner", "user"},
                                        {"AcctGroup", "account"},
                                        {"Iwd", "folder"},
                                        {"JobBatchName"},
                                        {"Cmd"},
                                        {"JobStatus"},
                                        {"ExitCode"},
                                        {"ExitBySignal"},
                                        {"ExitSignal"},
                                        {"HoldReasonCode"},
                                        {"LastHoldReasonCode"},
                                        {"NumJobStarts"},
                                        {"QDate"},
                                        {"JobStartDate"},
                                        {"JobCurrentStartDate"},
                                        {"CompletionDate"},
                                        {"EnteredCurrentStatus"},
                                        {"RemoteWallClockTime"},
                                        {"LastRemoteWallClockTime"},
                                        {"RemoteUserCpu"},
                                        {"RemoteSysCpu"},
                                        {"RequestCpus"},
                                        {"CpusProvisioned"},
                                        {"RequestMemory"},
                                        {"MemoryProvisioned"},
                                        {"MemoryUsage"},
                                        {"ResidentSetSize"},
                                        {"ResidentSetSize_RAW"},
                                        {"RequestGPUs"},
                                        {"GPUsProvisioned"},
                                        {"GPUsMemoryUsage"},
                                        {"GPUsAverageUsage"},
                                        {"AllowedExecuteDuration"},
                                        {"AllowedJobDuration"},
                                        {"MaxRuntime"},
                                        {"MaxHosts"},
                                        {"LastRemoteHost"},
                                        {"ST"},
                                        {0}};

/* The first of these that is a number above 0. Any of them may be an expression instead. */
static double find_amount(struct row *row, const char *const *names) {
    double amount = 0;
    for (; *names && amount == 0; names++)
        if (row_text(row, *names) && !strpbrk(row_cell(row, *names), "(*+-?") &&
            isdigit((unsigned char)*row_cell(row, *names)))
            amount = row_number(row, *names);
    return amount;
}
#define AMOUNT(row, ...) find_amount(row, (const char *const[]){__VA_ARGS__, NULL})

static double date_of(struct row *row, const char *column) {
    return row_text(row, column) && strcmp(row_cell(row, column), "0") != 0
               ? row_moment(row, column).epoch_sec
               : 0;
}

/* RemoteWallClockTime adds up all tries, and the other figures are of the last. */
static void read_times(struct row *row, struct logged_job *job) {
    struct hr_run *run = &job->record.run;
    double end_sec = date_of(row, "CompletionDate"), all_sec = row_number(row, "RemoteWallClockTime");
    end_sec = end_sec > 0 ? end_sec : date_of(row, "EnteredCurrentStatus");
    job->earlier_tries = fmax(row_number(row, "NumJobStarts") - 1, 0);
    run->job.submit_sec = date_of(row, "QDate");
    run->job.start_sec = date_of(row, row_either(row, "JobCurrentStartDate", "JobStartDate"));
    double span =
        run->job.start_sec > 0 && end_sec > run->job.start_sec ? end_sec - run->job.start_sec : INFINITY;
    run->runtime_sec = row_number(row, "LastRemoteWallClockTime");
    if (run->runtime_sec == 0 && (all_sec > 0 || isfinite(span)))
        run->runtime_sec = all_sec > 0 ? fmin(all_sec, span) : span;
    if (run->job.start_sec == 0 && run->runtime_sec > 0)
        run_set_start(run, 0, end_sec, row->import);
    run->job.requested_sec = AMOUNT(row, "AllowedExecuteDuration", "AllowedJobDuration", "MaxRuntime");
    run->cpu_sec = row_number(row, "RemoteUserCpu") + row_number(row, "RemoteSysCpu");
}

/* Requests are for each machine of a parallel job. */
static void read_resources(struct row *row, struct logged_job *job) {
    struct hr_run *run = &job->record.run;
    double exact = AMOUNT(row, "ResidentSetSize_RAW") * KIB, rounded = AMOUNT(row, "MemoryUsage") * MIB;
    job->nodes = fmax(AMOUNT(row, "MaxHosts"), 1);
    run->job.cpus = AMOUNT(row, "RequestCpus", "CpusProvisioned") * job->nodes;
    run->job.requested_bytes = node_share(AMOUNT(row, "RequestMemory", "MemoryProvisioned") * MIB, 1);
    run->peak_bytes = node_share(exact > 0     ? exact
                                 : rounded > 0 ? rounded
                                               : AMOUNT(row, "ResidentSetSize") * KIB,
                                 1);
    job->gpus = AMOUNT(row, "GPUsProvisioned", "RequestGPUs") * job->nodes;
    job->gpu_bytes = AMOUNT(row, "GPUsMemoryUsage") * MIB;
    job->has_gpu_use =
        row_text(row, "GPUsAverageUsage") && value_number(row_cell(row, "GPUsAverageUsage"), &job->busy_gpus);
}

static void read_outcome(struct row *row, struct record *record, double status) {
    bool by_signal = row_text(row, "ExitBySignal") && strcasecmp(row_cell(row, "ExitBySignal"), "true") == 0;
    double hold = AMOUNT(row, "HoldReasonCode", "LastHoldReasonCode");
    if (status == COMPLETED && (by_signal || row_text(row, "ExitCode")))
        record_set_exit(record, by_signal ? 128 + row_number(row, "ExitSignal") : row_number(row, "ExitCode"),
                        by_signal);
    if (status == COMPLETED)
        record->run.status = by_signal                          ? status_at_limits(&record->run, HR_FAILED)
                             : row_number(row, "ExitCode") == 0 ? HR_COMPLETED
                                                                : HR_FAILED;
    else if (hold == HELD_FOR_JOB_DURATION || hold == HELD_FOR_EXECUTE_DURATION)
        record->run.status = HR_TIMEOUT;
    else
        record->run.status = hold == HELD_FOR_MEMORY ? HR_OOM : status_at_limits(&record->run, HR_CANCELLED);
}

/* DAGMan names all its jobs' batch "FILE+NUMBER". Job numbers are a schedd's own, so that is the cluster. */
static void read_description(struct row *row, struct hr_run *run, char *schedd, size_t size) {
    const char *batch = row_text(row, "JobBatchName"), *program = row_text(row, "Cmd");
    const char *global = row_text(row, "GlobalJobId"), *slot = row_text(row, "LastRemoteHost");
    run->job = row_job(row);
    run->job.name = batch && !strchr(batch, '+') ? batch : program ? basename(program) : NULL;
    run->host = slot && strchr(slot, '@') ? strrchr(slot, '@') + 1 : slot;
    if (global && snprintf(schedd, size, "%.*s", (int)strcspn(global, "#"), global) > 0)
        hr_job_set(&run->job, &(struct hr_attribute){"cluster", schedd});
}

static int read_row(struct row *row) {
    char id[64], schedd[128];
    struct logged_job job = {{.scheduler_job = id}, "condor"};
    double status = row_number(row, "JobStatus");
    snprintf(id, sizeof id, "%.0f.%.0f", row_number(row, "ClusterId"), row_number(row, "ProcId"));
    read_description(row, &job.record.run, schedd, sizeof schedd);
    read_times(row, &job);
    read_resources(row, &job);
    read_outcome(row, &job.record, status);
    if (row->bad_column)
        return row_skip_unreadable(row);
    if (status != COMPLETED && status != REMOVED)
        return import_skip(row->import, NULL, IMPORT_NOT_ENDED);
    if (job.record.run.runtime_sec == 0 && !row_text(row, "RemoteWallClockTime"))
        return import_skip(row->import, NULL, "the job has no run time");
    return job.record.run.job.start_sec > 0 ? logged_job_emit(row->import, &job)
                                            : import_skip(row->import, NULL, IMPORT_NEVER_STARTED);
}

const struct row_format condor_format = {
    .title = "condor_history output",
    .columns = columns,
    .required = {{"ClusterId"},
                 {"JobStatus"},
                 {"RemoteWallClockTime", "JobCurrentStartDate", .alternatives = "JobCurrentStartDate"}},
    .how_to_export = "export it with 'condor_history -long'",
    .read_row = read_row,
};
