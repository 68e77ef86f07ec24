/* The forecast for a job on one allocation, and how allocations compare. */
#pragma once

#include "estimate/lookup.h"
#include "job/assessment.h"
#include <headroom/requests.h>

#define ESTIMATE_MAX_RUNS 12
#define ESTIMATE_MAX_EFFECTS 12

struct weighted_run {
    const struct hr_run *run; /* the lookup's */
    double weight;
};

struct estimate {
    struct job_shape shape;
    double node_cpus;                          /* those on the fullest node */
    const char *node;                          /* may be NULL */
    struct hr_forecast forecast;               /* all zero without similar runs */
    struct hr_range rough[HR_SIZED_RESOURCES]; /* without them, what other jobs suggest; else all zero */
    struct hr_request recommended;
    struct assessment verdict;
    double idle_cpus;                                  /* from estimate_find_idle */
    struct weighted_run neighbours[ESTIMATE_MAX_RUNS]; /* the heaviest first */
    size_t neighbour_count;
    struct hr_effect effects[ESTIMATE_MAX_EFFECTS];
    size_t effect_count;
    bool last_paying;     /* on this node type, the next CPU count is not worth having */
    bool gain_is_unknown; /* of more CPUs than these */
};

/* The lookup's job on so many nodes, and with so many CPUs in all. Either may be 0 for the job's own. More
 * nodes bring their own CPUs and tasks. */
struct estimate estimate_of(const struct lookup *lookup, double nodes, double cpus, const char *node);

/* Fills in all that follows `node`. */
int estimate_make(struct estimate *estimate, const struct lookup *lookup);

/* If half of the CPUs or more would be idle, says so and recommends fewer. */
void estimate_find_idle(struct estimate *estimate);

/* Marks where more CPUs stop paying, among estimates for one node type in rising order of CPUs. */
void estimates_compare(struct estimate *estimates, size_t count);

/* Whether a range is too wide to act on. */
bool range_is_vague(const struct hr_range *range);

/* The request to paste, for one node. */
struct hr_request estimate_request(const struct estimate *estimate, bool cpus_were_chosen);
