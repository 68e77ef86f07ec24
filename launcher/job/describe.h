/* The one place that fills in a job's attributes: what can be known of it before it starts. */
#pragma once

#include "job/probe/inputs.h"
#include "scheduler/scheduler.h"
#include "text/options.h"

#define DESCRIPTION_MAX_PARAMETERS 16

struct description {
    struct hr_job job; /* without its id and its times */
    void *storage;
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
void description_destroy(struct description *description);

/* The files that the job names, or NULL. After a change to them, description_update_inputs puts their sizes
 * into the description's job or a copy of it. */
struct inputs *description_inputs(const struct description *description);
void description_update_inputs(const struct description *description, struct hr_job *job);

/* In place of the sizes that were found. */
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
