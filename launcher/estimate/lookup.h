/* What history says of a job that has not run. The job is one command, or a script's commands in turn. */
#pragma once

#include "estimate/script.h"
#include "history/history.h"
#include "history/workload.h"
#include "job/describe.h"

#define LOOKUP_MAX_STEPS 32

struct lookup {
    struct history *history; /* not owned */
    struct earlier_runs earlier;
    struct workload runs; /* all that the predictor was given */
    struct description steps[LOOKUP_MAX_STEPS];
    size_t step_count;
    bool by_commands;          /* the steps are some of a script's commands */
    const char *label, *queue; /* of the batch job, if any */
    struct hr_request request; /* the CPUs of one node, and the limits to judge the job by */
    struct job_shape shape;    /* of the whole job, where that is known; lookup_script sets it */
    /* What a script asks for is evidence about the job. A limit that is only being tried out is not. */
    struct hr_request submitted;
    const char *news; /* why earlier runs of its name do not count; may be NULL */
};

/* Adds a command as a step. This and the next need `history`, `label`, `queue` and the requests filled in. */
int lookup_command(struct lookup *lookup, char *const *argv, const struct description_hints *hints,
                   struct error *error);

/* Goes by earlier runs of the whole script if there are any, and else by those of its commands. */
int lookup_script(struct lookup *lookup, const struct script *script, const struct description_hints *hints,
                  struct error *error);

/* That of the latest run of the job's kind; all 0 if there is none. */
struct job_shape lookup_latest_shape(const struct lookup *lookup);

/* Also learns from the user's other programs, which tell how node types compare. */
int lookup_widen(struct lookup *lookup, struct error *error);

void lookup_clear(struct lookup *lookup);

/* A step's job as it would be submitted now, with `cpus` on each node. `node` may be NULL. */
struct hr_job lookup_job(const struct lookup *lookup, size_t step, double cpus, const char *node);

/* The latest copy of a run that the predictor was given, or NULL. */
const struct hr_run *lookup_run(const struct lookup *lookup, const char *id);
