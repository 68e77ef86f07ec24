/* Slurm's accounting. A job's row has its request and outcome, and the rows of its steps, which follow it,
 * have its memory. */
#include "import/table.h"
#include "scheduler/notation.h"
#include "text/units.h"
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const struct column columns[] = {{"JobName"},
                                        {"Constraints"},
                                        {"Comment"},
                                        {"SubmitLine"},
                                        {"JobID"},
                                        {"JobIDRaw"},
                                        {"User", "user"},
                                        {"Partition", "queue"},
                                        {"State"},
                                        {"ExitCode"},
                                        {"Submit"},
                                        {"Start"},
                                        {"End"},
                                        {"Elapsed"},
                                        {"ElapsedRaw"},
                                        {"Timelimit"},
                                        {"TimelimitRaw"},
                                        {"NCPUS"},
                                        {"AllocCPUS"},
                                        {"ReqCPUS"},
                                        {"NNodes"},
                                        {"AllocNodes"},
                                        {"NTasks"},
                                        {"ReqMem"},
                                        {"AllocTRES"},
                                        {"ReqTRES"},
                                        {"MaxRSS"},
                                        {"AveRSS"},
                                        {"TotalCPU"},
                                        {"WorkDir", "folder"},
                                        {"NodeList"},
                                        {"Account", "account"},
                                        {0}};

/* The job whose steps are being read. */
struct slurm_job {
    char slurm_id[64];
    bool usable;
    double steps_cpu_sec;
    struct record record;
    char id[96], host[128], strings[16384];
};

static const char *job_id(const struct row *row) {
    return row_cell(row, row_cell(row, "JobID") ? "JobID" : "JobIDRaw");
}

static bool is_aligned(struct row *row) {
    enum hr_status status;
    const char *elapsed = row_text(row, "Elapsed");
    row_moment(row, "Submit");
    row_moment(row, "Start");
    row_moment(row, "End");
    return !row->bad_column && isdigit((unsigned char)*job_id(row)) &&
           notation_slurm_state(row_text(row, "State"), &status) &&
           (!elapsed || strchr(elapsed, ':') != strrchr(elapsed, ':'));
}

/* sacct writes 2048 CPUs as "2K". */
static double count_in(struct row *row, const char *column) {
    double count = 0;
    if (row_text(row, column) && !value_size(row_cell(row, column), 1, &count))
        row_reject(row, column, "a number");
    return round(count);
}

static double first_count(struct row *row, const char *const *names) {
    double count = 0;
    while (*names && count == 0)
        count = count_in(row, *names++);
    return count;
}

/* One amount of a list such as "cpu=4,mem=16G,node=1". */
static double tres_amount(const struct row *row, const char *key, double bare) {
    const char *list = row_text(row, row_either(row, "AllocTRES", "ReqTRES"));
    for (size_t length; list && *list; list += length + (list[length] == ',')) {
        char text[32];
        double amount;
        length = strcspn(list, ",");
        if (strncasecmp(list, key, strlen(key)) != 0)
            continue;
        snprintf(text, sizeof text, "%.*s", (int)(length - strlen(key)), list + strlen(key));
        return value_size(text, bare, &amount) ? amount : 0;
    }
    return 0;
}

/* Before Slurm 21.08 ReqMem ends in "c" for each CPU or "n" for each node. */
static double requested_bytes(struct row *row, double cpus) {
    char text[32];
    double bytes = 0, nodes = fmax(first_count(row, (const char *[]){"NNodes", "AllocNodes", NULL}), 1);
    size_t length = strlen(row_text(row, "ReqMem") ? row_cell(row, "ReqMem") : "");
    int last = length > 0 ? tolower((unsigned char)row_cell(row, "ReqMem")[length - 1]) : '?';
    snprintf(text, sizeof text, "%.*s", (int)length - (last == 'c' || last == 'n'),
             length ? row_cell(row, "ReqMem") : "");
    if (last != '?' && !value_size(text, MIB, &bytes))
        row_reject(row, "ReqMem", "a size like 4G, 4Gn or 500Mc");
    bytes *= last == 'c' ? cpus : last == 'n' ? nodes : 1;
    return bytes > 0 ? fmin(bytes, 0x1p60) : tres_amount(row, "mem=", MIB);
}

/* MaxRSS is the largest task's. */
static uint64_t used_bytes(struct row *row) {
    double most = row_size(row, "MaxRSS", 1), mean = row_size(row, "AveRSS", 1),
           tasks = count_in(row, "NTasks");
    return (uint64_t)fmin(tasks > 1 ? fmax(most, tasks * (mean > 0 ? mean : most)) : most, 0x1p60);
}

static void read_exit(struct row *row, struct record *record) {
    const char *text = row_text(row, "ExitCode"), *colon = text ? strchr(text, ':') : NULL;
    if (!colon)
        return;
    record->has_exit_code = true;
    record->exit_signal = (int)(strtoul(colon + 1, NULL, 10) % 128);
    record->exit_code = (int)(strtoul(text, NULL, 10) % 256);
    if (record->exit_signal > 64) /* Slurm's own mark for a step out of memory */
        record->exit_signal = 0;
    if (record->exit_signal > 0)
        record->exit_code = 128 + record->exit_signal;
}

/* Job numbers come round again, so the id has the date as well. */
static void name_job(struct slurm_job *job, struct moment moment) {
    char date[32] = "";
    struct tm parts;
    if (moment.face_sec > 0 && gmtime_r(&(time_t){(time_t)moment.face_sec}, &parts))
        strftime(date, sizeof date, "-%Y%m%d", &parts);
    snprintf(job->id, sizeof job->id, "slurm-%s%s", job->slurm_id, date);
    job->record.run.job.id = job->id;
    job->record.scheduler_job = job->slurm_id;
}

static void read_times(struct row *row, struct slurm_job *job) {
    struct hr_run *run = &job->record.run;
    struct moment submit = row_moment(row, "Submit"), start = row_moment(row, "Start"),
                  end = row_moment(row, "End");
    run->runtime_sec = row_text(row, "ElapsedRaw") ? row_number(row, "ElapsedRaw")
                       : row_text(row, "Elapsed")  ? row_duration(row, "Elapsed", 1)
                       : start.epoch_sec > 0       ? fmax(end.epoch_sec - start.epoch_sec, 0)
                                                   : 0;
    run->job.has_submit = submit.epoch_sec > 0;
    run->job.submit_sec = submit.epoch_sec;
    run->job.start_sec = start.epoch_sec > 0   ? start.epoch_sec
                         : end.epoch_sec > 0   ? end.epoch_sec - run->runtime_sec
                         : run->job.has_submit ? submit.epoch_sec
                                               : row->import->written_sec - run->runtime_sec;
    run->job.requested_sec = row_duration(row, row_either(row, "TimelimitRaw", "Timelimit"), 60);
    run->cpu_sec = row_duration(row, "TotalCPU", 1);
    name_job(job, run->job.has_submit ? submit : start.epoch_sec > 0 ? start : end);
}

static void read_description(struct row *row, struct slurm_job *job) {
    struct hr_job *about = &job->record.run.job;
    const char *name = row_cell(row, "JobName"), *host = row_text(row, "NodeList");
    *about = row_job(row);
    about->name = about->label = name && *name ? name : NULL; /* a job may be named "none" */
    snprintf(job->host, sizeof job->host, "%s", host ? host : "");
    job->record.run.host = host ? job->host : NULL;
    about->cpus = first_count(row, (const char *[]){"NCPUS", "AllocCPUS", "ReqCPUS", NULL});
    if (about->cpus == 0)
        about->cpus = tres_amount(row, "cpu=", 1);
    about->requested_bytes = (uint64_t)requested_bytes(row, about->cpus);
}

static int read_job(struct row *row, struct slurm_job *job) {
    struct hr_run *run = &job->record.run;
    if (!notation_slurm_state(row_text(row, "State"), &run->status))
        row_reject(row, "State", "a state like COMPLETED");
    read_description(row, job);
    read_times(row, job);
    read_exit(row, &job->record);
    run->peak_bytes = used_bytes(row);
    if (row->bad_column)
        return row_skip_unreadable(row);
    if (run->status == HR_RUNNING)
        return import_skip(row->import, NULL, "the job has not ended");
    if (run->runtime_sec == 0 &&
        (run->status == HR_CANCELLED || (row_cell(row, "Start") && !row_text(row, "Start"))))
        return import_skip(row->import, NULL, "the job never started");
    if (row_cell(row, "Elapsed") && !row_text(row, "Elapsed") && run->runtime_sec == 0)
        return import_skip(row->import, NULL, "the job has no run time");
    if (hr_job_copy_strings(&run->job, NULL) > sizeof job->strings)
        return import_skip(row->import, NULL, "its texts are too long");
    hr_job_copy_strings(&run->job, job->strings);
    job->usable = true;
    return 0;
}

static int read_step(struct row *row, struct slurm_job *job) {
    struct hr_run *run = &job->record.run;
    enum hr_status status;
    uint64_t bytes = used_bytes(row);
    job->steps_cpu_sec += row_duration(row, "TotalCPU", 1);
    run->peak_bytes = bytes > run->peak_bytes ? bytes : run->peak_bytes;
    if (run->status == HR_FAILED && notation_slurm_state(row_text(row, "State"), &status) && status == HR_OOM)
        run->status = HR_OOM;
    if (!row->bad_column)
        return 0;
    job->usable = false; /* its peak would be too low */
    return row_skip_unreadable(row);
}

static int finish(struct import *import, void *state) {
    struct slurm_job *job = state;
    if (job->record.run.cpu_sec == 0)
        job->record.run.cpu_sec = job->steps_cpu_sec;
    return job->usable ? import_emit(import, &job->record) : 0;
}

static int read_row(struct row *row, void *state) {
    struct slurm_job *job = state;
    const char *id = job_id(row);
    size_t length = strlen(id), own = strlen(job->slurm_id);
    if (own > 0 && strncmp(id, job->slurm_id, own) == 0 && (id[own] == '.' || strcmp(id + own, "+") == 0))
        return job->usable ? read_step(row, job) : 0;
    if (!isdigit((unsigned char)*id) || length >= sizeof job->slurm_id)
        return import_skip(row->import, id, "JobID is not a job's number");
    if (strchr(id, '.'))
        return import_skip(row->import, id, "the step does not follow its job");
    if (id[length - 1] == '+')
        return import_skip(row->import, id, "JobID is cut short: export with --parsable2");
    int result = finish(row->import, job);
    *job = (struct slurm_job){0};
    memcpy(job->slurm_id, id, length);
    return result < 0 ? result : read_job(row, job);
}

const struct table_format sacct_format = {
    .title = "sacct output",
    .columns = columns,
    .free_text_count = 4,
    .is_aligned = is_aligned,
    .required = {{"JobID", "JobIDRaw"},
                 {"State"},
                 {"Elapsed", "ElapsedRaw", {"Start", "End"}, "Start and End"}},
    .how_to_export =
        "export it with 'sacct --parsable2 --starttime now-90days --format "
        "JobID,JobName,User,Account,Partition,"
        "State,ExitCode,Submit,Start,Elapsed,Timelimit,NCPUS,NNodes,NTasks,ReqMem,MaxRSS,AveRSS,TotalCPU'",
    .state_size = sizeof(struct slurm_job),
    .read_row = read_row,
    .finish = finish,
};
