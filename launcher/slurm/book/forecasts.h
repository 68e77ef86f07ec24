/* Forecasts for the pending jobs, from the site's history. */
#pragma once

#include "slurm/book/queue.h"

/* Fills in the forecast of each job whose mode is not off. Each user's are made from what that user may see.
 */
int forecasts_of_queue(struct pending_queue *queue, const char *folder, struct error *error);
