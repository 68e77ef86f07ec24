/* The parameters that tell listed runs of one name apart. */
#pragma once

#include "report/grid.h"
#include "text/json.h"
#include <headroom/run.h>

/* Starts as {0}. */
struct differences {
    json_t *rows;  /* for each run, its name and its parameters, or null if they are not known */
    json_t *kinds; /* for each name, how many runs have it, and how many of those have each parameter */
};

void differences_add(struct differences *differences, const struct hr_job *job);

/* Writes them, such as "--n 3000 --fast", into the last column of a grid that has a row for each run. */
void differences_fill(const struct differences *differences, struct grid *grid);

void differences_release(struct differences *differences);
