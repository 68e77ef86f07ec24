/* Figures as batch systems write them in their variables, files and answers. Each reader stops where the
 * figure does, and gives 0 for what is absent, unlimited or absurd. */
#pragma once

#include "scheduler/request.h"

/* What follows "KEY=" or "KEY = " at the start of a line, or "". The text may be NULL. */
const char *notation_find(const char *text, const char *key);

double notation_amount(const char *text);
double notation_variable(const char *name); /* the amount in an environment variable */

/* [DAYS-][[HOURS:]MINUTES:]SECONDS */
double notation_clock_sec(const char *text);

/* Bytes with an optional suffix, such as PBS's "4gb" and Grid Engine's decimal "4g". */
uint64_t notation_size(const char *text, enum request_syntax syntax);

uint64_t notation_bytes(double bytes);

/* A job's state in squeue or sacct, which may be NULL. Any state of a job that has not ended is HR_RUNNING.
 */
bool notation_slurm_state(const char *state, enum hr_status *status);
