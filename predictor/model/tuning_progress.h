/* The tuned constants of reading progress from what a job prints. tuning.h has the others. */
#pragma once

/* Numbers printed within this time are of one moment. */
static const double SAME_MOMENT_SEC = 0.02;
/* A count stands next to its label, or one number farther. The rest of a row of numbers are results. */
enum { MOST_COUNT_PLACES = 2 };
/* A counter that drops to this share has begun a new lap. One with this share of lesser drops is noise. */
static const double RESTART_SHARE = 0.5;
static const double NOISY_FALL_SHARE = 0.1;
/* The share of a loop's way so far that is left out of its pace. */
static const double WARM_UP_SHARE = 0.2;

/* The chance that a total is a count's: "--epochs 40" for "epoch 3", then a printed "epoch: 40", the last
 * count of earlier runs, and the only argument that could be. The last is too little for a warning. */
static const double NAMED_TOTAL_CHANCE = 0.97;
static const double SINGULAR_TOTAL_CHANCE = 0.7;
static const double EARLIER_TOTAL_CHANCE = 0.85;
static const double ARGUMENT_TOTAL_CHANCE = 0.63;

/* Each rise multiplies the doubt that a number counts work by one of these; the first is for rises of 1. */
static const double TURN_DOUBT = 0.3, POINT_DOUBT = 0.5, FIRST_RISE_SHARE = 0.5;
/* Any loop may stop early, so a counter alone is never so certain that a policy would end the job for it. */
static const double MOST_CREDIBLE = 0.93, BELIEVABLE = 0.6, LEAST_CREDIBLE = 0.05;
/* A loop is given up once it has been silent for this many of its longest gaps and this share of its age. */
static const double SILENT_GAPS = 3, SILENT_SHARE = 0.5;

/* The chance that the job ends with a loop, times a power of the share of the job that the loop spans. */
static const double MOST_WHOLE = 0.95;
static const double PHASE_POWER = 0.5, LATER_LAP_POWER = 4;
/* A loop that ends before this share of another's end is inside that one. */
static const double INNER_END_SHARE = 0.7;
/* After a phase, a job is expected to last about as long again; in logarithms. */
static const double AFTER_PHASE_EXCESS = 0.6, AFTER_PHASE_WIDTH = 0.4;
/* An outer loop in its first turn is only just believed, since a turn may hold more than one inner loop. */
static const double FIRST_TURN_CREDIBLE = 0.7, FIRST_TURN_WIDTH = 0.15;

/* The time left is unsure by how far ahead it reaches, how the pace has changed, and how few points show it.
 */
static const double PACE_REACH_WIDTH = 0.02, UNEVEN_PACE_WIDTH = 0.5, FEW_POINTS_WIDTH = 0.2;
static const double LEAST_PROGRESS_WIDTH = 0.015;

/* A loop is stored with its run if it spans this share of it, with its estimates at these shares of its way.
 */
static const double LEAST_STORED_SHARE = 0.2;
static const double COUNTER_MARK_SHARES[] = {0.125, 0.5, 1};
/* A run that ended before this share of its total stopped early, and the job may too. */
static const double EARLY_STOP_SHARE = 0.8;
/* Two runs' loops are the same phase if they start within this share of their runs. */
static const double SAME_START_SHARE = 0.2;
/* The loop's own estimate counts as this many earlier runs. What they add to it is unsure by this share. */
static const double OWN_PACE_RUNS = 0.4;
static const double CORRECTION_WIDTH = 0.2;
/* Another user's run counts as this share of one. */
static const double OTHER_USER_TRUST = 0.1;
/* An earlier run's loop is no longer expected once the job is this many times as old as when that began. */
static const double OVERDUE_FACTOR = 2;
