/* What history says of a job that has not run. The job is one command, or a script's commands in turn. */
#pragma once

#include "estimate/script.h"
#include "history/history.h"
#include "monitor/describe.h"
#include "replay/workload.h"

#define SURVEY_MAX_STEPS 32

struct survey {
    struct history *history; /* not owned */
    struct hr_predictor *predictor;
    struct workload runs; /* all that the predictor was given */
    struct description steps[SURVEY_MAX_STEPS];
    size_t step_count;
    bool by_commands;          /* the steps are some of a script's commands */
    const char *label, *queue; /* of the batch job, if any */
    struct hr_request request; /* the CPUs, and the limits to judge the job by */
    /* What a script asks for is evidence about the job. A limit that is only being tried out is not. */
    struct hr_request submitted;
};

/* Both need `history`, `label`, `queue` and the requests filled in. */
int survey_command(struct survey *survey, char *const *argv, const struct description_hints *hints,
                   struct error *error);

/* Goes by earlier runs of the whole script if there are any, and else by those of its commands. */
int survey_script(struct survey *survey, const struct script *script, const struct description_hints *hints,
                  struct error *error);

/* Also learns from the user's other programs, which tell how node types compare. */
int survey_widen(struct survey *survey, struct error *error);

void survey_clear(struct survey *survey);

/* A step's job as it would be submitted now. `node` may be NULL. */
struct hr_job survey_job(const struct survey *survey, size_t step, double cpus, const char *node);

/* The latest copy of a run that the predictor was given, or NULL. */
const struct hr_run *survey_run(const struct survey *survey, const char *id);
