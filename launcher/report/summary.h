/* What many runs add up to: use against request, needs that have jumped, and how well the forecasts held. */
#pragma once

#include "report/outcome.h"

#define SUMMARY_RECENT_RUNS 24
#define SUMMARY_ERROR_BINS 1000 /* of one percent each */
#define SUMMARY_POINTS 400

/* What is added up over runs. A USED total and the ASKED one after it cover the runs for which both are
 * known. */
enum total {
    TOTAL_EVICTED = HR_LOST + 1, /* after the count of runs with each status, which leaves these out */
    TOTAL_RUNS,
    TOTAL_RUNTIME_SEC,
    TOTAL_CPU_SEC,
    USED_CORE_SEC,
    ASKED_CORE_SEC,
    USED_BYTE_SEC, /* this and the rest are of completed runs, with memory held at its peak throughout */
    ASKED_BYTE_SEC,
    USED_SEC,
    ASKED_SEC,
    TOTAL_COUNT
};

struct usage {
    double totals[TOTAL_COUNT];
    double peak_bytes;
};

/* The latest runs of a job need markedly more than those before them. */
struct jump {
    size_t runs; /* 0 if there is no jump */
    double since_sec;
    double before_bytes, after_bytes; /* medians */
    double input_ratio;               /* NAN if not known */
};

struct recent_run {
    double start_sec;
    float peak_bytes, input_bytes;
};

/* The runs of a job, which is one name of one user; or of all jobs with its name, or with its user. */
struct group {
    char *user, *name;
    struct usage usage;
    bool is_sum; /* of several jobs: it borrows the texts of one, and lacks the rest */
    double last_request_bytes;
    struct recent_run *recent; /* oldest first */
    size_t recent_count;
    struct jump jump;
    char *drawable_id; /* of the latest run with a curve */
    double drawable_sec;
};

struct groups {
    struct group **items;
    size_t count;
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
    } points[SUMMARY_POINTS]; /* the latest, in a ring */
};

enum warning_outcome { WARNING_RIGHT, WARNING_UNFOUNDED, WARNING_MISSED, WARNING_OUTCOME_COUNT };

struct summary {
    struct usage total;
    double first_sec, last_sec;
    struct groups names, users, jobs;
    void *job_tree; /* owns the jobs */
    struct score scores[SCORE_COUNT];
    size_t warnings[SCORED_RESOURCES][WARNING_OUTCOME_COUNT];
};

struct summary *summary_create(void);
void summary_destroy(struct summary **summary);

/* A record_visitor with the summary as its context, for runs that come oldest first, with their events.
 * Running ones are left out. */
int summary_add(const struct record *record, void *context);

/* Finds the jumps, sums up names and users, and sorts those by run time and jobs by unused memory. */
int summary_finish(struct summary *summary);

/* These give NAN where nothing is known. */
double share_of(double part, double whole);
double usage_share(const struct usage *usage, enum total used);
double score_cover(const struct score *score);
double score_median_error(const struct score *score);

double usage_unused_byte_sec(const struct usage *usage);

/* What a job that asks for over twice its highest peak could ask for; else 0. */
double group_enough_bytes(const struct group *job);
