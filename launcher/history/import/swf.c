/* The Standard Workload Format of the Parallel Workloads Archive: 18 numbers a job, with -1 for unknown, and
 * comments after ";". Memory is in KiB for each processor. */
#include "history/import/formats.h"
#include "text/units.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SEPARATORS " \t,"
#define MAX_NUMBER 1e12

enum {
    JOB,
    SUBMIT,
    WAIT,
    RUNTIME,
    PROCESSORS,
    CPU_TIME_EACH,
    MEMORY_EACH,
    ASKED_PROCESSORS,
    ASKED_TIME,
    ASKED_MEMORY_EACH,
    STATUS,
    USER,
    GROUP,
    EXECUTABLE,
    QUEUE,
    PARTITION,
    PRECEDING_JOB,
    THINK_TIME,
    FIELD_COUNT,
};

enum { SWF_FAILED = 0, SWF_FIRST_PARTIAL = 2, SWF_LAST_PARTIAL = 4, SWF_CANCELLED = 5 };

static bool scan_fields(const char *at, double fields[FIELD_COUNT]) {
    for (int i = 0; i < FIELD_COUNT; i++) {
        char *end;
        at += strspn(at, SEPARATORS);
        fields[i] = strtod(at, &end);
        if (end == at || !(fabs(fields[i]) <= MAX_NUMBER) || !strchr(SEPARATORS, *end))
            return false;
        at = end;
    }
    return at[strspn(at, SEPARATORS)] == '\0';
}

bool swf_is_record(const char *line) {
    double fields[FIELD_COUNT];
    return scan_fields(line, fields);
}

static void read_setting(const char *line, const char *key, double *value) {
    const char *at = strcasestr(line, key);
    if (at)
        *value = fmin((double)strtoull(at + strlen(key), NULL, 10), MAX_NUMBER);
}

void swf_read_header(struct import *import, const char *line) {
    read_setting(line, "UnixStartTime:", &import->swf.origin_sec);
    read_setting(line, "MaxNodes:", &import->swf.node_count);
    read_setting(line, "MaxProcs:", &import->swf.cpu_count);
}

static enum hr_status status_of(const double *fields) {
    if (fields[STATUS] != SWF_FAILED && fields[STATUS] != SWF_CANCELLED)
        return HR_COMPLETED;
    if (fields[ASKED_TIME] > 0 && fields[RUNTIME] >= fields[ASKED_TIME])
        return HR_TIMEOUT;
    return fields[STATUS] == SWF_FAILED ? HR_FAILED : HR_CANCELLED;
}

static const char *number_as_name(double number, struct phrase *name) {
    snprintf(name->text, sizeof name->text, "%.0f", number);
    return number < 0 ? NULL : name->text;
}

/* Returns the memory of one node, if the header says how many processors a node has. */
static uint64_t node_bytes(double each_kib, double cpus, double node_cpus) {
    return node_share(each_kib * KIB * fmin(fmax(cpus, 1), node_cpus), 1);
}

static int emit_job(struct import *import, const double *fields) {
    struct phrase id, user, name, queue, group;
    struct hr_attribute extra[HR_ATTRIBUTE_COUNT];
    double node_cpus = import->swf.node_count > 0 && import->swf.cpu_count > 0
                           ? ceil(import->swf.cpu_count / import->swf.node_count)
                           : INFINITY;
    double cpus = fmax(fields[fields[PROCESSORS] > 0 ? PROCESSORS : ASKED_PROCESSORS], 0);
    double submit_sec = import->swf.origin_sec + fields[SUBMIT];
    snprintf(id.text, sizeof id.text, "swf-%.0f-%.0f", fields[JOB], submit_sec);
    struct hr_job job = {
        .id = id.text,
        .user = number_as_name(fields[USER], &user),
        .name = number_as_name(fields[EXECUTABLE], &name),
        .queue = number_as_name(fields[QUEUE], &queue),
        .has_submit = true,
        .submit_sec = submit_sec,
        .start_sec = submit_sec + fmax(fields[WAIT], 0),
        .cpus = cpus,
        .requested_bytes =
            node_bytes(fields[ASKED_MEMORY_EACH],
                       fields[ASKED_PROCESSORS] > 0 ? fields[ASKED_PROCESSORS] : cpus, node_cpus),
        .requested_sec = fmax(fields[ASKED_TIME], 0),
        .extra = extra,
        .extra_capacity = HR_ATTRIBUTE_COUNT,
    };
    job_set_count(&job, "nodes", ceil(cpus / node_cpus));
    hr_job_set(&job, &(struct hr_attribute){"account", number_as_name(fields[GROUP], &group)});
    struct hr_run run = {job, status_of(fields), fields[RUNTIME],
                         node_bytes(fields[MEMORY_EACH], cpus, node_cpus),
                         fmax(fields[CPU_TIME_EACH], 0) * cpus};
    return import_emit(import, &(struct record){.run = run});
}

int swf_read_line(void *import, char *line) {
    double fields[FIELD_COUNT];
    if (line[strspn(line, " \t")] == ';') {
        swf_read_header(import, line);
        return 0;
    }
    if (!scan_fields(line, fields))
        return import_skip(import, NULL, "it is not 18 numbers");
    if (fields[STATUS] >= SWF_FIRST_PARTIAL && fields[STATUS] <= SWF_LAST_PARTIAL)
        return import_skip(import, NULL, "it is one part of a job that has its own record");
    if (fields[RUNTIME] < 0 || (fields[RUNTIME] == 0 && fields[STATUS] == SWF_CANCELLED))
        return import_skip(import, NULL, IMPORT_NEVER_STARTED);
    if (fields[SUBMIT] < 0)
        return import_skip(import, NULL, "the job has no submit time");
    return emit_job(import, fields);
}
