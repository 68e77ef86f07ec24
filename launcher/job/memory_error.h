/* What to say of a job whose runtime reported that it ran out of memory. */
#pragma once

#include "job/messages.h"
#include <headroom/output.h>

/* Names what ran out, and the option to raise. */
struct line memory_error_explain(const struct hr_memory_error *error, const struct hr_job *job);

/* The value that the job's command or script gives the runtime's setting; 0 for none. */
double memory_error_given_bytes(const struct hr_memory_error *error, const struct hr_job *job);

/* The least memory with which the job can get further. */
double memory_error_need_bytes(const struct hr_memory_error *error, const struct hr_job *job,
                               const struct record *record);
