/* For each sample this reads the probe, forecasts, decides, applies the decision, and reports it. */
#include "job/sampler.h"

#include "job/assessment.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "text/units.h"
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <sys/param.h>

/* CPU time comes in ticks of 10 ms, so over a shorter span it would be noise. */
#define LEAST_CPU_SPAN_SEC 0.1
#define WAKE_RETRY_SEC 0.002
#define CAPACITY_NOISE 0.01

int sampler_init(struct sampler *sampler, const struct hr_job *job, const struct effective_limits *effective,
                 struct probe *probe, struct journal *journal) {
    *sampler = (struct sampler){
        .probe = probe, .journal = journal, .effective = *effective, .start_sec = clock_monotonic_sec()};
    gethostname(sampler->host, sizeof sampler->host - 1);
    double gpus = floor(hr_job_number(job, HR_ATTR_GPUS) / MAX(hr_job_number(job, HR_ATTR_NODES), 1));
    probe->gpus.given = gpus_given(effective->form.gpus > 0 ? effective->form.gpus : gpus);
    probe->reuse.input_bytes = job->input_bytes;
    probe->reuse.sees_every_end = probe->tree.root == getpid();
    sampler->predictor = hr_predictor_create();
    sampler->tracker =
        sampler->predictor ? hr_tracker_create(sampler->predictor, job, &effective->limits) : NULL;
    return sampler->tracker ? 0 : -ENOMEM;
}

void sampler_destroy(struct sampler *sampler) {
    if (sampler->tracker)
        hr_tracker_destroy(sampler->tracker);
    if (sampler->predictor)
        hr_predictor_destroy(sampler->predictor);
    output_probe_destroy(&sampler->output);
    backoff_close(&sampler->backoff);
    sampler->tracker = NULL;
    sampler->predictor = NULL;
}

void sampler_find_shared_limits(struct sampler *sampler, const struct cgroup_place *own) {
    backoff_open(&sampler->backoff, own);
    sampler->group_oom = group_oom_find(own, sampler->oom_cgroup);
}

double sampler_elapsed_sec(const struct sampler *sampler) {
    double now_sec = sampler->paused_since_sec > 0 ? sampler->paused_since_sec : clock_monotonic_sec();
    return MAX(now_sec - sampler->start_sec - sampler->stopped_sec - sampler->probe->reading.held_sec,
               sampler->sampled_sec);
}

void sampler_update_limit(struct sampler *sampler, enum hr_resource resource) {
    effective_limits_update(&sampler->effective, resource);
    hr_tracker_set_limits(sampler->tracker, &sampler->effective.limits);
}

/* The scheduler's clock does not stop with the job, so in the job's own time its deadline creeps closer. */
static void follow_deadline(struct sampler *sampler) {
    double *batch_sec = &sampler->effective.of[HR_TIME].batch;
    double left_sec = sampler->deadline_sec - clock_monotonic_sec();
    double limit_sec = sampler->deadline_sec > 0 ? MAX(sampler_elapsed_sec(sampler) + left_sec, 0.001) : 0;
    if (fabs(limit_sec - *batch_sec) < 0.05 && (limit_sec > 0) == (*batch_sec > 0))
        return;
    *batch_sec = limit_sec;
    sampler_update_limit(sampler, HR_TIME);
}

void sampler_set_deadline(struct sampler *sampler, double left_sec) {
    sampler->deadline_sec = isinf(left_sec) ? 0 : MAX(clock_monotonic_sec() + left_sec, sampler->start_sec);
    follow_deadline(sampler);
}

struct event sampler_event(const struct sampler *sampler, const char *kind, const char *reason) {
    return (struct event){.t_sec = sampler_elapsed_sec(sampler),
                          .kind = kind,
                          .reason = reason,
                          .need_bytes = sampler->probe->reading.need_bytes,
                          .similar_runs = sampler->forecast.similar_runs};
}

void sampler_note(struct sampler *sampler, enum volume volume, const char *kind, const char *format, ...) {
    char reason[JOURNAL_REASON_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    struct event event = sampler_event(sampler, kind, reason);
    journal_add(sampler->journal, volume, &event);
}

/* A raise is printed if it takes the job past the user's request, and well past the last raise that was
 * printed. */
static enum volume choose_volume(struct sampler *sampler, const struct hr_change *change) {
    if (change->action == HR_LOWER)
        return VOLUME_SILENT;
    if (change->action != HR_RAISE || change->resource != HR_MEMORY)
        return VOLUME_NORMAL;
    double request_bytes = (double)sampler->effective.limits.request_bytes;
    if (request_bytes == 0 || change->to <= MAX(request_bytes, sampler->told_bytes * 1.2))
        return VOLUME_SILENT;
    sampler->told_bytes = change->to;
    return VOLUME_NORMAL;
}

bool sampler_is_sure_of_warning(const struct sampler *sampler, enum hr_resource resource) {
    return sampler->is_warned[resource] && !(resource == HR_TIME && sampler->forecast.progress_total > 0);
}

#define WARNING_KIND(constant, name, ...) name "_warning",

const char *sampler_warning_kind(enum hr_resource resource) {
    static const char *const kinds[] = {HR_RESOURCES(WARNING_KIND)};
    return kinds[resource];
}

static void tell_change(struct sampler *sampler, const struct hr_change *change) {
    static const char *const kinds[] = {
        [HR_RAISE] = "raise", [HR_LOWER] = "lower", [HR_WITHDRAW] = "withdraw"};
    const struct effective_limits *effective = &sampler->effective;
    bool is_grant = change->action == HR_RAISE || change->action == HR_LOWER;
    if (!is_grant)
        sampler->is_warned[change->resource] = change->action == HR_WARN;
    if (is_grant && change->resource == HR_TIME && effective->on_overrun != OVERRUN_EXTEND &&
        effective->action >= ACTION_WARN) {
        if (change->from == effective->limits.request_sec)
            sampler_note(sampler, VOLUME_NORMAL, "time_warning",
                         "likely to pass the %s of --time, which the policy does not extend",
                         duration_format(change->from).text);
        return;
    }
    if (effective->action < (is_grant ? ACTION_ADAPT : ACTION_WARN))
        return;
    struct line line = message_for_change(sampler, change);
    if (sampler->is_one_of_several && change->resource != HR_TIME) {
        struct line unnamed = line;
        TEXT_SET(line.text, "on %s: %s", sampler->host, unnamed.text);
    }
    struct event event = sampler_event(
        sampler, change->action == HR_WARN ? sampler_warning_kind(change->resource) : kinds[change->action],
        line.text);
    event.resource = hr_resource_describe(change->resource)->name;
    event.from = change->from;
    event.to = change->to;
    event.chance = change->chance;
    journal_add(sampler->journal, choose_volume(sampler, change), &event);
}

/* A time warning advises a new limit, which must not be above the site's own. So it waits a little for the
 * scheduler to give that limit. A warning that is withdrawn meanwhile is never printed. */
static bool keep_waiting(struct sampler *sampler, const struct hr_change *change) {
    bool warns = change->action == HR_WARN;
    bool waits =
        sampler->has_waiting_warning || (warns && clock_monotonic_sec() < sampler->site_limit_due_sec);
    if (!waits || change->resource != HR_TIME || (!warns && change->action != HR_WITHDRAW))
        return false;
    sampler->waiting_warning = *change;
    sampler->has_waiting_warning = sampler->is_warned[HR_TIME] = warns;
    return true;
}

static void tell_waiting_warning(struct sampler *sampler) {
    if (sampler->has_waiting_warning)
        tell_change(sampler, &sampler->waiting_warning);
    sampler->has_waiting_warning = false;
}

static void tell_decision(struct sampler *sampler, const struct hr_decision *decision) {
    if (sampler->probe->reading.pressure.held)
        sampler_note(sampler, VOLUME_SILENT, "hold",
                     "slowed at %s, which is all the memory that other jobs leave free",
                     size_format((double)sampler->probe->soft_limit_bytes).text);
    for (size_t i = 0; i < decision->change_count; i++)
        if (!keep_waiting(sampler, &decision->changes[i]))
            tell_change(sampler, &decision->changes[i]);
    if (clock_monotonic_sec() >= sampler->site_limit_due_sec)
        tell_waiting_warning(sampler);
}

bool sampler_tell_forecast(struct sampler *sampler, enum volume if_doomed) {
    hr_tracker_forecast(sampler->tracker, &sampler->forecast);
    struct hr_limits limits = sampler->effective.limits;
    limits.ceiling_sec =
        MAX(limits.ceiling_sec, effective_limits_stated(&sampler->effective, HR_TIME, limits.ceiling_sec));
    struct assessment assessment = assessment_of(&sampler->forecast, &limits);
    if (!sampler->has_told_forecast && assessment.kind != ASSESSMENT_UNKNOWN &&
        sampler->effective.action >= ACTION_WARN)
        journal_say(sampler->journal, assessment.kind == ASSESSMENT_DOOMED ? if_doomed : VOLUME_NORMAL,
                    "%s%s%s", assessment.expectation, *assessment.judgement ? "; " : "",
                    assessment.judgement);
    sampler->has_told_forecast = true;
    return assessment.kind == ASSESSMENT_DOOMED;
}

static double measure_cores(struct sampler *sampler, const struct reading *reading, double now_sec) {
    double span_sec = now_sec - sampler->cpu_mark_at_sec;
    if (!reading->cpu_is_fresh || span_sec < LEAST_CPU_SPAN_SEC)
        return NAN;
    double cores = MAX(reading->cpu_sec - sampler->cpu_mark_sec, 0) / span_sec;
    sampler->cores = cores;
    sampler->cpu_mark_sec = reading->cpu_sec;
    sampler->cpu_mark_at_sec = now_sec;
    return cores;
}

/* Once the machine proves to have GPUs, the number that the job was given becomes its request. The warning of
 * idle GPUs goes by that. */
static void follow_gpus(struct sampler *sampler, const struct reading *reading) {
    struct gpus *gpus = &sampler->probe->gpus;
    const struct resource_limits *memory = &sampler->effective.of[HR_MEMORY];
    double shared_bytes = memory->cgroup > 0 ? memory->cgroup : memory->batch;
    gpus->room_bytes = shared_bytes > 0 ? MAX(shared_bytes - (double)reading->need_bytes, 1) : 0;
    if (gpus->has_devices && gpus->given != hr_limits_request(&sampler->effective.asked, HR_GPU)) {
        hr_limits_set_request(&sampler->effective.asked, HR_GPU, gpus->given);
        sampler_update_limit(sampler, HR_GPU);
    }
    const char *gap = sampler->has_told_gpu_gap ? NULL : message_for_gpu_gap(gpus);
    if (gap)
        sampler_note(sampler, sampler->effective.action >= ACTION_WARN ? VOLUME_NORMAL : VOLUME_SILENT,
                     "gpu_unseen", "%s", gap);
    sampler->has_told_gpu_gap |= gap != NULL;
}

static void follow_stall(struct sampler *sampler, const struct reading *reading) {
    const struct probe *probe = sampler->probe;
    struct stall_sample now = {sampler->sampled_sec, reading->cpu_sec, reading->cache_bytes,
                               probe->last.has_refaults, reading->refaulted_bytes};
    if (probe->scope == SCOPE_TREE || sampler->is_stalled ||
        !stall_follow(&sampler->stall, now, &probe->reuse))
        return;
    sampler->is_stalled = true;
    sampler->stall = (struct stall){0};
    sampler->stalled_bytes = reading->need_bytes + reading->cache_bytes;
    sampler_note(sampler, sampler->effective.action >= ACTION_WARN ? VOLUME_NORMAL : VOLUME_SILENT, "stall",
                 "%s",
                 message_for_stall(&sampler->effective, sampler->stalled_bytes, reading->cache_bytes).text);
}

static void observe(struct sampler *sampler, const struct reading *reading, double now_sec,
                    uint64_t need_bytes) {
    sampler->cache_peak_bytes = MAX(sampler->cache_peak_bytes, reading->cache_bytes);
    sampler->last_need_bytes = reading->need_bytes;
    output_probe_read(&sampler->output, sampler->probe, now_sec, sampler->tracker);
    sampler->sampled_sec = MAX(now_sec, sampler->sampled_sec + 1e-6);
    hr_tracker_observe(sampler->tracker,
                       &(struct hr_sample){sampler->sampled_sec, need_bytes,
                                           measure_cores(sampler, reading, now_sec), reading->io.read_bytes});
    for (const struct use *use = reading->uses; use < reading->uses + reading->use_count; use++) {
        double *machine = &sampler->effective.of[use->resource].machine;
        hr_tracker_observe_use(sampler->tracker, use->resource, use->device, use->value);
        if (use->capacity > 0 && fabs(use->capacity - *machine) > CAPACITY_NOISE * *machine) {
            *machine = use->capacity;
            sampler_update_limit(sampler, use->resource);
        }
    }
    follow_gpus(sampler, reading);
    follow_stall(sampler, reading);
}

static double choose_wait_sec(struct sampler *sampler, const struct reading *reading, double cost_sec) {
    const struct effective_limits *effective = &sampler->effective;
    bool has_kernel_limit = sampler->probe->control_fds[CONTROL_MEMORY] >= 0;
    struct interval_inputs inputs = {
        .elapsed_sec = sampler->sampled_sec,
        .need_bytes = (double)reading->need_bytes,
        .cache_bytes = (double)reading->cache_bytes,
        .grant_bytes = (double)sampler->grant.memory_bytes,
        .ceiling_bytes = effective->of[HR_MEMORY].least.value,
        .is_only_limit =
            !has_kernel_limit && effective->of[HR_MEMORY].own.value == effective->of[HR_MEMORY].least.value,
        .kernel_wakes = has_kernel_limit,
        .processes = sampler->probe->scope == SCOPE_TREE ? sampler->probe->walked.processes : 0,
        .file_wait_sec = sampler->probe->reuse.wait_sec,
        .stall_wait_sec = stall_wait_sec(&sampler->stall),
        .cost_sec = cost_sec};
    double wait_sec = interval_next_sec(&sampler->interval, &inputs);
    if (sampler->probe->wake_tries > 0)
        return WAKE_RETRY_SEC;
    if (sampler->fixed_interval_sec > 0)
        return sampler->fixed_interval_sec;
    /* An extension should come before the time granted is up. */
    double granted_sec = sampler->grant.time_sec - sampler->sampled_sec;
    return granted_sec > 0 ? MIN(wait_sec, MAX(granted_sec / 2, 0.05)) : wait_sec;
}

bool sampler_postpones(struct sampler *sampler) {
    double now_sec = clock_monotonic_sec(), delay_sec = backoff_delay_sec(&sampler->backoff, now_sec);
    if (delay_sec > 0)
        sampler->due_sec = now_sec + delay_sec;
    return delay_sec > 0;
}

void sampler_step(struct sampler *sampler) {
    double cost_sec = -clock_thread_sec();
    const struct reading *reading = probe_sample(sampler->probe, false);
    cost_sec += clock_thread_sec();
    follow_deadline(sampler);
    if (sampler->paused_since_sec == 0) {
        observe(sampler, reading, sampler_elapsed_sec(sampler), reading->recent_peak_bytes);
        sampler_decide(sampler);
    }
    sampler->due_sec = clock_monotonic_sec() + choose_wait_sec(sampler, reading, cost_sec);
}

/* The job may be waiting for the decision, so it is applied before any message is written. */
void sampler_decide(struct sampler *sampler) {
    struct hr_pressure *pressure = &sampler->probe->reading.pressure;
    struct hr_decision decision;
    hr_tracker_forecast(sampler->tracker, &sampler->forecast);
    hr_tracker_decide(sampler->tracker, &sampler->forecast, pressure, &decision);
    sampler->grant = decision.grant;
    if (sampler->applies_grants && sampler->paused_since_sec == 0)
        soft_limits_apply(sampler->probe, &sampler->grant);
    tell_decision(sampler, &decision);
    *pressure = (struct hr_pressure){0};
}

void sampler_finish(struct sampler *sampler) {
    tell_waiting_warning(sampler);
    double now_sec = sampler_elapsed_sec(sampler);
    const struct reading *reading = probe_sample(sampler->probe, true);
    sampler->output.has_ended = true;
    /* The job has freed its memory by now, so the sample before stands for what it needed at its end. */
    observe(sampler, reading, now_sec, MAX(reading->recent_peak_bytes, sampler->last_need_bytes));
}

/* Utilisation that is known for only a part of the run would mislead. */
static void drop_partial_series(struct sampler *sampler, struct hr_run *run) {
    size_t count = 0;
    for (const struct hr_series *series = run->series; series < run->series + run->series_count; series++)
        if (series->resource != HR_GPU && series->resource != HR_GPU_TIME)
            sampler->kept_series[count++] = *series;
    run->series = sampler->kept_series;
    run->series_count = count;
}

/* A job that stalled wanted more memory than it had. Unless its files show that it wanted still more, it is
 * taken to want twice as much. */
static void record_cache(const struct sampler *sampler, struct hr_run *run) {
    struct reuse_figure reuse = probe_reuse(sampler->probe);
    if (sampler->is_stalled) {
        struct file_totals files = file_use_totals(&sampler->probe->reuse.files);
        reuse.bytes = MAX(files.reread_bytes + files.mapped_bytes,
                          counter_less(2 * sampler->stalled_bytes, run->peak_bytes));
        reuse.bytes = MAX(reuse.bytes, sampler->cache_peak_bytes);
    }
    run->cache_peak_bytes = sampler->cache_peak_bytes;
    run->reused_bytes = (float)(ceil((double)reuse.bytes / MIB) * MIB);
    run->reuse_is_measured = reuse.is_measured || sampler->is_stalled;
    run->is_stalled = sampler->is_stalled;
}

void sampler_record(struct sampler *sampler, struct record *record) {
    const struct reading *reading = &sampler->probe->reading;
    struct hr_neighbour neighbours[RECORD_MAX_NEIGHBOURS];
    hr_tracker_run(sampler->tracker, &record->run);
    if (sampler->probe->gpus.lacks_busy)
        drop_partial_series(sampler, &record->run);
    record->run.job.start_sec = sampler->journal->job->start_sec;
    record->run.runtime_sec = sampler->sampled_sec;
    record->run.peak_bytes = reading->peak_bytes;
    record->run.cpu_sec = reading->cpu_sec;
    if (record->run.job.requested_sec == 0)
        record->run.job.requested_sec = sampler->effective.of[HR_TIME].least.value;
    /* With --mem=0 a job asks for whatever its node has, and no variable says how much that is. */
    const struct resource_limits *memory = &sampler->effective.of[HR_MEMORY];
    if (record->run.job.requested_bytes == 0 && sampler->effective.system)
        record->run.job.requested_bytes = (uint64_t)(memory->batch > 0 ? memory->batch : memory->cgroup);
    record->run.host = sampler->host;
    record->limits = sampler->effective.limits;
    if (effective_limits_is_machine(&sampler->effective, HR_MEMORY))
        record->limits.ceiling_bytes = 0;
    record->peak_is_estimate = reading->peak_is_estimate;
    record_cache(sampler, &record->run);
    record->kernel_peak_bytes = reading->kernel_peak_bytes;
    record->read_bytes = reading->io.read_bytes;
    record->written_bytes = reading->io.written_bytes;
    record->stopped_sec = sampler->stopped_sec;
    record->held_sec = reading->held_sec;
    record->events = sampler->journal->events;
    record->event_count = sampler->journal->count;
    size_t count = hr_tracker_neighbours(sampler->tracker, neighbours, COUNT_OF(neighbours));
    for (size_t i = 0; i < COUNT_OF(neighbours); i++)
        record->neighbours[i] = i < count ? neighbours[i].id : NULL;
    group_oom_update(&sampler->group_oom);
    record->progress = (struct progress){.supervisor = getpid(),
                                         .updated_sec = clock_epoch_sec(),
                                         .need_bytes = reading->need_bytes,
                                         .grant = sampler->grant,
                                         .forecast = sampler->forecast,
                                         .paused = sampler->paused_since_sec > 0,
                                         .group_oom = sampler->group_oom};
}
