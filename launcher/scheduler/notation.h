/* Figures as batch systems write them in their variables, files and answers. Each reader stops where the
 * figure does, and gives 0 for what is absent, unlimited or absurd. */
#pragma once

#include "scheduler/table.h"
#include <stdlib.h>
#include <sys/stat.h>

/* The start of a regular file, for free(), or NULL. A pipe in its place cannot hold up the job. */
char *notation_read_file(const char *path, struct stat *status);

/* What follows "KEY=" or "KEY = " at the start of a line, or "". The text may be NULL. */
const char *notation_find(const char *text, const char *key);
struct request_text notation_line(const char *text, const char *key); /* the same, to the end of its line */

double notation_amount(const char *text);
double notation_variable(const char *name); /* the amount in an environment variable */

/* [DAYS-][[HOURS:]MINUTES:]SECONDS */
double notation_clock_sec(const char *text);

/* Bytes with an optional suffix, such as "4gb". In Grid Engine's sizes, a small letter is decimal. */
uint64_t notation_size(const char *text, bool small_is_decimal);

/* How many words there are, between any of `separators`. The text may be NULL. */
double notation_count_words(const char *text, const char *separators);

/* Whether a word matches one of the shell patterns, which have blanks between them. */
bool notation_is_listed(const char *patterns, const char *word);

/* For systems that count only slots. Those on one node are taken for one task's CPUs, and else each for a
 * task.
 */
struct job_shape notation_slots(double nodes, double slots, double gpus);

/* Lowers a limit to another. Either may be 0 for none. */
void notation_lower(double *limit, double other);

uint64_t notation_bytes(double bytes);

/* A job's state in squeue or sacct, which may be NULL. Any state of a job that has not ended is HR_RUNNING.
 */
bool notation_slurm_state(const char *state, enum hr_status *status);
