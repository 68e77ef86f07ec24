/* What is promised of a budget from now on, as a step function of time. */
#pragma once

#include <headroom/pool.h>

struct timeline_step {
    double t_sec;
    struct hr_amount change;
    struct hr_amount used; /* from this moment to the next */
};

/* Starts as {budget}. */
struct budget_timeline {
    struct hr_amount budget;
    struct timeline_step *moments;
    size_t count, capacity;
    bool is_summed;
};

/* `start_sec` is negative for a demand that began earlier. Each step counts for at least `least_bytes`. */
int hr_timeline_add(struct budget_timeline *timeline, const struct hr_demand *demand, double start_sec,
                    double least_bytes);
void hr_timeline_release(struct budget_timeline *timeline);

/* Where nothing else is promised, anything fits: a job larger than the budget runs alone. */
enum hr_wait_cause hr_timeline_conflict(struct budget_timeline *timeline, const struct hr_demand *demand,
                                        double start_sec);

/* The first moment from which the demand fits; INFINITY if there is none. */
double hr_timeline_earliest(struct budget_timeline *timeline, const struct hr_demand *demand);
