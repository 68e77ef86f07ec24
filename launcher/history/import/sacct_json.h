/* What `sacct --json` and slurmrestd write: one document, with a list of jobs that each have their steps. */
#pragma once

#include "history/import/import.h"

/* Returns 1 if the line is not near the start of such a document, else the result of reading from there. */
int sacct_json_read(struct import *import, char *line);
