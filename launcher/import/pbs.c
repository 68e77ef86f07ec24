/* The accounting logs of PBS and Torque: "DATE TIME;TYPE;JOB;key=value key=value ...". Type E ends a job. */
#include "import/import.h"
#include "text/values.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define WORD_BYTES 8

/* Exit_status: below 0 for the server's own verdicts, and 256 + the signal for a killed job. */
enum { KILLED_FOR_VMEM = -26, KILLED_FOR_MEM = -27, KILLED_FOR_CPU_TIME = -28, KILLED_FOR_WALLTIME = -29 };
enum { SIGNALLED = 256, TERMINATED = SIGNALLED + 15 };

enum {
    USER,
    JOB_NAME,
    QUEUE,
    CREATED,
    START,
    END,
    EXIT_STATUS,
    EXEC_HOST,
    ASKED_CPUS,
    ASKED_NODES,
    ASKED_MEMORY,
    ASKED_MEMORY_EACH,
    ASKED_WALLTIME,
    USED_CPU_TIME,
    USED_MEMORY,
    USED_WALLTIME,
    KEY_COUNT,
};

static const char *const keys[KEY_COUNT] = {
    "user",
    "jobname",
    "queue",
    "ctime",
    "start",
    "end",
    "Exit_status",
    "exec_host",
    "Resource_List.ncpus",
    "Resource_List.nodes",
    "Resource_List.mem",
    "Resource_List.pmem",
    "Resource_List.walltime",
    "resources_used.cput",
    "resources_used.mem",
    "resources_used.walltime",
};

struct entry {
    char *values[KEY_COUNT];
    int unreadable; /* the first such key, or -1 */
};

/* Where the type stands, or NULL. */
static const char *find_type(const char *line) {
    const char *at = strptime(line, " %m/%d/%Y %H:%M:%S;", &(struct tm){0});
    return at && at[0] && at[1] == ';' && strchr(at + 2, ';') ? at : NULL;
}

bool pbs_is_record(const char *line) {
    return find_type(line) != NULL;
}

static struct entry split_entry(char *at) {
    struct entry entry = {.unreadable = -1};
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
        for (int i = 0; i < KEY_COUNT; i++)
            if (*value && strcasecmp(key, keys[i]) == 0)
                entry.values[i] = value;
    }
    return entry;
}

static double amount_of(struct entry *entry, int key, bool (*parse)(const char *, double, double *)) {
    double amount = 0;
    if (entry->values[key] && !parse(entry->values[key], 1, &amount) && entry->unreadable < 0)
        entry->unreadable = key;
    return amount;
}

static double bytes_of(struct entry *entry, int key) {
    char *last = entry->values[key] ? strchr(entry->values[key], '\0') - 1 : NULL;
    bool in_words = last && (*last == 'w' || *last == 'W');
    if (in_words)
        *last = 'b';
    return amount_of(entry, key, value_size) * (in_words ? WORD_BYTES : 1);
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

static void read_request(struct entry *entry, struct hr_job *job) {
    job->user = entry->values[USER];
    job->name = job->label = entry->values[JOB_NAME];
    job->queue = entry->values[QUEUE];
    job->cpus = fmax(count_listed_cpus(entry->values[EXEC_HOST]), amount_of(entry, ASKED_CPUS, value_size));
    if (job->cpus == 0)
        job->cpus = count_asked_cpus(entry->values[ASKED_NODES]);
    double bytes = entry->values[ASKED_MEMORY] ? bytes_of(entry, ASKED_MEMORY)
                                               : bytes_of(entry, ASKED_MEMORY_EACH) * job->cpus;
    job->requested_bytes = (uint64_t)fmin(bytes, 0x1p60);
    job->requested_sec = amount_of(entry, ASKED_WALLTIME, value_duration);
}

static void read_use(struct entry *entry, struct hr_run *run) {
    run->job.submit_sec = amount_of(entry, CREATED, value_duration);
    run->job.has_submit = run->job.submit_sec > 0;
    run->job.start_sec = amount_of(entry, START, value_duration);
    run->runtime_sec = amount_of(entry, USED_WALLTIME, value_duration);
    if (run->runtime_sec == 0)
        run->runtime_sec = fmax(amount_of(entry, END, value_duration) - run->job.start_sec, 0);
    run->cpu_sec = amount_of(entry, USED_CPU_TIME, value_duration);
    run->peak_bytes = (uint64_t)bytes_of(entry, USED_MEMORY);
}

/* Torque and older PBS report a kill for a limit like any other, so the figures have to tell. */
static enum hr_status judge(long status, const struct hr_run *run) {
    bool killed = status < 0 || status > 128;
    if (status == KILLED_FOR_WALLTIME || status == KILLED_FOR_CPU_TIME ||
        (killed && run->job.requested_sec > 0 && run->runtime_sec >= run->job.requested_sec))
        return HR_TIMEOUT;
    if (status == KILLED_FOR_MEM || status == KILLED_FOR_VMEM ||
        (killed && run->job.requested_bytes > 0 && run->peak_bytes >= run->job.requested_bytes))
        return HR_OOM;
    return status == 0 ? HR_COMPLETED : status == TERMINATED ? HR_CANCELLED : HR_FAILED;
}

static void read_outcome(struct entry *entry, struct record *record) {
    char *end;
    long status = strtol(entry->values[EXIT_STATUS], &end, 10);
    if (*end && entry->unreadable < 0)
        entry->unreadable = EXIT_STATUS;
    record->run.status = judge(status, &record->run);
    record->has_exit_code = status >= 0 && status < SIGNALLED + 128;
    record->exit_signal = record->has_exit_code && status > SIGNALLED ? (int)status - SIGNALLED : 0;
    record->exit_code = record->exit_signal     ? 128 + record->exit_signal
                        : record->has_exit_code ? (int)status
                                                : 0;
}

static int read_end(struct import *import, char *job_id) {
    char id[160], *message = strchr(job_id, ';');
    *message++ = '\0';
    struct entry entry = split_entry(message);
    struct record record = {.run.job.id = id, .scheduler_job = job_id};
    if (strstr(job_id, "[]"))
        return import_skip(import, NULL, "it sums up an array, whose tasks have their own records");
    if (!entry.values[START] || strcmp(entry.values[START], "0") == 0)
        return import_skip(import, NULL, "the job never started");
    if (!entry.values[EXIT_STATUS] || !(entry.values[END] || entry.values[USED_WALLTIME]))
        return import_skip(import, NULL, "the record lacks Exit_status or end");
    read_request(&entry, &record.run.job);
    read_use(&entry, &record.run);
    read_outcome(&entry, &record);
    if (entry.unreadable >= 0)
        return import_skip(import, entry.values[entry.unreadable], "%s is unreadable",
                           keys[entry.unreadable]);
    snprintf(id, sizeof id, "pbs-%.120s-%.0f", job_id, record.run.job.start_sec);
    return import_emit(import, &record);
}

int pbs_read(struct import *import) {
    int result;
    for (char *line; (result = lines_next(import->lines, &line, import->error)) > 0;) {
        const char *type = find_type(line);
        result = !type          ? import_skip(import, line, "it is no accounting record")
                 : *type != 'E' ? import_skip(import, NULL, "it is not the end of a job")
                                : read_end(import, line + (type - line) + 2);
        if (result < 0)
            break;
    }
    return result;
}
