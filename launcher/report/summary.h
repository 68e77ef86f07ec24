/* What many runs add up to: use against request, needs that have jumped, and how well the forecasts held. */
#pragma once

#include "report/usage.h"
#include <headroom/predictor.h>

#define SUMMARY_RECENT_RUNS 256
#define SUMMARY_WEEKS 106
#define WEEK_SEC (7 * 24 * HOUR_SEC)
#define SUMMARY_ERROR_BINS 1000 /* of one percent each */
#define SUMMARY_POINTS 400

/* The latest runs of a job need markedly more than those before them. */
struct jump {
    size_t runs; /* 0 if there is no jump */
    double since_sec;
    double before_bytes, after_bytes; /* medians */
    double input_ratio;               /* NAN if not known */
};

/* What a peak may depend on. The rest are a job's first numeric parameters. */
enum driver {
    DRIVER_INPUT,
    DRIVER_CPUS,
    DRIVER_NUMBER,
    DRIVER_RUNTIME,
    DRIVER_PARAMETER,
    DRIVER_COUNT = DRIVER_PARAMETER + 4
};

struct recent_run {
    double start_sec;
    float peak_bytes, request_bytes;
    float drivers[DRIVER_COUNT]; /* 0 where not known */
};

/* The runs of a job, which is one kind of name of one user; of all jobs with its kind or its user; or of an
 * account or a QOS, which is then the kind. */
struct group {
    const char *user, *kind;
    uint64_t hash;    /* of those two */
    const char *name; /* the one that all its runs have, or else the kind */
    struct usage usage;
    double idle_share; /* the sum of its shares of all idle cores, memory and GPUs */
    bool is_sum;       /* of several jobs: it borrows the texts of one, and lacks the rest */
    double last_sec, last_request_bytes, last_request_sec, last_cpus, longest_sec, most_cores;
    struct recent_run *recent; /* the latest, and oldest first once finished */
    size_t recent_count;
    double recent_since_sec;
    char (*parameters)[HR_PARAMETER_NAME_SIZE]; /* NULL, or the name of each parameter among the drivers */
    struct jump jump;
    char *drawable_id; /* of the latest run with a curve */
    double drawable_sec;
};

struct groups {
    struct group **items;
    size_t count;
    struct group **slots; /* if it owns them: a hash table, at most half full */
    size_t slot_count;
};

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
    bool by_name;            /* like names are not one kind */
    bool keeps_parameters;   /* only the page draws them */
    const char *history_gap; /* why runs may be absent from the history */

    struct usage total;
    double first_sec, last_sec;
    size_t running_count, unmeasured_counts[ALLOCATION_KINDS], unallocated_counts[ALLOCATION_KINDS];
    struct groups names, users, jobs, accounts, qos;
    struct groups idlest_users, idlest_jobs;
    const struct group *last_job;     /* of the run that was added last */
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

/* What a job that asks for over twice its highest peak could ask for; else 0. */
double group_enough_bytes(const struct group *job);

/* What would have done for every run of a job, with a margin. 0 for what is not known, or was not enough. */
struct hr_request group_request(const struct group *job);

/* What a job's peak follows most closely, or DRIVER_COUNT if it follows nothing. */
enum driver group_driver(const struct group *job);
