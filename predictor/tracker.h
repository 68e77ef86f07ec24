/* One job as it is followed: its curve, the runs that it resembles, and what has been decided for it. */
#pragma once

#include "match.h"
#include "trend.h"

#define TRACKER_MAX_OUTLOOKS 12

/* The latest forecast worked out in full, and the state of the job then. Until that changes, it stands. */
struct standing {
    bool valid;
    double t_sec, high_bytes;
    struct hr_forecast forecast;
    struct trend trend;
    double related_share;         /* of the weight, from runs that are not unrelated */
    double enough[OUTCOME_COUNT]; /* a request that would do, should the ceiling be passed */
};

struct memory_state {
    double changed_sec;
    double patience;      /* grows each time that a lowered grant has to be raised again */
    double lowered_bytes; /* the grant before the last lowering, until it is raised */
    /* What the matches say of the next stretch, as of the standing forecast. */
    bool foreseen;
    double reaction_sec, rise_bytes, level_bytes;
};

struct warning_state {
    bool active;
    unsigned count;
    double since_sec, at_sec, enough; /* when it was given, and what it said */
};

struct hr_tracker {
    struct hr_predictor *predictor;
    struct hr_job job;
    struct traits traits;
    struct hr_limits limits;

    struct recording recording;
    struct point points[HR_MAX_SAMPLES];
    struct curve curve;
    struct series_set series;
    double t_sec, gap_sec;
    uint64_t need_bytes, high_bytes;

    struct kin kin;
    uint64_t lessons; /* the predictor's, when the kin were gathered */
    double gathered_sec;
    struct matches matches;
    struct standing standing;
    struct hr_outlook outlooks[TRACKER_MAX_OUTLOOKS];
    size_t outlook_count;
    bool informed; /* the first outlook was made with history */

    struct hr_grant grant;
    struct memory_state memory;
    double throttled_sec;
    struct warning_state warnings[OUTCOME_COUNT];

    char strings[]; /* the job's */
};

/* Brings the matches and the standing forecast up to date, if the job or the history has moved on. */
void hr_forecast_refresh(struct hr_tracker *tracker);

/* The distribution of an outcome, from the matches no farther than `farthest` and the job's own course. */
void hr_guess_outcome(struct mixture *mixture, const struct hr_tracker *tracker, enum outcome outcome,
                      enum kinship farthest);

/* Each changes the tracker's state, and adds what it did to the decision. */
void hr_grant_memory(struct hr_tracker *tracker, bool held, struct hr_decision *decision);
void hr_grant_time(struct hr_tracker *tracker, const struct hr_forecast *forecast,
                   struct hr_decision *decision);
void hr_grant_cpus(struct hr_tracker *tracker, const struct hr_forecast *forecast, double throttled_share,
                   struct hr_decision *decision);
void hr_warn(struct hr_tracker *tracker, const struct hr_forecast *forecast, enum outcome outcome,
             struct hr_decision *decision);

/* The grant before anything has been decided. */
struct hr_grant hr_grant_initial(const struct hr_limits *limits);
