#include "forecast/closeness.h"
#include "model/tuning.h"

enum closeness hr_closeness_of(const struct traits *job, const struct traits *run) {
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

void hr_closeness_review(struct neighbour *found, size_t count, const struct traits *job) {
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
