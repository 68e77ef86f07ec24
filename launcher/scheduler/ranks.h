/* This node's place among those of a Slurm job or step, and whether srun or mpiexec started this very process
 * as one of several ranks. Other systems start nothing of ours on a second node. */
#pragma once

#include "scheduler/table.h"
#include <stdbool.h>

/* Finds a name in a list such as "n[01-04,7],gpu[1-2]-ib". A name that it lacks gives a count of 0. */
struct node_place node_place_in_list(const char *list, const char *name);

/* From the variables of a job's task, or of its epilog. */
struct node_place node_place_in_job(void);

/* One node's count in a variable that has one for each, such as "4(x2),1". */
double node_count_in(const char *name, size_t index);

/* The scheduler's name for this node, or "". */
const char *node_name(void);

struct rank {
    bool is_one_of_many;
    bool is_first;       /* on a node that is followed */
    double on_this_node; /* how many ranks there are, like `count` */
    double count, nodes;
    struct node_place place; /* without one, only the node of rank 0 is followed */
};

struct rank rank_detect(void);
