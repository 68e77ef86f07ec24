/* A job script as the subject of a run. `submit` and the job itself both go by this, so that they agree. */
#pragma once

#include "monitor/describe.h"

/* `name` is the job's in the scheduler, and `arguments` are the script's, which end with NULL. The
 * description has a hash of the text as "script_hash", and none of the text but the names of its programs. */
int description_of_script(struct description *description, const char *name, const char *text,
                          char *const *arguments, struct error *error);
