#include "history/fields.h"

#include <limits.h>
#include <math.h>

#define RECORD(member) offsetof(struct record, member)
const struct field record_fields[] = {
    {"id", FIELD_TEXT, RECORD(run.job.id), BLANK_NULL},
    {"user", FIELD_TEXT, RECORD(run.job.user), BLANK_NULL},
    {"name", FIELD_TEXT, RECORD(run.job.name), BLANK_NULL},
    {"node", FIELD_TEXT, RECORD(run.job.node), BLANK_NULL},
    {"queue", FIELD_TEXT, RECORD(run.job.queue), BLANK_NULL},
    {"submit", FIELD_REAL, RECORD(run.job.submit_sec), BLANK_NULL},
    {"start", FIELD_REAL, RECORD(run.job.start_sec), BLANK_ZERO},
    {"runtime", FIELD_REAL, RECORD(run.runtime_sec), BLANK_ZERO},
    {"cpus", FIELD_REAL, RECORD(run.job.cpus), BLANK_NULL},
    {"input_bytes", FIELD_BYTES, RECORD(run.job.input_bytes), BLANK_NULL},
    {"requested_memory", FIELD_BYTES, RECORD(run.job.requested_bytes), BLANK_NULL},
    {"requested_walltime", FIELD_REAL, RECORD(run.job.requested_sec), BLANK_NULL},
    {"peak_memory", FIELD_BYTES, RECORD(run.peak_bytes), BLANK_NULL},
    {"cpu_seconds", FIELD_REAL, RECORD(run.cpu_sec), BLANK_MEASURED},
    {"exit_code", FIELD_INT, RECORD(exit_code)},
    {"exit_signal", FIELD_INT, RECORD(exit_signal)},
    {"command", FIELD_TEXT, RECORD(run.job.command)},
    {"arguments", FIELD_TEXT, RECORD(run.job.arguments)},
    {"folder", FIELD_TEXT, RECORD(run.job.folder)},
    {"label", FIELD_TEXT, RECORD(run.job.label)},
    {"host", FIELD_TEXT, RECORD(run.host)},
    {"mode", FIELD_TEXT, RECORD(mode)},
    {"placement", FIELD_TEXT, RECORD(placement)},
    {"scheduler_job", FIELD_TEXT, RECORD(scheduler_job)},
    {"memory_request", FIELD_BYTES, RECORD(limits.request_bytes)},
    {"memory_ceiling", FIELD_BYTES, RECORD(limits.ceiling_bytes)},
    {"time_request", FIELD_REAL, RECORD(limits.request_sec)},
    {"time_ceiling", FIELD_REAL, RECORD(limits.ceiling_sec)},
    {"cpu_request", FIELD_REAL, RECORD(limits.request_cpus)},
    {"cpu_ceiling", FIELD_REAL, RECORD(limits.ceiling_cpus)},
    {"peak_is_estimate", FIELD_FLAG, RECORD(peak_is_estimate), BLANK_MEASURED},
    {"cache_peak", FIELD_BYTES, RECORD(run.cache_peak_bytes), BLANK_MEASURED},
    {"kernel_peak", FIELD_BYTES, RECORD(kernel_peak_bytes), BLANK_MEASURED},
    {"read_bytes", FIELD_BYTES, RECORD(read_bytes), BLANK_MEASURED},
    {"written_bytes", FIELD_BYTES, RECORD(written_bytes), BLANK_MEASURED},
    {"stopped_seconds", FIELD_REAL, RECORD(stopped_sec), BLANK_MEASURED},
    {"held_seconds", FIELD_REAL, RECORD(held_sec), BLANK_MEASURED},
    {"part", FIELD_COUNT, RECORD(part.index)},
    {"part_count", FIELD_COUNT, RECORD(part.count)},
    {"nodes", FIELD_INT, RECORD(run.node_count)},
    {"missing_nodes", FIELD_INT, RECORD(run.missing_count)},
    {"memory_error", FIELD_FLAG, RECORD(is_memory_error)},
    {"counter", FIELD_INT, RECORD(run.counter.key)},
    {"counter_total_key", FIELD_INT, RECORD(run.counter.total_key)},
    {"counter_last", FIELD_FLOAT, RECORD(run.counter.last)},
    {"counter_total", FIELD_FLOAT, RECORD(run.counter.total)},
    {"counter_start", FIELD_FLOAT, RECORD(run.counter.start_sec)},
    {"counter_end_early", FIELD_FLOAT, RECORD(run.counter.end_sec[0])},
    {"counter_end_midway", FIELD_FLOAT, RECORD(run.counter.end_sec[1])},
    {"counter_end", FIELD_FLOAT, RECORD(run.counter.end_sec[2])},
    {"reused_cache", FIELD_FLOAT, RECORD(run.reused_bytes)},
    {"reuse_is_measured", FIELD_FLAG, RECORD(run.reuse_is_measured)},
    {"stalled", FIELD_FLAG, RECORD(run.is_stalled)},
    {"left_work", FIELD_FLAG, RECORD(left_work)},
    {0},
};

#define PROGRESS(member) offsetof(struct progress, member)
const struct field progress_fields[] = {
    {"supervisor", FIELD_INT, PROGRESS(supervisor)},
    {"updated", FIELD_REAL, PROGRESS(updated_sec)},
    {"need", FIELD_BYTES, PROGRESS(need_bytes), BLANK_ZERO},
    {"paused", FIELD_FLAG, PROGRESS(paused), BLANK_ZERO},
    {"memory_grant", FIELD_BYTES, PROGRESS(grant.memory_bytes)},
    {"time_grant", FIELD_REAL, PROGRESS(grant.time_sec)},
    {"cpu_grant", FIELD_REAL, PROGRESS(grant.cpus)},
    {"similar_runs", FIELD_COUNT, PROGRESS(forecast.similar_runs), BLANK_ZERO},
    {"peak_p10", FIELD_REAL, PROGRESS(forecast.peak_bytes.p10)},
    {"peak_p50", FIELD_REAL, PROGRESS(forecast.peak_bytes.p50)},
    {"peak_p90", FIELD_REAL, PROGRESS(forecast.peak_bytes.p90)},
    {"runtime_p10", FIELD_REAL, PROGRESS(forecast.runtime_sec.p10)},
    {"runtime_p50", FIELD_REAL, PROGRESS(forecast.runtime_sec.p50)},
    {"runtime_p90", FIELD_REAL, PROGRESS(forecast.runtime_sec.p90)},
    {"cpu_p10", FIELD_REAL, PROGRESS(forecast.cpu_cores.p10)},
    {"cpu_p50", FIELD_REAL, PROGRESS(forecast.cpu_cores.p50)},
    {"cpu_p90", FIELD_REAL, PROGRESS(forecast.cpu_cores.p90)},
    {"memory_risk", FIELD_REAL, PROGRESS(forecast.memory_risk.chance), BLANK_ZERO},
    {"memory_risk_at", FIELD_REAL, PROGRESS(forecast.memory_risk.at_sec)},
    {"time_risk", FIELD_REAL, PROGRESS(forecast.time_risk.chance), BLANK_ZERO},
    {"time_risk_at", FIELD_REAL, PROGRESS(forecast.time_risk.at_sec)},
    {"pid_space", FIELD_BYTES, PROGRESS(pid_space)},
    {"supervisor_birth", FIELD_BYTES, PROGRESS(supervisor_birth)},
    {"oom_group", FIELD_TEXT, PROGRESS(group_oom.cgroup)},
    {"oom_group_kills", FIELD_BYTES, PROGRESS(group_oom.kills)},
    {"oom_outer_kills", FIELD_BYTES, PROGRESS(group_oom.outer_kills)},
    {"count", FIELD_REAL, PROGRESS(forecast.progress_count)},
    {"total", FIELD_REAL, PROGRESS(forecast.progress_total)},
    {0},
};

#define EVENT(member) offsetof(struct event, member)
const struct field event_fields[] = {
    {"t", FIELD_REAL, EVENT(t_sec), BLANK_ZERO},
    {"kind", FIELD_TEXT, EVENT(kind), BLANK_NULL},
    {"reason", FIELD_TEXT, EVENT(reason), BLANK_NULL},
    {"resource", FIELD_TEXT, EVENT(resource)},
    {"from", FIELD_REAL, EVENT(from)},
    {"to", FIELD_REAL, EVENT(to)},
    {"chance", FIELD_REAL, EVENT(chance)},
    {"need", FIELD_BYTES, EVENT(need_bytes)},
    {"similar_runs", FIELD_COUNT, EVENT(similar_runs)},
    {0},
};

#define OUTLOOK(member) offsetof(struct hr_outlook, member)
const struct field outlook_fields[] = {
    {"t", FIELD_REAL, OUTLOOK(t_sec), BLANK_ZERO},
    {"grant", FIELD_BYTES, OUTLOOK(grant_bytes), BLANK_NULL},
    {"peak_p50", FIELD_ROUGH, OUTLOOK(peak_p50_bytes), BLANK_NULL},
    {"peak_p90", FIELD_ROUGH, OUTLOOK(peak_p90_bytes), BLANK_NULL},
    {"runtime_p50", FIELD_REAL, OUTLOOK(runtime_p50_sec), BLANK_NULL},
    {"runtime_p90", FIELD_REAL, OUTLOOK(runtime_p90_sec), BLANK_NULL},
    {0},
};

#define PART(member) offsetof(struct hr_part, member)
#define USE_FIELD(resource, name, ...) {name, FIELD_REAL, PART(use[resource]), BLANK_ZERO},
const struct field part_fields[] = {
    {"host", FIELD_TEXT, PART(host), BLANK_NULL},
    {"status", FIELD_STATUS, PART(status)},
    HR_RESOURCES(USE_FIELD){0},
};

#define FIGURES(member) offsetof(struct resource_figures, member)
const struct field resource_fields[] = {
    {"request", FIELD_REAL, FIGURES(request)},
    {"ceiling", FIELD_REAL, FIGURES(ceiling)},
    {"grant", FIELD_REAL, FIGURES(grant)},
    {"p10", FIELD_REAL, FIGURES(forecast.p10)},
    {"p50", FIELD_REAL, FIGURES(forecast.p50)},
    {"p90", FIELD_REAL, FIGURES(forecast.p90)},
    {"risk", FIELD_REAL, FIGURES(risk.chance)},
    {"risk_at", FIELD_REAL, FIGURES(risk.at_sec)},
    {0},
};

bool record_get_figures(const struct record *record, enum hr_resource resource,
                        struct resource_figures *figures) {
    const struct progress *progress =
        record->run.status == HR_RUNNING ? &record->progress : &(struct progress){0};
    *figures = (struct resource_figures){
        hr_limits_request(&record->limits, resource), hr_limits_ceiling(&record->limits, resource),
        hr_grant_get(&progress->grant, resource), hr_forecast_range(&progress->forecast, resource),
        hr_forecast_risk(&progress->forecast, resource)};
    return figures->request + figures->ceiling + figures->grant + figures->forecast.p90 > 0;
}

void record_set_figures(struct record *record, enum hr_resource resource,
                        const struct resource_figures *figures) {
    hr_limits_set_request(&record->limits, resource, figures->request);
    hr_limits_set_ceiling(&record->limits, resource, figures->ceiling);
    hr_grant_set(&record->progress.grant, resource, figures->grant);
    hr_forecast_set(&record->progress.forecast, resource, figures->forecast, figures->risk);
}

const char *parameter_key(const char *key) {
#define PREFIXED(constant, name, ...) "param " name,
    static const char *const prefixed[] = {HR_ATTRIBUTES(PREFIXED)};
    const struct hr_attribute_row *row = hr_attribute_find(key);
    return row ? prefixed[row - hr_attribute_describe(0)] : key;
}

static double bounded(double number, double most) {
    return !isfinite(number) || number <= 0 ? 0 : number < most ? number : most;
}

static bool is_double(const struct field *field) {
    return field->type == FIELD_REAL || field->type == FIELD_ROUGH;
}

double field_round(double number) {
    number = bounded(number, FIELD_MAX_NUMBER);
    double scale = number < 10 ? 1e6 : number < 1e12 ? 1e3 : 1;
    return round(number * scale) / scale;
}

double field_get_number(const struct field *field, const void *owner) {
    const void *at = (const char *)owner + field->offset;
    double number = is_double(field)             ? *(const double *)at
                    : field->type == FIELD_FLOAT ? *(const float *)at
                    : field->type == FIELD_BYTES ? (double)*(const uint64_t *)at
                    : field->type == FIELD_COUNT ? (double)*(const size_t *)at
                    : field->type == FIELD_INT   ? *(const int *)at
                                                 : field->type == FIELD_FLAG && *(const bool *)at;
    double step = field->type == FIELD_ROUGH ? exp2(fmax(logb(fmax(number, 1)) - 11, 0)) : 0;
    return field_round(step > 0 ? round(number / step) * step : number);
}

void field_set_number(const struct field *field, void *owner, double number) {
    void *at = (char *)owner + field->offset;
    if (is_double(field))
        *(double *)at = bounded(number, FIELD_MAX_NUMBER);
    else if (field->type == FIELD_FLOAT)
        *(float *)at = (float)bounded(number, FIELD_MAX_NUMBER);
    else if (field->type == FIELD_BYTES)
        *(uint64_t *)at = (uint64_t)round(bounded(number, FIELD_MAX_NUMBER));
    else if (field->type == FIELD_COUNT)
        *(size_t *)at = (size_t)bounded(number, INT_MAX);
    else if (field->type == FIELD_INT)
        *(int *)at = (int)bounded(number, INT_MAX);
    else
        *(bool *)at = number != 0;
}

const char *field_get_text(const struct field *field, const void *owner) {
    const void *at = (const char *)owner + field->offset;
    return field->type == FIELD_TEXT     ? *(const char *const *)at
           : field->type == FIELD_STATUS ? hr_status_name(*(const enum hr_status *)at)
                                         : NULL;
}

bool field_set_text(const struct field *field, void *owner, const char *text) {
    void *at = (char *)owner + field->offset;
    if (field->type == FIELD_TEXT)
        *(const char **)at = text;
    return field->type == FIELD_TEXT || (field->type == FIELD_STATUS && hr_status_parse(text, at));
}
