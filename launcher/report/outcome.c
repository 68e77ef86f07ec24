#include "report/outcome.h"

#include "os/cleanup.h"
#include <ctype.h>
#include <headroom/requests.h>
#include <math.h>
#include <string.h>
#include <time.h>

/* Older records have no `evict` event, and show an eviction only by this reason on their `oom` event. */
#define POOL_REASON "the pool ran out of memory"

bool text_is(const char *text, const char *word) {
    return text && strcmp(text, word) == 0;
}

bool record_has_event(const struct record *record, const char *kind) {
    for (size_t i = 0; i < record->event_count; i++)
        if (text_is(record->events[i].kind, kind))
            return true;
    return false;
}

static bool is_eviction(const struct event *event) {
    return text_is(event->kind, "evict") || (text_is(event->kind, "oom") && event->reason &&
                                             strncmp(event->reason, POOL_REASON, strlen(POOL_REASON)) == 0);
}

bool outcome_is_eviction(const struct record *record) {
    for (size_t i = 0; i < record->event_count && record->run.status == HR_OOM; i++)
        if (is_eviction(&record->events[i]))
            return true;
    return false;
}

const char *outcome_name(const struct record *record) {
    return outcome_is_eviction(record) ? "evicted" : hr_status_name(record->run.status);
}

/* A run that made no request may have its limit stored as one, to help forecasts. Outside a scheduler's job
 * that limit reserves nothing, and may be the size of a whole pool, so it is not shown as a request. */
double outcome_requested_bytes(const struct record *record) {
    uint64_t bytes = record->run.job.requested_bytes;
    bool is_ceiling = record->mode && record->limits.request_bytes == 0 && record->limits.ceiling_bytes > 0;
    return is_ceiling && !record->scheduler_job ? 0 : (double)bytes;
}

/* In the same way, a run that asked for no CPUs has its limit or the machine's count stored. Starting several
 * ranks counts as asking for their CPUs. */
double outcome_requested_cpus(const struct record *record) {
    const struct hr_job *job = &record->run.job;
    bool were_asked_for = !record->mode || scheduler_id(record) || record->limits.request_cpus > 0 ||
                          hr_job_number(job, HR_ATTR_TASKS) > 1;
    return were_asked_for ? job->cpus : 0;
}

double outcome_idle_cpus(const struct hr_run *run) {
    double idle = floor(run->job.cpus - fmax(round(hr_run_use(run, HR_CPU)), 1));
    return run->cpu_sec > 0 && run->missing_count == 0 && idle >= run->job.cpus / 2 ? idle : 0;
}

enum hr_status ceiling_status(enum hr_resource resource) {
    static const enum hr_status statuses[] = {[HR_MEMORY] = HR_OOM, [HR_TIME] = HR_TIMEOUT};
    return resource < HR_CPU ? statuses[resource] : HR_FAILED;
}

struct quantity quantity_of(enum hr_resource resource) {
    static const struct quantity named[] = {
        [HR_MEMORY] = {"peak", "peak", "Peak memory"}, [HR_TIME] = {"runtime", "run time", "Run time"}};
    const struct hr_resource_row *row = hr_resource_describe(resource);
    return resource < HR_CPU ? named[resource] : (struct quantity){row->name, row->noun, row->noun};
}

struct phrase resource_title(enum hr_resource resource) {
    struct phrase title = {""};
    const char *noun = hr_resource_describe(resource)->noun;
    TEXT_ADD(title.text, "%c%s", toupper(*noun), noun + 1);
    return title;
}

struct phrase date_format(double epoch_sec) {
    struct phrase date = {"?"};
    struct tm parts;
    if (localtime_r(&(time_t){(time_t)epoch_sec}, &parts))
        strftime(date.text, sizeof date.text, "%Y-%m-%d %H:%M", &parts);
    return date;
}

enum ink status_ink(enum hr_status status) {
    return status == HR_COMPLETED                        ? INK_PLAIN
           : status == HR_RUNNING                        ? INK_GREEN
           : status == HR_CANCELLED || status == HR_LOST ? INK_YELLOW
                                                         : INK_RED;
}

static bool outcome_is_lower_bound(const struct hr_run *run) {
    return run->status != HR_RUNNING &&
           (run->missing_count > 0 || (run->status != HR_COMPLETED && run->status != HR_FAILED));
}

struct phrase peak_format(const struct record *record) {
    struct phrase peak = {"-"};
    const char *mark = outcome_is_lower_bound(&record->run) ? ">" : record->peak_is_estimate ? "~" : "";
    if (record->run.peak_bytes > 0)
        snprintf(peak.text, sizeof peak.text, "%s%s", mark, size_format((double)record->run.peak_bytes).text);
    return peak;
}

char event_letter(const struct event *event) {
    static const char *const letters[][2] = {{"raise", "^"}, {"lower", "v"},   {"hold", "h"}, {"oom", "X"},
                                             {"evict", "X"}, {"timeout", "X"}, {"stall", "!"}};
    for (size_t i = 0; i < COUNT_OF(letters); i++)
        if (text_is(event->kind, letters[i][0]))
            return *letters[i][1];
    return event->kind && strstr(event->kind, "warning") ? '!' : '*';
}

bool event_is_trouble(const struct event *event) {
    return event_letter(event) == '!' || event_letter(event) == 'X';
}

struct phrase limit_format(double seconds) {
    struct phrase minutes = {""};
    TEXT_ADD(minutes.text, "%.0f min", seconds / 60);
    return seconds < 600 && fmod(seconds, 60) == 0 ? minutes : duration_format(seconds);
}

struct phrase amounts_format(const struct hr_request *request) {
    struct phrase text = {""};
    if (request->memory_bytes > 0)
        text = size_format((double)request->memory_bytes);
    if (request->time_sec > 0)
        TEXT_ADD(text.text, "%s%s", *text.text ? ", " : "", limit_format(request->time_sec).text);
    if (request->cpus > 0)
        TEXT_ADD(text.text, "%s%s CPU%s", *text.text ? ", " : "", amount_format(HR_CPU, request->cpus).text,
                 plural_ending(request->cpus));
    return text;
}

struct phrase percent_format(double share) {
    struct phrase text = {""};
    TEXT_ADD(text.text, share >= 0.01 ? "%.0f%%" : "under 1%%", 100 * share);
    return text;
}

struct phrase hours_format(double hours) {
    struct phrase digits, grouped = {""};
    int length = snprintf(digits.text, sizeof digits.text, "%.*f", fabs(hours) < 9.995 && hours != 0 ? 2 : 0,
                          fabs(hours));
    if (hours < 0)
        TEXT_ADD(grouped.text, "-");
    for (int i = 0; i < length && i < 60; i++)
        TEXT_ADD(grouped.text, i > 0 && (length - i) % 3 == 0 && fabs(hours) >= 10 ? ",%c" : "%c",
                 digits.text[i]);
    return grouped;
}

double run_node_count(const struct hr_run *run) {
    return fmax(fmax(hr_job_number(&run->job, HR_ATTR_NODES), run->node_count), 1);
}

const char *plural_ending(double count) {
    return count == 1 ? "" : "s";
}

/* A task of an array has a number of its own, such as 127, but squeue lists it as 123_4. */
const char *scheduler_id(const struct record *record) {
    const char *listed = hr_job_text(&record->run.job, HR_ATTR_JOB_ID);
    return !record->scheduler_job || (listed && strchr(listed, '_')) ? listed : record->scheduler_job;
}

double outcome_stated_sec(const struct record *record, double seconds) {
    return text_is(record->mode, "scheduler") && seconds != floor(seconds) ? 60 * ceil(seconds / 60)
                                                                           : seconds;
}

struct hr_request outcome_asked(const struct record *record) {
    struct hr_request asked = hr_job_owner_request(&record->run.job);
    return (struct hr_request){outcome_requested_bytes(record) > 0 ? asked.memory_bytes : 0,
                               outcome_stated_sec(record, asked.time_sec)};
}

struct phrase asked_format(const struct record *record) {
    struct hr_request asked = outcome_asked(record);
    return amounts_format(&asked);
}

struct phrase attempt_format(const struct record *record) {
    struct phrase text = {""};
    double earlier = hr_job_number(&record->run.job, HR_ATTR_TRY);
    if (earlier > 0 || record_has_event(record, "requeue"))
        TEXT_ADD(text.text, "%g", earlier + 1);
    return text;
}

double size_round_up(double bytes) {
    static const double steps[] = {1, 1.2, 1.6, 2, 2.4, 3.2, 4, 4.8, 6, 8, 10};
    double unit = pow(1024, floor(log2(fmax(bytes, 1024)) / 10));
    unit *= pow(10, floor(log10(fmax(bytes / unit, 1))));
    size_t i = 0;
    while (i + 1 < COUNT_OF(steps) && steps[i] * unit < bytes)
        i++;
    return steps[i] * unit;
}
