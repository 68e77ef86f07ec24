/* Whether srun or mpiexec started this very process as one of several ranks. */
#pragma once

#include <stdbool.h>

struct rank {
    bool is_one_of_many;
    bool is_first;
    double on_this_node; /* how many ranks share the first one's node */
};

struct rank rank_detect(void);
