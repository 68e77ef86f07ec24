/* What many runs add up to: use against request, needs that have jumped, and how well the forecasts held. */
#pragma once

#include "report/groups.h"
#include "report/usage.h"

#define SUMMARY_WEEKS 106
#define WEEK_SEC (7 * 24 * HOUR_SEC)
#define SUMMARY_ERROR_BINS 1000 /* of one percent each */
#define SUMMARY_POINTS 400

/* A run's hours are spread over the weeks that it ran in. */
struct week {
    double start_sec; /* of its Monday */
    struct allocated allocated[ALLOCATION_KINDS];
};

/* A run keeps its earlier forecasts for the first two resources. Each is scored at the start and halfway. */
#define SCORED_RESOURCES (HR_TIME + 1)
#define SCORE_COUNT (2 * SCORED_RESOURCES)

struct score {
    enum hr_resource resource;
    bool is_halfway;
    size_t runs, covered; /* by the p90 */
    size_t errors[SUMMARY_ERROR_BINS];
    struct {
        double forecast, actual;
    } points[SUMMARY_POINTS]; /* the last to be added, in a ring */
};

enum warning_outcome { WARNING_RIGHT, WARNING_UNFOUNDED, WARNING_MISSED, WARNING_OUTCOME_COUNT };

struct summary {
    /* The caller may set these three. */
    bool by_name;            /* a job is one name of one user, not one kind of name */
    bool keeps_parameters;   /* only the page draws them */
    const char *history_gap; /* why runs may be absent from the history */

    struct usage total;
    double first_sec, last_sec;
    size_t running_count, unmeasured_counts[ALLOCATION_KINDS], unallocated_counts[ALLOCATION_KINDS];
    struct groups names, users, jobs, accounts, qos;
    struct groups idlest_users, idlest_jobs;
    uint64_t last_kind;               /* a hash of the user and kind of name of the run that was added last */
    struct week weeks[SUMMARY_WEEKS]; /* a ring, and once finished the first `week_count` in order */
    size_t week_count;
    double monday_sec; /* of any one week */
    struct saving resized, rescued;
    struct saving possible; /* had every request been set; the caller fills it in */
    size_t sampled_runs;    /* which that covers; 0 for all */
    double sampled_share;   /* of the memory asked for */
    struct score scores[SCORE_COUNT];
    size_t warnings[SCORED_RESOURCES][WARNING_OUTCOME_COUNT];
};

struct summary *summary_create(void);
void summary_destroy(struct summary **summary);

/* A record_visitor with the summary as its context, for runs in any order, with their events.
 * Running ones are left out. */
int summary_add(const struct record *record, void *context);

/* Finds the jumps and sums up names and users. Those are sorted by run time, jobs by unused memory, and the
 * other groups by what they left idle. */
int summary_finish(struct summary *summary);

/* These give NAN where nothing is known. */
double score_cover(const struct score *score);
double score_median_error(const struct score *score);
