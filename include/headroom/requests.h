/* What to ask a scheduler for: from a job's forecast and its owner's request, the request to try first.
 * docs/internals/method.md has the rule. */
#ifndef HEADROOM_REQUESTS_H
#define HEADROOM_REQUESTS_H

#include <headroom/predictor.h>

HR_BEGIN_DECLS

#define HR_MAX_TRIES 4
#define HR_SIZED_RESOURCES 2 /* HR_MEMORY and HR_TIME */

/* What bounds the request for one resource, in its unit. 0 means none. */
struct hr_terms {
    double owner;   /* what the owner asked for */
    double most;    /* the queue's limit */
    double step;    /* requests are whole multiples of this, such as a MiB or a minute */
    bool can_retry; /* a try that proves too small is run again with the next; without this none is lower */
};

enum hr_tries_reason {
    HR_TRIES_TOO_FEW_RUNS, /* left alone, like the next four */
    HR_TRIES_NO_GAIN,      /* the owner's request is about right */
    HR_TRIES_TOO_RISKY,    /* the saving would not pay for the runs that it would lose */
    HR_TRIES_NO_RETRY,     /* it would have been lowered */
    HR_TRIES_AT_LIMIT,     /* doomed, and the queue's limit would not save it */
    HR_TRIES_LOWERED,
    HR_TRIES_RAISED,
    HR_TRIES_SIZED,       /* the owner asked for nothing */
    HR_TRIES_NEW_REQUEST, /* left alone as a new job, since the owner asks for far more than before */
};

struct hr_tries {
    enum hr_tries_reason reason;
    /* In rising order. Lowered ones are followed by the owner's request, which is not listed. */
    double amounts[HR_MAX_TRIES];
    size_t count;
    size_t runs;     /* the completed runs behind the decision */
    double expected; /* the median of the job's use; 0 when not known */
    double risk;     /* the chance that the first try, or else the owner's request, is too small */
};

/* What the job's owner asked for: its `owner_memory` and `owner_walltime` where headroom changed its request.
 */
struct hr_request hr_job_owner_request(const struct hr_job *job);

/* Decides for HR_MEMORY or HR_TIME, before the job starts. Any other resource is left alone. */
struct hr_tries hr_tracker_tries(struct hr_tracker *tracker, enum hr_resource resource,
                                 const struct hr_terms *terms);

/* The request for an owner to paste: for the job itself before it starts, or given `ended` for the next one
 * like it. It covers the p90 of a job that is like the runs of its kind, and what `ended` used or lacked. It
 * is all 0 if a node of `ended` is missing. */
struct hr_request hr_tracker_recommend(struct hr_tracker *tracker, const struct hr_run *ended);

HR_END_DECLS

#endif
