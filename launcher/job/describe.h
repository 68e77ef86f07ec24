/* The one place that describes a job before it starts, and finds the earlier runs that bear on it. `run`,
 * `batch`, `submit`, `predict` and the job's own monitor all go by this, so that they agree. */
#pragma once

#include "history/history.h"
#include "job/probe/inputs.h"
#include "scheduler/scheduler.h"
#include "scheduler/submission.h"
#include "text/options.h"

struct description {
    struct hr_job job; /* without its id and its times */
    struct description_storage *storage;
};

/* What the user says of the job, in place of what would be worked out. */
struct description_hints {
    const char *name;
    const char *const *inputs; /* files or folders */
    size_t input_count;
    bool ignore_stdin;                  /* stdin is not the job's, so its size does not count */
    const struct word_list *parameters; /* each NAME=VALUE; may be NULL */
    const char *script;                 /* the text of a submitted script; may be NULL */
};

int description_check_parameters(const struct word_list *given, struct error *error);

/* Always leaves a usable description. An error tells of something that it lacks, such as a missing input.
 * Without `argv`, the job is described by the commands in the hints' script. */
int description_create(struct description *description, char *const *argv,
                       const struct description_hints *hints, struct error *error);

/* The same for a job that is known only by the name in `hints`: it has no command, and no node yet. */
int description_of_name(struct description *description, struct description_hints hints, struct error *error);

/* The same for a job script. The hints have its text and the job's name, and `arguments` ends with NULL. The
 * description has digests of the text and the names of its programs, but no other part of it. */
int description_of_script(struct description *description, struct description_hints hints,
                          char *const *arguments, struct error *error);

/* The job's name in the scheduler, or the rule or process that a workflow tool's name for it stands for. */
struct error description_submitted_name(const struct submission *submission);

/* For a job that is yet to be submitted. The hints may give another name, its inputs and its parameters. */
int description_of_submission(struct description *description, const struct submission *submission,
                              struct description_hints hints, char *const *arguments, struct error *error);

void description_destroy(struct description *description);

/* Puts the sizes of the described inputs into the description's job, or into a copy of it. */
void description_update_inputs(const struct description *description, struct hr_job *job);

/* Replaces the sizes that were found. */
void description_set_input_size(struct hr_job *job, uint64_t bytes);

/* Sets the counts that are known. */
void description_set_shape(struct hr_job *job, const struct job_shape *shape);
struct job_shape description_shape(const struct hr_job *job);

/* Adds what the batch system says. The allocation must outlive the job. */
void description_add_allocation(struct hr_job *job, const struct allocation *allocation);

/* The same, and then what the user's options say. */
void description_add_requests(struct hr_job *job, const struct allocation *allocation,
                              const struct hr_limits *asked);

/* The name under which the caller's runs are recorded. */
void description_find_user(char *user, size_t size);

struct noted_outputs {
    struct hr_attribute attributes[RECORD_MAX_ATTRIBUTES];
    char fingerprints[8 * INPUTS_MAX_FOLLOWED + 1];
};

/* In `tool in.dat out.dat`, only a run can show which file is the output. So once the job has ended, this
 * corrects the record's input sizes and adds fingerprints of its outputs. The record then borrows from
 * `storage`. */
void outputs_note(const struct description *description, struct record *record,
                  struct noted_outputs *storage);

/* Marks the files that earlier runs of the job wrote. Returns whether there were any, and then the caller
 * must call description_update_inputs. A history that cannot be read shows none. */
bool outputs_recall(const struct description *description, const struct hr_job *job, struct history *history);

/* What a look-up in history has taught. It starts as {0}, and may serve for several jobs in turn. */
struct earlier_runs {
    struct hr_predictor *predictor; /* made by the first look-up if it is NULL; the caller destroys it */
    record_visitor *learn;          /* takes each run in place of the predictor; may be NULL */
    void *context;
    int64_t *cursor;  /* for a running job that asks again, as in history_candidates; else NULL */
    const char *news; /* why the earlier runs of the job's name do not count; NULL if they do */
    uint64_t varied;  /* see unvaried_compare */
};

/* Teaches the predictor the stored runs that bear on a job. If `description` is given, the files that those
 * runs wrote first stop counting as inputs, both there and in `job`. */
int description_look_up(struct description *description, struct hr_job *job, struct history *history,
                        struct earlier_runs *runs, struct error *error);
