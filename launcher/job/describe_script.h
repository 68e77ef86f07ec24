/* A job script as the subject of a run. `submit`, `predict` and the job itself all go by this, so that they
 * agree. Its description has digests of the text, and none of the text but the names of its programs. */
#pragma once

#include "job/describe.h"
#include "scheduler/submission.h"

/* The hints have the script's text and the job's name. `arguments` are the script's, and end with NULL. */
int description_of_script(struct description *description, struct description_hints hints,
                          char *const *arguments, struct error *error);

/* The job's name in the scheduler, or the rule or process that a workflow tool's name for it stands for. */
struct error description_submitted_name(const struct submission *submission);

/* For a job that is yet to be submitted. The hints may give another name, its inputs and its parameters. */
int description_of_submission(struct description *description, const struct submission *submission,
                              struct description_hints hints, char *const *arguments, struct error *error);
