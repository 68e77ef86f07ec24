/* LSF's lsb.acct: an event a line, as numbers and quoted strings between spaces. JOB_FINISH ends a job. Later
 * versions add fields at the end, and some lists are preceded by their length. */
#include "history/import/formats.h"
#include "text/units.h"
#include <ctype.h>
#include <headroom/identity.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STATUS_DONE = 0x40 };

/* Values of exitInfo. */
enum {
    TERM_PREEMPT = 1,
    TERM_WINDOW,
    TERM_LOAD,
    TERM_OTHER,
    TERM_RUNLIMIT,
    TERM_DEADLINE,
    TERM_PROCESSLIMIT,
    TERM_FORCE_OWNER,
    TERM_FORCE_ADMIN,
    TERM_REQUEUE_OWNER,
    TERM_REQUEUE_ADMIN,
    TERM_CPULIMIT,
    TERM_CHKPNT,
    TERM_OWNER,
    TERM_ADMIN,
    TERM_MEMLIMIT,
    TERM_ZOMBIE = 19,
    TERM_SWAP,
    TERM_BUCKET_KILL = 23,
};

static const struct column columns[] = {{"eventTime"},       {"jobId"},     {"numProcessors"},
                                        {"submitTime"},      {"startTime"}, {"userName", "user"},
                                        {"queue", "queue"},  {"resReq"},    {"cwd", "folder"},
                                        {"jStatus"},         {"jobName"},   {"command"},
                                        {"utime"},           {"stime"},     {"projectName", "account"},
                                        {"exitStatus"},      {"idx"},       {"maxRMem"},
                                        {"sla", "qos"},      {"exitInfo"},  {"runLimit"},
                                        {"effectiveResReq"}, {"runTime"},   {0}};

/* The fields between the lists, in order. A number stands for that many which are not used. */
static const char *const before_hosts[] = {
    "2",        "eventTime", "jobId",  "2", "numProcessors", "submitTime", "2", "startTime",
    "userName", "queue",     "resReq", "3", "cwd",           "4",          NULL};
static const char *const after_hosts[] = {
    "jStatus", "1",   "jobName", "command", "utime", "stime", "18",       "projectName", "exitStatus",
    "3",       "idx", "maxRMem", "4",       "sla",   "2",     "exitInfo", "14",          NULL};
static const char *const after_usage[] = {"runLimit", "2", "effectiveResReq", "9", "runTime", NULL};

/* Cuts off the next field, or gives NULL at the end. A quote inside a string is doubled. */
static char *next_field(char **rest) {
    char *field = *rest + strspn(*rest, " \t"), *from = field + (*field == '"'), *to = field;
    if (!*field)
        return NULL;
    if (*field == '"')
        for (; *from && (*from != '"' || *++from == '"'); from++)
            *to++ = *from;
    else
        to = from += strcspn(from, " \t");
    *rest = from + (*from != '\0');
    *to = '\0';
    return field;
}

static void skip_fields(char **rest, double count) {
    while (count-- > 0 && next_field(rest))
        continue;
}

static double next_number(char **rest) {
    const char *field = next_field(rest);
    return field ? fmin(fmax(strtod(field, NULL), 0), 1e15) : 0;
}

/* LSF writes -1 for a field that has no value. */
static void read_fields(struct row *row, char **rest, const char *const *names) {
    for (const char *field; *names; names++) {
        if (isdigit((unsigned char)**names))
            skip_fields(rest, strtod(*names, NULL));
        else if ((field = next_field(rest)))
            row_set(row, *names, strncmp(field, "-1", 2) == 0 ? "" : field);
    }
}

/* A host is listed for each slot, or once as "16*host". */
static struct host_tally read_hosts(char **rest, const char **first) {
    struct host_tally tally = {0};
    char *host;
    for (double left = next_number(rest); left-- > 0 && (host = next_field(rest));) {
        char *name;
        double slots = (double)strtoul(host, &name, 10);
        bool has_slots = *name == '*';
        name = has_slots ? name + 1 : host;
        *first = *first ? *first : name;
        host_tally_add(&tally, name, strlen(name), has_slots ? slots : 1);
    }
    return tally;
}

/* How many numbers come next. */
static int count_numbers(const char *at) {
    int count = 0;
    for (char *end; strtod(at, &end), end > at && strchr(" \t", *end) && count < 16; at = end)
        count++;
    return count;
}

/* Returns the fullest host's share of the memory, or 0. An entry is a host, its memory, and three numbers by
 * the manual, but four as LSF 9 writes it. The last entry is followed by three numbers more. */
static double read_host_usage(char **rest) {
    double most = 0, total = 0;
    for (double left = next_number(rest); left-- > 0 && next_field(rest);) {
        double memory = next_number(rest);
        most = fmax(most, memory);
        total += memory;
        skip_fields(rest, count_numbers(*rest) - (left < 1 ? 3 : 0));
    }
    return total > 0 ? most / total : 0;
}

/* An amount in "rusage[mem=4G/task:ngpus_physical=2]", for the largest host. Unless it says what it is for,
 * it is multiplied by `usual`. */
static double reserved(const struct row *row, const char *key, double bare, double usual,
                       const struct host_tally *tally) {
    const char *at = row_text(row, row_either(row, "effectiveResReq", "resReq"));
    for (at = at ? strstr(at, "rusage[") : NULL; at && (at = strpbrk(at, "[:,]")) && *at != ']';) {
        char text[32];
        double amount;
        at += 1 + strspn(at + 1, " ");
        if (strncmp(at, key, strlen(key)) != 0)
            continue;
        at += strlen(key);
        size_t length = strcspn(at, "/:,]|");
        snprintf(text, sizeof text, "%.*s", (int)length, at);
        return !value_size(text, bare, &amount)        ? 0
               : strncmp(at + length, "/task", 5) == 0 ? amount * tally->most_cpus
               : strncmp(at + length, "/job", 4) == 0  ? amount / fmax(tally->hosts, 1)
               : strncmp(at + length, "/host", 5) == 0 ? amount
                                                       : amount * usual;
    }
    return 0;
}

/* The log does not say in which unit a bare number is, or what it is for. */
static uint64_t reserved_bytes(const struct row *row, const struct host_tally *tally) {
    struct import *import = row->import;
    if (!import->has_lsf)
        import->lsf = lsf_site_read();
    import->has_lsf = true;
    double unit_bytes = import->lsf.unit_bytes > 0 ? import->lsf.unit_bytes : MIB;
    return node_share(
        reserved(row, "mem=", unit_bytes, import->lsf.reserves_by_task ? tally->most_cpus : 1, tally), 1);
}

static void read_outcome(struct row *row, struct logged_job *job) {
    struct hr_run *run = &job->record.run;
    int reason = (int)fmin(row_number(row, "exitInfo"), 1000),
        wait_status = (int)fmin(row_number(row, "exitStatus"), 0xffff);
    int signal = wait_status & 0x7f;
    record_set_exit(&job->record, signal ? 128 + signal : wait_status >> 8, signal);
    job->may_run_again =
        reason == TERM_REQUEUE_OWNER || reason == TERM_REQUEUE_ADMIN || reason == TERM_PREEMPT;
    if ((uint64_t)row_number(row, "jStatus") & STATUS_DONE)
        run->status = HR_COMPLETED;
    else if (reason == TERM_RUNLIMIT || reason == TERM_DEADLINE || reason == TERM_CPULIMIT)
        run->status = HR_TIMEOUT;
    else if (reason == TERM_MEMLIMIT || reason == TERM_SWAP)
        run->status = HR_OOM;
    else if (reason == TERM_ZOMBIE)
        run->status = HR_LOST;
    else if ((reason > 0 && reason <= TERM_ADMIN && reason != TERM_PROCESSLIMIT) ||
             reason == TERM_BUCKET_KILL)
        run->status = HR_CANCELLED;
    else
        run->status = HR_FAILED;
}

static void read_times(struct row *row, struct hr_run *run) {
    run->job.submit_sec = row_number(row, "submitTime");
    run->job.start_sec = row_number(row, "startTime");
    run->job.requested_sec = row_number(row, "runLimit");
    run->cpu_sec = row_number(row, "utime") + row_number(row, "stime");
    double span = fmax(row_number(row, "eventTime") - run->job.start_sec, 0), running = 0;
    if (row_text(row, "runTime")) /* which leaves out time spent suspended */
        value_number(row_cell(row, "runTime"), &running);
    run->runtime_sec = running > 0 && running < span ? running : span;
}

static bool is_no_file(const struct hr_operand *operand, void *context) {
    (void)operand, (void)context;
    return false;
}

/* An array's elements are named "name[7]". A job with no name goes by its command, if that is no script. */
static void name_job(struct row *row, struct hr_job *job, char *buffer, size_t size) {
    const char *name = row_cell(row, "jobName"), *command = row_text(row, "command");
    struct hr_identity identity;
    if (*name == '#' || strpbrk(name, ";\n") || (command && strcmp(name, command) == 0))
        name = ""; /* LSF may give a job with no name the text of its command or script for one */
    if (*name)
        snprintf(buffer, size, "%.*s", (int)strcspn(name, "["), name);
    else if (command && *command != '#' && !strstr(command, "<<") &&
             hr_identify((char *[]){"sh", "-c", (char *)command, NULL}, is_no_file, NULL, &identity) == 0)
        snprintf(buffer, size, "%s", identity.name);
    job->name = *buffer ? buffer : NULL;
    job->label = *name ? name : NULL;
}

static int read_finish(struct row *row, char *rest) {
    char id[64], name[512] = "";
    struct logged_job job = {{.scheduler_job = id}, "lsf"};
    struct hr_run *run = &job.record.run;
    read_fields(row, &rest, before_hosts);
    skip_fields(&rest, next_number(&rest));
    struct host_tally tally = read_hosts(&rest, &run->host);
    read_fields(row, &rest, after_hosts);
    skip_fields(&rest, 2 * next_number(&rest));
    double share = read_host_usage(&rest), slots_share = tally.most_cpus / fmax(tally.cpus, 1);
    read_fields(row, &rest, after_usage);
    if (!row_cell(row, "maxRMem"))
        return import_skip(row->import, NULL, "the record is cut short");
    run->job = row_job(row);
    double index = row_number(row, "idx");
    snprintf(id, sizeof id, index > 0 ? "%.0f[%.0f]" : "%.0f", row_number(row, "jobId"), index);
    name_job(row, &run->job, name, sizeof name);
    read_times(row, run);
    read_outcome(row, &job);
    run->job.cpus = tally.cpus > 0 ? tally.cpus : row_number(row, "numProcessors");
    run->job.requested_bytes = reserved_bytes(row, &tally);
    run->peak_bytes = node_share(row_size(row, "maxRMem", KIB), share > 0 ? share : slots_share);
    job.nodes = tally.hosts;
    job.gpus = reserved(row, "ngpus_physical=", 1, 1, &tally) * tally.hosts;
    job.record.peak_is_estimate = tally.hosts > 1 && run->peak_bytes > 0;
    if (row->bad_column)
        return row_skip_unreadable(row);
    return run->job.start_sec > 0 ? logged_job_emit(row->import, &job)
                                  : import_skip(row->import, NULL, IMPORT_NEVER_STARTED);
}

bool lsf_is_record(const char *line) {
    int length = 0;
    return sscanf(line, " \"%*[A-Z_0-9]\" \"%*[0-9.]\" %*[0-9]%n", &length) == 0 && length > 0;
}

int lsf_read_line(void *import, char *line) {
    if (*line == '#')
        return 0;
    if (!lsf_is_record(line))
        return import_skip(import, line, "it is no accounting record");
    if (strncmp(line + strspn(line, " \t"), "\"JOB_FINISH\"", strlen("\"JOB_FINISH\"")) != 0)
        return import_skip(import, NULL, "it is not the end of a job");
    return read_finish(&(struct row){import, columns}, line);
}
