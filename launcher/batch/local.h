/* Runs a batch's waiting tasks on this machine, through the pool. */
#pragma once

#include "batch/batch.h"
#include "pool/pool.h"

/* `jobs` is 0 to work out how many run at once. Returns when none runs and no more can start. */
int local_run(struct batch *batch, const struct pool_budget *budget, unsigned jobs, struct error *error);
