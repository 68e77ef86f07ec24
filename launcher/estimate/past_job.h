/* What a job that has run should ask for next time, by the same forecast as `predict` and `submit`. */
#pragma once

#include "report/terminal.h"
#include <headroom/requests.h>

struct past_job {
    const struct hr_run *latest;
    struct hr_request asked;          /* by its user, with the CPUs of all its nodes */
    const struct hr_run *const *runs; /* every attempt of each of its tasks */
    size_t run_count;
    bool is_stored; /* the user's history has those runs. Otherwise they are learnt for this forecast only. */
    bool is_slurms;
    const char *site; /* a site's history to consult in place of the policy's; may be NULL */
};

/* Prints the line "Next time", and then the options to paste. Returns 0 or -ENOMEM. */
int past_job_advise(const struct past_job *past, struct labelled_line *line);
