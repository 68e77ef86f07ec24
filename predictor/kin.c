#include "kin.h"
#include "habit.h"
#include "model/numbers.h"
#include "scaling.h"
#include <stdlib.h>
#include <string.h>

/* What a run's weight is multiplied by when it differs from the job in each way. */
static const double OTHER_USER = 0.01;
static const double OTHER_NAME = 0.003;
static const double SAME_FAMILY = 0.1;
static const double OTHER_ARGUMENTS = 0.1;
static const double OTHER_FOLDER = 0.5;
static const double OTHER_LABEL = 0.4;
static const double OTHER_QUEUE = 0.5;
static const double CUT_SHORT = 0.3;
static const double STILL_RUNNING = 0.2;
static const double OTHER_CPUS = 0.3;
static const double OTHER_REQUEST = 0.3;

static const double OTHER_ARGUMENTS_DOUBT = 0.3; /* in logarithms of the outcome */

/* Weight halves over this many later runs. With no size to explain their scatter, it takes more to show it.
 */
static const double RECENT_RUNS = 3;
static const double RECENT_UNSIZED_RUNS = 12;
/* It doubles for a run submitted along with the job. */
static const double BATCH_SEC = 300;
static const double BATCH_BONUS = 1;

/* The weight that other kinds may have beside the job's own, for each unit of variance in the latter. */
static const double OTHERS_ALLOWANCE = 8;

/* A p90 should be passed one time in ten. That belief counts as this many runs. */
static const double CALIBRATION_PRIOR_RUNS = 10;
enum { CALIBRATION_RUNS = 64 };

static enum kinship kinship_of(const struct traits *job, const struct traits *run) {
    if (job->name == run->name && (job->name || job->user == run->user))
        return KIN_SAME;
    return job->family && job->family == run->family ? KIN_FAMILY : KIN_UNRELATED;
}

static double unless_equal(uint64_t a, uint64_t b, double factor) {
    return a == b ? 1 : factor;
}

static bool logs_differ(double a, double b) {
    return isnan(a) != isnan(b) || fabs(a - b) > 1e-6;
}

static bool was_cut_short(const struct known *run) {
    return run->status == HR_FAILED || run->status == HR_CANCELLED || run->status == HR_LOST;
}

static double likeness_of_measured(const struct traits *job, const struct candidate *candidate,
                                   enum kinship kinship) {
    const struct traits *run = &candidate->run->traits;
    double likeness = kinship == KIN_SAME ? 1 : kinship == KIN_FAMILY ? SAME_FAMILY : OTHER_NAME;
    likeness *= logs_differ(job->log_cpus, run->log_cpus) ? OTHER_CPUS : 1;
    for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        likeness *= fabs(job->log_request[outcome] - run->log_request[outcome]) > 1e-6 ? OTHER_REQUEST : 1;
    likeness *= candidate->run->status == HR_RUNNING ? STILL_RUNNING : 1;
    double recent = isnan(job->log_input) ? RECENT_UNSIZED_RUNS : RECENT_RUNS;
    likeness *= recent / (recent + candidate->rank);
    return likeness * (1 + BATCH_BONUS / (1 + fabs(job->submit_sec - run->submit_sec) / BATCH_SEC));
}

/* A run with a curve or an input size will be judged mainly by those. One with neither has only habit. */
static struct relative relative_of(struct habit *habit, const struct candidate *candidate) {
    const struct traits *job = habit->job, *run = &candidate->run->traits;
    enum kinship kinship = kinship_of(job, run);
    bool measured = candidate->run->curve.count > 0 || !isnan(run->log_input - job->log_input);
    double likeness =
        measured ? likeness_of_measured(job, candidate, kinship) : hr_habit_weigh(habit, candidate);
    likeness *= unless_equal(job->user, run->user, OTHER_USER) *
                unless_equal(job->arguments, run->arguments, OTHER_ARGUMENTS) *
                unless_equal(job->folder, run->folder, OTHER_FOLDER) *
                unless_equal(job->label, run->label, OTHER_LABEL) *
                unless_equal(job->queue, run->queue, OTHER_QUEUE);
    likeness *= was_cut_short(candidate->run) ? CUT_SHORT : 1;
    /* With no size to explain it, a change of arguments may be a change in the amount of work. */
    bool reworded = job->arguments && run->arguments && job->arguments != run->arguments &&
                    isnan(run->log_input - job->log_input);
    double doubt = reworded ? OTHER_ARGUMENTS_DOUBT : 0;
    return (struct relative){.run = candidate->run,
                             .kinship = kinship,
                             .likeness = likeness,
                             .doubt = {doubt, doubt},
                             .measured = measured};
}

static double miss_rate(const struct relative *relatives, size_t count, enum outcome outcome, bool first) {
    double missed = 0.1 * CALIBRATION_PRIOR_RUNS, judged = CALIBRATION_PRIOR_RUNS;
    for (size_t i = 0; i < count && judged < CALIBRATION_PRIOR_RUNS + CALIBRATION_RUNS; i++) {
        double miss = (first ? relatives[i].run->first_miss : relatives[i].run->later_miss)[outcome];
        if (!isnan(miss)) {
            missed += miss;
            judged++;
        }
    }
    return missed / judged;
}

double hr_weights_cutoff(double *weights, size_t count, size_t wanted) {
    if (count <= wanted)
        return 0;
    ptrdiff_t low = 0, high = count - 1, target = wanted - 1;
    while (low < high) {
        double pivot = weights[target];
        ptrdiff_t left = low, right = high;
        while (left <= right) {
            while (weights[left] > pivot)
                left++;
            while (weights[right] < pivot)
                right--;
            if (left <= right) {
                double swapped = weights[left];
                weights[left++] = weights[right];
                weights[right--] = swapped;
            }
        }
        low = right < target ? left : low;
        high = target < left ? right : high;
    }
    return weights[target];
}

/* However far a job lies from the runs of its own kind, other kinds count only as far as those disagree. */
static void restrain_others(const struct kin *kin, struct relative *relatives, size_t count) {
    double own = 0, others = 0;
    for (size_t i = 0; i < count; i++) {
        if (relatives[i].kinship != KIN_SAME)
            others += relatives[i].weight;
        else if (relatives[i].run->status != HR_RUNNING && !was_cut_short(relatives[i].run))
            own += relatives[i].weight;
    }
    double allowed = OTHERS_ALLOWANCE * square(kin->noise[RUNTIME]) * own;
    for (size_t i = 0; own > 0 && others > allowed && i < count; i++)
        if (relatives[i].kinship != KIN_SAME)
            relatives[i].weight *= allowed / others;
}

static void keep(struct kin *kin, const struct relative *relative, const struct traits *job) {
    struct relative *kept = &kin->relatives[kin->count++];
    *kept = *relative;
    kept->run->holders++;
    kept->scale[RUNTIME] = exp(kept->shift[RUNTIME]);
    kept->scale[PEAK] = exp(kept->shift[PEAK]);
    double input_gap = job->log_input - kept->run->traits.log_input;
    kept->input_ratio = isnan(input_gap) ? 1 : exp(input_gap);
    kept->same_cpus = !logs_differ(job->log_cpus, kept->run->traits.log_cpus);
    kin->completed_count += kept->kinship == KIN_SAME && kept->run->status == HR_COMPLETED;
    kin->similar_count += kept->kinship == KIN_SAME && !was_cut_short(kept->run);
}

/* Equals keep their order, so that every machine ranks them alike. */
static int heaviest_first(const void *left, const void *right) {
    const struct relative *a = *(const struct relative *const *)left,
                          *b = *(const struct relative *const *)right;
    return a->weight != b->weight ? (a->weight < b->weight) - (a->weight > b->weight) : (a > b) - (a < b);
}

static void keep_heaviest(struct kin *kin, const struct relative *relatives, size_t count,
                          const struct traits *job) {
    double weights[STORE_MAX_CANDIDATES];
    for (size_t i = 0; i < count; i++)
        weights[i] = relatives[i].weight;
    double cutoff = hr_weights_cutoff(weights, count, KIN_MAX);
    const struct relative *ranked[KIN_MAX];
    size_t kept = 0;
    for (size_t i = 0; i < count && kept < KIN_MAX; i++)
        if (relatives[i].weight >= cutoff)
            ranked[kept++] = &relatives[i];
    qsort(ranked, kept, sizeof(struct relative *), heaviest_first);
    kin->relatives = kept ? malloc(kept * sizeof *kin->relatives) : NULL;
    for (size_t i = 0; kin->relatives && i < kept; i++)
        keep(kin, ranked[i], job);
}

void hr_kin_gather(struct kin *kin, struct hr_predictor *predictor, const struct traits *job,
                   const char *own_id) {
    struct candidate candidates[STORE_MAX_CANDIDATES];
    struct relative relatives[STORE_MAX_CANDIDATES];
    const struct known *own = own_id ? hr_table_find(&predictor->by_id, hr_key_of(own_id, SIZE_MAX)) : NULL;
    struct habit habit = hr_habit_of(predictor, job);
    size_t found = hr_store_candidates(predictor, job, candidates), count = 0;
    for (size_t i = 0; i < found; i++)
        if (candidates[i].run != own)
            relatives[count++] = relative_of(&habit, &candidates[i]);
    hr_kin_clear(kin);
    for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++) {
        kin->first_miss[outcome] = miss_rate(relatives, count, outcome, true);
        kin->later_miss[outcome] = miss_rate(relatives, count, outcome, false);
    }
    if (count == 0)
        return;
    hr_scaling_apply(kin, relatives, count, job, &predictor->speeds);
    restrain_others(kin, relatives, count);
    keep_heaviest(kin, relatives, count, job);
}

double hr_relative_outcome(const struct relative *relative, enum outcome outcome) {
    return exp(relative->run->log_outcome[outcome]) * relative->scale[outcome];
}

void hr_kin_clear(struct kin *kin) {
    for (size_t i = 0; i < kin->count; i++)
        hr_known_release(kin->relatives[i].run);
    free(kin->relatives);
    *kin = (struct kin){.parallel_share = NAN};
}
