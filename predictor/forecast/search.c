#include "forecast/search.h"
#include "forecast/closeness.h"
#include "forecast/mixture.h"
#include "forecast/scaling.h"
#include "forecast/submission_prior.h"
#include "model/hash_table.h"
#include "model/tuning.h"
#include <stdlib.h>
#include <string.h>

/* The product of the table's factors over the attributes that differ. Rows whose factor is 1 compile away. */
static double likeness_of_attributes(const struct traits *job, const struct traits *run) {
    double likeness = 1;
#define WEIGH(index, key, noun, unit, factor) likeness *= job->keys[index] == run->keys[index] ? 1 : (factor);
    HR_ATTRIBUTES(WEIGH)
    return likeness;
}

static bool logs_differ(double a, double b) {
    return isnan(a) != isnan(b) || fabs(a - b) > 1e-6;
}

static bool was_cut_short(const struct stored_run *run) {
    return run->status == HR_FAILED || run->status == HR_CANCELLED || run->status == HR_LOST;
}

static double likeness_of_measured(const struct traits *job, const struct candidate *candidate,
                                   enum closeness closeness) {
    const struct traits *run = &candidate->run->traits;
    double likeness = closeness == SAME_KIND ? 1 : closeness == LIKE_NAME ? LIKE_NAME_FACTOR : OTHER_NAME;
    likeness *= logs_differ(job->log_cpus, run->log_cpus) ? OTHER_CPUS : 1;
    for (enum hr_resource resource = 0; resource < HR_RESOURCE_COUNT; resource++)
        likeness *= fabs(job->log_request[resource] - run->log_request[resource]) > 1e-6 ? OTHER_REQUEST : 1;
    likeness *= candidate->run->status == HR_RUNNING ? STILL_RUNNING : 1;
    double recent = isnan(job->log_input) ? RECENT_UNSIZED_RUNS : RECENT_RUNS;
    likeness *= recent / (recent + candidate->rank);
    return likeness * (1 + BATCH_BONUS / (1 + fabs(job->submit_sec - run->submit_sec) / BATCH_SEC));
}

/* A run with a curve or an input size will be judged mainly by those. One with neither has only the way in
 * which it was submitted. */
static void weigh(struct neighbour *neighbour, struct submission_prior *prior,
                  const struct candidate *candidate) {
    const struct traits *job = prior->job, *run = &candidate->run->traits;
    enum closeness closeness = hr_closeness_of(job, run);
    bool measured = candidate->run->curve.count > 0 || !isnan(run->log_input - job->log_input) ||
                    (closeness == SAME_KIND && job->parameters.count > 0 && run->has_parameters);
    double likeness =
        measured ? likeness_of_measured(job, candidate, closeness) : hr_prior_weigh(prior, candidate);
    likeness *= likeness_of_attributes(job, run);
    likeness *= was_cut_short(candidate->run) ? CUT_SHORT : 1;
    /* With no size to explain it, a change of arguments may be a change in the amount of work. */
    bool reworded = job->keys[HR_ATTR_ARGUMENTS] && run->keys[HR_ATTR_ARGUMENTS] &&
                    job->keys[HR_ATTR_ARGUMENTS] != run->keys[HR_ATTR_ARGUMENTS] &&
                    isnan(run->log_input - job->log_input);
    *neighbour = (struct neighbour){candidate->run, closeness, likeness, .measured = measured};
    for (enum hr_resource resource = 0; reworded && resource < HR_RESOURCE_COUNT; resource++)
        neighbour->doubt[resource] = OTHER_ARGUMENTS_DOUBT;
}

/* Unrelated jobs say nothing of a further resource, which most jobs do not use at all. */
static bool any_shows(const struct neighbour *found, size_t count, enum hr_resource resource) {
    for (size_t i = 0; resource != HR_CPU && i < count; i++)
        if ((resource < HR_FIRST_FURTHER || found[i].closeness != UNRELATED) &&
            !isnan(found[i].run->log_outcome[resource]))
            return true;
    return false;
}

static double miss_rate(const struct neighbour *found, size_t count, enum hr_resource resource, bool first) {
    double missed = 0.1 * CALIBRATION_PRIOR_RUNS, judged = CALIBRATION_PRIOR_RUNS;
    for (size_t i = 0; i < count && judged < CALIBRATION_PRIOR_RUNS + CALIBRATION_RUNS; i++) {
        double miss = (first ? found[i].run->first_miss : found[i].run->later_miss)[resource];
        if (!isnan(miss)) {
            missed += miss;
            judged++;
        }
    }
    return missed / judged;
}

/* However far a job lies from the runs of its own kind, other kinds count only as far as those disagree. */
static void limit_other_kinds(const struct neighbours *neighbours, struct neighbour *found, size_t count) {
    double own = 0, others = 0;
    for (size_t i = 0; i < count; i++) {
        if (found[i].closeness != SAME_KIND)
            others += found[i].weight;
        else if (found[i].run->status != HR_RUNNING && !was_cut_short(found[i].run))
            own += found[i].weight;
    }
    double allowed = OTHERS_ALLOWANCE * square(neighbours->noise[HR_TIME]) * own;
    for (size_t i = 0; own > 0 && others > allowed && i < count; i++)
        if (found[i].closeness != SAME_KIND)
            found[i].weight *= allowed / others;
}

static void keep(struct neighbours *neighbours, const struct neighbour *neighbour, const struct traits *job) {
    struct neighbour *kept = &neighbours->all[neighbours->count++];
    *kept = *neighbour;
    kept->run->references++;
    for (enum hr_resource resource = 0; resource < HR_RESOURCE_COUNT; resource++)
        kept->scale[resource] = kept->shift[resource] == 0 ? 1 : exp(kept->shift[resource]);
    double input_gap = job->log_input - kept->run->traits.log_input;
    kept->input_ratio = isnan(input_gap) ? 1 : exp(input_gap);
    kept->same_cpus = !logs_differ(job->log_cpus, kept->run->traits.log_cpus);
    neighbours->completed_count += is_completed_of_kind(kept);
    bool is_similar = kept->closeness == SAME_KIND && !was_cut_short(kept->run);
    neighbours->similar_count += is_similar;
    neighbours->shared_count +=
        is_similar && kept->run->traits.keys[HR_ATTR_USER] == hr_key_of(HR_OTHER_USER, SIZE_MAX);
}

/* Equals keep their order, so that every machine ranks them alike. */
static void insert_by_weight(const struct neighbour **ranked, size_t count, const struct neighbour *added) {
    for (; count > 0 && ranked[count - 1]->weight < added->weight; count--)
        ranked[count] = ranked[count - 1];
    ranked[count] = added;
}

static void keep_heaviest(struct neighbours *neighbours, const struct neighbour *found, size_t count,
                          const struct traits *job) {
    double weights[STORE_MAX_CANDIDATES];
    for (size_t i = 0; i < count; i++)
        weights[i] = found[i].weight;
    double cutoff = hr_weights_cutoff(weights, count, MAX_NEIGHBOURS);
    const struct neighbour *ranked[MAX_NEIGHBOURS];
    size_t kept = 0;
    for (size_t i = 0; i < count && kept < MAX_NEIGHBOURS; i++)
        if (found[i].weight >= cutoff && found[i].weight > 0)
            insert_by_weight(ranked, kept++, &found[i]);
    neighbours->all = kept ? malloc(kept * sizeof *neighbours->all) : NULL;
    for (size_t i = 0; neighbours->all && i < kept; i++)
        keep(neighbours, ranked[i], job);
}

static void start_with_misses(struct neighbours *neighbours, const struct neighbour *found, size_t count) {
    hr_neighbours_clear(neighbours);
    for (enum hr_resource resource = 0; resource < HR_RESOURCE_COUNT; resource++) {
        size_t judged = (neighbours->shows[resource] = any_shows(found, count, resource)) ? count : 0;
        neighbours->first_miss[resource] = miss_rate(found, judged, resource, true);
        neighbours->later_miss[resource] = miss_rate(found, judged, resource, false);
    }
}

/* Each page of this large frame is touched on entry, which a job with no history yet should not pay for. */
static __attribute__((noinline)) void search(struct neighbours *neighbours, struct hr_predictor *predictor,
                                             const struct traits *given, const char *own_id) {
    struct traits traits = *given, *job = &traits;
    struct candidate candidates[STORE_MAX_CANDIDATES];
    struct neighbour found[STORE_MAX_CANDIDATES];
    const struct stored_run *own =
        own_id ? hr_table_find(&predictor->by_id, hr_key_of(own_id, SIZE_MAX)) : NULL;
    struct submission_prior prior = hr_prior_of(predictor, job);
    size_t candidate_count = hr_store_candidates(predictor, job, candidates), count = 0;
    for (size_t i = 0; i < candidate_count; i++)
        if (candidates[i].run->passed_threads &&
            hr_closeness_of(job, &candidates[i].run->traits) == SAME_KIND)
            job->log_cpus = job->log_allocated_cpus;
    for (size_t i = 0; i < candidate_count; i++)
        if (candidates[i].run != own)
            weigh(&found[count++], &prior, &candidates[i]);
    hr_closeness_review(found, count, job);
    start_with_misses(neighbours, found, count);
    if (count == 0)
        return;
    hr_scaling_apply(neighbours, found, count, job, &predictor->speeds);
    limit_other_kinds(neighbours, found, count);
    keep_heaviest(neighbours, found, count, job);
}

void hr_neighbours_clear(struct neighbours *neighbours) {
    for (size_t i = 0; i < neighbours->count; i++)
        hr_stored_run_release(neighbours->all[i].run);
    free(neighbours->all);
    *neighbours = (struct neighbours){.parallel_share = NAN};
}

void hr_neighbours_find(struct neighbours *neighbours, struct hr_predictor *predictor,
                        const struct traits *given, const char *own_id) {
    if (predictor->count > 0)
        search(neighbours, predictor, given, own_id);
    else
        start_with_misses(neighbours, &(struct neighbour){0}, 0);
}
