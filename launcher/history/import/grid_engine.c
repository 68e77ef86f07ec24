/* Grid Engine's accounting file, with a job's fields between colons on one line, and `qacct -j`, which prints
 * the same fields by name. From version 9 on the file has them as JSON lines. Requests are for each slot, and
 * use is the whole job's. */
#include "history/import/formats.h"
#include "os/cleanup.h"
#include "scheduler/notation.h"
#include "text/units.h"
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define LEAST_FIELDS 43
#define DIGITS "0123456789"

/* Values of "failed". Univa's versions add 44 and 46, which say what limit it was. */
enum {
    LAST_BEFORE_JOB = 11,
    MIGRATED = 24,
    RESCHEDULED = 25,
    OVER_A_LIMIT = 37,
    OVER_TIME = 44,
    OVER_MEMORY = 46,
    KILLED = 100
};

static const struct column columns[] = {
    {"qname", "queue"}, {"hostname"},      {"owner", "user"}, {"jobname"},         {"jobnumber"},
    {"account"},        {"qsub_time"},     {"start_time"},    {"end_time"},        {"failed"},
    {"exit_status"},    {"ru_wallclock"},  {"ru_maxrss"},     {"project"},         {"slots"},
    {"taskid"},         {"cpu"},           {"category"},      {"pe_taskid"},       {"maxvmem"},
    {"maxrss"},         {"cwd", "folder"}, {"task_number"},   {"submission_time"}, {0}};

/* Where each column is in the accounting file, from 1. Only Univa's versions have the last two, and only the
 * JSON form has the columns after those. */
static const int positions[] = {1,  2,  4,  5,  6,  7,  9,  10, 11, 12, 13,
                                14, 17, 32, 35, 36, 37, 40, 42, 43, 48, 51};
enum { CATEGORY = 40 };

/* qacct writes local times, as ctime does or, in Univa's versions, with the month first. */
static double time_of(struct row *row, const char *column) {
    const char *text = row_text(row, column);
    if (!text || strcmp(text, "0") == 0 || strcmp(text, "-/-") == 0)
        return 0;
    struct tm date = {.tm_isdst = -1};
    const char *end =
        strptime(text, text[1] && text[2] == '/' ? "%m/%d/%Y %H:%M:%S" : "%a %b %d %H:%M:%S %Y", &date);
    return end && (!*end || *end == '.') ? (double)mktime(&date) : floor(row_moment(row, column).epoch_sec);
}

/* qacct follows a code with its meaning: "137 (Killed)", "37  : qmaster enforced ...". */
static long code_of(struct row *row, const char *column) {
    const char *text = row_text(row, column) ? row_cell(row, column) : "0";
    char *end;
    long code = strtol(text, &end, 10);
    end += end > text && strcmp(end, ".0") == 0 ? 2 : 0;
    if (end == text || !strchr(" \t:(", *end))
        row_reject(row, column, "a number");
    return code;
}

/* The value of the first of these resources that the job's hard "-l" list has, or NULL. */
static const char *find_request(const struct row *row, const char *const *names) {
    const char *list = row_text(row, "category"), *soft = list ? strstr(list, "-soft") : NULL;
    for (; list && *names; names++)
        for (const char *at = list; (at = strcasestr(at, *names)) && (!soft || at < soft); at++)
            if (at > list && strchr(" ,", at[-1]) && at[strlen(*names)] == '=')
                return at + strlen(*names) + 1;
    return NULL;
}
#define REQUEST(row, ...) find_request(row, (const char *const[]){__VA_ARGS__, NULL})

/* The peak is of the kind of memory that is limited. Only Univa's versions total the resident memory. */
static void read_resources(struct row *row, struct logged_job *job) {
    struct hr_run *run = &job->record.run;
    const char *virtual = REQUEST(row, "h_vmem", "s_vmem", "h_data"), *time = REQUEST(row, "h_rt", "s_rt");
    const char *memory = virtual ? virtual
                                 : REQUEST(row, "m_mem_free", "h_rss", "mem_free", "virtual_free", "mem");
    const char *gpus = REQUEST(row, "gpu", "gpus", "ngpus", "gpu_card");
    run->job.cpus = row_count(row, "slots");
    run->job.requested_bytes =
        memory ? node_share((double)notation_size(memory, true) * fmax(run->job.cpus, 1), 1) : 0;
    run->job.requested_sec = time ? notation_clock_sec(time) : 0;
    job->gpus = gpus ? fmax(notation_amount(gpus), strchr("tT", *gpus) && *gpus) : 0;
    double bytes = virtual ? 0 : row_size(row, "maxrss", 1);
    bytes = bytes > 0 ? bytes : row_size(row, "maxvmem", 1);
    if (bytes == 0 && row_text(row, "ru_maxrss") && value_number(row_cell(row, "ru_maxrss"), &bytes))
        bytes *= KIB;
    run->peak_bytes = node_share(bytes, 1);
    run->cpu_sec = row_duration(row, "cpu", 1);
}

static enum hr_status status_of(long failed, long exit_status, const struct hr_run *run) {
    if (failed == MIGRATED || failed == RESCHEDULED)
        return HR_CANCELLED;
    if (failed == OVER_TIME || failed == OVER_MEMORY)
        return failed == OVER_TIME ? HR_TIMEOUT : HR_OOM;
    if (failed == OVER_A_LIMIT) /* the last sample of memory may be short of the limit */
        return status_at_limits(
            run, run->job.requested_bytes > 0 && run->peak_bytes > run->job.requested_bytes / 2 ? HR_OOM
                                                                                                : HR_TIMEOUT);
    if (failed == KILLED || exit_status > 128)
        return status_at_limits(run, failed == KILLED && exit_status == 128 + 9 ? HR_CANCELLED : HR_FAILED);
    return exit_status == 0 && failed == 0 ? HR_COMPLETED : HR_FAILED;
}

static void read_description(struct row *row, struct hr_run *run) {
    const char *account = row_text(row, "account");
    run->job = row_job(row);
    run->job.name = row_cell(row, "jobname");
    run->host = row_text(row, "hostname");
    if (!account || strcasecmp(account, "sge") == 0) /* what it is unless -A is given */
        account = row_text(row, "project");
    if (account)
        hr_job_set(&run->job, &(struct hr_attribute){"account", account});
    run->job.submit_sec = time_of(row, row_either(row, "qsub_time", "submission_time"));
    run->job.start_sec = time_of(row, "start_time");
    run->runtime_sec = row_duration(row, "ru_wallclock", 1);
    if (run->runtime_sec == 0)
        run->runtime_sec = fmax(time_of(row, "end_time") - run->job.start_sec, 0);
}

static int read_row(struct row *row) {
    struct import *import = row->import;
    char id[64];
    struct logged_job job = {{.scheduler_job = id}, "sge"};
    struct hr_run *run = &job.record.run;
    long failed = code_of(row, "failed"), exit_status = code_of(row, "exit_status");
    double number = row_number(row, "jobnumber"),
           task = row_number(row, row_either(row, "taskid", "task_number"));
    snprintf(id, sizeof id, task > 0 ? "%.0f.%.0f" : "%.0f", number, task);
    read_description(row, run);
    read_resources(row, &job);
    if (row->bad_column)
        return row_skip_unreadable(row);
    double *split_job = &import->split_jobs[(uint64_t)number % IMPORT_SPLIT_JOBS];
    if (row_text(row, "pe_taskid")) {
        *split_job = number;
        return import_skip(import, NULL, "it is one task of a parallel job that has its own record");
    }
    if (run->job.start_sec == 0 || (failed > 0 && failed <= LAST_BEFORE_JOB))
        return import_skip(import, NULL, IMPORT_NEVER_STARTED);
    if (*split_job == number) {
        import_drop_figure(import, lines_number(import->lines),
                           "its record leaves out the use of its parallel tasks");
        run->peak_bytes = 0, run->cpu_sec = 0;
    }
    run->status = status_of(failed, exit_status, run);
    record_set_exit(&job.record, (double)exit_status, failed != 0);
    job.may_run_again = failed == MIGRATED || failed == RESCHEDULED;
    return logged_job_emit(import, &job);
}

const struct row_format qacct_format = {
    .title = "qacct output",
    .columns = columns,
    .required = {{"jobnumber"}, {"start_time"}, {"exit_status"}},
    .read_row = read_row,
};

bool grid_engine_is_record(const char *line) {
    size_t count = 1;
    for (; (line = strchr(line, ':')); count++)
        if (*++line != ':' && (count == 5 || count == 8 || count == 9) && !strspn(line, DIGITS))
            return false;
    return count >= LEAST_FIELDS;
}

/* The category may hold a time with colons. The field after it always has a decimal point. */
static char *cut_field(char **rest, int position) {
    char *field = *rest, *end = strchrnul(field, ':');
    while (position == CATEGORY && *end && strspn(end + 1, DIGITS) == 2 && end[3] != '.')
        end = strchrnul(end + 1, ':');
    *rest = *end ? end + 1 : NULL;
    for (*end = '\0'; end > field && end[-1] == ' ';)
        *--end = '\0';
    return field + strspn(field, " \t");
}

int grid_engine_read_line(void *import, char *line) {
    struct row row = {import, columns};
    if (line[strspn(line, " \t")] == '#')
        return 0;
    if (!grid_engine_is_record(line))
        return import_skip(import, line, "it is no accounting record");
    for (int position = 1, column = 0; line && column < (int)COUNT_OF(positions); position++) {
        const char *field = cut_field(&line, position);
        if (position == positions[column])
            row.cells[column++] = field;
    }
    return read_row(&row);
}
