/* The names that workflow tools give the jobs that they submit. */
#pragma once

#include <stddef.h>

/* The rule or process of a job that Snakemake, Nextflow or Cromwell named after one run or one sample,
 * written to `buffer`. Any other name, or NULL, is returned as it is. `comment` may be NULL, or be the submit
 * line. */
const char *task_name(const char *name, const char *comment, char *buffer, size_t size);
