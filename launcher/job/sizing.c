#include "job/sizing.h"
#include "history/masking.h"
#include "job/assessment.h"
#include "text/units.h"
#include <errno.h>
#include <string.h>

/* A task that asks for nothing is sized as if its owner had asked for this many times enough. */
static const double UNSET_FACTOR = 4;

struct sizer {
    const struct hr_job *job;
    struct sizing_terms terms;
    bool is_task;
    struct earlier_runs runs;
    bool was_watched, reads_limit;
};

static void explain(struct sizing *sizing, enum hr_resource resource, double owner, const char *news) {
    static const char *const whys[] = {
        [HR_TRIES_NO_GAIN] = "there is little to gain",
        [HR_TRIES_TOO_RISKY] = "less would risk more than it saves",
        [HR_TRIES_NO_RETRY] = "less would do, but the job cannot be retried",
        [HR_TRIES_AT_LIMIT] = "it is likely too little, but the queue allows no request that would do",
    };
    const struct hr_tries *tries = &sizing->tries[resource];
    struct phrase asked = amount_format(resource, owner), first = amount_format(resource, *tries->amounts);
    char *text = sizing->reasons[resource];
    size_t size = sizeof *sizing->reasons;
    text_add(text, size, "%s ", hr_resource_describe(resource)->noun);
    if (owner == 0 && tries->count == 0) {
        text_add(text, size, "left unset");
        return;
    }
    if (owner == 0)
        text_add(text, size, "set to %s: ", first.text);
    else if (tries->count > 0)
        text_add(text, size, "%s from %s to %s: ", tries->reason == HR_TRIES_RAISED ? "raised" : "lowered",
                 asked.text, first.text);
    else
        text_add(text, size, "left at %s: ", asked.text);
    if (tries->reason == HR_TRIES_NEW_REQUEST)
        news = "this is a new job: it asks for over five times as much as its earlier runs did";
    if (news) {
        text_add(text, size, "%s", news);
        return;
    }
    if (tries->reason == HR_TRIES_TOO_FEW_RUNS) {
        text_add(text, size, "%s similar runs to go by", tries->runs ? "too few" : "no");
        return;
    }
    if (tries->count == 0)
        text_add(text, size, "%s; ", whys[tries->reason]);
    if (tries->runs == 0)
        text_add(text, size, "similar runs ran out of it");
    else
        text_add(text, size, "expect about %s, from %zu similar run%s",
                 amount_format(resource, tries->expected).text, tries->runs, tries->runs == 1 ? "" : "s");
}

static struct hr_tries tries_for_unset(struct hr_tracker *tracker, enum hr_resource resource,
                                       struct hr_terms terms) {
    terms.owner = UNSET_FACTOR * hr_tracker_tries(tracker, resource, &terms).amounts[0];
    struct hr_tries tries = hr_tracker_tries(tracker, resource, &terms);
    if (tries.reason != HR_TRIES_TOO_FEW_RUNS && tries.reason != HR_TRIES_RAISED)
        tries.amounts[tries.count++] = terms.owner;
    return tries;
}

/* Without a tracker, both requests are left alone. */
static void decide(struct sizing *sizing, const struct sizer *sizer, struct hr_tracker *tracker) {
    struct hr_forecast forecast = {0};
    *sizing = (struct sizing){.was_watched = sizer->was_watched, .reads_limit = sizer->reads_limit};
    if (tracker) {
        hr_tracker_forecast(tracker, &forecast);
        sizing->advice = hr_tracker_recommend(tracker, NULL);
    }
    for (enum hr_resource resource = 0; resource < HR_SIZED_RESOURCES; resource++) {
        struct hr_terms terms = assessment_terms(sizer->job, resource, sizer->terms.can_retry);
        terms.most = hr_request_get(&sizer->terms.most, resource);
        if (tracker && terms.owner > 0)
            sizing->tries[resource] = hr_tracker_tries(tracker, resource, &terms);
        else if (tracker && sizer->is_task)
            sizing->tries[resource] = tries_for_unset(tracker, resource, terms);
        explain(sizing, resource, terms.owner, sizer->runs.news);
        if (sizing->tries[resource].runs > 0)
            TEXT_ADD(sizing->reasons[resource], "%s", assessment_sources(&forecast).text);
        if (sizing->tries[resource].runs > 0 && resource == HR_MEMORY)
            TEXT_ADD(sizing->reasons[resource], "%s", assessment_cache(&forecast).text);
    }
}

static void note_watched_run(struct sizer *sizer, const struct hr_run *run) {
    const char *own = hr_job_text(sizer->job, HR_ATTR_SCRIPT_HASH),
               *other = hr_job_text(&run->job, HR_ATTR_SCRIPT_HASH);
    if (!own || !other || strcmp(own, other) != 0)
        return;
    sizer->was_watched |= run->status == HR_COMPLETED;
    sizer->reads_limit |= hr_job_number(&run->job, HR_ATTR_READS_LIMIT) > 0;
}

/* A task's name is exact. What its runs asked for may have been headroom's choice, and so is no evidence. */
static int learn(const struct record *record, void *context) {
    struct sizer *sizer = context;
    struct hr_run run = record->run;
    if (record->placement && strcmp(record->placement, SUBMITTED_PLACEMENT) == 0)
        note_watched_run(sizer, &run);
    if (sizer->is_task && (!run.job.name || strcmp(run.job.name, sizer->job->name) != 0))
        return 0;
    if (sizer->is_task && run.status == HR_COMPLETED) {
        run.job.requested_bytes = 0;
        run.job.requested_sec = 0;
    }
    return hr_predictor_learn(sizer->runs.predictor, &run);
}

static int decide_from_history(struct sizing *sizing, struct history *history, struct sizer sizer,
                               struct error *error) {
    struct hr_job job = *sizer.job;
    sizer.runs = (struct earlier_runs){.learn = learn, .context = &sizer};
    int result = description_look_up(NULL, &job, history, &sizer.runs, error);
    bool has_runs = result == 0 && !sizer.runs.news;
    struct hr_tracker *tracker =
        has_runs ? hr_tracker_create(sizer.runs.predictor, &job, &(struct hr_limits){0}) : NULL;
    if (has_runs && !tracker)
        result = error_errno(error, -ENOMEM, "cannot size the request");
    decide(sizing, &sizer, tracker);
    hr_tracker_destroy(tracker);
    hr_predictor_destroy(sizer.runs.predictor);
    return result;
}

int sizing_of_job(struct sizing *sizing, struct history *history, const struct hr_job *job,
                  const struct sizing_terms *terms, struct error *error) {
    return decide_from_history(sizing, history, (struct sizer){job, *terms}, error);
}

int sizing_of_task(struct sizing *sizing, struct history *history, const struct hr_job *job,
                   struct error *error) {
    return decide_from_history(sizing, history, (struct sizer){job, {.can_retry = true}, .is_task = true},
                               error);
}
