/* The request with which a job goes to Slurm: history's decision, within what the job and the site allow. */
#pragma once

#include "estimate/sizing.h"
#include "policy/policy.h"
#include "scheduler/slurm_site.h"

/* Set to "off", this leaves requests alone as OPT_OUT_COMMENT does. */
#define OPT_OUT_VARIABLE "HEADROOM_RESIZE"

/* Set the fields before `site`, and leave the rest 0. */
struct resize {
    const struct submission *submission;
    char *const *arguments; /* the script's; may be NULL */
    struct error unwatched; /* why the job will have no guard, if that is so */
    struct slurm_site site;
    struct obstacles obstacles;
    struct tries tries; /* a raised request is the only try */
    bool is_changed[TRIED_RESOURCES];
    char reasons[TRIED_RESOURCES][300]; /* empty for a request that was not written */
    char advice[512];                   /* for a job that would do with less, but may not run again */
};

bool resize_is_declined(const struct submission *submission);

/* Adds what the options say. The submission must outlive the job. */
void resize_describe(const struct submission *submission, struct hr_job *job);

/* The controller is asked only if history has a change to propose. On failure nothing is changed. */
int resize_decide(struct resize *resize, const struct hr_job *job, const struct policy *policy,
                  struct error *error);

bool resize_is_lowered(const struct resize *resize, enum hr_resource resource);

/* Such as "--mem=200M --time=5", for what is changed. */
struct request_text resize_options(const struct resize *resize);
