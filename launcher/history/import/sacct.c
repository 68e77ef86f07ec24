/* Slurm's accounting. A job's row has its request and outcome, and the rows of its steps, which follow it,
 * have its memory. */
#include "history/import/formats.h"
#include "scheduler/notation.h"
#include "slurm/booking_comment.h"
#include <ctype.h>
#include <headroom/identity.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Start and End are local times, so their difference may be an hour out. */
#define CLOCK_CHANGE_SEC 3600

static bool fits_id(const char *cell) {
    return isdigit((unsigned char)*cell) && !strchr(cell, ' ');
}

static bool fits_state(const char *cell) {
    return notation_slurm_state(cell, &(enum hr_status){0});
}

static bool fits_date(const char *cell) {
    return value_is_blank(cell) || value_moment(cell, &(struct moment){0});
}

static bool fits_clock(const char *cell) {
    return value_is_blank(cell) || (isdigit((unsigned char)*cell) && strchr(cell, ':'));
}

static bool fits_amount(const char *cell) {
    return value_is_blank(cell) || isdigit((unsigned char)*cell);
}

static bool fits_tres(const char *cell) {
    return !*cell || strchr(cell, '=');
}

#define FREE_TEXT .is_free_text = true
static const struct column columns[] = {{"JobID", .fits = fits_id},
                                        {"JobIDRaw", .fits = fits_id},
                                        {"JobName", FREE_TEXT},
                                        {"State", .fits = fits_state},
                                        {"User", "user"},
                                        {"Partition", "queue"},
                                        {"Account", "account"},
                                        {"QOS", "qos"},
                                        {"Cluster", "cluster"},
                                        {"ExitCode", .fits = fits_clock},
                                        {"Restarts", .fits = fits_amount},
                                        {"Submit", .fits = fits_date},
                                        {"Start", .fits = fits_date},
                                        {"End", .fits = fits_date},
                                        {"Elapsed", .fits = fits_clock},
                                        {"ElapsedRaw", .fits = fits_amount},
                                        {"Timelimit", .fits = fits_amount},
                                        {"TimelimitRaw", .fits = fits_amount},
                                        {"NCPUS", .fits = fits_amount},
                                        {"AllocCPUS", .fits = fits_amount},
                                        {"ReqCPUS", .fits = fits_amount},
                                        {"NNodes", .fits = fits_amount},
                                        {"AllocNodes", .fits = fits_amount},
                                        {"NTasks", .fits = fits_amount},
                                        {"NodeList"},
                                        {"ReqMem", .fits = fits_amount},
                                        {"AllocTRES", .fits = fits_tres},
                                        {"ReqTRES", .fits = fits_tres},
                                        {"AllocGRES"},
                                        {"ReqGRES"},
                                        {"MaxRSS", .fits = fits_amount},
                                        {"AveRSS", .fits = fits_amount},
                                        {"TotalCPU", .fits = fits_clock},
                                        {"UserCPU", .fits = fits_clock},
                                        {"SystemCPU", .fits = fits_clock},
                                        {"TRESUsageInMax", .fits = fits_tres},
                                        {"TRESUsageInAve", .fits = fits_tres},
                                        {"TRESUsageInTot", .fits = fits_tres},
                                        {"WorkDir", "folder", FREE_TEXT},
                                        {"Comment", FREE_TEXT},
                                        {"SubmitLine", FREE_TEXT},
                                        {"Constraints", FREE_TEXT},
                                        {"AdminComment", FREE_TEXT},
                                        {"SystemComment", FREE_TEXT},
                                        {"Extra", FREE_TEXT},
                                        {"WCKey", FREE_TEXT},
                                        {"Container", FREE_TEXT},
                                        {"Licenses", FREE_TEXT},
                                        {"StdIn", FREE_TEXT},
                                        {"StdOut", FREE_TEXT},
                                        {"StdErr", FREE_TEXT},
                                        {0}};

/* The job whose steps are being read. */
struct slurm_job {
    char slurm_id[64], raw_id[64];
    bool usable, lacks_step;
    double steps_cpu_sec, steps_gpu_sec;
    struct logged_job logged;
    char host[128], comment[512], strings[16384];
    struct hr_identity identity;
};

static const char *job_id(const struct row *row) {
    return row_cell(row, row_cell(row, "JobID") ? "JobID" : "JobIDRaw");
}

static double cpu_time(struct row *row, const struct hr_run *run) {
    double total = row_duration(row, "TotalCPU", 1);
    double parts = row_duration(row, "UserCPU", 1) + row_duration(row, "SystemCPU", 1);
    return parts > 0 && (total == 0 || !cpu_time_is_possible(run, total)) ? parts : total;
}

static void read_exit(struct row *row, struct record *record) {
    const char *text = row_text(row, "ExitCode"), *colon = text ? strchr(text, ':') : NULL;
    unsigned long signal = colon ? strtoul(colon + 1, NULL, 10) % 128 : 0;
    bool by_signal = signal > 0 && signal <= 64; /* 125 is Slurm's own mark for a step out of memory */
    if (colon)
        record_set_exit(record, (double)(by_signal ? 128 + signal : strtoul(text, NULL, 10) % 256),
                        by_signal);
}

static double runtime_of(struct row *row, double start_sec, double end_sec) {
    double span = start_sec > 0 && end_sec >= start_sec ? end_sec - start_sec : NAN;
    double elapsed = row_text(row, "ElapsedRaw") ? row_number(row, "ElapsedRaw")
                     : row_text(row, "Elapsed")  ? row_duration(row, "Elapsed", 1)
                                                 : fmax(span, 0);
    return elapsed > span + CLOCK_CHANGE_SEC ? span : elapsed;
}

static void read_times(struct row *row, struct logged_job *job) {
    struct hr_run *run = &job->record.run;
    struct moment submit = row_moment(row, "Submit"), start = row_moment(row, "Start"),
                  end = row_moment(row, "End");
    run->runtime_sec = runtime_of(row, start.epoch_sec, end.epoch_sec);
    run->job.submit_sec = submit.epoch_sec;
    run_set_start(run, start.epoch_sec, end.epoch_sec, row->import);
    run->job.requested_sec = row_duration(row, row_either(row, "TimelimitRaw", "Timelimit"), 60);
    run->cpu_sec = cpu_time(row, run);
    time_t day = (time_t)(submit.epoch_sec > 0 ? submit : start.epoch_sec > 0 ? start : end).face_sec;
    struct tm parts;
    job->has_day = true;
    if (day > 0 && gmtime_r(&day, &parts))
        strftime(job->day, sizeof job->day, "-%Y%m%d", &parts);
}

static const char *keep(const char *text, char *copy, size_t size) {
    snprintf(copy, size, "%s", text ? text : "");
    return text ? copy : NULL;
}

/* sbatch calls every job of --wrap "wrap". Such a job is known by its programs, as it is when it is
 * submitted. */
static void name_by_programs(struct slurm_job *job, const char *line) {
    struct hr_job *about = &job->logged.record.run.job;
    const char *option =
        line && about->name && strcmp(about->name, "wrap") == 0 ? strstr(line, " --wrap") : NULL;
    const char *sign = option ? option + strlen(" --wrap") : "";
    if (!*sign || hr_identify_script(sign + 1, &(struct hr_script_visitors){0}, &job->identity) < 0 ||
        !*job->identity.name)
        return;
    about->label = about->name;
    about->name = job->identity.name;
}

static void read_description(struct row *row, struct slurm_job *job) {
    struct logged_job *logged = &job->logged;
    struct hr_job *about = &logged->record.run.job;
    const char *name = row_cell(row, "JobName");
    *about = row_job(row);
    about->name = name && *name ? name : NULL; /* a job may be named "none" */
    name_by_programs(job, row_text(row, "SubmitLine"));
    logged->record.scheduler_job = job->slurm_id;
    logged->record.run.host = keep(row_text(row, "NodeList"), job->host, sizeof job->host);
    logged->job_id = keep(row_text(row, "JobIDRaw"), job->raw_id, sizeof job->raw_id);
    logged->comment =
        keep(row_text(row, row_either(row, "Comment", "SubmitLine")), job->comment, sizeof job->comment);
    logged->earlier_tries = row_count(row, "Restarts");
    sacct_read_allocation(row, logged);
}

/* Slurm's accounts have a booked job's booking, but its limits were its owner's. */
static void take_owner_request(struct row *row, struct hr_job *about, double nodes) {
    const char *comment = row_text(row, "AdminComment");
    double bytes = (double)about->requested_bytes, cpus = fmax(about->cpus / fmax(nodes, 1), 1);
    if (!comment)
        return;
    struct booking_comment booking = booking_comment_parse(comment, bytes, about->requested_sec);
    if (booking.is_by_cpu)
        booking = booking_comment_parse(comment, bytes / cpus, about->requested_sec);
    about->requested_bytes = (uint64_t)fmax(bytes, booking.owner[HR_MEMORY] * (booking.is_by_cpu ? cpus : 1));
    about->requested_sec = fmax(about->requested_sec, booking.owner[HR_TIME]);
}

static bool is_top_up(const struct hr_job *about) {
    return about->queue && strcmp(about->queue, TOP_UP_PARTITION) == 0 && about->user &&
           strcmp(about->user, "root") == 0;
}

static bool may_run_again(const char *state) {
    return state && (strncasecmp(state, "REQUEUE", 7) == 0 || strncasecmp(state, "PREEMPT", 7) == 0 ||
                     strncasecmp(state, "NODE_F", 6) == 0);
}

/* Slurm leaves the exit code of a job that it ended for its time at 0. */
static enum hr_status status_without_state(struct row *row, const struct record *record) {
    const struct hr_run *run = &record->run;
    const char *code = row_text(row, "ExitCode");
    if (row_cell(row, "End") && !row_text(row, "End"))
        return HR_RUNNING;
    if (code && strcmp(code, "0:125") == 0)
        return HR_OOM;
    if (run->job.requested_sec > 0 && run->runtime_sec >= run->job.requested_sec)
        return HR_TIMEOUT;
    import_drop_figure(row->import, lines_number(row->import->lines),
                       code ? "there is no State, so the outcome goes by ExitCode"
                            : "there is no State or ExitCode, so the job counts as completed");
    return record->exit_signal ? HR_CANCELLED : record->exit_code ? HR_FAILED : HR_COMPLETED;
}

static int read_job(struct row *row, struct slurm_job *job) {
    struct hr_run *run = &job->logged.record.run;
    if (row_cell(row, "State") && !notation_slurm_state(row_text(row, "State"), &run->status))
        row_reject(row, "State", "a state like COMPLETED");
    job->logged.may_run_again = may_run_again(row_text(row, "State"));
    read_description(row, job);
    read_times(row, &job->logged);
    take_owner_request(row, &run->job, job->logged.nodes);
    if (is_top_up(&run->job))
        return 0;
    read_exit(row, &job->logged.record);
    job->steps_gpu_sec += sacct_read_use(row, &job->logged);
    if (row->bad_column)
        return row_skip_unreadable(row);
    if (!row_cell(row, "State"))
        run->status = status_without_state(row, &job->logged.record);
    if (run->status == HR_RUNNING)
        return import_skip(row->import, NULL, IMPORT_NOT_ENDED);
    if (run->runtime_sec == 0 &&
        (run->status == HR_CANCELLED || (row_cell(row, "Start") && !row_text(row, "Start"))))
        return import_skip(row->import, NULL, IMPORT_NEVER_STARTED);
    if (row_cell(row, "Elapsed") && !row_text(row, "Elapsed") && run->runtime_sec == 0)
        return import_skip(row->import, NULL, "the job has no run time");
    if (hr_job_copy_strings(&run->job, NULL) > sizeof job->strings)
        return import_skip(row->import, NULL, "its texts are too long");
    hr_job_copy_strings(&run->job, job->strings);
    job->usable = true;
    return 0;
}

/* A numbered step that has all the job's CPUs shows how they are divided into tasks. */
static int read_step(struct row *row, struct slurm_job *job, const char *step) {
    struct hr_run *run = &job->logged.record.run;
    enum hr_status status;
    double cpus = sacct_count_cpus(row);
    if (*step == '.' && isdigit((unsigned char)step[1]) && (cpus == 0 || cpus >= run->job.cpus))
        job->logged.tasks = fmax(job->logged.tasks, row_count(row, "NTasks"));
    job->steps_gpu_sec += sacct_read_use(row, &job->logged);
    job->steps_cpu_sec += cpu_time(row, run);
    if (run->status == HR_FAILED && notation_slurm_state(row_text(row, "State"), &status) && status == HR_OOM)
        run->status = HR_OOM;
    job->lacks_step |= row->bad_column != NULL;
    return row->bad_column ? row_skip_unreadable(row) : 0;
}

static void lose_row(struct import *import, const char *line) {
    struct slurm_job *job = import->slurm_job;
    const char *id = job && job->usable ? strstr(line, job->slurm_id) : NULL;
    if (id && id[strlen(job->slurm_id)] == '.')
        job->lacks_step = true;
}

static int finish(struct import *import) {
    struct slurm_job *job = import->slurm_job;
    if (!job || !job->usable)
        return 0;
    struct hr_run *run = &job->logged.record.run;
    if (job->lacks_step) { /* its figures would be too low */
        import_drop_figure(import, job->logged.line, "its memory is unknown, since a step is unreadable");
        job->logged.gpu_bytes = job->steps_cpu_sec = 0;
        job->logged.record.peak_is_estimate = job->logged.has_gpu_use = false;
        run->peak_bytes = 0;
    }
    if (job->steps_cpu_sec > 0 && (run->cpu_sec == 0 || !cpu_time_is_possible(run, run->cpu_sec)))
        run->cpu_sec = job->steps_cpu_sec;
    job->logged.busy_gpus = job->steps_gpu_sec / fmax(run->runtime_sec, 1);
    return logged_job_emit(import, &job->logged);
}

static int read_row(struct row *row) {
    struct slurm_job *job = row->import->slurm_job;
    if (!job && !(job = row->import->slurm_job = calloc(1, sizeof *job)))
        return import_fail_for_memory(row->import);
    const char *id = job_id(row);
    size_t length = strlen(id), own = strlen(job->slurm_id);
    if (own > 0 && strncmp(id, job->slurm_id, own) == 0 && (id[own] == '.' || strcmp(id + own, "+") == 0))
        return job->usable ? read_step(row, job, id + own) : 0;
    if (!isdigit((unsigned char)*id) || length >= sizeof job->slurm_id)
        return import_skip(row->import, id, "JobID is not a job's number");
    if (strchr(id, '.'))
        return import_skip(row->import, id, "the step does not follow its job");
    if (id[length - 1] == '+')
        return import_skip(row->import, id, "JobID is cut short: export with --parsable2");
    int result = finish(row->import);
    memset(job, 0, offsetof(struct slurm_job, strings));
    job->logged = (struct logged_job){.scheduler = "slurm", .line = lines_number(row->import->lines)};
    memcpy(job->slurm_id, id, length);
    return result < 0 ? result : read_job(row, job);
}

const struct row_format sacct_format = {
    .title = "sacct output",
    .columns = columns,
    .required = {{"JobID", "JobIDRaw"}, {"Elapsed", "ElapsedRaw", {"Start", "End"}, "Start and End"}},
    .how_to_export =
        "export it with 'sacct --parsable2 --duplicates --starttime now-90days --format "
        "JobID,JobIDRaw,Cluster,JobName,User,Account,QOS,Partition,State,ExitCode,Submit,Start,Elapsed,"
        "Timelimit,NCPUS,NNodes,NTasks,ReqMem,AllocTRES,MaxRSS,AveRSS,TotalCPU,TRESUsageInTot,WorkDir,"
        "Comment,AdminComment'",
    .read_row = read_row,
    .lose_row = lose_row,
    .finish = finish,
};
