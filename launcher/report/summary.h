/* What many runs add up to: use against request, needs that have jumped, and how well the forecasts held. */
#pragma once

#include "history/record.h"

#define SUMMARY_RECENT_RUNS 24
#define SUMMARY_ERROR_BINS 1000 /* of one percent each */
#define SUMMARY_POINTS 400

/* Two totals over the runs for which both are known. */
struct pair {
    double used, requested;
};

struct usage {
    size_t runs, by_status[HR_LOST + 1];
    size_t evicted; /* these are not in by_status */
    double runtime_sec, cpu_sec;
    struct pair cpu_core_sec;
    struct pair memory_byte_sec, time_sec; /* of completed runs, with memory held at its peak throughout */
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

enum quantity { QUANTITY_PEAK, QUANTITY_RUNTIME, QUANTITY_COUNT };
enum stage { STAGE_START, STAGE_HALFWAY, STAGE_COUNT };

struct score {
    size_t runs, covered; /* by the p90 */
    size_t errors[SUMMARY_ERROR_BINS];
    struct {
        double forecast, actual;
    } points[SUMMARY_POINTS]; /* the latest, in a ring */
};

struct warnings {
    size_t right, unfounded, missed;
};

struct summary {
    struct usage total;
    double first_sec, last_sec;
    struct groups names, users, jobs;
    void *job_tree; /* owns the jobs */
    struct score scores[QUANTITY_COUNT][STAGE_COUNT];
    struct warnings warnings[QUANTITY_COUNT];
};

struct summary *summary_create(void);
void summary_destroy(struct summary **summary);

/* A record_visitor with the summary as its context, for runs that come oldest first, with their events.
 * Running ones are left out. */
int summary_add(const struct record *record, void *context);

/* Finds the jumps, sums up names and users, and sorts those by run time and jobs by unused memory. */
int summary_finish(struct summary *summary);

/* These give NAN where nothing is known. */
double pair_share(struct pair pair);
double score_cover(const struct score *score);
double score_median_error(const struct score *score);

double usage_unused_byte_sec(const struct usage *usage);

/* What a job that asks for over twice its highest peak could ask for; else 0. */
double group_enough_bytes(const struct group *job);
