/* The runs that bear on a job, weighed by what is known before it starts and rescaled to its size. */
#pragma once

#include "store.h"

#define KIN_MAX 160

/* Only the same kind of job counts as a similar run. */
enum kinship { KIN_SAME, KIN_FAMILY, KIN_UNRELATED };

struct relative {
    struct known *run;
    enum kinship kinship;
    double likeness; /* by identity and recency alone */
    double weight;   /* by size too */
    /* What to add to the logarithm of the run's outcome to make it this job's, and how unsure that is. */
    double shift[OUTCOME_COUNT], doubt[OUTCOME_COUNT];
    double scale[OUTCOME_COUNT]; /* e to the shift */
    double input_ratio;          /* the job's input over the run's; 1 when not known */
    bool same_cpus;
    bool measured; /* it has a curve, or an input size to set beside the job's */
};

/* The run's outcome at this job's size. */
double hr_relative_outcome(const struct relative *relative, enum outcome outcome);

struct kin {
    struct relative *relatives; /* the heaviest first; each holds its run */
    size_t count, similar_count, completed_count;

    double noise[OUTCOME_COUNT]; /* how far like runs stray from one another, in logarithms */
    double parallel_share;       /* of the work, as in Amdahl's law; NAN when not known */
    /* The share of recent p90s that were passed. */
    double first_miss[OUTCOME_COUNT], later_miss[OUTCOME_COUNT];
    unsigned beyond;
};

/* Replaces what `kin` held. The run with the id `own_id` is the job itself, and is left out. */
void hr_kin_gather(struct kin *kin, struct hr_predictor *predictor, const struct traits *job,
                   const char *own_id);
void hr_kin_clear(struct kin *kin);

/* The `wanted`th greatest of some weights, which it reorders. */
double hr_weights_cutoff(double *weights, size_t count, size_t wanted);
