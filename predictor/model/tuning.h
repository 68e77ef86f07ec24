/* Every tuned constant of the predictor, with its reason. docs/internals/scores.md says how the values were
 * chosen, and tests/bench/score.py shows what a change does. How much a differing attribute weighs is in the
 * table of attributes.
 *
 * "In logarithms" means natural ones: 0.1 is about 10%. */
#pragma once

#include "model/numbers.h"
#include <headroom/resources.h>

/* ---- Scales that several steps share ---- */

/* Ratios of amounts of memory below this mean little. */
static const double NOISE_BYTES = 8 * MEBIBYTE;
/* What a program's libraries take, or a helper process that comes and goes. */
static const double HELPER_BYTES = 16 * MEBIBYTE;
/* What a small program needs. */
static const double PROGRAM_BYTES = 32 * MEBIBYTE;
/* Less CPU use than this is a job that mostly waits. */
static const double WAITING_CORES = 0.125;
/* Timing is too erratic for a curve to show anything in less time than this. */
static const double SETTLING_SEC = 0.25;
/* A program has started up by this age. */
static const double START_UP_SEC = 1;

/* In logarithms: no measurement is closer than the first, differences below the second are between like runs,
 * and only those above the third are worth a word. */
static const double LEAST_WIDTH = 0.002;
static const double ALIKE_LOG = 0.06;
static const double NOTABLE_LOG = 0.15;

/* Fewer runs than this show no pattern. */
enum { LEAST_RUNS = 3 };
/* Running estimates go by about this many of the latest runs. */
static const double REMEMBERED_RUNS = 64;

/* The room that is left above an expected use. */
static const double MARGIN = 0.1;
/* A limit that has proved too small grows by this where nothing shows how much is wanted, and never by less
 * than the second, which would not be worth the trouble. */
static const double RAISE_FACTOR = 2;
static const double LEAST_RAISE = 1.25;
/* A change of request must be expected to gain this share. */
static const double LEAST_GAIN = 0.05;

/* ---- Bounds on memory and work ---- */

/* Room for the candidates of one job. A predictor also keeps what it has learnt of this many pairs of node
 * types, and of as many kinds of job with parameters. */
enum { DEFAULT_CAPACITY = 512 };
/* This many samples are merged at once, which shares the cost of finding them, and as many of the latest are
 * spared for the trend. */
enum { THINNED_AT_ONCE = 12 };
/* A fit has all but settled after this many rounds. */
enum { FIT_ROUNDS = 4 };
/* A forecast is reused until the job is this share older or larger, and a grant is kept until it is this
 * share too large. */
static const double REFRESH_SHARE = 0.08;
/* New runs are looked at once they are this share of those known, or the job is this share older. */
static const double SEARCH_SHARE = 0.2;
/* A run with less than this share of the weight is not worth comparing or showing. */
static const double NEGLIGIBLE_SHARE = 0.005;

/* ---- Weighing runs ---- */

/* What a run's weight is multiplied by when it differs from the job in each way. */
static const double OTHER_REQUEST = 0.25;
static const double OTHER_TAG = 0.2;
static const double OTHER_KIND = 0.005;
static const double UNFINISHED_FACTOR = 0.3;
/* An input of just the same size, or the very same command, is most likely the same work. */
static const double SAME_WORK_FACTOR = 12;
/* Weight falls as a power of how many runs have ended since, and of the minutes between the two submissions.
 * It rises as a power of the share of its time limit that a run used. */
static const double RANK_POWER = 0.53;
static const double AGE_POWER = 0.11;
static const double USED_POWER = 0.13;
/* Where nothing was measured, the latest run with the job's very name and request counts this many times as
 * much. The gain fades by RANK_POWER over the runs before it. */
static const double REPEAT_FACTOR = 4;
/* The weight that other kinds may have beside the job's own, for each unit of variance in the latter. */
static const double OTHERS_ALLOWANCE = 8;
/* How unsure a run of another program, with other arguments or on an untried node type is, in logarithms. */
static const double OTHER_JOB_DOUBT = 0.35;
/* A job that asks for this many times as much as a run did, or lasts this many times as long, does other
 * things. A running job that has gone unseen for this many times its age has been lost. */
static const double OTHER_JOB_RATIO = 5;
/* A false start takes under this share of the time of the job's real runs, which last at least LASTING_SEC.
 */
static const double FALSE_START_SHARE = 0.01;
static const double LASTING_SEC = 5;

/* ---- Rescaling runs ---- */

/* What is believed before any run is seen: time grows almost as the input does, and memory more slowly. Any
 * exponent, and any bend in one, may be out by its spread, and like runs stray by the noise. */
static const double TIME_INPUT_SLOPE = 0.8;
static const double PEAK_INPUT_SLOPE = 0.4;
static const double SLOPE_SPREAD = 0.55;
static const double BEND_SPREAD = 0.055;
static const double PRIOR_NOISE = 0.1;
/* Scatter counts for less as this power of the number of runs; not the root, since runs are not independent.
 */
static const double NOISE_COUNT_POWER = 0.3;
/* A run counts for half in a fit of time where its size, CPUs or nodes differ from the job's by this, in
 * logarithms. */
static const double FIT_REACH = 0.45;
/* A run this many deviations from a fit of peaks counts for half in it, and moves the ratio of two node types
 * no further. */
static const double OUTLIER_DEVIATIONS = 2;
/* A job can meet a bottleneck that no fit shows, so a run's doubt grows by this share of the way that it is
 * moved, and again of the way past the values seen. */
static const double SHIFT_DOUBT = 0.11;
/* Parameters can change an outcome a millionfold, which is 14 in logarithms. */
static const double SHIFT_LIMIT = 14;

/* ---- Parameters ---- */

/* What is believed of the Gaussian process before any run is seen, as variances of logarithms. The logarithm
 * of each may be out by the spread, which is wide so that a few runs overrule it. */
static const double GP_BEND_VARIANCE = 0.5;
static const double GP_LINEAR_VARIANCE = 0.09;
static const double GP_PRIOR_SPREAD = 2.5;
/* The length of the first step of its fit. */
static const double GP_RATE = 2;
/* A law may stop holding, so a shift by one is unsure by this share of itself. */
static const double LAW_DOUBT = 0.04;

/* ---- Curves ---- */

/* A curve is compared, and a trend judged, in this many parts. */
enum { CURVE_PARTS = 4 };
/* While need is climbing, a small difference in timing makes a large one in need, so this share of the climb
 * is forgiven. */
static const double TIMING_SLACK = 0.4;
/* The powers by which a difference in level, and one in shape or CPU use, count against a match. */
static const double LEVEL_POWER = 1.5;
static const double SHAPE_POWER = 0.7;
/* The mismatch of a run with no curve, and of the job being like no run. The latter competes with this share
 * of the best weight. */
static const double UNKNOWN_MISMATCH = 4.5;
static const double NOVEL_SHARE = 0.08;
/* Growth is steady when no part of a span grew by less than this share of the mean. Fewer samples could make
 * a jump look like a line. */
static const double STEADY_SHARE = 0.6;
enum { TREND_SAMPLES = 8 };
/* Steady growth is expected to last this many times as long as it has, give or take this share. */
static const double TREND_SPANS = 6;
static const double TREND_WIDTH = 0.3;

/* ---- The distribution ---- */

/* From a standard deviation to the width of a heavy-tailed guess. */
static const double NOISE_SHARE = 0.7;
/* No two runs keep time more closely than this, in logarithms. */
static const double LEAST_TIME_WIDTH = 0.015;
/* The widest that the guess of a run from accounting is, in logarithms, divided by the number of runs. */
static const double BARE_WIDTH = 0.25;
/* How far past a lower bound an outcome is put when no run shows it, in logarithms, and the share of its
 * weight with which that guess competes against the runs that do. The last is for the time of a measured
 * running job. */
static const double BOUND_EXCESS = 0.45;
static const double BOUND_SHARE = 0.03;
static const double RUNNING_SHARE = 0.5;
/* Before the start: the odds that a job is like none of its runs, the width of that guess, and the share of
 * the way to the owner's request at which it lies. */
static const double NOVEL_ODDS = 0.3;
static const double NOVEL_WIDTH = 1.3;
static const double OWNER_TRUST = 0.22;
/* How strongly the shares of recent p50s and p90s that were passed move the next. The expected shares count
 * as this many runs. */
static const double MEDIAN_GAIN = 3;
static const double P90_GAIN = 1.5;
static const double CALIBRATION_PRIOR_RUNS = 10;

/* ---- Tries, bookings and advice ---- */

/* The amounts that are weighed between the median and the owner's request. */
enum { REQUEST_OPTIONS = 32 };
/* A job that needs as much memory as a run did is taken to last as this power of that run's time. */
static const double LENGTH_POWER = 0.5;
/* In runs under the owner's request: the cost of a retry, and of the work that is lost to a try. Time that is
 * asked for and not used only hinders backfill, so work lost for it weighs far more. */
static const double RETRY_COST = 1;
static const double LOST_TO_MEMORY_COST = 2.4;
static const double LOST_TO_TIME_COST = 15;
/* The tasks of an array are all sized at once, so a slight drift in memory would cost every one of them a
 * run. */
static const double TRY_MARGIN = 0.015;
/* In units of what a job holds: the cost of extending its time, and of topping up a small job's memory. The
 * latter falls in proportion to what a job reserves past the size given. */
static const double EXTENSION_COST = 8.8;
static const double TOP_UP_COST = 20;
static const double SMALL_JOB_BYTE_SEC = 20 * MEBIBYTE * 3600;
/* A job that needs more than one top-up is often held, and its node then takes no new job. */
static const double SECOND_TOP_UP_COST = 2;
/* The least share of its request that a job is booked, where no run shows what such a request means. */
static const double UNTRIED_SHARE = 1.0 / 3;
/* What a scheduler's own processes and its prolog add to a run, and the least memory that they can start one
 * in. */
static const double OVERHEAD_BYTES = 24 * MEBIBYTE;
static const double LEAST_REQUEST_BYTES = 64 * MEBIBYTE;
static const double OVERHEAD_SEC = 30;
/* Run times stray more than peaks do, so advice and tries leave them more room. */
static const double TIME_MARGIN = 0.2;

/* ---- Warnings ---- */

/* A single judgement of measured runs before the start needs only to be more likely right than wrong.
 * Accounting misleads more often, and a running job is judged again and again, so those take more. */
static const double LIKELY_CHANCE = 0.5;
static const double WARN_CHANCE = 0.8;
static const double RUNNING_WARN_CHANCE = 0.82;
/* Peaks repeat better than run times do, so a warning of memory from accounting takes less. */
static const double MEMORY_WARN_CHANCE = 0.65;
/* More than this for one resource would not be read. */
enum { MAX_WARNINGS = 4 };
/* A GPU is idle below this share of its time. A job is told once that has lasted so long, or for this share
 * of its time limit if that is less. These are chosen, not measured. */
static const double IDLE_GPU_SHARE = 0.01;
static const double IDLE_GPU_SEC = 600;
static const double IDLE_GPU_TIME_SHARE = 0.25;

/* ---- Grants ---- */

/* With no request and no history: enough for an interpreter to start. */
static const double DEFAULT_GRANT_BYTES = 128 * MEBIBYTE;
/* The grant stays this share above the need foreseen. A raise adds as much again, so that raises are few. */
static const double GRANT_MARGIN = 0.012;
/* Growth slower than a reaction can be followed as it comes. Only what is faster must be granted ahead. */
static const double LEAST_REACTION_SEC = 0.5;
/* A job may repeat this share of its sharpest recent rise. */
static const double OWN_RISE_SHARE = 0.5;
/* The present, in a job's own curve or in a match's, reaches this share of the job's age either way. */
static const double STRETCH_SHARE = 0.1;
/* The share of the matches' weight whose rise is granted ahead; the rest are worth a hold. */
static const double FORESEEN_SHARE = 0.85;
/* A grant lasts at least this long before it is lowered or, for time, extended again. */
static const double REST_SEC = 3;
/* CPUs are raised after throttling in this share of the periods. */
static const double THROTTLED_SHARE = 0.25;

/* ---- Pools ---- */

/* After this, paused and waiting jobs may use whatever memory is really free. */
static const double STALL_SHORT_SEC = 2;
/* After this they go on even if they do not fit, and an idle job's forecast counts for nothing. */
static const double STALL_LONG_SEC = 10;
/* The time that a pool takes to act: to pause a growing job, or to start a task. */
static const double POOL_STEP_SEC = 0.05;
/* Reading this much counts as a second of a core's work. */
static const double BYTES_PER_CORE_SEC = 8 * MEBIBYTE;
/* Kept for what grows between samples, where the budget is also a kernel limit. */
static const double RESERVE_SHARE = 0.03;
/* With less than this share in use, no forecast is a reason to pause. */
static const double ROOMY_SHARE = 0.5;
/* Past the budget by this share, pausing has failed and a job is ended. */
static const double OVERSHOOT_SHARE = 0.1;
/* Resuming takes this much more room than running, so that a job does not flap. */
static const double RESUME_SHARE = 0.01;
/* A job that spins while it waits looks busy. So a job that has been paused for STALL_LONG_SEC may use the
 * room that is kept for growth between samples. After this long it may also use the room that is kept for
 * other jobs' forecast peaks. */
static const double LONGEST_PAUSE_SEC = 300;

/* ---- Queues and blocks of tasks ---- */

/* The most tasks that a queue runs at once. */
enum { MOST_WORKERS = 4096 };
/* Tasks that would fit at this many times the need seen are no risk. */
static const double SAFE_FACTOR = 8;
/* A shorter block is not worth a wait in the queue. */
static const double SHORTEST_BLOCK_SEC = 300;
/* Task lengths are medians, so a block asks for more than its plan. */
static const double BLOCK_TIME_MARGIN = 1.5;
/* The tasks that one search may pass over, which keeps planning linear. */
enum { MAX_MISSES = 64 };

/* ---- Printed progress ---- */

/* Numbers printed within this time are of one moment. */
static const double SAME_MOMENT_SEC = 0.02;
/* A counter that drops to this share of its value has begun a new lap. */
static const double RESTART_SHARE = 0.5;
/* A counter is noise if it makes this many lesser drops for each rise. */
static const double NOISY_FALL_SHARE = 0.1;

/* Each rise multiplies the doubt that a number counts work by this. */
static const double RISE_DOUBT = 0.4;
/* Any loop may stop early, so none is certain. One below LIKELY_CHANCE is left out of a forecast. */
static const double MOST_CREDIBLE = 0.93;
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

/* The doubt of a pace that one interval shows, in logarithms. */
static const double FIRST_PACE_WIDTH = 0.15;
/* After a phase, a job is expected to last about this much longer, give or take as much; in logarithms. */
static const double AFTER_PHASE_EXCESS = 0.5;
