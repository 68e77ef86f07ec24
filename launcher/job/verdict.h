/* A job's end: what it means for the record, and the last line about it. */
#pragma once

#include "job/messages.h"
#include "job/sampler.h"
#include <headroom/output.h>

/* The value that the job's command or script gives the runtime's setting; 0 for none. */
double memory_error_given_bytes(const struct hr_memory_error *error, const struct hr_job *job);

/* How a job ended, as far as anyone has said. */
struct outcome {
    bool has_status, has_wait_status;
    enum hr_status status;
    int wait_status;
    bool is_enforced;      /* headroom ended it, for the reason that `status` gives */
    bool was_asked_to_end; /* by a signal to its supervisor */
};

/* Whether a job that was ended just now was ended for its scheduler's time limit. */
bool verdict_is_at_deadline(const struct sampler *sampler);

/* Records an OOM. Unless it is known to be `at_ceiling`, others may have used the memory. `sequel` ends the
 * line. */
void verdict_note_oom(struct sampler *sampler, enum volume volume, bool at_ceiling, const char *sequel);

/* Completes the record, after the last sample. */
void verdict_record(struct sampler *sampler, const struct outcome *outcome, bool met_deadline,
                    struct record *record);

/* Says how the job ended, what it used, and what to ask for next time. */
void verdict_tell(struct sampler *sampler, const struct record *record);
