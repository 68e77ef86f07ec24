/* A job script as the subject of a run. `submit` and the job itself both go by this, so that they agree. */
#pragma once

#include "monitor/describe.h"

/* `name` is the job's in the scheduler, and `arguments` are the script's, which end with NULL. */
int description_of_script(struct description *description, const char *name, const char *text,
                          char *const *arguments, struct error *error);
