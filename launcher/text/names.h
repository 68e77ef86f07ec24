/* What a name tells: that its value is a secret, or which rule of a workflow a job runs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Whether an option of this name would be masked in a command, or the name itself looks like a key. */
bool name_is_secret(const char *name);

/* The same for a name from a settings file or a script, with dots between its levels. Its author did not
 * choose to show it to headroom, so more words count, and at any level. */
bool name_in_file_is_secret(const char *name);

/* The rule or process of a job that Snakemake, Nextflow or Cromwell named after one run or one sample,
 * written to `buffer`. Any other name, or NULL, is returned as it is. `comment` may be NULL, or be the submit
 * line. */
const char *task_name(const char *name, const char *comment, char *buffer, size_t size);
