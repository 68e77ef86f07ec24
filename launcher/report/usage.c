#include "report/usage.h"

#include "history/gpu_use.h"
#include <headroom/requests.h>
#include <math.h>

const struct allocation_row allocation_rows[] = {
    {"core", "core-hours", HOUR_SEC}, {"byte", "GiB-hours", HOUR_SEC *GIB}, {"gpu", "GPU-hours", HOUR_SEC}};

bool run_is_measured_whole(const struct hr_run *run) {
    return run->status == HR_COMPLETED && run->missing_count == 0;
}

static double node_count(const struct hr_run *run) {
    return fmax(fmax(hr_job_number(&run->job, HR_ATTR_NODES), run->node_count), 1);
}

static void set_pair(struct usage *usage, enum total total, double used, double asked) {
    usage->totals[total] = used > 0 && asked > 0 ? used : 0;
    usage->totals[total + 1] = used > 0 && asked > 0 ? asked : 0;
}

static struct allocated allocated_of(double all, double used, bool is_known) {
    return (struct allocated){all, is_known ? all : 0, is_known ? fmax(all - used, 0) : 0};
}

/* Every node is taken to be as full as the fullest, and a job that ran out of memory left none idle. */
struct usage usage_of(const struct record *record) {
    const struct hr_run *run = &record->run;
    double held_sec = run->runtime_sec + record->held_sec, node_sec = node_count(run) * held_sec;
    double asked = outcome_requested_bytes(record) * node_sec, used = (double)run->peak_bytes * node_sec;
    double busy_sec = gpu_busy_sec(record);
    bool is_whole = run->missing_count == 0, is_oom = run->status == HR_OOM;
    struct usage usage = {
        {[TOTAL_RUNS] = 1, [TOTAL_RUNTIME_SEC] = run->runtime_sec, [TOTAL_CPU_SEC] = run->cpu_sec},
        {allocated_of(run->job.cpus * held_sec, run->cpu_sec, is_whole && (run->cpu_sec > 0 || record->mode)),
         allocated_of(asked, is_oom ? asked : used, is_oom || (is_whole && used > 0)),
         allocated_of(gpu_count(record) * held_sec, busy_sec, is_whole && !isnan(busy_sec))},
        (double)run->peak_bytes};
    usage.totals[outcome_is_eviction(record) ? TOTAL_EVICTED : (int)run->status] = 1;
    if (is_whole)
        set_pair(&usage, USED_CORE_SEC, run->cpu_sec, run->job.cpus * run->runtime_sec);
    if (run_is_measured_whole(run)) {
        set_pair(&usage, USED_BYTE_SEC, used, asked);
        set_pair(&usage, USED_SEC, run->runtime_sec, run->job.requested_sec);
    }
    return usage;
}

void allocated_add(struct allocated *sums, const struct allocated *parts, double share) {
    for (size_t i = 0; i < ALLOCATION_KINDS; i++) {
        sums[i].all += share * parts[i].all;
        sums[i].measured += share * parts[i].measured;
        sums[i].idle += share * parts[i].idle;
    }
}

void usage_add(struct usage *sum, const struct usage *usage) {
    for (size_t i = 0; i < TOTAL_COUNT; i++)
        sum->totals[i] += usage->totals[i];
    allocated_add(sum->allocated, usage->allocated, 1);
    sum->peak_bytes = fmax(sum->peak_bytes, usage->peak_bytes);
}

double share_of(double part, double whole) {
    return whole > 0 ? part / whole : NAN;
}

double usage_share(const struct usage *usage, enum total used) {
    return share_of(usage->totals[used], usage->totals[used + 1]);
}

double usage_unused_byte_sec(const struct usage *usage) {
    return fmax(usage->totals[ASKED_BYTE_SEC] - usage->totals[USED_BYTE_SEC], 0);
}

static bool has_event(const struct record *record, const char *kind) {
    for (size_t i = 0; i < record->event_count; i++)
        if (text_is(record->events[i].kind, kind))
            return true;
    return false;
}

/* The highest that a limit was raised to while the job ran, or 0. */
static double raised_to(const struct record *record, enum hr_resource resource, const struct event **first) {
    double most = 0;
    for (const struct event *event = record->events; event < record->events + record->event_count; event++) {
        if (text_is(event->kind, "rescue") &&
            text_is(event->resource, hr_resource_describe(resource)->name)) {
            *first = most == 0 ? event : *first;
            most = fmax(most, event->to);
        }
    }
    return most;
}

static void add_work(double *runs, double *core_sec, const struct hr_run *run, bool counts) {
    *runs += counts;
    *core_sec += counts ? fmax(run->job.cpus, 1) * run->runtime_sec : 0;
}

/* A request that was given back counts as if the job had had it throughout. A lost try saved nothing. */
void saving_add_resized(struct saving *saving, const struct record *record) {
    const struct hr_run *run = &record->run;
    const struct hr_request owners = hr_job_owner_request(&run->job),
                            set = {run->job.requested_bytes, run->job.requested_sec};
    double saved[HR_SIZED_RESOURCES] = {0};
    bool is_changed = false, is_kept = false, is_lost = has_event(record, "requeue");
    for (enum hr_resource i = 0; i < HR_SIZED_RESOURCES; i++) {
        const struct event *first;
        double owner = hr_request_get(&owners, i), request = hr_request_get(&set, i);
        double held = fmax(request, fmin(raised_to(record, i, &first), owner));
        if (request == 0 || request == owner)
            continue;
        saved[i] = owner - held;
        is_changed = true;
        is_lost |= held < owner && run->status == ceiling_status(i);
        is_kept |= request > owner && run->status == HR_COMPLETED && hr_run_use(run, i) > owner;
    }
    if (!is_changed)
        return;
    saving->runs++;
    saving->byte_sec +=
        (is_lost ? -(double)set.memory_bytes : saved[HR_MEMORY]) * node_count(run) * run->runtime_sec;
    saving->sec += is_lost ? -set.time_sec : saved[HR_TIME];
    add_work(&saving->kept_runs, &saving->kept_core_sec, run, is_kept);
    add_work(&saving->lost_runs, &saving->lost_core_sec, run, is_lost);
}

/* Up to the owner's request, a raise only gives back what was taken. */
void saving_add_rescued(struct saving *saving, const struct record *record) {
    const struct hr_run *run = &record->run;
    bool is_rescued = false, is_kept = false;
    for (enum hr_resource i = 0; i < HR_SIZED_RESOURCES && record->event_count > 0; i++) {
        const struct event *first = NULL;
        double to = raised_to(record, i, &first);
        double from = first ? fmax(first->from, hr_job_number(&run->job, i == HR_MEMORY ? HR_ATTR_OWNER_MEMORY
                                                                                        : HR_ATTR_OWNER_TIME))
                            : 0;
        if (!first || to <= from)
            continue;
        is_rescued = true;
        is_kept |= run->status == HR_COMPLETED && hr_run_use(run, i) > from;
        if (i == HR_MEMORY)
            saving->byte_sec -= (to - from) * fmax(run->runtime_sec - first->t_sec, 0);
        else
            saving->sec -= to - from;
    }
    saving->runs += is_rescued;
    add_work(&saving->kept_runs, &saving->kept_core_sec, run, is_kept);
    add_work(&saving->lost_runs, &saving->lost_core_sec, run,
             is_rescued && (run->status == HR_OOM || run->status == HR_TIMEOUT));
}
