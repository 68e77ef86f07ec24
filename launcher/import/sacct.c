/* Slurm's accounting. A job's row has its request and outcome, and the rows of its steps, which follow it,
 * have its memory. */
#include "import/table.h"
#include "os/cleanup.h"
#include "scheduler/notation.h"
#include "text/units.h"
#include <ctype.h>
#include <math.h>
#include <string.h>
#include <time.h>

enum {
    JOB_NAME,
    CONSTRAINTS,
    COMMENT,
    SUBMIT_LINE,
    JOB_ID,
    JOB_ID_RAW,
    USER,
    PARTITION,
    STATE,
    EXIT_CODE,
    SUBMIT,
    START,
    END,
    ELAPSED,
    ELAPSED_RAW,
    TIME_LIMIT,
    TIME_LIMIT_RAW,
    NCPUS,
    ALLOC_CPUS,
    REQ_CPUS,
    NNODES,
    ALLOC_NODES,
    NTASKS,
    REQ_MEM,
    ALLOC_TRES,
    REQ_TRES,
    MAX_RSS,
    AVE_RSS,
    TOTAL_CPU,
    WORK_DIR,
    NODE_LIST,
    COLUMN_COUNT,
};

static const char *const columns[COLUMN_COUNT + 1] = {
    "JobName",    "Constraints", "Comment",      "SubmitLine", "JobID",     "JobIDRaw", "User",
    "Partition",  "State",       "ExitCode",     "Submit",     "Start",     "End",      "Elapsed",
    "ElapsedRaw", "Timelimit",   "TimelimitRaw", "NCPUS",      "AllocCPUS", "ReqCPUS",  "NNodes",
    "AllocNodes", "NTasks",      "ReqMem",       "AllocTRES",  "ReqTRES",   "MaxRSS",   "AveRSS",
    "TotalCPU",   "WorkDir",     "NodeList",
};

/* The job whose steps are being read. */
struct job {
    char slurm_id[64];
    bool usable;
    double steps_cpu_sec;
    struct record record;
    char id[96], name[256], user[64], queue[64], host[128], folder[1024];
};

static const char *find_missing(const struct row *header) {
    static const char *const lists[] = {
        NULL,
        "JobID",
        "State",
        "JobID and State",
        "Elapsed (or Start and End)",
        "JobID and Elapsed",
        "State and Elapsed",
        "JobID, State and Elapsed",
    };
    const char *const *has = header->cells;
    bool has_id = has[JOB_ID] || has[JOB_ID_RAW];
    bool has_runtime = has[ELAPSED] || has[ELAPSED_RAW] || (has[START] && has[END]);
    return lists[!has_id + 2 * !has[STATE] + 4 * !has_runtime];
}

static bool is_aligned(struct row *row) {
    enum hr_status status;
    const char *elapsed = row_text(row, ELAPSED);
    for (int column = SUBMIT; column <= END; column++)
        row_moment(row, column);
    return row->unreadable < 0 &&
           isdigit((unsigned char)*row->cells[row->cells[JOB_ID] ? JOB_ID : JOB_ID_RAW]) &&
           notation_slurm_state(row_text(row, STATE), &status) &&
           (!elapsed || strchr(elapsed, ':') != strrchr(elapsed, ':'));
}

/* sacct writes 2048 CPUs as "2K". */
static double count_in(struct row *row, int column) {
    double count = 0;
    if (row_text(row, column) && !value_size(row->cells[column], 1, &count))
        row_reject(row, column, "a number");
    return round(count);
}

static double first_count(struct row *row, int first, int last) {
    double count = 0;
    for (int column = first; column <= last && count == 0; column++)
        count = count_in(row, column);
    return count;
}

/* One amount of a list such as "cpu=4,mem=16G,node=1". */
static double trackable(const struct row *row, const char *key, double bare) {
    const char *list = row_text(row, ALLOC_TRES) ? row->cells[ALLOC_TRES] : row_text(row, REQ_TRES);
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
    double bytes = 0, nodes = fmax(first_count(row, NNODES, ALLOC_NODES), 1);
    size_t length = strlen(row_text(row, REQ_MEM) ? row->cells[REQ_MEM] : "");
    int last = length > 0 ? tolower((unsigned char)row->cells[REQ_MEM][length - 1]) : '?';
    snprintf(text, sizeof text, "%.*s", (int)length - (last == 'c' || last == 'n'),
             length ? row->cells[REQ_MEM] : "");
    if (last != '?' && !value_size(text, MIB, &bytes))
        row_reject(row, REQ_MEM, "a size like 4G, 4Gn or 500Mc");
    bytes *= last == 'c' ? cpus : last == 'n' ? nodes : 1;
    return bytes > 0 ? fmin(bytes, 0x1p60) : trackable(row, "mem=", MIB);
}

/* MaxRSS is the largest task's. */
static uint64_t used_bytes(struct row *row) {
    double most = row_size(row, MAX_RSS, 1), mean = row_size(row, AVE_RSS, 1), tasks = count_in(row, NTASKS);
    return (uint64_t)fmin(tasks > 1 ? fmax(most, tasks * (mean > 0 ? mean : most)) : most, 0x1p60);
}

static void read_exit(struct row *row, struct record *record) {
    const char *text = row_text(row, EXIT_CODE), *colon = text ? strchr(text, ':') : NULL;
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
static void name_job(struct job *job, struct moment moment) {
    char date[32] = "";
    struct tm parts;
    if (moment.face_sec > 0 && gmtime_r(&(time_t){(time_t)moment.face_sec}, &parts))
        strftime(date, sizeof date, "-%Y%m%d", &parts);
    snprintf(job->id, sizeof job->id, "slurm-%s%s", job->slurm_id, date);
    job->record.run.job.id = job->id;
    job->record.scheduler_job = job->slurm_id;
}

static void read_times(struct row *row, struct job *job) {
    struct hr_run *run = &job->record.run;
    struct moment submit = row_moment(row, SUBMIT), start = row_moment(row, START),
                  end = row_moment(row, END);
    run->runtime_sec = row_text(row, ELAPSED_RAW) ? row_number(row, ELAPSED_RAW)
                       : row_text(row, ELAPSED)   ? row_duration(row, ELAPSED, 1)
                       : start.epoch_sec > 0      ? fmax(end.epoch_sec - start.epoch_sec, 0)
                                                  : 0;
    run->job.has_submit = submit.epoch_sec > 0;
    run->job.submit_sec = submit.epoch_sec;
    run->job.start_sec = start.epoch_sec > 0   ? start.epoch_sec
                         : end.epoch_sec > 0   ? end.epoch_sec - run->runtime_sec
                         : run->job.has_submit ? submit.epoch_sec
                                               : row->import->written_sec - run->runtime_sec;
    run->job.requested_sec = row_text(row, TIME_LIMIT_RAW) ? row_duration(row, TIME_LIMIT_RAW, 60)
                                                           : row_duration(row, TIME_LIMIT, 60);
    run->cpu_sec = row_duration(row, TOTAL_CPU, 1);
    name_job(job, run->job.has_submit ? submit : start.epoch_sec > 0 ? start : end);
}

static const char *keep(char *buffer, size_t size, const char *text) {
    snprintf(buffer, size, "%s", text ? text : "");
    return *buffer ? buffer : NULL;
}

static void read_description(struct row *row, struct job *job) {
    struct hr_job *about = &job->record.run.job;
    const char *user = row_text(row, USER);
    about->name = about->label = keep(job->name, sizeof job->name, row->cells[JOB_NAME]);
    about->user = keep(job->user, sizeof job->user, user ? user : row->import->own_user);
    about->queue = keep(job->queue, sizeof job->queue, row_text(row, PARTITION));
    about->folder = keep(job->folder, sizeof job->folder, row_text(row, WORK_DIR));
    job->record.run.host = keep(job->host, sizeof job->host, row_text(row, NODE_LIST));
    about->cpus = first_count(row, NCPUS, REQ_CPUS);
    if (about->cpus == 0)
        about->cpus = trackable(row, "cpu=", 1);
    about->requested_bytes = (uint64_t)requested_bytes(row, about->cpus);
}

static int read_job(struct row *row, struct job *job) {
    struct hr_run *run = &job->record.run;
    if (!notation_slurm_state(row_text(row, STATE), &run->status))
        row_reject(row, STATE, "a state like COMPLETED");
    read_times(row, job);
    read_description(row, job);
    read_exit(row, &job->record);
    run->peak_bytes = used_bytes(row);
    if (row->unreadable >= 0)
        return row_skip_unreadable(row);
    if (run->status == HR_RUNNING)
        return import_skip(row->import, NULL, "the job has not ended");
    if (run->runtime_sec == 0 &&
        (run->status == HR_CANCELLED || (row->cells[START] && !row_text(row, START))))
        return import_skip(row->import, NULL, "the job never started");
    if (row->cells[ELAPSED] && !row_text(row, ELAPSED) && run->runtime_sec == 0)
        return import_skip(row->import, NULL, "the job has no run time");
    job->usable = true;
    return 0;
}

static int read_step(struct row *row, struct job *job) {
    struct hr_run *run = &job->record.run;
    enum hr_status status;
    uint64_t bytes = used_bytes(row);
    job->steps_cpu_sec += row_duration(row, TOTAL_CPU, 1);
    run->peak_bytes = bytes > run->peak_bytes ? bytes : run->peak_bytes;
    if (run->status == HR_FAILED && notation_slurm_state(row_text(row, STATE), &status) && status == HR_OOM)
        run->status = HR_OOM;
    if (row->unreadable < 0)
        return 0;
    job->usable = false; /* its peak would be too low */
    return row_skip_unreadable(row);
}

static int finish(struct import *import, void *state) {
    struct job *job = state;
    if (job->record.run.cpu_sec == 0)
        job->record.run.cpu_sec = job->steps_cpu_sec;
    return job->usable ? import_emit(import, &job->record) : 0;
}

static int read_row(struct row *row, void *state) {
    struct job *job = state;
    const char *id = row->cells[JOB_ID] ? row->cells[JOB_ID] : row->cells[JOB_ID_RAW];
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
    *job = (struct job){0};
    keep(job->slurm_id, sizeof job->slurm_id, id);
    return result < 0 ? result : read_job(row, job);
}

const struct table_format sacct_format = {
    .title = "sacct output",
    .columns = columns,
    .free_text_count = JOB_ID,
    .is_aligned = is_aligned,
    .find_missing = find_missing,
    .how_to_export =
        "export it with 'sacct --parsable2 --starttime now-90days --format JobID,JobName,User,Partition,"
        "State,ExitCode,Submit,Start,Elapsed,Timelimit,NCPUS,NNodes,NTasks,ReqMem,MaxRSS,AveRSS,TotalCPU'",
    .state_size = sizeof(struct job),
    .read_row = read_row,
    .finish = finish,
};
