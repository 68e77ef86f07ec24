#include "monitor/watch.h"

#include "monitor/messages.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "probe/soft_limits.h"
#include "scheduler/assessment.h"
#include "text/units.h"
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <sys/param.h>

/* CPU time comes in ticks of 10 ms, so over a shorter span it would be noise. */
#define LEAST_CPU_SPAN_SEC 0.1
#define WAKE_RETRY_SEC 0.002

int watch_init(struct watch *watch, const struct hr_job *job, const struct effective_limits *effective,
               struct probe *probe, struct journal *journal) {
    *watch = (struct watch){
        .probe = probe, .journal = journal, .effective = *effective, .start_sec = clock_monotonic_sec()};
    gethostname(watch->host, sizeof watch->host - 1);
    watch->predictor = hr_predictor_create();
    watch->tracker = watch->predictor ? hr_tracker_create(watch->predictor, job, &effective->limits) : NULL;
    return watch->tracker ? 0 : -ENOMEM;
}

void watch_destroy(struct watch *watch) {
    if (watch->tracker)
        hr_tracker_destroy(watch->tracker);
    if (watch->predictor)
        hr_predictor_destroy(watch->predictor);
    backoff_close(&watch->backoff);
    watch->tracker = NULL;
    watch->predictor = NULL;
}

void watch_find_shared_limits(struct watch *watch, const struct cgroup_place *own) {
    backoff_open(&watch->backoff, own);
    watch->group_oom = group_oom_find(own, watch->oom_cgroup);
}

double watch_elapsed_sec(const struct watch *watch) {
    double now_sec = watch->paused_since_sec > 0 ? watch->paused_since_sec : clock_monotonic_sec();
    return MAX(now_sec - watch->start_sec - watch->stopped_sec - watch->probe->reading.held_sec,
               watch->sampled_sec);
}

/* The scheduler's clock does not stop with the job, so in the job's own time its deadline creeps closer. */
static void follow_deadline(struct watch *watch) {
    struct effective_limits *effective = &watch->effective;
    if (watch->deadline_sec == 0)
        return;
    double limit_sec = MAX(watch_elapsed_sec(watch) + watch->deadline_sec - clock_monotonic_sec(), 0.001);
    bool is_least = effective->own_time.value == 0 || limit_sec < effective->own_time.value;
    effective->time = is_least ? (struct ceiling){limit_sec, "the batch job"} : effective->own_time;
    if (fabs(effective->time.value - effective->limits.ceiling_sec) < 0.05)
        return;
    effective->limits.ceiling_sec = effective->time.value;
    hr_tracker_set_limits(watch->tracker, &effective->limits);
}

void watch_set_deadline(struct watch *watch, double left_sec) {
    watch->deadline_sec = MAX(clock_monotonic_sec() + left_sec, watch->start_sec);
    follow_deadline(watch);
}

static struct event event_now(const struct watch *watch, const char *kind, const char *reason) {
    return (struct event){.t_sec = watch_elapsed_sec(watch),
                          .kind = kind,
                          .reason = reason,
                          .need_bytes = watch->probe->reading.need_bytes,
                          .similar_runs = watch->forecast.similar_runs};
}

void watch_note(struct watch *watch, enum volume volume, const char *kind, const char *format, ...) {
    char reason[JOURNAL_REASON_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    struct event event = event_now(watch, kind, reason);
    journal_add(watch->journal, volume, &event);
}

/* A raise is news when it takes the job past what the user asked for, and well past the last one told. */
static enum volume choose_volume(struct watch *watch, const struct hr_change *change) {
    if (change->action == HR_LOWER)
        return VOLUME_SILENT;
    if (change->action != HR_RAISE || change->resource != HR_MEMORY)
        return VOLUME_NORMAL;
    double request_bytes = (double)watch->effective.limits.request_bytes;
    if (request_bytes == 0 || change->to <= MAX(request_bytes, watch->told_bytes * 1.2))
        return VOLUME_SILENT;
    watch->told_bytes = change->to;
    return VOLUME_NORMAL;
}

static void tell_change(struct watch *watch, const struct hr_change *change) {

    static const char *const kinds[] = {
        [HR_RAISE] = "raise", [HR_LOWER] = "lower", [HR_WITHDRAW] = "withdraw"};
    const struct effective_limits *effective = &watch->effective;
    bool is_grant = change->action == HR_RAISE || change->action == HR_LOWER,
         is_memory = change->resource == HR_MEMORY;
    if (!is_grant)
        watch->is_warned[change->resource] = change->action == HR_WARN;
    if (is_grant && change->resource == HR_TIME && effective->on_overrun != OVERRUN_EXTEND &&
        effective->action >= ACTION_WARN) {
        if (change->from == effective->limits.request_sec)
            watch_note(watch, VOLUME_NORMAL, "time_warning",
                       "likely to pass the %s of --time, which the policy does not extend",
                       duration_format(change->from).text);
        return;
    }
    if (effective->action < (is_grant ? ACTION_ADAPT : ACTION_WARN))
        return;
    struct line line = message_for_change(change, watch);
    const char *warning = is_memory ? "memory_warning" : "time_warning";
    struct event event =
        event_now(watch, change->action == HR_WARN ? warning : kinds[change->action], line.text);
    event.resource = resource_names[change->resource];
    event.from = change->from;
    event.to = change->to;
    event.chance = change->chance;
    journal_add(watch->journal, choose_volume(watch, change), &event);
}

void watch_decide(struct watch *watch) {
    struct hr_pressure *pressure = &watch->probe->reading.pressure;
    struct hr_decision decision;
    hr_tracker_forecast(watch->tracker, &watch->forecast);
    hr_tracker_decide(watch->tracker, &watch->forecast, pressure, &decision);
    watch->grant = decision.grant;
    /* The job may be waiting, so the grant goes to the kernel before a word is said. */
    if (watch->applies_grants && watch->paused_since_sec == 0)
        soft_limits_apply(watch->probe, &watch->grant);
    if (pressure->held)
        watch_note(watch, VOLUME_SILENT, "hold", "held at %s, all that the other jobs leave free",
                   size_format((double)watch->probe->soft_limit_bytes).text);
    for (size_t i = 0; i < decision.change_count; i++)
        tell_change(watch, &decision.changes[i]);
    *pressure = (struct hr_pressure){0};
}

bool watch_tell_forecast(struct watch *watch, enum volume if_doomed) {
    hr_tracker_forecast(watch->tracker, &watch->forecast);
    struct assessment verdict = assessment_of(&watch->forecast, &watch->effective.limits);
    if (!watch->has_told_forecast && verdict.kind != ASSESSMENT_UNKNOWN &&
        watch->effective.action >= ACTION_WARN)
        journal_say(watch->journal, verdict.kind == ASSESSMENT_DOOMED ? if_doomed : VOLUME_NORMAL, "%s%s%s",
                    verdict.expectation, *verdict.judgement ? "; " : "", verdict.judgement);
    watch->has_told_forecast = true;
    return verdict.kind == ASSESSMENT_DOOMED;
}

void watch_take_history(struct watch *watch) {
    watch_tell_forecast(watch, VOLUME_NORMAL);
    if (watch->paused_since_sec == 0)
        watch_decide(watch);
}

static double measure_cores(struct watch *watch, const struct reading *reading, double now_sec) {
    double span_sec = now_sec - watch->cpu_mark_at_sec;
    if (!reading->cpu_is_fresh || span_sec < LEAST_CPU_SPAN_SEC)
        return NAN;
    double cores = MAX(reading->cpu_sec - watch->cpu_mark_sec, 0) / span_sec;
    watch->cores = cores;
    watch->cpu_mark_sec = reading->cpu_sec;
    watch->cpu_mark_at_sec = now_sec;
    return cores;
}

static void observe(struct watch *watch, const struct reading *reading, double now_sec, uint64_t need_bytes) {
    watch->cache_peak_bytes = MAX(watch->cache_peak_bytes, reading->cache_bytes);
    watch->last_need_bytes = reading->need_bytes;
    watch->sampled_sec = MAX(now_sec, watch->sampled_sec + 1e-6);
    hr_tracker_observe(watch->tracker,
                       &(struct hr_sample){watch->sampled_sec, need_bytes,
                                           measure_cores(watch, reading, now_sec), reading->io.read_bytes});
}

static double choose_wait_sec(struct watch *watch, const struct reading *reading, double cost_sec) {
    const struct effective_limits *effective = &watch->effective;
    bool has_kernel_limit = watch->probe->control_fds[CONTROL_MEMORY] >= 0;
    struct interval_inputs inputs = {
        .elapsed_sec = watch->sampled_sec,
        .need_bytes = (double)reading->need_bytes,
        .cache_bytes = (double)reading->cache_bytes,
        .grant_bytes = (double)watch->grant.memory_bytes,
        .ceiling_bytes = effective->memory.value,
        .is_only_guard = !has_kernel_limit && effective->own_memory.value == effective->memory.value,
        .kernel_wakes = has_kernel_limit,
        .processes = watch->probe->scope == SCOPE_TREE ? watch->probe->walked.processes : 0,
        .cost_sec = cost_sec};
    double wait_sec = interval_next_sec(&watch->interval, &inputs);
    if (watch->probe->wake_tries > 0)
        return WAKE_RETRY_SEC;
    if (watch->fixed_interval_sec > 0)
        return watch->fixed_interval_sec;
    /* An extension should come before the time granted is up. */
    double granted_sec = watch->grant.time_sec - watch->sampled_sec;
    return granted_sec > 0 ? MIN(wait_sec, MAX(granted_sec / 2, 0.05)) : wait_sec;
}

bool watch_puts_off(struct watch *watch) {
    double now_sec = clock_monotonic_sec(), delay_sec = backoff_delay_sec(&watch->backoff, now_sec);
    if (delay_sec > 0)
        watch->due_sec = now_sec + delay_sec;
    return delay_sec > 0;
}

void watch_step(struct watch *watch) {
    double cost_sec = -clock_thread_sec();
    const struct reading *reading = probe_sample(watch->probe, false);
    cost_sec += clock_thread_sec();
    follow_deadline(watch);
    if (watch->paused_since_sec == 0) {
        observe(watch, reading, watch_elapsed_sec(watch), reading->recent_peak_bytes);
        watch_decide(watch);
    }
    watch->due_sec = clock_monotonic_sec() + choose_wait_sec(watch, reading, cost_sec);
}

void watch_finish(struct watch *watch) {
    double now_sec = watch_elapsed_sec(watch);
    const struct reading *reading = probe_sample(watch->probe, true);
    /* The job's memory is gone by now, which says nothing of what it needed at its end. */
    observe(watch, reading, now_sec, MAX(reading->recent_peak_bytes, watch->last_need_bytes));
}

void watch_record(struct watch *watch, struct record *record) {
    const struct reading *reading = &watch->probe->reading;
    struct hr_neighbour neighbours[RECORD_MAX_NEIGHBOURS];
    hr_tracker_run(watch->tracker, &record->run);
    record->run.job.start_sec = watch->journal->job->start_sec;
    record->run.runtime_sec = watch->sampled_sec;
    record->run.peak_bytes = reading->peak_bytes;
    record->run.cpu_sec = reading->cpu_sec;
    if (record->run.job.requested_sec == 0)
        record->run.job.requested_sec = watch->effective.time.value;
    record->run.host = watch->host;
    record->limits = watch->effective.limits;
    record->limits.ceiling_bytes = watch->effective.memory_is_machine ? 0 : record->limits.ceiling_bytes;
    record->peak_is_estimate = reading->peak_is_estimate;
    record->cache_peak_bytes = watch->cache_peak_bytes;
    record->kernel_peak_bytes = reading->kernel_peak_bytes;
    record->read_bytes = reading->io.read_bytes;
    record->written_bytes = reading->io.written_bytes;
    record->stopped_sec = watch->stopped_sec;
    record->held_sec = reading->held_sec;
    record->events = watch->journal->events;
    record->event_count = watch->journal->count;
    size_t count = hr_tracker_neighbours(watch->tracker, neighbours, COUNT_OF(neighbours));
    for (size_t i = 0; i < COUNT_OF(neighbours); i++)
        record->neighbours[i] = i < count ? neighbours[i].id : NULL;
    group_oom_update(&watch->group_oom);
    record->progress = (struct progress){.supervisor = getpid(),
                                         .updated_sec = clock_epoch_sec(),
                                         .need_bytes = reading->need_bytes,
                                         .grant = watch->grant,
                                         .forecast = watch->forecast,
                                         .paused = watch->paused_since_sec > 0,
                                         .group_oom = watch->group_oom};
}
