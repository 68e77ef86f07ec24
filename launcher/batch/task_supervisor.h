/* A runner's supervisor process. It goes on to the next task after one that was short and left nothing
 * behind, since a fork and the page faults after it cost more than such a task does. */
#pragma once

#include "batch/runner.h"

/* Memory that a runner shares with its supervisor. */
struct supervisor_report {
    char notice[256]; /* to be shown at once; SIGCHLD announces it */
    bool has_notice;
    size_t record_bytes;
    unsigned char record[1 << 17]; /* packed, without events: room for every text at its longest */
};

/* Runs each request from `channel`. After a task it sends the status as one byte, or else ends as the task
 * did. `config` is what all tasks share, and `cgroups` the caller's. */
_Noreturn void task_supervisor_main(int channel, const struct job_config *config,
                                    const struct cgroup_place *cgroups, struct supervisor_report *report);
