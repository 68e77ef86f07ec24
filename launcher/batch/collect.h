/* Takes what a block has logged into the batch: its log, its tasks' states, and its forecasts. */
#pragma once

#include "batch/block.h"
#include <headroom/packing.h>

/* A task that the block cut short, or ended for memory, is given more for its next try. */
void collect_block(struct batch *batch, struct block *block, const char *folder,
                   const struct hr_cluster *cluster);
