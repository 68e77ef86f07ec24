/* The request with which a job goes to Slurm: history's decision, within what the job and the site allow.
 * `submit` and the cli_filter both go by it. */
#pragma once

#include "estimate/sizing.h"
#include "policy/policy.h"
#include "scheduler/requeue.h"
#include "scheduler/submission.h"

/* Set to "off", this leaves requests alone as OPT_OUT_COMMENT does. */
#define OPT_OUT_VARIABLE "HEADROOM_RESIZE"

/* Set the fields before `tries`, and leave the rest 0. */
struct resize {
    const struct submission *submission;
    bool by_hooks;      /* the hooks restore the owner's request, not a guard inside the job */
    bool is_advice;     /* nothing will be changed, so nothing stands in the way */
    double most_factor; /* by which a request is lowered; 0 for no bound */
    struct requeue_site site;
    bool knows_site;
    struct tries tries; /* a raised request is the only try */
    bool is_changed[TRIED_RESOURCES];
    char reasons[TRIED_RESOURCES][300]; /* empty for a request that was not written */
};

bool resize_is_declined(const struct submission *submission);

/* Adds what the options say. The submission must outlive the job. */
void resize_describe(const struct submission *submission, struct hr_job *job);

/* Asks the controller, unless that has been done. */
int resize_ask_site(struct resize *resize, struct error *error);

/* Once the controller has been asked. */
bool resize_may_lower_time(const struct resize *resize);

/* The controller is asked only if history has a change to propose. On failure nothing is changed. */
int resize_decide(struct resize *resize, const struct hr_job *job, const struct policy *policy,
                  struct error *error);

/* Such as "--mem=200M --time=5", for what is changed. */
struct request_text resize_options(const struct resize *resize);
