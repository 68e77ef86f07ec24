#include "report/usage.h"

#include "history/record.h"
#include <headroom/requests.h>
#include <math.h>

const struct allocation_row allocation_rows[] = {
    {"core", "core-hours", HOUR_SEC}, {"byte", "GiB-hours", HOUR_SEC *GIB}, {"gpu", "GPU-hours", HOUR_SEC}};

bool run_is_measured_whole(const struct hr_run *run) {
    return run->status == HR_COMPLETED && run->missing_count == 0 && !run->is_stalled;
}

/* The peak with the reused file cache. Where the reuse was not measured, it counts only up to the request. */
static double wanted_bytes(const struct record *record) {
    const struct hr_run *run = &record->run;
    double peak_bytes = (double)run->peak_bytes, bytes = peak_bytes > 0 ? peak_bytes + run->reused_bytes : 0;
    return run->reuse_is_measured ? bytes : fmax(peak_bytes, fmin(bytes, outcome_requested_bytes(record)));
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
    double held_sec = run->runtime_sec + record->held_sec, node_sec = run_node_count(run) * held_sec;
    double asked = outcome_requested_bytes(record) * node_sec;
    double used = fmax((double)run->peak_bytes * node_sec, fmin(wanted_bytes(record) * node_sec, asked));
    double cpus = outcome_requested_cpus(record), busy_sec = gpu_busy_sec(record);
    bool is_whole = run->missing_count == 0, is_oom = run->status == HR_OOM;
    struct usage usage = {
        {[TOTAL_RUNS] = 1, [TOTAL_RUNTIME_SEC] = run->runtime_sec, [TOTAL_CPU_SEC] = run->cpu_sec},
        {allocated_of(cpus * held_sec, run->cpu_sec, is_whole && (run->cpu_sec > 0 || record->mode)),
         allocated_of(asked, is_oom ? asked : used, is_oom || (is_whole && used > 0)),
         allocated_of(gpu_count(record) * held_sec, busy_sec, is_whole && !isnan(busy_sec))},
        (double)run->peak_bytes,
        wanted_bytes(record)};
    usage.totals[outcome_is_eviction(record) ? TOTAL_EVICTED : (int)run->status] = 1;
    if (is_whole)
        set_pair(&usage, USED_CORE_SEC, run->cpu_sec, cpus * run->runtime_sec);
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
    sum->wanted_bytes = fmax(sum->wanted_bytes, usage->wanted_bytes);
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

/* The highest that a limit was raised to while the job ran, or 0. */
static double raised_to(const struct record *record, enum hr_resource resource, const struct event **first) {
    double most = 0;
    for (const struct event *event = record->events; event < record->events + record->event_count; event++) {
        if ((text_is(event->kind, "rescue") || text_is(event->kind, "top_up")) &&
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

/* A lowered request that was raised again counts at its raised size for the whole run. An attempt that was
 * cut short counts against the saving. A booked job keeps its user's limits, so it can lose only waiting
 * time. */
void saving_add_resized(struct saving *saving, const struct record *record) {
    const struct hr_run *run = &record->run;
    const struct hr_request owners = hr_job_owner_request(&run->job),
                            set = {run->job.requested_bytes, run->job.requested_sec};
    double saved[HR_SIZED_RESOURCES] = {0};
    bool is_changed = false, is_kept = false, is_lost = record_has_event(record, "requeue");
    bool is_booked = record_has_event(record, "book");
    for (enum hr_resource i = 0; i < HR_SIZED_RESOURCES; i++) {
        const struct event *first;
        double owner = hr_request_get(&owners, i), request = hr_request_get(&set, i);
        if (request == 0 || request == owner)
            continue;
        double held = fmax(request, fmin(raised_to(record, i, &first), owner));
        held = is_booked ? fmax(held, fmin(hr_run_use(run, i), owner)) : held;
        saved[i] = owner - held;
        is_changed = true;
        is_lost |= !is_booked && held < owner && run->status == ceiling_status(i);
        is_kept |= request > owner && run->status == HR_COMPLETED && hr_run_use(run, i) > owner;
    }
    if (!is_changed)
        return;
    saving->runs++;
    saving->booked_runs += is_booked;
    saving->topped_up_runs += record_has_event(record, "top_up");
    saving->held_core_sec += is_booked ? fmax(run->job.cpus, 1) * record->held_sec : 0;
    saving->byte_sec +=
        (is_lost ? -(double)set.memory_bytes : saved[HR_MEMORY]) * run_node_count(run) * run->runtime_sec;
    saving->sec += is_lost ? -set.time_sec : saved[HR_TIME];
    add_work(&saving->kept_runs, &saving->kept_core_sec, run, is_kept);
    add_work(&saving->lost_runs, &saving->lost_core_sec, run, is_lost);
}

/* A raise counts as a rescue only above what the user asked for. Below that it undoes a lowering. */
void saving_add_rescued(struct saving *saving, const struct record *record) {
    const struct hr_run *run = &record->run;
    static const enum hr_attribute_index owners[HR_SIZED_RESOURCES] = {
        [HR_MEMORY] = HR_ATTR_OWNER_MEMORY, [HR_TIME] = HR_ATTR_OWNER_TIME};
    bool is_rescued = false, is_kept = false;
    for (enum hr_resource i = 0; i < HR_SIZED_RESOURCES && record->event_count > 0; i++) {
        const struct event *first = NULL;
        double to = raised_to(record, i, &first);
        double from = first ? fmax(first->from, hr_job_number(&run->job, owners[i])) : 0;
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
