/* The options of `run` that a job script can give itself, on lines such as "#HEADROOM --input reads.fq".
 * Their words are split as those of #SBATCH are. */
#pragma once

#include "job/describe.h"

/* Starts as {0}. */
struct script_options {
    struct script_words words;
    struct word_list inputs, parameters;
    const char *warning_command;
};

/* After an error the options are empty, and the job can go on without them. `text` may be NULL. */
int script_options_read(struct script_options *options, const char *text, const char *path,
                        struct error *error);
void script_options_release(struct script_options *options);

/* Adds the inputs and parameters, unless the hints have their own. The options must outlive the description.
 */
struct description_hints script_options_apply(const struct script_options *options,
                                              struct description_hints hints);
