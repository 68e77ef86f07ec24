/* Every tuned constant of the predictor, with its reason. The values were chosen on the data that
 * docs/forecasts.md lists, and tests/bench/score.py shows what a change does. How much a differing attribute
 * weighs is in the table of attributes. "In logarithms" means natural ones: 0.1 is about 10%. */
#pragma once

#include "model/numbers.h"
#include "model/tuning_progress.h"
#include <headroom/resources.h>

/* ---- Thinning curves ---- */

/* Merging many at once shares the cost of finding them. The latest samples are spared for the trend. */
enum { MERGED_AT_ONCE = 16, SPARED_SAMPLES = 12, SPARED_POINTS = 8 };

/* Differences in need matter in proportion to the need, but not below this. */
static const double THINNING_NOISE_BYTES = 4 * MEBIBYTE;

/* ---- Trends ---- */

/* A span is judged in this many parts, and needs this many samples: fewer could make a jump look like a line.
 */
enum { TREND_PARTS = 4, TREND_SAMPLES = 8 };

/* Growth that is over sooner than this is a program starting up. */
static const double SHORTEST_SPAN_SEC = 1.2;
/* Growth is steady when no part of a span grew by less than this share of the mean. */
static const double STEADY_SHARE = 0.6;
/* Less growth than this share is an allocator's noise. */
static const double LEAST_GROWTH_SHARE = 0.02;
/* Its span is then discounted by these powers of its evenness and of its latest pace. */
static const double EVENNESS_POWER = 3;
static const double SLOWING_POWER = 2;
/* With only this many samples a trend counts for half, since a few can fall on a line by chance. */
static const double CHANCE_SAMPLES = 8;

/* ---- Stored runs ---- */

/* Room for the candidates of one job. */
enum { DEFAULT_CAPACITY = 512 };

/* ---- Parameters ---- */

/* A program with helper threads uses a little more than it is told to. */
static const double THREADS_SLACK = 1.6;
/* Numbers that differ by less than this, in logarithms, are as good as equal. */
static const double LEAST_COLUMN_SPREAD = 0.01;
/* Before a logarithm is taken, 0 becomes this share of the range, or 1 if that is less. */
static const double ZERO_OFFSET_SHARE = 0.125;
/* This many runs with a value each of their own show that a parameter is a tag. */
enum { UNIQUE_LABEL_RUNS = 5 };

/* What is believed before any run is seen, as variances of logarithms. A label is believed to matter less. */
static const double GP_SIGNAL_VARIANCE = 0.5;
static const double GP_NOISE_VARIANCE = 0.003;
static const double GP_BEND_VARIANCE = 0.5;
static const double GP_LINEAR_VARIANCE = 0.09;
static const double LABEL_VARIANCE_SHARE = 0.7;
/* How far the logarithm of each of those may be out. It is wide, so that a few runs overrule it. */
static const double GP_PRIOR_SPREAD = 2;
/* Steps of the first fit and of the second. More gain little, and each costs 0.1 ms. */
enum { GP_FIRST_ROUNDS = 8, GP_LATER_ROUNDS = 5 };

/* The prior odds against a law's term, in logarithms: for being there, for being a product, and for the
 * powers 1, 2, 3, 1/2 and 3/2. */
static const double LAW_TERM_COST = 1;
static const double LAW_PRODUCT_COST = 2;
static const double LAW_POWER_COSTS[] = {0, 0.5, 2, 2, 2};
/* No measurement is closer than the first of these, and a form that is out by more than the second is no law.
 */
static const double LAW_LEAST_ERROR = 0.005;
static const double LAW_MOST_ERROR = 0.15;
/* Terms that are nearly alike gain no evidence from that. */
static const double LAW_LEAST_DETERMINANT = 0.01;
/* Beyond its rows the process keeps one power, and so misses a fixed cost fading away. It is unsure of that
 * power by this much. */
static const double GP_BEYOND_DOUBT = 0.4;
/* A law may stop holding, so a shift by one is unsure by this share of itself. */
static const double LAW_DOUBT = 0.04;

/* A run's weight halves where its shift is this unsure, beyond the noise. */
static const double PARAMETER_REACH = 0.03;
/* Parameters say more than recency and circumstance do, so those count by this power. */
static const double PARAMETER_LIKENESS_POWER = 0.15;
/* How many other runs a run of the very same command is worth: one that completed, and one that was
 * killed at more than they suggest. */
static const double SAME_COMMAND_FACTOR = 2;
static const double KILLED_COMMAND_FACTOR = 100;
/* Outside the range seen, the way from the nearest run is unsure by this share of itself. */
static const double BEYOND_SHIFT_DOUBT = 0.08;
/* A run whose command is not known may have been told anything. */
static const double UNKNOWN_COMMAND_FACTOR = 0.01;
/* From the model's standard deviations to the widths of heavy-tailed guesses. */
static const double PARAMETER_DOUBT_SHARE = 0.7;
static const double PARAMETER_NOISE_SHARE = 1;
/* A few runs cannot show how noisy they are. This is divided by the square of their number, plus one. */
static const double FEW_RUNS_VARIANCE = 0.04;
/* Parameters can change an outcome a millionfold, which is 14 in logarithms. */
static const double PARAMETER_SHIFT_LIMIT = 14;
/* An effect below this, in logarithms, is not worth a word or a mark. A power is measured over the second. */
static const double RELEVANT_LOG = 0.15;
static const double EFFECT_STEP_LOG = 0.4;

/* ---- Weighing neighbours ---- */

/* What a run's weight is multiplied by when it differs from the job in each way. */
static const double OTHER_NAME = 0.003;
static const double LIKE_NAME_FACTOR = 0.1;
static const double CUT_SHORT = 0.3;
static const double STILL_RUNNING = 0.2;
static const double OTHER_CPUS = 0.3;
static const double OTHER_REQUEST = 0.3;
/* With no size to explain it, other arguments may mean another amount of work; in logarithms. */
static const double OTHER_ARGUMENTS_DOUBT = 0.3;

/* Weight halves over this many later runs. With no size to explain their scatter, it takes more to show it.
 */
static const double RECENT_RUNS = 3;
static const double RECENT_UNSIZED_RUNS = 12;
/* It doubles for a run submitted along with the job. */
static const double BATCH_SEC = 300;
static const double BATCH_BONUS = 1;

/* The weight that other kinds may have beside the job's own, for each unit of variance in the latter. */
static const double OTHERS_ALLOWANCE = 8;

/* A p90 should be passed one time in ten. That expectation counts as this many runs. */
static const double CALIBRATION_PRIOR_RUNS = 10;
enum { CALIBRATION_RUNS = 64 };

/* ---- Weighing runs that have no curve and no input size ---- */

/* Weight falls as a power of how many runs have ended since, and of how long ago that was. */
static const double RANK_POWER = 0.5;
static const double AGE_POWER = 0.15;
static const double MOMENT_SEC = 60;
/* The rest are in logarithms of weight. */
static const double REPEAT_BONUS = 1.6;
static const double REPEAT_RANK_POWER = 0.3;
static const double TIME_REQUEST_POWER = 2;
static const double OTHER_MEMORY_REQUEST = 3;
static const double OTHER_NAME_COST = 2;
static const double CPUS_GAP_COST = 0.7;
static const double CONTEXT_POWER = 0.3;
static const double LAST_RUNTIME_WEIGHT = 10;
static const double BUSY_WEIGHT = 0.25;
/* A run that used a sliver of the time it asked for was often a false start. */
static const double USED_SHARE_POWER = 0.21;
static const double RUNNING_COST = 0.5;

/* ---- Names that differ by a number or a tag ---- */

/* A word of a name is a tag once it has had this many values. */
enum { TAG_VALUES = 3 };
/* Beside this many measured runs of the very name, other tags are only like names, and stay out of the fit.
 */
enum { ENOUGH_OF_NAME = 3 };

/* The weight of such a run beside one of the very name. One that is weighed by its submission has paid
 * OTHER_NAME_COST, and gets part of that back. */
static const double OTHER_TAG = 0.1, OTHER_TAG_GAIN = 3;
/* With no size to explain it, another tag may mean another amount of work; in logarithms. */
static const double OTHER_TAG_TIME_DOUBT = 0.3, OTHER_TAG_PEAK_DOUBT = 0.2;
/* The chance that a lower time limit than such runs had was chosen for a job that does need less. */
static const double SMALLER_SAMPLE_CHANCE = 0.5;

/* ---- Node types ---- */

/* These bound the memory, and the work of learning one run. */
enum { MAX_PAIRS = 1024, MAX_COMPARED = 8 };

/* Runs are alike when their inputs and CPUs differ by less than this ratio. */
static const double ALIKE_LOG = 0.05;
/* How far node types that have never been compared are taken to differ. */
static const double UNKNOWN_SPREAD = 0.3;
/* One odd pair moves an estimate by at most this many spreads. */
static const double OUTLIER_SPREADS = 1.5;
/* The estimates are running means over this many comparisons. The gain makes up for the clipping. */
static const double DEVIATION_RUNS = 100, RATIO_RUNS = 400, DEVIATION_GAIN = 1.2;

/* ---- Rescaling neighbours ---- */

/* What is believed before any run is seen: time grows almost as the input does, memory more slowly, and a
 * count not at all. `noise` is how far like runs stray, in logarithms. */
static const struct input_prior {
    double slope, spread, noise;
} INPUT_PRIORS[] = {[HR_UNIT_BYTES] = {0.4, 0.5, 0.08},
                    [HR_UNIT_SECONDS] = {0.8, 0.6, 0.15},
                    [HR_UNIT_CORES] = {0, 0.5, 0.08},
                    [HR_UNIT_COUNT] = {0, 0.5, 0.08}};
/* The other exponents are believed to be 0 within these spreads, but a job with no name follows its time
 * limit. */
static const double INPUT_BEND_SPREAD = 0.05;
static const double CPUS_SPREAD = 0.5;
static const double CPUS_BEND_SPREAD = 0.06;
/* A job's nodes may share out its memory, or each hold all of it. The first guess is halfway, and the spread
 * takes in both. Time follows the CPUs, and their layout matters less. */
static const double SHARED_OUT_POWER = 0.5;
static const double NODES_SPREAD = 0.7;
static const double NODES_TIME_SPREAD = 0.2;
static const double NAMELESS_REQUEST_SLOPE = 0.7;
static const double REQUEST_SPREAD = 0.2;

/* A run's weight halves where its size, CPUs or node would change the outcome by this, in logarithms. */
static const double FIT_REACH = 0.5;
static const double NEAR_REACH = 0.12;
static const double NODE_REACH = 0.05;
static const double CPUS_REACH = 1;
static const double NODES_REACH = 0.5;
/* Size is taken to matter at least this much, since a flat fit may only be a poor one. */
static const double LEAST_SLOPE = 0.5;
/* An input of just the same size is most likely the same input. */
static const double SAME_INPUT_BONUS = 5;

/* A shift is unsure by this share of itself, on top of what the fit leaves open. */
static const double SHIFT_DOUBT = 0.08;
/* A CPU count past those seen can meet a new bottleneck, which no fit shows. */
static const double BEYOND_CPUS_DOUBT = 0.15;
/* Farther than this from the job, a bend is taken to have straightened. */
static const double BEND_REACH = 1.5;
/* Fixed costs take over on a far smaller input, so the last of such a gap counts for only a share. */
static const double FAR_SMALLER = 3;
static const double FAR_SMALLER_SHARE = 0.2;
/* No run is rescaled by more than about 400 times. */
static const double SHIFT_LIMIT = 6;
/* A job is beyond the runs seen when it is this far outside their range. */
static const double BEYOND_LOG = 0.2;
/* Scatter counts for less as this power of the number of runs; not the root, since runs are not independent.
 */
static const double NOISE_COUNT_POWER = 0.3;

/* ---- The fit ---- */

/* Reweighting has all but settled after this many rounds. */
enum { FIT_ROUNDS = 3 };

/* The prior noise counts as this many observations. */
static const double NOISE_PRIOR_COUNT = 1;
/* An observation this many noises from the fit counts for half. */
static const double OUTLIER_NOISES = 2;
/* A slope needs about this many observations of equal weight. */
static const double ENOUGH_COUNT = 6;

/* ---- Matching curves ---- */

/* Differences of these sizes, as ratios, begin to count against a match, each with its own power. */
static const double LEVEL_TOLERANCE = 0.1;
static const double LEVEL_POWER = 1.5;
static const double SHAPE_TOLERANCE = 0.05;
static const double SHAPE_POWER = 0.8;
static const double NOW_TOLERANCE = 0.3;
static const double NOW_POWER = 0.25;
static const double CPU_TOLERANCE = 0.15;
static const double CPU_POWER = 0.5;
/* While need is climbing, a small difference in timing makes a large one in need. */
static const double LEVEL_SLACK = 0.5;
static const double SHAPE_SLACK = 0.3;
/* Ratios of amounts below these mean little. */
static const double NEED_NOISE_BYTES = 8 * MEBIBYTE;
static const double CPU_NOISE_CORES = 0.2;
/* Start-up timing is too erratic for a curve to say much in its first moments. */
static const double SETTLING_SEC = 0.3;
/* A run with no curve counts as a poor match, and not as a wrong one. */
static const double NO_CURVE_MISMATCH = 3;
/* Neighbours below this share of the weight are not worth comparing. */
static const double NEGLIGIBLE_SHARE = 0.004;

/* The job being like no run competes as a neighbour would: with a share of the best weight, and a mismatch.
 */
static const double NOVELTY = 0.015;
static const double LEAST_NOVELTY = 1e-4;
static const double NOVELTY_MISMATCH = 4.5;
/* A job that is within USUAL_NEED_LOG of what its kind needs is that much less likely to be new. */
static const double USUAL_NEED_RELIEF = 10;
static const double USUAL_NEED_LOG = 0.1;

/* How unsure one run's guess at the run time is, in logarithms. Runs known only by their submission scatter
 * because they are different jobs, so their scatter says little of how closely any one of them would be
 * repeated. */
static const double TIME_NOISE_SHARE = 0.7;
static const double WIDEST_BARE_WIDTH = 0.02;
static const double LEAST_TIME_WIDTH = 0.01;
static const double LIKE_NAME_WIDTH = 0.1;
static const double UNRELATED_WIDTH = 0.5;
static const double FEW_MATCHES_NOISE = 0.1;
/* How much of a shortfall in CPU use, against a like run, comes back as run time. */
static const double CPU_PACE = 0.5;
/* Reading sets the pace between these bounds, where the run read within this ratio of a steady rate. */
static const double LEAST_READ_BYTES = 4 * MEBIBYTE, LEAST_READ_SHARE = 0.05, MOST_READ_SHARE = 0.9;
static const double READ_TOLERANCE = 0.4;
/* A run that was killed for memory still says something of a job this much older. */
static const double OOM_LEEWAY = 1.3;
/* The shares of the run so far at which curves are compared: now, and ever more sparsely back to its start.
 */
enum { MOMENTS = 4 };
static const double MOMENT_SHARES[MOMENTS] = {1, 0.7, 0.4, 0.15};

/* ---- Guesses ---- */

/* A job like no other should last about as long again, and steady growth several times as long as it has. */
static const double NOVEL_TIME_EXCESS = 0.4;
static const double NOVEL_TIME_WIDTH = 0.7;
static const double TREND_SPANS = 6;
static const double TREND_WIDTH = 0.3;
/* Other growth is expected to repeat this many times what came after LATE_SHARE of the time, up to a cap. */
static const double NOVEL_GROWTH = 1.5;
static const double NOVEL_GROWTH_CAP = 0.45;
static const double LATE_SHARE = 0.6;
static const double NOVEL_PEAK_WIDTH = 0.08;

/* How far past a lower bound an outcome is guessed to lie when no run shows it. */
static const double KILLED_EXCESS = 0.4;
static const double UNFINISHED_TIME_EXCESS = 0.5;
static const double UNFINISHED_PEAK_EXCESS = 0.05;
/* An unfinished run may have gone on by this many times its late growth. */
static const double STILL_GROWING_FACTOR = 4;

/* How far that guess is trusted against runs that do show it. Being killed for want of something says more
 * than not having been seen to the end. A running job with a size or a curve is often the only one like this.
 */
static const double KILLED_OWN_SHARE = 0.2;
static const double RUNNING_TIME_OWN_SHARE = 0.8;
static const double UNFINISHED_TIME_OWN_SHARE = 0.005;
static const double UNFINISHED_PEAK_OWN_SHARE = 0.05;

/* The job has left a run behind when it needs this many times the run's peak, or its lower bound. */
static const double OUTGROWN = 1.4;
static const double PASSED_BOUND = 1.05;

/* A peak is unsure by a share of the matches' noise and of the growth to come, and hardly at all once less
 * than SETTLED_GROWTH is to come. */
static const double PEAK_WIDTH = 0.7;
static const double GROWTH_WIDTH = 0.1;
static const double SETTLED_GROWTH = 0.1;
static const double LEAST_PEAK_WIDTH = 0.003;
/* Another program says little of the peak. */
static const double UNRELATED_PEAK_WIDTH = 0.5;

/* ---- Ranges ---- */

/* A forecast is reused until the job is this much older or larger. */
static const double CACHE_AGE = 1.07;
static const double CACHE_GROWTH = 1.05;
/* New runs are looked at once they are this share of those known, or the job is this much older. */
static const double NEW_RUNS_SHARE = 0.2;
static const double NEW_RUNS_AGE = 1.3;

/* How strongly the share of recent p90s that were passed moves the next one. */
static const double CALIBRATION_GAIN = 4;
/* However good or bad its record, the p90 stays between the 80th and the 98th percentile. */
static const double LEAST_TAIL = 0.02, MOST_TAIL = 0.2;
/* The request in a warning may fall short of this share of the outcomes that pass the ceiling. */
static const double NOT_ENOUGH_SHARE = 0.3;
/* A forecast is put down to similar runs when they have most of its weight. */
static const double RELATED_SHARE = 0.5;
/* A forecast is kept with the run once the job is this much older, so that a few span its whole life. */
static const double OUTLOOK_AGE = 1.1;
/* A neighbour with less than this share of the nearest one's weight is not worth showing. */
static const double LISTED_SHARE = 0.01;

/* ---- Grants ---- */

/* With no request and no history: enough for an interpreter to start. */
static const double DEFAULT_GRANT_BYTES = 128 * MEBIBYTE;

/* The grant stays this far above the need foreseen. A raise goes further, so that raises are few. */
static const double MARGIN_SHARE = 0.01;
static const double MARGIN_BYTES = 8 * MEBIBYTE;
static const double RAISE_SHARE = 0.02;
static const double RAISE_BYTES = 16 * MEBIBYTE;
/* Doubling catches up with any need in a few holds. */
static const double HELD_FACTOR = 2;
/* The further margin of a job that is like no other. */
static const double NOVEL_MARGIN = 0.1;
/* The nearest runs, whose peak stops a doubling. */
enum { USUAL_PEAK_RUNS = 8 };

/* Growth slower than a reaction can be followed as it comes. Only what is faster must be granted ahead. */
static const double LEAST_REACTION_SEC = 0.5;
/* The job may repeat this share of its sharpest rise in the last OWN_RISE_MEMORY reactions. */
static const double OWN_RISE_FACTOR = 0.5;
static const double OWN_RISE_MEMORY = 4;
/* The matches' next stretch reaches this share of the job's age either way, as their timing is not its own.
 */
static const double STRETCH_SHARE = 0.1;
/* The share of the matches' weight whose rise is granted ahead; the rest are worth a hold. */
static const double FORESEEN_SHARE = 0.8;

/* Memory is unused once it has not been needed for this long, and is worth taking back above this ratio. */
static const double UNUSED_SEC = 3;
static const double UNUSED_AGE_SHARE = 0.2;
static const double REST_AGE_SHARE = 0.02;
static const double LOWER_RATIO = 1.08;
static const double LOWER_BYTES = 32 * MEBIBYTE;
/* Those waits double, up to this factor, for a job that comes back for what was taken. */
static const double MOST_BACKOFF = 4;

/* A shorter extension would be used up before the next decision. */
static const double LEAST_EXTENSION_SEC = 2;
/* Time is extended when this share of it is left, to a little past the p90. */
static const double EXTEND_SHARE = 0.1, EXTENSION_MARGIN = 1.05;

/* CPUs are raised after this much throttling for this long, if enough work is left to gain by it. */
static const double THROTTLED_SHARE = 0.25;
static const double THROTTLED_SEC = 0.3;
static const double WORTH_CPUS_SEC = 1;

/* ---- Warnings ---- */

/* A running job is judged again and again, and any one of those times can raise a false alarm, so the bar is
 * higher than for the single judgement before the start. */
static const double START_WARN_CHANCE = 0.5;
static const double WARN_CHANCE = 0.8;
/* With no runs to go by, no more evidence is coming than the job's own growth. */
static const double OWN_GROWTH_WARN_CHANCE = 0.72;
/* Before the curve has had time to tell one behaviour from another, only a near certainty will do. So too for
 * a warning that was once withdrawn. */
static const double EARLY_WARN_CHANCE = 0.88;
static const double EARLY_SEC = 0.7;
/* Far below the bar for warning, so that a warning does not flap. */
static const double WITHDRAW_CHANCE = 0.25;
/* Age or need alone is a warning only this near the ceiling. */
static const double NEAR_CEILING_SHARE = 0.8;
/* More than this for one resource would not be read. */
enum { MAX_WARNINGS = 4 };
/* A GPU is idle below this share of its time. A job is told once that has lasted so long, or for this share
 * of its time limit if that is less. These are chosen, not measured. */
static const double IDLE_GPU_SHARE = 0.01;
static const double IDLE_GPU_SEC = 600;
static const double IDLE_GPU_TIME_SHARE = 0.25;
/* A warning is repeated no sooner than at this multiple of the job's age. */
static const double REWARN_AGE = 1.5;
/* Its request is a little more than enough, and worth the trouble of a change. */
static const double ENOUGH_MARGIN = 1.1, LEAST_RAISE = 1.25;

/* ---- Advice ---- */

/* A p90 is passed one time in ten, and a job that passes its request may be killed, so advice goes higher. */
static const struct advice_rule {
    double margin, least;
    double killed_factor; /* the least growth to allow for after a ceiling was met */
    bool is_whole;
    double slack; /* this much past a whole number is rounded down */
} ADVICE_RULES[] = {
    [HR_UNIT_BYTES] = {1.1, 16 * MEBIBYTE, 1.4},
    [HR_UNIT_SECONDS] = {1.2, 0, 1.25},
    [HR_UNIT_CORES] = {1, 1, 1.4, true, 0.2},
    [HR_UNIT_COUNT] = {1.1, 1, 1.4, true},
};
/* With no run to show how much more a killed job wanted, it asks for twice what it had. */
static const double KILLED_FACTOR = 2;
/* A job that ran out of time might have grown a little more. */
static const double TIMED_OUT_GROWTH = 1.1;
/* One completed run is padded by the scatter of its kind, within these bounds. */
static const double LEAST_ADVICE_NOISE = 0.05, MOST_ADVICE_NOISE = 0.5;
/* No two runs keep time more closely than this share. */
static const double LEAST_TIMING_SLACK = 0.05;

/* ---- Reused cache ---- */

/* Less than this is a program's own libraries, and fits in the overhead of any request. */
static const double LEAST_REUSE_BYTES = 16 * MEBIBYTE;
/* A run that lasted this many times as long as another may have done other things. */
static const double TRIAL_RATIO = 4;

/* ---- The tail of a forecast ---- */

/* A run with less than this share of the nearest one's weight is left out. The rest count by its root. */
static const double TAIL_LEAST_SHARE = 0.002;
/* Requests that differ by less than this, in logarithms, are the same. */
static const double ALIKE_REQUEST_LOG = 0.001;
/* The odds that a job is like none of its runs fall as a power of their number, from the first to the least.
 */
static const double FIRST_SURPRISE = 0.4, SURPRISE_POWER = 1.5, LEAST_SURPRISE = 0.003;
/* A run under another name or request counts as this share of one. */
static const double OTHER_KIND_EVIDENCE = 0.3;
/* Curves, sizes and commands would have shown this share of the surprises. */
static const double MEASURED_RELIEF = 0.7;
/* These odds are added in proportion to the runs of the kind that have not ended. */
static const double UNFINISHED_SURPRISE = 0.3;
/* A checkpoint is of a job that still runs for this many times its age, and this much longer. */
static const double UNSEEN_AGES = 3, UNSEEN_SEC = 600;
/* Need is taken to follow this power of a rise in the owner's request. */
static const double RAISED_REQUEST_POWER = 0.5;
/* A killed or running job is taken to want twice what it had. A kill is rare, and so weighs more. */
static const double BOUND_EXCESS = 0.7, KILLED_TAIL_FACTOR = 2;
/* Each run is one outcome already, so only a share of the noise and of its doubt goes on top. */
static const double TAIL_NOISE_SHARE = 0.35, TAIL_DOUBT_SHARE = 0.7, LEAST_TAIL_WIDTH = 0.004;
/* A job that needs a run's memory lasts as this power of that run's time, and a surprise as this power of the
 * time that its owner left spare. Ratios count up to the last, in logarithms. */
static const double LENGTH_POWER = 0.5, SPARE_TIME_POWER = 0.2, LONGEST_LOG = 4.5;

/* ---- Requests ---- */

static const struct request_rule {
    double overhead, least; /* for the scheduler's processes, and its prolog */
    /* Beside what the owner's request reserves for a run: the cost of losing that run, and of a retry. Time
     * that is asked for and not used only hinders backfill, so work lost for it weighs far more. */
    double lost_work_cost, retry_cost;
} REQUEST_RULES[] = {
    [HR_MEMORY] = {24 * MEBIBYTE, 64 * MEBIBYTE, 2.5, 0.5},
    [HR_TIME] = {30, 60, 16, 2},
};
static const double REQUEST_MARGIN = 1.02;
/* No request is lowered on fewer runs of the job's kind, unless other kinds make up the second number. */
enum { LEAST_RUNS = 3, LEAST_WITH_OTHER_KINDS = 4 };
/* A change must be expected to save this share. */
static const double LEAST_GAIN = 0.05;
/* A request that is left alone though this share of it would usually do is left for the risk. */
static const double ROOMY_REQUEST_SHARE = 0.75;
enum { REQUEST_OPTIONS = 40 };
/* A second try is worth its wait only if it is this much larger. */
static const double RETRY_GROWTH = 2;
/* A request is raised if it is this likely to be too small, and this share of the kind's runs passed it. */
static const double RAISE_CHANCE = 0.7, RAISE_RUNS_SHARE = 0.8;
/* A killed run may have been last seen this far short of its limit. */
static const double KILLED_SLACK = 1.1;
/* With no owner's request to fall back on, a request covers this share of the completed runs, and a raised
 * one also this share of the forecast. */
static const double ENOUGH_SHARE = 0.97, RAISED_SHARE = 0.8;

/* ---- Stalled pools ---- */

/* After this, paused and waiting jobs may use whatever memory is really free. */
static const double STALL_SHORT_SEC = 2;
/* After this they go on even if they do not fit, and an idle job's forecast counts for nothing. */
static const double STALL_LONG_SEC = 10;

/* What a job that mostly waits counts for. */
static const double WAITING_CORES = 0.15;
static const double WAITING_JOB_CPUS = 0.125;

/* ---- Pool members ---- */

/* A smaller rise is not growth. */
static const double GROWTH_NOISE_BYTES = MEBIBYTE;
static const double RIPPLE_BYTES = 16 * MEBIBYTE; /* helpers that come and go are not growth each time */
static const double PAUSE_REACTION_SEC = 0.05;    /* from growth to the pause that stops it */
/* A job that has not grown for this long is steady. */
static const double GROWTH_OVER_SEC = 0.25;
/* A loop that polls uses a little CPU and reads a little, so progress is work beyond WAITING_CORES. */
static const double PROGRESS_SEC = 0.05;
static const double BYTES_PER_CORE_SEC = 8 * MEBIBYTE;

/* ---- Demands ---- */

/* A job with no forecast and no request is planned as a small program. */
static const double UNKNOWN_JOB_BYTES = 32 * MEBIBYTE;
/* Before this age, CPU use shows only start-up. */
static const double MEASURABLE_SEC = 0.25;

/* ---- Pausing and ending ---- */

/* Kept for what grows between samples, where the budget is also a kernel limit. */
static const double RESERVE_SHARE = 0.03;
/* With less than this share in use, no forecast is a reason to pause. */
static const double ROOMY_SHARE = 0.5;
/* Past the budget by this share, pausing has failed and a job is ended. */
static const double OVERSHOOT_SHARE = 0.1;
/* Resuming takes this much more room than running, so that a job does not flap. */
static const double RESUME_SHARE = 0.01;
/* A job that spins while it waits looks busy. So a long pause ends once there is room, first the room that is
 * kept for growth between samples, and at last the room that is kept for other jobs' forecast peaks. */
static const double LONG_PAUSE_SEC = 10;
static const double LONGEST_PAUSE_SEC = 300;

/* ---- Kinds of task ---- */

/* Inputs within 9% of one another share a forecast. */
static const double INPUT_STEPS_PER_DOUBLING = 8;
/* Until one of a group has completed, a task may need a little more than any so far. */
static const double GROUP_MARGIN = 1.1;
/* A task that died this near all that it may have gains nothing from another try. */
static const double AT_CEILING_SHARE = 0.98;

/* ---- The queue ---- */

/* Bounds the ramp, and the arrays that follow it. */
enum { MOST_WORKERS = 4096 };
/* The time between steps of the ramp, and the time that a task takes to start. */
static const double EPOCH_SEC = 0.05;
static const double START_UP_SEC = 0.02;
/* The first task has started properly by now, even if it still grows. */
static const double FIRST_START_SEC = 1;

/* A task has shown what it needs once it has stopped growing, or else after a while. */
static const double SETTLED_STEADY_SEC = 0.25;
static const double SETTLED_AGE_SEC = 10;
/* Even in a stall, no task starts with less room than this. */
static const double LEAST_ROOM_BYTES = 32 * MEBIBYTE;
/* Tasks that would fit at this many times the need seen are no risk. */
static const double SAFE_FACTOR = 8;

/* ---- Planning blocks ---- */

static const double SHORTEST_BLOCK_SEC = 300; /* a shorter one is not worth a wait in the queue */
/* Task lengths are medians, so a block asks for more than its plan. */
static const double BLOCK_TIME_MARGIN = 1.5;
enum { MAX_MISSES = 64 }; /* tasks passed over in one search, which keeps planning linear */
