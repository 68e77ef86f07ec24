#include "packing/timeline.h"
#include "model/array.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#define CPU_EPSILON 1e-6

static double step_start_sec(const struct hr_demand *demand, size_t step) {
    return step == 0 ? 0 : demand->length_sec * (double)step / HR_DEMAND_STEPS;
}

int hr_timeline_add(struct budget_timeline *timeline, const struct hr_demand *demand, double start_sec,
                    double least_bytes) {
    if (!ARRAY_RESERVE(timeline->moments, timeline->capacity, timeline->count + HR_DEMAND_STEPS + 1))
        return -ENOMEM;
    struct hr_amount before = {0};
    for (size_t step = 0; step <= HR_DEMAND_STEPS; step++) {
        double t_sec = fmax(start_sec + step_start_sec(demand, step), 0);
        struct hr_amount after = {0};
        if (step < HR_DEMAND_STEPS)
            after = (struct hr_amount){ceil(fmax(demand->bytes[step], least_bytes)), demand->cpus};
        if (isfinite(t_sec) && (after.bytes != before.bytes || after.cpus != before.cpus))
            timeline->moments[timeline->count++] =
                (struct timeline_step){t_sec, {after.bytes - before.bytes, after.cpus - before.cpus}};
        before = after;
    }
    timeline->is_summed = false;
    return 0;
}

void hr_timeline_release(struct budget_timeline *timeline) {
    free(timeline->moments);
}

static int by_time(const void *left, const void *right) {
    double a = ((const struct timeline_step *)left)->t_sec, b = ((const struct timeline_step *)right)->t_sec;
    return (a > b) - (a < b);
}

static void sum(struct budget_timeline *timeline) {
    if (timeline->is_summed || timeline->count == 0)
        return;
    struct timeline_step *moments = timeline->moments, *last = moments;
    qsort(moments, timeline->count, sizeof *moments, by_time);
    last->used = last->change;
    for (size_t i = 1; i < timeline->count; i++) {
        struct timeline_step next = moments[i];
        if (next.t_sec != last->t_sec) {
            last[1] = (struct timeline_step){next.t_sec, .used = last->used};
            last++;
        }
        last->change =
            (struct hr_amount){last->change.bytes + next.change.bytes, last->change.cpus + next.change.cpus};
        last->used =
            (struct hr_amount){last->used.bytes + next.change.bytes, last->used.cpus + next.change.cpus};
    }
    timeline->count = (size_t)(last - moments) + 1;
    timeline->is_summed = true;
}

static enum hr_wait_cause conflict_from(const struct budget_timeline *timeline, size_t first,
                                        const struct hr_demand *demand, double start_sec) {
    size_t step = 0;
    for (size_t i = first; i < timeline->count && timeline->moments[i].t_sec < start_sec + demand->length_sec;
         i++) {
        const struct timeline_step *moment = &timeline->moments[i];
        double end_sec = i + 1 < timeline->count ? moment[1].t_sec : INFINITY;
        if (end_sec <= start_sec)
            continue;
        while (step + 1 < HR_DEMAND_STEPS && start_sec + step_start_sec(demand, step + 1) <= moment->t_sec)
            step++;
        double bytes = demand->bytes[step];
        for (size_t s = step + 1; s < HR_DEMAND_STEPS && start_sec + step_start_sec(demand, s) < end_sec; s++)
            bytes = fmax(bytes, demand->bytes[s]);
        if (moment->used.bytes >= 1 && moment->used.bytes + bytes > timeline->budget.bytes)
            return HR_WAIT_MEMORY;
        if (moment->used.cpus > CPU_EPSILON &&
            moment->used.cpus + demand->cpus > timeline->budget.cpus + CPU_EPSILON)
            return HR_WAIT_CPUS;
    }
    return HR_WAIT_NONE;
}

enum hr_wait_cause hr_timeline_conflict(struct budget_timeline *timeline, const struct hr_demand *demand,
                                        double start_sec) {
    sum(timeline);
    return conflict_from(timeline, 0, demand, start_sec);
}

double hr_timeline_earliest(struct budget_timeline *timeline, const struct hr_demand *demand) {
    if (hr_timeline_conflict(timeline, demand, 0) == HR_WAIT_NONE)
        return 0;
    for (size_t i = 0; i < timeline->count; i++)
        if (conflict_from(timeline, i, demand, timeline->moments[i].t_sec) == HR_WAIT_NONE)
            return timeline->moments[i].t_sec;
    return INFINITY;
}
