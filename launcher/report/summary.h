/* What many runs add up to (summary.c): by job, name, user, account or QOS (groups.c), and what each job
 * needs (job_needs.c). */
#pragma once

#include "report/usage.h"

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

/* The runs of one job, which is one user's runs of one kind of name. Jobs are also summed by kind and by
 * user. For an account or a QOS, `kind` holds its name and `user` is empty. */
struct group {
    const char *user, *kind;
    uint64_t hash;    /* of those two */
    const char *name; /* the one that all its runs have, or else the kind */
    struct usage usage;
    double idle_share; /* the sum of its shares of all idle cores, memory and GPUs */
    bool is_sum;       /* of several jobs: it borrows the texts of one, and lacks the rest */
    struct hr_request last_request;
    double last_sec, longest_sec, most_cores;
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
    void *tree; /* finds the groups by their keys, and owns all that are no sums */
};

uint64_t group_hash(const char *user, const char *kind);

/* Adds a run's usage to its group, which is made if it is new. Any text may be NULL. NULL if memory runs out.
 */
struct group *groups_add(struct groups *groups, const char *user, const char *kind, const char *name,
                         const struct usage *usage);

/* Sums may borrow from their jobs, so release them first. */
void groups_release(struct groups *groups);

/* Orders for qsort. The first two are alphabetical, and the rest put the most first. */
typedef int group_order(const void *left, const void *right);
group_order group_by_kind, group_by_user, group_by_runtime, group_by_unused_memory, group_by_idle_share;

/* A list's order is no part of its value, so even a constant one may be sorted. */
void groups_sort(const struct groups *groups, group_order *order);

/* Makes one sum of each set of jobs that are equal in an order. */
int groups_sum(const struct groups *jobs, group_order *order, struct groups *sums);

/* Notes a run's request and use in its job. `with_parameters` is for group_driver. */
int group_note_run(struct group *job, const struct record *record, bool with_parameters);

/* After the last run: sorts the recent ones and looks for a jump. */
void group_finish(struct group *job);

/* What a job that asks for over twice its highest peak could ask for; else 0. */
double group_enough_bytes(const struct group *job);

/* What would have done for every run of a job, with a margin. 0 for what is not known, or was not enough. */
struct hr_request group_request(const struct group *job);

/* What a job's peak follows most closely, or DRIVER_COUNT if it follows nothing. */
enum driver group_driver(const struct group *job);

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

struct warning_counts {
    double right, unfounded, missed;
};

struct summary {
    /* The caller may set these three. */
    bool by_name;            /* a job is one name of one user, not one kind of name */
    bool keeps_parameters;   /* only the page draws them */
    const char *history_gap; /* why runs may be absent from the history */

    struct usage total;
    double first_sec, last_sec;
    size_t running_count, unmeasured_counts[ALLOCATION_KINDS], unallocated_counts[ALLOCATION_KINDS];
    struct groups names, users, jobs, accounts, qos;
    uint64_t last_kind;               /* a hash of the user and kind of name of the run that was added last */
    struct week weeks[SUMMARY_WEEKS]; /* a ring, and once finished the first `week_count` in order */
    size_t week_count;
    double monday_sec; /* of any one week */
    struct saving resized, rescued;
    struct saving possible; /* had every request been set; the caller fills it in */
    size_t sampled_runs;    /* which that covers; 0 for all */
    double sampled_share;   /* of the memory asked for */
    struct score scores[SCORE_COUNT];
    struct warning_counts warnings[SCORED_RESOURCES];
};

struct summary *summary_create(void);
void summary_destroy(struct summary **summary);

/* A record_visitor with the summary as its context, for runs in any order, with their events.
 * Running ones are left out. */
int summary_add(const struct record *record, void *context);

/* After the last run: finds the jumps, and sums up names and users. */
int summary_finish(struct summary *summary);

double score_median_error(const struct score *score); /* NAN without runs */
