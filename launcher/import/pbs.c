/* The accounting logs of PBS and Torque: "DATE TIME;TYPE;JOB;key=value key=value ...". Type E ends a job. */
#include "import/row.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define WORD_BYTES 8

/* Exit_status: below 0 when the server ended the job, and 256 + the signal for a killed job. */
enum { KILLED_FOR_VMEM = -26, KILLED_FOR_MEM = -27, KILLED_FOR_CPU_TIME = -28, KILLED_FOR_WALLTIME = -29 };
enum { SIGNALLED = 256, TERMINATED = SIGNALLED + 15 };

static const struct column columns[] = {{"user", "user"},
                                        {"jobname"},
                                        {"queue", "queue"},
                                        {"ctime"},
                                        {"start"},
                                        {"end"},
                                        {"Exit_status"},
                                        {"exec_host"},
                                        {"Resource_List.ncpus"},
                                        {"Resource_List.nodes"},
                                        {"Resource_List.mem"},
                                        {"Resource_List.pmem"},
                                        {"Resource_List.walltime"},
                                        {"resources_used.cput"},
                                        {"resources_used.mem"},
                                        {"resources_used.walltime"},
                                        {"account", "account"},
                                        {0}};

/* The record's type letter, or NULL. */
static const char *find_type(const char *line) {
    const char *at = strptime(line, " %m/%d/%Y %H:%M:%S;", &(struct tm){0});
    return at && at[0] && at[1] == ';' && strchr(at + 2, ';') ? at : NULL;
}

bool pbs_is_record(const char *line) {
    return find_type(line) != NULL;
}

static void split_pairs(char *at, struct row *row) {
    while (*(at += strspn(at, " \t"))) {
        char *key = at, *value = key + strcspn(key, "= \t");
        at = value;
        if (*value != '=')
            continue;
        *value++ = '\0';
        const char *ending = *value == '"' ? "\"" : *value == '\'' ? "'" : " \t";
        value += *value == '"' || *value == '\'';
        at = value + strcspn(value, ending);
        if (*at)
            *at++ = '\0';
        for (size_t i = 0; columns[i].name; i++)
            if (*value && strcasecmp(key, columns[i].name) == 0)
                row->cells[i] = value;
    }
}

static double bytes_of(struct row *row, const char *key) {
    char *last = row_cell(row, key) ? strchr(row_cell(row, key), '\0') - 1 : NULL;
    bool in_words = last && (*last == 'w' || *last == 'W');
    if (in_words)
        *last = 'b';
    return row_size(row, key, 1) * (in_words ? WORD_BYTES : 1);
}

/* "a/0+a/1" and "a/0-3,6" list CPUs; "a/0*8" counts them. */
static double count_listed_cpus(const char *at) {
    double count = 0;
    for (char *end; at && (at = strpbrk(at, "/,")); at = end) {
        double first = (double)strtoul(at + 1, &end, 10);
        if (*end == '*')
            count += (double)strtoul(end + 1, &end, 10);
        else
            count += *end == '-' ? fmax((double)strtoul(end + 1, &end, 10) - first + 1, 1) : 1;
    }
    return count;
}

/* "2:ppn=8+1:ppn=4" */
static double count_asked_cpus(const char *at) {
    double count = 0;
    for (size_t length; at && *at; at += length + (at[length] == '+')) {
        length = strcspn(at, "+");
        const char *each = memmem(at, length, "ppn=", 4);
        count += fmax((double)strtoul(at, NULL, 10), 1) * (each ? (double)strtoul(each + 4, NULL, 10) : 1);
    }
    return count;
}

static void read_request(struct row *row, struct hr_job *job) {
    *job = row_job(row);
    job->user = row_cell(row, "user");
    job->name = job->label = row_cell(row, "jobname");
    job->cpus = fmax(count_listed_cpus(row_cell(row, "exec_host")), row_size(row, "Resource_List.ncpus", 1));
    if (job->cpus == 0)
        job->cpus = count_asked_cpus(row_cell(row, "Resource_List.nodes"));
    double bytes = row_cell(row, "Resource_List.mem") ? bytes_of(row, "Resource_List.mem")
                                                      : bytes_of(row, "Resource_List.pmem") * job->cpus;
    job->requested_bytes = (uint64_t)fmin(bytes, 0x1p60);
    job->requested_sec = row_duration(row, "Resource_List.walltime", 1);
}

static void read_use(struct row *row, struct hr_run *run) {
    run->job.submit_sec = row_duration(row, "ctime", 1);
    run->job.has_submit = run->job.submit_sec > 0;
    run->job.start_sec = row_duration(row, "start", 1);
    run->runtime_sec = row_duration(row, "resources_used.walltime", 1);
    if (run->runtime_sec == 0)
        run->runtime_sec = fmax(row_duration(row, "end", 1) - run->job.start_sec, 0);
    run->cpu_sec = row_duration(row, "resources_used.cput", 1);
    run->peak_bytes = (uint64_t)bytes_of(row, "resources_used.mem");
}

/* Torque and older PBS report a kill for a limit like any other, so the use is compared with the request. */
static enum hr_status status_of(long status, const struct hr_run *run) {
    bool killed = status < 0 || status > 128;
    if (status == KILLED_FOR_WALLTIME || status == KILLED_FOR_CPU_TIME ||
        (killed && run->job.requested_sec > 0 && run->runtime_sec >= run->job.requested_sec))
        return HR_TIMEOUT;
    if (status == KILLED_FOR_MEM || status == KILLED_FOR_VMEM ||
        (killed && run->job.requested_bytes > 0 && run->peak_bytes >= run->job.requested_bytes))
        return HR_OOM;
    return status == 0 ? HR_COMPLETED : status == TERMINATED ? HR_CANCELLED : HR_FAILED;
}

static void read_outcome(struct row *row, struct record *record) {
    char *end;
    long status = strtol(row_cell(row, "Exit_status"), &end, 10);
    if (*end)
        row_reject(row, "Exit_status", "a number");
    record->run.status = status_of(status, &record->run);
    record->has_exit_code = status >= 0 && status < SIGNALLED + 128;
    record->exit_signal = record->has_exit_code && status > SIGNALLED ? (int)status - SIGNALLED : 0;
    record->exit_code = record->exit_signal     ? 128 + record->exit_signal
                        : record->has_exit_code ? (int)status
                                                : 0;
}

static int read_end(struct row *row, char *job_id) {
    struct import *import = row->import;
    char id[160], *message = strchr(job_id, ';');
    *message++ = '\0';
    split_pairs(message, row);
    struct record record = {.scheduler_job = job_id};
    if (strstr(job_id, "[]"))
        return import_skip(import, NULL, "it sums up an array, whose tasks have their own records");
    if (!row_cell(row, "start") || strcmp(row_cell(row, "start"), "0") == 0)
        return import_skip(import, NULL, "the job never started");
    if (!row_cell(row, "Exit_status") || !(row_cell(row, "end") || row_cell(row, "resources_used.walltime")))
        return import_skip(import, NULL, "the record lacks Exit_status or end");
    read_request(row, &record.run.job);
    read_use(row, &record.run);
    read_outcome(row, &record);
    if (row->bad_column)
        return import_skip(import, row_cell(row, row->bad_column), "%s is unreadable", row->bad_column);
    record.run.job.id = id;
    snprintf(id, sizeof id, "pbs-%.120s-%.0f", job_id, record.run.job.start_sec);
    return import_emit(import, &record);
}

int pbs_read_line(struct import *import, char *line) {
    const char *type = find_type(line);
    return !type          ? import_skip(import, line, "it is no accounting record")
           : *type != 'E' ? import_skip(import, NULL, "it is not the end of a job")
                          : read_end(&(struct row){import, columns}, line + (type - line) + 2);
}
