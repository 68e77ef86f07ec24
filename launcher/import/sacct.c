/* Slurm's accounting. A job's row has its request and outcome, and the rows of its steps, which follow it,
 * have its memory. */
#include "import/logged_job.h"
#include "scheduler/notation.h"
#include "text/units.h"
#include <ctype.h>
#include <math.h>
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
};

static const char *job_id(const struct row *row) {
    return row_cell(row, row_cell(row, "JobID") ? "JobID" : "JobIDRaw");
}

/* The sum of the amounts for a key in a list such as "cpu=4,mem=16G" or "gpu:a100:2", or NAN. A key that ends
 * in a colon stands for all that start so. */
static double listed_amount(const char *list, const char *key, double bare) {
    double sum = NAN, amount;
    for (size_t length; list && *list; list += length + (list[length] == ',')) {
        char item[128];
        length = strcspn(list, ",");
        if (strncasecmp(list, key, strlen(key)) != 0)
            continue;
        snprintf(item, sizeof item, "%.*s", (int)length, list);
        if (value_size(strrchr(item, strchr(item, '=') ? '=' : ':') + 1, bare, &amount))
            sum = fmax(sum, 0) + amount;
    }
    return sum;
}

static double tres_amount(const struct row *row, const char *key, double bare) {
    return fmax(listed_amount(row_text(row, row_either(row, "AllocTRES", "ReqTRES")), key, bare), 0);
}

static double count_of(struct row *row, const char *first, const char *second, const char *tres) {
    double count = row_count(row, first);
    count = count > 0 ? count : row_count(row, second);
    return count > 0 ? count : tres_amount(row, tres, 1);
}

/* "n[01-04,07],gpu1" is six. */
static double count_hosts(const char *at) {
    double total = 0, product = 1;
    for (char *end; at && *at && !strchr(at, ' '); at++) {
        if (*at == '[') {
            double count = 0;
            for (; (*at == '[' || *at == ',') && at[1]; at = end) {
                double first = (double)strtoul(at + 1, &end, 10);
                count += *end == '-' ? (double)strtoul(end + 1, &end, 10) - first + 1 : 1;
            }
            product *= count;
        }
        if (!*at || *at == '+') /* cut short */
            return 0;
        if (*at == ',' || !at[1])
            total += product, product = 1;
    }
    return total;
}

static double count_nodes(struct row *row) {
    double count = count_of(row, "NNodes", "AllocNodes", "node=");
    return count > 0 ? count : count_hosts(row_text(row, "NodeList"));
}

static double count_gpus(struct row *row, double nodes) {
    double count = fmax(tres_amount(row, "gres/gpu=", 1), tres_amount(row, "gres/gpu:", 1));
    count = count > 0 ? count : listed_amount(row_text(row, "AllocGRES"), "gpu:", 1);
    return count > 0 ? count : fmax(listed_amount(row_text(row, "ReqGRES"), "gpu:", 1) * fmax(nodes, 1), 0);
}

/* For one node. ReqMem is the job's, but before Slurm 21.08 it ends in "c" for each CPU or "n" for each node.
 * With --mem=0 or --exclusive the job holds more than it says, which AllocTRES shows. */
static uint64_t requested_bytes(struct row *row, double cpus, double nodes) {
    char text[32];
    const char *cell = row_text(row, "ReqMem") ? row_cell(row, "ReqMem") : "?";
    size_t length = strlen(cell);
    int last = tolower((unsigned char)cell[length - 1]);
    double bytes = 0;
    snprintf(text, sizeof text, "%.*s", (int)length - (last == 'c' || last == 'n'), cell);
    if (last != '?' && !value_size(text, MIB, &bytes))
        row_reject(row, "ReqMem", "a size like 4G, 4Gn or 500Mc");
    bytes *= last == 'c' ? ceil(cpus / nodes) : last == 'n' ? 1 : 1 / nodes;
    return node_share(
        fmax(bytes, row_text(row, "AllocTRES") || bytes == 0 ? tres_amount(row, "mem=", MIB) / nodes : 0), 1);
}

static double usage(const struct row *row, const char *column, const char *key) {
    return listed_amount(row_text(row, column), key, 1);
}

/* Slurm gives the largest task and the mean. On one node that is the total; of several, the fullest holds no
 * more than the total, nor than its tasks would if each were the largest. */
static void read_memory(struct row *row, struct logged_job *job, double tasks) {
    double most =
        fmax(row_size(row, "MaxRSS", 1), row_text(row, "MaxRSS") ? 0 : usage(row, "TRESUsageInMax", "mem="));
    double mean =
        fmax(row_size(row, "AveRSS", 1), row_text(row, "AveRSS") ? 0 : usage(row, "TRESUsageInAve", "mem="));
    double nodes = count_nodes(row), limit = (double)job->record.run.job.requested_bytes;
    nodes = fmin(fmax(nodes > 0 ? nodes : job->nodes, 1), tasks);
    double bytes = fmax(most, mean > 0 ? tasks * mean : tasks * most), even = bytes / nodes;
    if (most > 0)
        bytes = fmin(bytes, ceil(tasks / nodes) * most);
    if (limit >= fmax(most, mean > 0 ? even : 0) && (nodes > 1 || mean == 0))
        bytes = fmin(bytes, limit);
    if (bytes > (double)job->record.run.peak_bytes) {
        job->record.run.peak_bytes = node_share(bytes, 1);
        job->record.peak_is_estimate = bytes > fmax(most, mean > 0 ? even : 0);
    }
}

/* The figures are for tasks, each summed over its devices, with utilisation in per cent. */
static void read_gpu_use(struct row *row, struct slurm_job *job, double tasks) {
    static const char *const keys[] = {"gres/gpumem=", "gres/gpuutil="};
    double totals[2], gpus = fmax(job->logged.gpus, 1), own_sec = row_duration(row, "Elapsed", 1);
    for (int i = 0; i < 2; i++) {
        totals[i] = usage(row, "TRESUsageInTot", keys[i]);
        totals[i] = isnan(totals[i]) ? tasks * usage(row, "TRESUsageInAve", keys[i]) : totals[i];
        totals[i] = isnan(totals[i]) ? tasks * usage(row, "TRESUsageInMax", keys[i]) : totals[i];
    }
    double largest = usage(row, "TRESUsageInMax", keys[0]) / ceil(gpus / tasks);
    job->logged.gpu_bytes = fmax(job->logged.gpu_bytes, fmax(totals[0] / gpus, largest));
    job->logged.has_gpu_use |= !isnan(totals[1]) && (job->logged.gpus > 0 || totals[1] > 0);
    job->steps_gpu_sec +=
        fmax(totals[1], 0) / 100 * (own_sec > 0 ? own_sec : job->logged.record.run.runtime_sec);
}

static void read_use(struct row *row, struct slurm_job *job) {
    double tasks = fmax(row_count(row, "NTasks"), 1);
    read_memory(row, &job->logged, tasks);
    read_gpu_use(row, job, tasks);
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
    run->job.has_submit = submit.epoch_sec > 0;
    run->job.submit_sec = submit.epoch_sec;
    run->job.start_sec = start.epoch_sec > 0   ? start.epoch_sec
                         : end.epoch_sec > 0   ? end.epoch_sec - run->runtime_sec
                         : run->job.has_submit ? submit.epoch_sec
                                               : row->import->written_sec - run->runtime_sec;
    run->job.requested_sec = row_duration(row, row_either(row, "TimelimitRaw", "Timelimit"), 60);
    run->cpu_sec = cpu_time(row, run);
    time_t day = (time_t)(run->job.has_submit ? submit : start.epoch_sec > 0 ? start : end).face_sec;
    struct tm parts;
    job->has_day = true;
    if (day > 0 && gmtime_r(&day, &parts))
        strftime(job->day, sizeof job->day, "-%Y%m%d", &parts);
}

static const char *keep(const char *text, char *copy, size_t size) {
    snprintf(copy, size, "%s", text ? text : "");
    return text ? copy : NULL;
}

static void read_description(struct row *row, struct slurm_job *job) {
    struct logged_job *logged = &job->logged;
    struct hr_job *about = &logged->record.run.job;
    const char *name = row_cell(row, "JobName");
    *about = row_job(row);
    about->name = name && *name ? name : NULL; /* a job may be named "none" */
    logged->record.scheduler_job = job->slurm_id;
    logged->record.run.host = keep(row_text(row, "NodeList"), job->host, sizeof job->host);
    logged->job_id = keep(row_text(row, "JobIDRaw"), job->raw_id, sizeof job->raw_id);
    logged->comment =
        keep(row_text(row, row_either(row, "Comment", "SubmitLine")), job->comment, sizeof job->comment);
    about->cpus = count_of(row, "NCPUS", "AllocCPUS", "cpu=");
    about->cpus = about->cpus > 0 ? about->cpus : row_count(row, "ReqCPUS");
    logged->nodes = count_nodes(row);
    logged->tasks = row_count(row, "NTasks");
    logged->gpus = count_gpus(row, logged->nodes);
    logged->earlier_tries = row_count(row, "Restarts");
    about->requested_bytes = requested_bytes(row, about->cpus, fmax(logged->nodes, 1));
}

static bool may_run_again(const char *state) {
    return state && (strncasecmp(state, "REQUEUE", 7) == 0 || strncasecmp(state, "PREEMPT", 7) == 0 ||
                     strncasecmp(state, "NODE_F", 6) == 0);
}

static int read_job(struct row *row, struct slurm_job *job) {
    struct hr_run *run = &job->logged.record.run;
    if (!notation_slurm_state(row_text(row, "State"), &run->status))
        row_reject(row, "State", "a state like COMPLETED");
    job->logged.may_run_again = may_run_again(row_text(row, "State"));
    read_description(row, job);
    read_times(row, &job->logged);
    read_exit(row, &job->logged.record);
    read_use(row, job);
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

/* A numbered step that has all the job's CPUs shows how they are divided into tasks. */
static int read_step(struct row *row, struct slurm_job *job, const char *step) {
    struct hr_run *run = &job->logged.record.run;
    enum hr_status status;
    double cpus = count_of(row, "NCPUS", "AllocCPUS", "cpu=");
    if (*step == '.' && isdigit((unsigned char)step[1]) && (cpus == 0 || cpus >= run->job.cpus))
        job->logged.tasks = fmax(job->logged.tasks, row_count(row, "NTasks"));
    read_use(row, job);
    job->steps_cpu_sec += cpu_time(row, run);
    if (run->status == HR_FAILED && notation_slurm_state(row_text(row, "State"), &status) && status == HR_OOM)
        run->status = HR_OOM;
    job->lacks_step |= row->bad_column != NULL;
    return row->bad_column ? row_skip_unreadable(row) : 0;
}

static void lose_row(const char *line, void *state) {
    struct slurm_job *job = state;
    const char *id = strstr(line, job->slurm_id);
    job->lacks_step |= job->usable && id && id[strlen(job->slurm_id)] == '.';
}

static int finish(struct import *import, void *state) {
    struct slurm_job *job = state;
    struct hr_run *run = &job->logged.record.run;
    if (!job->usable)
        return 0;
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

static int read_row(struct row *row, void *state) {
    struct slurm_job *job = state;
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
    int result = finish(row->import, job);
    memset(job, 0, offsetof(struct slurm_job, strings));
    job->logged = (struct logged_job){.scheduler = "slurm", .line = lines_number(row->import->lines)};
    memcpy(job->slurm_id, id, length);
    return result < 0 ? result : read_job(row, job);
}

const struct row_format sacct_format = {
    .title = "sacct output",
    .columns = columns,
    .required = {{"JobID", "JobIDRaw"},
                 {"State"},
                 {"Elapsed", "ElapsedRaw", {"Start", "End"}, "Start and End"}},
    .how_to_export =
        "export it with 'sacct --parsable2 --duplicates --starttime now-90days --format "
        "JobID,JobIDRaw,Cluster,JobName,User,Account,QOS,Partition,State,ExitCode,Submit,Start,Elapsed,"
        "Timelimit,NCPUS,NNodes,NTasks,ReqMem,AllocTRES,MaxRSS,AveRSS,TotalCPU,TRESUsageInTot,Comment'",
    .state_size = sizeof(struct slurm_job),
    .read_row = read_row,
    .lose_row = lose_row,
    .finish = finish,
};
