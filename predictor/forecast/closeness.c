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
           job->keys[HR_ATTR_USER] == run->keys[HR_ATTR_USER] && !(fabs(job->log_cpus - run->log_cpus) > 0) &&
           !(fabs(job->log_request[HR_MEMORY] - run->log_request[HR_MEMORY]) > 0) &&
           !(fabs(job->log_request[HR_TIME] - run->log_request[HR_TIME]) > 0);
}

/* A word that takes many values is a tag, as in align_liver, align_lung and align_skin. */
static bool word_is_tag(const struct neighbour *found, size_t count, const struct traits *job, size_t side) {
    uint64_t kinds[TAG_VALUES];
    size_t distinct = 0;
    for (size_t i = 0; i < count && distinct < TAG_VALUES; i++) {
        const struct traits *run = &found[i].run->traits;
        if (!differs_by_word(job, run, side))
            continue;
        size_t at = 0;
        for (kinds[distinct] = run->name.kind; kinds[at] != run->name.kind;)
            at++;
        distinct += at == distinct;
    }
    return distinct == TAG_VALUES;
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

static void weigh_other_tag(struct neighbour *neighbour, const struct traits *job) {
    neighbour->has_other_tag = true;
    neighbour->likeness *= neighbour->measured ? OTHER_TAG : OTHER_TAG_GAIN;
    if (!isnan(neighbour->run->traits.log_input - job->log_input))
        return;
    neighbour->doubt[HR_TIME] = combined(neighbour->doubt[HR_TIME], OTHER_TAG_TIME_DOUBT);
    neighbour->doubt[HR_MEMORY] = combined(neighbour->doubt[HR_MEMORY], OTHER_TAG_PEAK_DOUBT);
}

void hr_closeness_review(struct neighbour *found, size_t count, const struct traits *job) {
    size_t own = 0;
    find_word_tags(found, count, job);
    for (size_t i = 0; i < count; i++)
        own += is_completed_of_kind(&found[i]) && found[i].measured && has_same_name(&found[i], job);
    for (size_t i = 0; i < count; i++) {
        if (found[i].closeness != SAME_KIND || has_same_name(&found[i], job))
            continue;
        weigh_other_tag(&found[i], job);
        found[i].closeness = own < ENOUGH_OF_NAME ? SAME_KIND : LIKE_NAME;
    }
}
