/* The tuned constants of reading progress from what a job prints. tuning.h has the others. */
#pragma once

/* Numbers printed within this time are of one moment. */
static const double SAME_MOMENT_SEC = 0.02;
/* A counter that drops to this share of its value has begun a new lap. */
static const double RESTART_SHARE = 0.5;
/* A counter is noise if it makes this many lesser drops for each rise. */
static const double NOISY_FALL_SHARE = 0.1;

/* Each rise multiplies the doubt that a number counts work by this. */
static const double RISE_DOUBT = 0.4;
/* Any loop may stop early, so none is certain. One that is less than believable is left out of a forecast. */
static const double MOST_CREDIBLE = 0.93, BELIEVABLE = 0.5;
/* The chance that the only argument that could be a count's total is that. It is too little for a warning. */
static const double ARGUMENT_TOTAL_CHANCE = 0.63;
/* A counter has proved itself once it has covered this share of its total. */
static const double PROOF_SHARE = 0.1;
/* Beside earlier runs, the loop's own word counts as this many of them. */
static const double OWN_PACE_RUNS = 0.4;
/* Two runs' loops are the same phase if they start within this share of a run of each other. */
static const double SAME_START_SHARE = 0.2;

/* One time or count is clearly short of another if it is under this share of it. */
static const double SHORT_SHARE = 0.7;
/* An event is no longer expected once this many times the expected wait has passed. */
static const double OVERDUE_FACTOR = 2;

/* The least doubt of a loop's end, and the doubt of a pace that one interval shows; in logarithms. */
static const double LEAST_PROGRESS_WIDTH = 0.015, FIRST_PACE_WIDTH = 0.15;
/* After a phase, a job is expected to last about this much longer, give or take as much; in logarithms. */
static const double AFTER_PHASE_EXCESS = 0.5;
