/* Whether srun or mpiexec started this very process as one of several ranks. */
#pragma once

#include "scheduler/nodes.h"
#include <stdbool.h>

struct rank {
    bool is_one_of_many;
    bool is_first;       /* on a node that is followed */
    double on_this_node; /* how many ranks there are, like `count` */
    double count, nodes;
    struct node_place place; /* without one, only the node of rank 0 is followed */
};

struct rank rank_detect(void);
