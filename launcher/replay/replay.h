/* Runs past jobs through the predictor on a simulated clock, and says what came of that. */
#pragma once

#include "history/trace.h"
#include "policy/policy.h"
#include "report/usage.h"
#include <headroom/booking.h>
#include <headroom/requests.h>
#include <stdio.h>

/* engine.c */

/* The grant and the forecasts at one moment. */
struct replay_step {
    double grant_bytes;
    double p50[HR_RESOURCE_COUNT], p90[HR_RESOURCE_COUNT];
};

struct replay_limits {
    struct hr_limits limits;
    bool warns, adapts;
    bool enforces;       /* a job that passes a ceiling ends there, whatever the trace says */
    double fatal_chance; /* a warned job this likely to pass its time ceiling ends at once; 0 for never */
};

/* A job ends early when it is all but sure to pass its time ceiling. */
enum replay_ending { ENDED_AS_RECORDED, ENDED_AT_CEILING, ENDED_EARLY };

/* The chances whose quantiles are checked against what became of each job. */
enum { REPLAY_CHANCE_COUNT = 3 };
static const double REPLAY_CHANCES[REPLAY_CHANCE_COUNT] = {0.5, 0.8, 0.95};

struct replayed {
    const struct hr_run *run;
    struct replay_limits effective;
    enum replay_ending ending;
    enum hr_resource ended_for; /* unless it ended as recorded */
    double end_sec;
    size_t sampled;                        /* how much of the curve was reached */
    const struct replay_step *steps;       /* one from before the start, and one for each sample reached */
    size_t similar_runs;                   /* before the start */
    double warning_sec[HR_RESOURCE_COUNT]; /* the first of each; negative for none */
    struct hr_tries tries[HR_SIZED_RESOURCES];                 /* as `submit` would have chosen them */
    double quantiles[HR_SIZED_RESOURCES][REPLAY_CHANCE_COUNT]; /* as of the same moment */
    double bookings[HR_SIZED_RESOURCES]; /* as of the job's start; 0 leaves the owner's figure */
};

struct replay_plan {
    /* If NULL, what a job requested is a ceiling to warn about, and it ends as the trace says. */
    struct replay_limits (*limits_of)(const struct hr_job *job, void *context);
    /* Called as each job ends. A negative errno stops the replay and is passed on. */
    int (*on_end)(const struct replayed *job, void *context);
    void *context;
    bool sizes_requests, books;
    bool forget_curves; /* runs are learnt without their curves, so there is nothing to match */
};

/* When the job, as recorded, went above its ceiling; negative if it did not or had none. With no sample to
 * show the moment, that is its end. */
double replay_passed_sec(const struct replayed *job, enum hr_resource resource);

int replay_run(const struct workload *workload, const struct replay_plan *plan);

/* new_jobs.c */

/* An index of a workload's runs by their user and kind, for free(). NULL if memory runs out. */
struct lineage *lineage_create(const struct workload *workload);

/* Where the review leaves out some earlier runs of the workload's run at `order`, sets `*own` to a new
 * predictor that knows only the others. Otherwise it leaves `*own` alone. Returns 0 or -ENOMEM. */
int lineage_review(const struct lineage *lineage, size_t order, struct hr_predictor **own);

/* output.c */

/* Each writes one line of JSON. */
int replay_write_forecasts(FILE *stream, const struct replayed *job);
int replay_write_requests(FILE *stream, const struct replayed *job);

struct warning_totals {
    size_t limited, passed;     /* jobs with a ceiling, and those that reached it */
    size_t right, early, wrong; /* early is by half-way to the end */
    size_t open;                /* warned, but ended for another reason first */
    double lead_sec;            /* summed over the right */
};

/* Of the forecasts made before the start of completed jobs. */
struct accuracy_totals {
    size_t judged, covered, within_quarter;
};

/* Of all completed jobs that had a forecast, with or without similar runs. */
struct calibration_totals {
    size_t judged, within[REPLAY_CHANCE_COUNT];
};

/* Of the completed jobs that fitted their owners' requests, but for `raised` and `spared`. */
struct request_totals {
    size_t jobs, lowered, retried;
    size_t raised, spared;   /* of all jobs; the spared had met their owner's limit */
    double owners, reserved; /* byte-seconds held, or seconds asked for */
    double work_core_sec, lost_core_sec;
};

struct replay_totals {
    size_t jobs, with_curves, recognised, holds;
    /* In byte-seconds, over the jobs with curves; `reserved` and `granted_of_reserved` need a limit too. */
    double used, granted, reserved, granted_of_reserved;
    struct request_totals requests[HR_SIZED_RESOURCES];
    struct warning_totals warnings[HR_RESOURCE_COUNT];
    struct accuracy_totals accuracy[HR_RESOURCE_COUNT];
    struct calibration_totals calibration[HR_SIZED_RESOURCES];
};

void totals_add(struct replay_totals *totals, const struct replayed *job);
void totals_print(FILE *stream, const struct replay_totals *totals);

/* trial.c */

/* The jobs that one line of the policy would have ended. */
struct rule_effect {
    size_t ended, warned;
    size_t early, needlessly; /* ended on a forecast, and of those, how many would have finished in time */
    size_t completed;         /* in the trace */
    double lost_core_sec;
};

struct trial {
    struct policy_file policy_file;
    struct rule_effect *effects; /* one for each rule */
};

/* Prints the file's problems, if it has any, and fails. */
int trial_open(struct trial *trial, const char *path);
void trial_close(struct trial *trial);

struct replay_limits trial_limits(const struct trial *trial, const struct hr_job *job);
void trial_add(struct trial *trial, const struct replayed *job);
void trial_print(FILE *stream, const struct trial *trial);

/* cluster.c */

#define CLUSTER_MAX_NODES 10000

struct cluster_shape {
    size_t nodes;
    double cores; /* of each node, like its memory */
    uint64_t bytes;
};

/* Reads "NODES,CORES,MEMORY". */
int cluster_parse(const char *text, struct cluster_shape *shape, struct error *error);

struct cluster_job {
    const struct hr_run *run;
    double cores;
    struct hr_booking booking;
};

/* The jobs that the cluster can run. Set `shape`, and leave the rest 0. */
struct cluster_log {
    struct cluster_shape shape;
    struct cluster_job *jobs;
    size_t count, left_out;
};

int cluster_log_add(struct cluster_log *log, const struct replayed *job);
void cluster_log_release(struct cluster_log *log);

/* Runs the log in all four ways, and says what booking would gain. */
int cluster_print(FILE *stream, struct cluster_log *log);

/* For the report. The first keeps at least the latest `most` of the runs that it is given in any order. The
 * second replays them, and returns what cluster_print says for free(), or NULL if memory runs out. */
int cluster_keep_run(struct workload *runs, const struct record *record, size_t most);
char *cluster_describe_gain(struct workload *runs, const struct cluster_shape *shape);

/* sample.c */

struct replay_sample {
    size_t most_runs;
    struct workload workload;
    struct sampled_run *runs;    /* one for each of the workload's */
    double least_worth;          /* a run that costs less brings in no new kind */
    uint8_t kept_kinds[1 << 16]; /* by their hashes */
    size_t offered_runs;
    double offered_byte_sec, kept_byte_sec; /* that the owners asked for; the second once it has run */
};

/* For ended runs, in any order. `kind` is a hash of the user and the kind of name. */
int replay_sample_add(struct replay_sample *sample, const struct record *record, uint64_t kind);

int replay_sample_run(struct replay_sample *sample, struct saving *saving);
void replay_sample_release(struct replay_sample *sample);
