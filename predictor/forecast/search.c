/* Finds a job's neighbours among the stored runs, and weighs them by what is known before it starts. */
#include "forecast/neighbours.h"

#include "forecast/mixture.h"
#include "model/hash_table.h"
#include "model/tuning.h"
#include <stdlib.h>

static enum closeness closeness_of(const struct traits *job, const struct traits *run) {
    bool same_user = job->keys[HR_ATTR_USER] == run->keys[HR_ATTR_USER];
    bool same_name = job->keys[HR_ATTR_NAME] == run->keys[HR_ATTR_NAME];
    if (job->name.worth != NAME_TELLS && !same_user)
        return UNRELATED;
    if (job->name.worth == NAME_DEFAULT)
        return same_name && job->name.is_watched && run->name.is_watched ? SAME_KIND : UNRELATED;
    if (same_name || (job->name.kind == run->name.kind && !(job->name.is_program && run->name.is_program)))
        return SAME_KIND;
    return job->name.first_word && job->name.first_word == run->name.first_word ? LIKE_NAME : UNRELATED;
}

/* The same user asked for the same, under a scheduler's name that differs only in its first or its last word.
 */
static bool differs_by_word(const struct traits *job, const struct traits *run, size_t side) {
    return !run->name.is_watched && job->name.without_word[side] &&
           job->name.without_word[side] == run->name.without_word[side] &&
           job->keys[HR_ATTR_USER] == run->keys[HR_ATTR_USER] && traits_ask_alike(job, run);
}

/* A word that takes many values is a tag, as in align_liver, align_lung and align_skin. */
static bool word_is_tag(const struct neighbour *found, size_t count, const struct traits *job, size_t side) {
    uint64_t kinds[LEAST_RUNS];
    size_t distinct = 0;
    for (size_t i = 0; i < count && distinct < LEAST_RUNS; i++) {
        const struct traits *run = &found[i].run->traits;
        if (!differs_by_word(job, run, side))
            continue;
        size_t at = 0;
        for (kinds[distinct] = run->name.kind; kinds[at] != run->name.kind;)
            at++;
        distinct += at == distinct;
    }
    return distinct == LEAST_RUNS;
}

static void find_word_tags(struct neighbour *found, size_t count, const struct traits *job) {
    for (size_t i = 0; i < count; i++)
        if (is_completed_of_kind(&found[i]))
            return;
    for (size_t side = 0; side < 2; side++) {
        bool is_tag = word_is_tag(found, count, job, side);
        for (size_t i = 0; is_tag && i < count; i++)
            if (differs_by_word(job, &found[i].run->traits, side))
                found[i].closeness = SAME_KIND;
    }
}

static bool has_same_name(const struct neighbour *neighbour, const struct traits *job) {
    return neighbour->run->traits.keys[HR_ATTR_NAME] == job->keys[HR_ATTR_NAME];
}

/* A name that is only like the job's counts as a tag does where a curve or a size can bear it out. */
static void weigh_other_name(struct neighbour *neighbour) {
    neighbour->has_other_tag = neighbour->closeness == SAME_KIND;
    bool is_near = neighbour->has_other_tag || (neighbour->closeness == LIKE_NAME && neighbour->measured);
    neighbour->likeness *= is_near ? OTHER_TAG : OTHER_KIND;
    if (neighbour->closeness == UNRELATED)
        neighbour_add_doubt(neighbour, OTHER_JOB_DOUBT);
}

/* A name such as job.sh may cover all of a user's work. Other CPUs with other memory then mean another job.
 */
static bool is_told_apart_by_request(const struct neighbour *neighbour, const struct traits *job) {
    const struct traits *run = &neighbour->run->traits;
    double cpus = log_gap(job->log_cpus, run->log_cpus),
           memory = log_gap(job->log_request[HR_MEMORY], run->log_request[HR_MEMORY]);
    return job->name.worth == NAME_GENERIC && job->keys[HR_ATTR_NAME] && !neighbour->measured && cpus != 0 &&
           memory != 0;
}

/* An owner who asks for several times as much as before has probably changed the job. */
static bool has_outgrown_request(const struct traits *job, const struct stored_run *run) {
    double rise = greater(log_gap(job->log_request[HR_MEMORY], run->traits.log_request[HR_MEMORY]),
                          log_gap(job->log_request[HR_TIME], run->traits.log_request[HR_TIME]));
    return rise > log(OTHER_JOB_RATIO) && run->status == HR_COMPLETED;
}

/* Amends the closeness of each run by what the names show together. */
static void review_closeness(struct neighbour *found, size_t count, const struct traits *job) {
    size_t own = 0;
    find_word_tags(found, count, job);
    for (size_t i = 0; i < count; i++)
        own += is_completed_of_kind(&found[i]) && found[i].measured && has_same_name(&found[i], job);
    for (size_t i = 0; i < count; i++) {
        found[i].is_outgrown_request = has_outgrown_request(job, found[i].run);
        if (found[i].closeness == SAME_KIND && is_told_apart_by_request(&found[i], job))
            found[i].closeness = LIKE_NAME;
        if (found[i].closeness == SAME_KIND && has_same_name(&found[i], job))
            continue;
        weigh_other_name(&found[i]);
        /* Beside enough measured runs of the very name, other tags stay out of the fit. */
        if (found[i].closeness == SAME_KIND && own >= LEAST_RUNS)
            found[i].closeness = LIKE_NAME;
    }
}

/* A false start is a run that ended before it got to the job's work, whatever its exit status: a missing
 * input, a typing error, or `--help`. It is not a run of the job. At most this many runs are asked to show
 * one. */
enum { MAX_WITNESSES = 16 };

/* Completed runs of the job's kind that lasted far longer than its briefest run did. */
struct witnesses {
    const struct stored_run *runs[MAX_WITNESSES];
    size_t count;
};

static struct witnesses witnesses_of(const struct neighbour *found, size_t count) {
    struct witnesses witnesses = {.count = 0};
    double briefest_sec = INFINITY;
    for (size_t i = 0; i < count; i++)
        if (found[i].closeness == SAME_KIND && found[i].run->status != HR_RUNNING)
            briefest_sec = lesser(briefest_sec, found[i].run->runtime_sec);
    for (size_t i = 0; i < count && witnesses.count < MAX_WITNESSES; i++)
        if (is_completed_of_kind(&found[i]) && FALSE_START_SHARE * found[i].run->runtime_sec > briefest_sec &&
            found[i].run->runtime_sec >= LASTING_SEC)
            witnesses.runs[witnesses.count++] = found[i].run;
    return witnesses;
}

/* Half of the input, a smaller request, or other parameters, may explain a brief run. Jobs with no name may
 * be anything. */
static bool had_same_work(const struct traits *brief, const struct traits *lasting) {
    bool has_other_values = brief->has_parameters && lasting->has_parameters &&
                            brief->parameters.values != lasting->parameters.values;
    return brief->keys[HR_ATTR_NAME] && !has_other_values &&
           log_gap(lasting->log_input, brief->log_input) < M_LN2 &&
           log_gap(lasting->log_request[HR_MEMORY], brief->log_request[HR_MEMORY]) <= 0 &&
           log_gap(lasting->log_request[HR_TIME], brief->log_request[HR_TIME]) <= 0;
}

/* A run that reused files did the job's work, and may have been brief only because they were in the cache. */
static bool has_reused_files(const struct stored_run *run) {
    return run->reuse.is_stalled || (run->reuse.is_measured && run->reuse.bytes >= HELPER_BYTES);
}

static bool is_false_start(const struct stored_run *run, const struct witnesses *witnesses) {
    if (run->status == HR_RUNNING || run->status == HR_OOM || run->status == HR_TIMEOUT ||
        has_reused_files(run))
        return false;
    size_t against = 0;
    for (size_t i = 0; i < witnesses->count && against < LEAST_RUNS; i++) {
        const struct stored_run *lasting = witnesses->runs[i];
        against += run->runtime_sec < FALSE_START_SHARE * lasting->runtime_sec &&
                   had_same_work(&run->traits, &lasting->traits);
    }
    return against >= LEAST_RUNS;
}

/* Takes the false starts out of `found`, and returns how many runs are left. */
static size_t drop_false_starts(struct neighbour *found, size_t count) {
    struct witnesses witnesses = witnesses_of(found, count);
    if (witnesses.count < LEAST_RUNS)
        return count;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (found[i].closeness != SAME_KIND || !is_false_start(found[i].run, &witnesses))
            found[kept++] = found[i];
    return kept;
}

/* The product of the table's factors over the attributes that both have and that differ. Accounting records
 * no arguments or folder, and its runs are no less alike for that. Rows whose factor is 1 compile away. */
static double likeness_of_attributes(const struct traits *job, const struct traits *run) {
    double likeness = 1;
#define WEIGH(index, key, noun, unit, factor) \
    likeness *= keys_differ(job->keys[index], run->keys[index]) ? (factor) : 1;
    HR_ATTRIBUTES(WEIGH)
    return likeness;
}

/* Where nothing was measured, the size of a difference in a request is the best sign of another job. */
static double likeness_of_requests(const struct traits *job, const struct neighbour *neighbour) {
    const struct traits *run = &neighbour->run->traits;
    const double gaps[] = {log_gap(job->log_cpus, run->log_cpus),
                           log_gap(job->log_request[HR_MEMORY], run->log_request[HR_MEMORY]),
                           log_gap(job->log_request[HR_TIME], run->log_request[HR_TIME])};
    double likeness = 1;
    for (size_t i = 0; i < sizeof gaps / sizeof *gaps; i++)
        if (gaps[i] != 0)
            likeness *= OTHER_REQUEST / (neighbour->measured ? 1 : 1 + square(gaps[i]));
    return likeness;
}

/* Runs count for less as they age. One that used a sliver of the time that it asked for was often a trial. */
static double likeness_of_time(const struct traits *job, const struct candidate *candidate, bool measured) {
    const struct stored_run *run = candidate->run;
    double minutes_apart = fabs(job->submit_sec - run->traits.submit_sec) / 60;
    double used = measured || run->status == HR_RUNNING
                      ? 0
                      : lesser(log_gap(run->log_outcome[HR_TIME], run->traits.log_request[HR_TIME]), 0);
    return expf(USED_POWER * used - RANK_POWER * logf(1 + candidate->rank) -
                AGE_POWER * logf(1 + minutes_apart));
}

static bool was_cut_short(const struct stored_run *run) {
    return run->status == HR_FAILED || run->status == HR_CANCELLED || run->status == HR_LOST;
}

static void weigh(struct neighbour *neighbour, const struct traits *job, const struct candidate *candidate) {
    const struct stored_run *run = candidate->run;
    enum closeness closeness = closeness_of(job, &run->traits);
    bool has_size = !isnan(run->traits.log_input - job->log_input);
    bool has_parameters = closeness == SAME_KIND && job->parameters.count > 0 && run->traits.has_parameters;
    *neighbour = (struct neighbour){candidate->run, closeness,
                                    .measured = run->curve.count > 0 || has_size || has_parameters};
    neighbour->likeness = likeness_of_attributes(job, &run->traits) * likeness_of_requests(job, neighbour) *
                          likeness_of_time(job, candidate, neighbour->measured);
    neighbour->likeness *= run->status == HR_RUNNING || was_cut_short(run) ? UNFINISHED_FACTOR : 1;
    /* With no size to explain it, a change of arguments may be a change in the amount of work. */
    if (!has_size && keys_differ(job->keys[HR_ATTR_ARGUMENTS], run->traits.keys[HR_ATTR_ARGUMENTS]))
        neighbour_add_doubt(neighbour, OTHER_JOB_DOUBT);
}

/* Unrelated jobs say nothing of a further resource, which most jobs do not use at all. */
static bool any_shows(const struct neighbour *found, size_t count, enum hr_resource resource) {
    for (size_t i = 0; resource != HR_CPU && i < count; i++)
        if ((resource < HR_FIRST_FURTHER || found[i].closeness != UNRELATED) &&
            !isnan(found[i].run->log_outcome[resource]))
            return true;
    return false;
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
    kept->input_ratio = exp(log_gap(job->log_input, kept->run->traits.log_input));
    kept->same_cpus = log_gap(job->log_cpus, kept->run->traits.log_cpus) == 0;
    neighbours->completed_count += is_completed_of_kind(kept);
    bool is_similar = kept->closeness == SAME_KIND && !was_cut_short(kept->run);
    neighbours->similar_count += is_similar;
    neighbours->shared_count +=
        is_similar && kept->run->traits.keys[HR_ATTR_USER] == hr_key_of(HR_OTHER_USER, SIZE_MAX);
}

/* Equals keep their order, so that every machine ranks them alike. */
static void keep_by_weight(struct neighbours *neighbours, const struct neighbour *found, size_t count,
                           const struct traits *job) {
    const struct neighbour *ranked[MAX_NEIGHBOURS];
    for (size_t i = 0; i < count; i++) {
        size_t at = i;
        for (; at > 0 && ranked[at - 1]->weight < found[i].weight; at--)
            ranked[at] = ranked[at - 1];
        ranked[at] = &found[i];
    }
    struct neighbour *all = count ? malloc(count * sizeof *all) : NULL;
    if (!all)
        return;
    neighbours->all = all;
    for (size_t i = 0; i < count; i++)
        keep(neighbours, ranked[i], job);
}

/* The `wanted`th greatest of some weights, which it reorders; 0 if there are no more than that. */
static double weights_cutoff(double *weights, size_t count, size_t wanted) {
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

/* The latest few completed runs of the kind are kept whatever they weigh, or an array that failed or was
 * cancelled could displace them all. `completed` counts them. */
static double claim_of(const struct neighbour *neighbour, size_t *completed) {
    bool is_kept = neighbour->weight > 0 && is_completed_of_kind(neighbour) && (*completed)++ < LEAST_RUNS;
    return is_kept ? INFINITY : neighbour->weight;
}

/* Moves the heaviest to the front, and returns how many they are. */
static size_t select_heaviest(struct neighbour *found, size_t count) {
    double claims[STORE_MAX_CANDIDATES];
    for (size_t i = 0, completed = 0; i < count; i++)
        claims[i] = claim_of(&found[i], &completed);
    double cutoff = weights_cutoff(claims, count, MAX_NEIGHBOURS);
    size_t kept = 0;
    for (size_t i = 0, completed = 0; i < count && kept < MAX_NEIGHBOURS; i++)
        if (claim_of(&found[i], &completed) >= cutoff && found[i].weight > 0)
            found[kept++] = found[i];
    return kept;
}

/* Accounting shows little of a job, so the latest runs with its very name and request are the best guide. */
static void favour_repeats(struct neighbour *found, size_t count, const struct traits *job) {
    float repeats = 0;
    for (struct neighbour *at = found; at < found + count; at++)
        if (!at->measured && at->run->status != HR_RUNNING && has_same_name(at, job) &&
            traits_ask_alike(job, &at->run->traits))
            at->likeness *= greater(REPEAT_FACTOR * powf(++repeats, -RANK_POWER), 1);
}

static size_t weigh_candidates(struct neighbour *found, struct hr_predictor *predictor, struct traits *job,
                               const char *own_id) {
    struct candidate candidates[STORE_MAX_CANDIDATES];
    const struct stored_run *own =
        own_id ? hr_table_find(&predictor->by_id, hr_key_of(own_id, SIZE_MAX)) : NULL;
    size_t candidate_count = hr_store_candidates(predictor, job, candidates), count = 0;
    for (size_t i = 0; i < candidate_count; i++)
        if (candidates[i].run->passed_threads && closeness_of(job, &candidates[i].run->traits) == SAME_KIND)
            job->log_cpus = job->log_allocated_cpus;
    for (size_t i = 0; i < candidate_count; i++)
        if (candidates[i].run != own)
            weigh(&found[count++], job, &candidates[i]);
    count = drop_false_starts(found, count);
    review_closeness(found, count, job);
    favour_repeats(found, count, job);
    return count;
}

/* This function is never inlined, because entering it touches every page of its large stack frame. A job that
 * has no history yet should not pay for that. */
static __attribute__((noinline)) void search(struct neighbours *neighbours, struct hr_predictor *predictor,
                                             struct traits job, const char *own_id) {
    struct neighbour found[STORE_MAX_CANDIDATES];
    size_t count = weigh_candidates(found, predictor, &job, own_id);
    for (enum hr_resource resource = 0; resource < HR_RESOURCE_COUNT; resource++) {
        neighbours->shows[resource] = any_shows(found, count, resource);
        for (size_t i = 0; i < count && neighbours->shows[resource]; i++)
            hr_tally_add(&neighbours->record[resource], &found[i].run->misses[resource]);
    }
    hr_scaling_prepare(neighbours, found, count, &job, &predictor->speeds);
    bool is_modelled = hr_parameter_model_apply(neighbours, found, count, &job, &predictor->relevances);
    count = select_heaviest(found, count);
    if (!is_modelled)
        hr_scaling_fit(neighbours, found, count, &job);
    limit_other_kinds(neighbours, found, count);
    keep_by_weight(neighbours, found, count, &job);
}

/* An empty list points to a constant, since C allows no arithmetic on a null pointer. */
void hr_neighbours_clear(struct neighbours *neighbours) {
    static const struct neighbour none;
    for (size_t i = 0; i < neighbours->count; i++)
        hr_stored_run_release(neighbours->all[i].run);
    if (neighbours->count > 0)
        free(neighbours->all);
    *neighbours = (struct neighbours){(struct neighbour *)&none, .parallel_share = NAN};
}

void hr_neighbours_find(struct neighbours *neighbours, struct hr_predictor *predictor,
                        const struct traits *given, const char *own_id) {
    hr_neighbours_clear(neighbours);
    if (predictor->count > 0)
        search(neighbours, predictor, *given, own_id);
}
