#include "report/savings.h"

#include "report/usage.h"
#include <headroom/requests.h>
#include <math.h>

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

/* A request that was given back counts as if the job had had it throughout. A lost try saved nothing.
 * A booked job had its owner's limits, so it loses nothing but the time that it was held. */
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

/* Up to the owner's request, a raise only gives back what was taken. */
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
