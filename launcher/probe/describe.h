/* What can be known of a command before it starts, in the terms by which history recognises it. */
#pragma once

#include "text/message.h"
#include <headroom/run.h>

struct description {
    /* Has the user, name, arguments, folder, node and input size. The id, times, CPUs, requests, label and
     * queue are the caller's to fill in. */
    struct hr_job job;
    const char *command; /* shell-quoted and bounded, with secrets left out */
    void *storage;
};

/* What the user says of the job, in place of what would be worked out. */
struct description_hints {
    const char *name;
    const char *const *inputs; /* files or folders */
    size_t input_count;
    bool ignore_stdin; /* stdin is not the job's, so its size does not count */
};

/* Always leaves a usable description. An error tells of something that it lacks, such as a missing input. */
int description_create(struct description *description, char *const *argv,
                       const struct description_hints *hints, struct error *error);
void description_destroy(struct description *description);

/* The name under which the caller's runs are recorded. */
void description_find_user(char *user, size_t size);
