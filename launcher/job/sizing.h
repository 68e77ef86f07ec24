/* The requests to try in turn for a job that is about to be submitted, from stored history. */
#pragma once

#include "history/history.h"
#include "job/describe.h"
#include <headroom/requests.h>

/* Memory is for one node. Figures that are 0 are not known. */
struct sizing_terms {
    struct hr_request most; /* the queue's limits, which only a raise can meet */
    bool can_retry;
};

/* Both arrays go by HR_MEMORY and HR_TIME. Amounts are whole MiB and whole minutes. */
struct sizing {
    struct hr_tries tries[HR_SIZED_RESOURCES];
    /* Such as "memory lowered from 4.0 GiB to 1.2 GiB: expect about 1.0 GiB, from 12 similar runs". */
    char reasons[HR_SIZED_RESOURCES][200];
    struct hr_request advice; /* to write in the script, where nothing retries it */
    /* Of the runs of this very script that `submit` watched: whether one completed, and whether one went by
     * its memory limit. */
    bool was_watched, reads_limit;
};

/* The owner's request is the job's `requested_*`. Describe the job as its runs are recorded: user, name,
 * queue and CPUs, with `start_sec` now. A request that is 0 stays unset. On failure the sizing leaves both
 * requests alone. */
int sizing_of_job(struct sizing *sizing, struct history *history, const struct hr_job *job,
                  const struct sizing_terms *terms, struct error *error);

/* The same for a workflow's task, which its tool retries. Only runs of its very name count, and it is given
 * tries even where its owner asked for nothing. */
int sizing_of_task(struct sizing *sizing, struct history *history, const struct hr_job *job,
                   struct error *error);
