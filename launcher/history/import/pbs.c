/* The accounting logs of PBS and Torque: "DATE TIME;TYPE;JOB;key=value key=value ...". Type E ends a job,
 * and type R a try after which it runs again. */
#include "history/import/formats.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define WORD_BYTES 8

/* Exit_status: below 0 when the server ended the job, and 256 + the signal for a killed job. */
enum { KILLED_FOR_VMEM = -26, KILLED_FOR_MEM = -27, KILLED_FOR_CPU_TIME = -28, KILLED_FOR_WALLTIME = -29 };
enum { TORQUE_OVER_MEM = -10, TORQUE_OVER_WALLTIME = -11, TORQUE_OVER_CPU_TIME = -12 };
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
                                        {"Resource_List.vmem"},
                                        {"Resource_List.pvmem"},
                                        {"resources_used.vmem"},
                                        {"Resource_List.nodect"},
                                        {"Resource_List.ngpus"},
                                        {"Resource_List.mpiprocs"},
                                        {"Resource_List.qos", "qos"},
                                        {"exec_vnode"},
                                        {"run_count"},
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

/* The cells point into the line that split_pairs cut up, so they can be written. */
static double bytes_of(struct row *row, const char *key) {
    char *cell = (char *)row_cell(row, key), *last = cell ? strchr(cell, '\0') - 1 : NULL;
    bool in_words = last && (*last == 'w' || *last == 'W');
    if (in_words)
        *last = 'b';
    return row_size(row, key, 1) * (in_words ? WORD_BYTES : 1);
}

/* "a/0+a/1" and "a/0-3,6" list CPUs; "a/0*8" counts them. */
static struct host_tally tally_listed(const char *at) {
    struct host_tally tally = {0};
    for (const char *host = at; at && (at = strpbrk(at, "/,+"));) {
        char *end;
        if (*at == '+') {
            host = ++at;
            continue;
        }
        double first = (double)strtoul(at + 1, &end, 10), cpus = 1;
        if (*end == '*')
            cpus = (double)strtoul(end + 1, &end, 10);
        else if (*end == '-')
            cpus = fmax((double)strtoul(end + 1, &end, 10) - first + 1, 1);
        host_tally_add(&tally, host, strcspn(host, "/,"), cpus);
        at = end;
    }
    return tally;
}

/* The total of a property in "2:ppn=8:gpus=1+1:ppn=4", with `usual` for nodes that do not state it. */
static double count_asked(const char *at, const char *property, double usual) {
    double count = 0;
    for (size_t length; at && *at; at += length + (at[length] == '+')) {
        length = strcspn(at, "+");
        const char *each = property ? memmem(at, length, property, strlen(property)) : NULL;
        count += fmax((double)strtoul(at, NULL, 10), 1) *
                 (each ? (double)strtoul(each + strlen(property), NULL, 10) : usual);
    }
    return count;
}

/* Returns the largest host's share of the CPUs. */
static double read_shape(struct row *row, struct logged_job *job) {
    struct hr_job *about = &job->record.run.job;
    struct host_tally tally = tally_listed(row_cell(row, "exec_host"));
    const char *asked = row_cell(row, "Resource_List.nodes");
    about->cpus = fmax(tally.cpus, row_count(row, "Resource_List.ncpus"));
    about->cpus = about->cpus > 0 ? about->cpus : count_asked(asked, "ppn=", 1);
    job->nodes = tally.hosts > 0 ? tally.hosts
                                 : fmax(row_count(row, "Resource_List.nodect"), count_asked(asked, NULL, 1));
    job->tasks = row_count(row, "Resource_List.mpiprocs");
    job->gpus = fmax(row_count(row, "Resource_List.ngpus"), count_asked(asked, "gpus=", 0));
    return tally.cpus > 0 ? tally.most_cpus / tally.cpus : 1 / fmax(job->nodes, 1);
}

/* The log has totals. Where only virtual memory is limited, that is the memory that counts. */
static void read_memory(struct row *row, struct logged_job *job, double share) {
    struct hr_run *run = &job->record.run;
    double real = bytes_of(row, "Resource_List.mem"), virtual = bytes_of(row, "Resource_List.vmem");
    real = real > 0 ? real : bytes_of(row, "Resource_List.pmem") * run->job.cpus;
    virtual = virtual > 0 ? virtual : bytes_of(row, "Resource_List.pvmem") * run->job.cpus;
    bool is_virtual = real == 0 && virtual > 0;
    run->job.requested_bytes = node_share(is_virtual ? virtual : real, share);
    run->peak_bytes =
        node_share(bytes_of(row, is_virtual ? row_either(row, "resources_used.vmem", "resources_used.mem")
                                            : row_either(row, "resources_used.mem", "resources_used.vmem")),
                   share);
    job->record.peak_is_estimate = share < 1 && run->peak_bytes > 0;
}

static void read_times(struct row *row, struct hr_run *run) {
    run->job.requested_sec = row_duration(row, "Resource_List.walltime", 1);
    run->job.submit_sec = row_duration(row, "ctime", 1);
    run->job.start_sec = row_duration(row, "start", 1);
    run->runtime_sec = row_duration(row, "resources_used.walltime", 1);
    if (run->runtime_sec == 0)
        run->runtime_sec = fmax(row_duration(row, "end", 1) - run->job.start_sec, 0);
    run->cpu_sec = row_duration(row, "resources_used.cput", 1);
}

/* Older versions report a kill for a limit like any other. Torque's codes mean other things in PBS Pro. */
static enum hr_status status_of(long status, const struct hr_run *run, bool is_torque) {
    if (status == KILLED_FOR_WALLTIME || status == KILLED_FOR_CPU_TIME ||
        (is_torque && (status == TORQUE_OVER_WALLTIME || status == TORQUE_OVER_CPU_TIME)))
        return HR_TIMEOUT;
    if (status == KILLED_FOR_MEM || status == KILLED_FOR_VMEM || (is_torque && status == TORQUE_OVER_MEM))
        return HR_OOM;
    if (status < 0 || status > 128)
        return status_at_limits(run, status == TERMINATED ? HR_CANCELLED : HR_FAILED);
    return status == 0 ? HR_COMPLETED : HR_FAILED;
}

static void read_outcome(struct row *row, struct logged_job *job) {
    struct record *record = &job->record;
    char *end;
    long status = strtol(row_cell(row, "Exit_status"), &end, 10);
    if (*end)
        row_reject(row, "Exit_status", "a number");
    bool is_torque = !row_cell(row, "exec_vnode") && !row_cell(row, "run_count");
    record->run.status = job->may_run_again ? HR_CANCELLED : status_of(status, &record->run, is_torque);
    record_set_exit(record, (double)(status > SIGNALLED ? status - 128 : status), status > SIGNALLED);
    job->earlier_tries = fmax(row_count(row, "run_count") - 1, 0);
}

static int read_end(struct row *row, char *job_id, bool is_rerun) {
    struct import *import = row->import;
    char *message = strchr(job_id, ';');
    *message++ = '\0';
    split_pairs(message, row);
    struct logged_job job = {
        {.run.job = row_job(row), .scheduler_job = job_id}, "pbs", .may_run_again = is_rerun};
    if (strstr(job_id, "[]"))
        return import_skip(import, NULL, "it sums up an array, whose tasks have their own records");
    if (!row_cell(row, "start") || strcmp(row_cell(row, "start"), "0") == 0)
        return import_skip(import, NULL, IMPORT_NEVER_STARTED);
    if (!row_cell(row, "Exit_status") || !(row_cell(row, "end") || row_cell(row, "resources_used.walltime")))
        return import_skip(import, NULL, "the record lacks Exit_status or end");
    job.record.run.job.user = row_cell(row, "user");
    job.record.run.job.name = row_cell(row, "jobname");
    read_memory(row, &job, read_shape(row, &job));
    read_times(row, &job.record.run);
    read_outcome(row, &job);
    if (row->bad_column)
        return import_skip(import, row_cell(row, row->bad_column), "%s is unreadable", row->bad_column);
    return logged_job_emit(import, &job);
}

int pbs_read_line(void *import, char *line) {
    const char *type = find_type(line);
    if (!type)
        return import_skip(import, line, "it is no accounting record");
    if (*type != 'E' && (*type != 'R' || !strstr(type, "Exit_status=")))
        return import_skip(import, NULL, "it is not the end of a job");
    return read_end(&(struct row){import, columns}, line + (type - line) + 2, *type == 'R');
}
