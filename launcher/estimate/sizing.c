#include "estimate/sizing.h"
#include "scheduler/assessment.h"
#include "text/units.h"
#include <errno.h>

enum { PREDICTOR_CAPACITY = 50000 };

static void explain(struct sizing *sizing, enum hr_resource resource, const struct hr_terms *terms) {
    static const char *const whys[] = {
        [HR_TRIES_NO_GAIN] = "there is little to gain",
        [HR_TRIES_TOO_RISKY] = "less would risk more than it saves",
        [HR_TRIES_NO_RETRY] = "less would do, but the job cannot be retried",
        [HR_TRIES_AT_LIMIT] = "it is likely too little, but the queue allows no request that would do",
    };
    const struct hr_tries *tries = &sizing->tries[resource];
    struct phrase owner = amount_format(resource, terms->owner),
                  first = amount_format(resource, *tries->amounts);
    char *text = sizing->reasons[resource];
    size_t size = sizeof *sizing->reasons;
    text_add(text, size, "%s ", hr_resource_describe(resource)->noun);
    if (terms->owner == 0) {
        text_add(text, size, "left unset");
        return;
    }
    if (tries->count > 0)
        text_add(text, size, "%s from %s to %s: ", tries->reason == HR_TRIES_RAISED ? "raised" : "lowered",
                 owner.text, first.text);
    else
        text_add(text, size, "left at %s: ", owner.text);
    if (tries->reason == HR_TRIES_TOO_FEW_RUNS)
        text_add(text, size, "%s similar runs to go by", tries->runs ? "too few" : "no");
    else
        text_add(text, size, "%s%sexpect about %s, from %zu similar run%s",
                 tries->count ? "" : whys[tries->reason], tries->count ? "" : "; ",
                 amount_format(resource, tries->expected).text, tries->runs, tries->runs == 1 ? "" : "s");
}

/* With no predictor, both requests are left alone. */
static int decide(struct sizing *sizing, struct hr_predictor *predictor, const struct hr_job *job,
                  const struct sizing_terms *given, struct error *error) {
    struct hr_tracker *tracker = predictor ? hr_tracker_create(predictor, job, &(struct hr_limits){0}) : NULL;
    *sizing = (struct sizing){0};
    for (enum hr_resource resource = HR_MEMORY; resource <= HR_TIME; resource++) {
        struct hr_terms terms = assessment_terms(job, resource, given->can_retry);
        terms.most = hr_request_get(&given->most, resource);
        if (tracker && terms.owner > 0)
            sizing->tries[resource] = hr_tracker_tries(tracker, resource, &terms);
        explain(sizing, resource, &terms);
    }
    int result = predictor && !tracker ? error_errno(error, -ENOMEM, "cannot size the request") : 0;
    hr_tracker_destroy(tracker);
    return result;
}

static int learn(const struct record *record, void *predictor) {
    return hr_predictor_learn(predictor, &record->run);
}

int sizing_of_job(struct sizing *sizing, struct history *history, const struct hr_job *job,
                  const struct sizing_terms *terms, struct error *error) {
    struct hr_predictor *predictor = hr_predictor_create();
    int64_t cursor = 0;
    if (predictor)
        hr_predictor_set_capacity(predictor, PREDICTOR_CAPACITY);
    int result = predictor ? history_candidates(history, job, &cursor, learn, predictor, error)
                           : error_errno(error, -ENOMEM, "cannot size the request");
    int decided = decide(sizing, result < 0 ? NULL : predictor, job, terms, error);
    hr_predictor_destroy(predictor);
    return result < 0 ? result : decided;
}

int sizing_of_lookup(struct sizing *sizing, const struct lookup *lookup, const struct sizing_terms *terms,
                     struct error *error) {
    struct hr_job job = lookup_job(lookup, 0, lookup->request.cpus, NULL);
    return decide(sizing, lookup->by_commands ? NULL : lookup->predictor, &job, terms, error);
}
