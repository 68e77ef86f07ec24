/* The runs that bear on a job, weighed by what is known before it starts and rescaled to its size. */
#pragma once

#include "forecast/mixture.h"
#include "forecast/store.h"
#include "model/numbers.h"

#define MAX_NEIGHBOURS MIXTURE_MAX_GUESSES

/* Only the same kind of job counts as a similar run. */
enum closeness { SAME_KIND, LIKE_NAME, UNRELATED };

struct neighbour {
    struct stored_run *run;
    enum closeness closeness;
    double likeness; /* by identity, request and recency alone */
    double weight;   /* by size too */
    /* What to add to the logarithm of the run's outcome to make it this job's, and how unsure that is. */
    double shift[HR_RESOURCE_COUNT], doubt[HR_RESOURCE_COUNT];
    double scale[HR_RESOURCE_COUNT]; /* e to the shift */
    double input_ratio;              /* the job's input over the run's; 1 when not known */
    bool same_cpus;
    bool has_other_tag;       /* it is of the same kind, under another name */
    bool is_outgrown_request; /* it is no evidence, since the owner now asks for far more */
    bool measured;            /* it has a curve, or an input size to set beside the job's */
};

/* The run's outcome at this job's size. */
static inline double neighbour_outcome(const struct neighbour *neighbour, enum hr_resource resource) {
    return exp(neighbour->run->log_outcome[resource]) * neighbour->scale[resource];
}

static inline double neighbour_log_outcome(const struct neighbour *neighbour, enum hr_resource resource) {
    return neighbour->run->log_outcome[resource] + neighbour->shift[resource];
}

static inline void neighbour_add_doubt(struct neighbour *neighbour, double doubt) {
    for (enum hr_resource resource = 0; resource < HR_RESOURCE_COUNT; resource++)
        neighbour->doubt[resource] = combined(neighbour->doubt[resource], doubt);
}

/* Whether the run was killed for want of memory or of time. */
static inline bool was_killed_for(const struct stored_run *run, enum hr_resource resource) {
    return (resource == HR_MEMORY && run->status == HR_OOM) ||
           (resource == HR_TIME && run->status == HR_TIMEOUT);
}

static inline bool is_completed_of_kind(const struct neighbour *neighbour) {
    return neighbour->closeness == SAME_KIND && neighbour->run->status == HR_COMPLETED;
}

#define MAX_EFFECTS 12

/* What an effect is of, or a column of the design matrix holds. */
enum column_kind {
    COLUMN_PARAMETER,
    COLUMN_INPUT,
    COLUMN_TOTAL_INPUT,
    COLUMN_CPUS,
    COLUMN_NODE,
    COLUMN_NODE_COUNT,
    COLUMN_TASKS
};

/* As struct hr_effect, with a parameter's key in place of its name. */
struct effect {
    enum hr_resource resource;
    enum column_kind kind;
    uint32_t key;
    bool is_category;
    double exponent, factor;
};

struct neighbours {
    struct neighbour *all; /* the heaviest first; each holds its run */
    size_t count, similar_count, completed_count, shared_count;

    bool shows[HR_RESOURCE_COUNT];               /* some have an outcome for the resource */
    double noise[HR_RESOURCE_COUNT];             /* how far like runs stray from one another, in logarithms */
    double parallel_share;                       /* of the work, as in Amdahl's law; NAN when not known */
    struct miss_tally record[HR_RESOURCE_COUNT]; /* of the forecasts that were made of the latest runs */
    unsigned beyond;
    struct effect effects[MAX_EFFECTS];
    size_t effect_count;
};

/* search.c */

/* Replaces what `neighbours` held. The run with the id `own_id` is the job itself, and is left out. */
void hr_neighbours_find(struct neighbours *neighbours, struct hr_predictor *predictor,
                        const struct traits *given, const char *own_id);
void hr_neighbours_clear(struct neighbours *neighbours);

/* scaling.c */

/* Gives each run the part of its shift that needs no fit, and a weight by how near it is to the job. */
void hr_scaling_prepare(struct neighbours *neighbours, struct neighbour *found, size_t count,
                        const struct traits *job, const struct hash_table *speeds);

/* Fits the runs, of which there are at most MAX_NEIGHBOURS. That completes their shifts and doubts, and gives
 * the noise. */
void hr_scaling_fit(struct neighbours *neighbours, struct neighbour *found, size_t count,
                    const struct traits *job);

/* The power of the input's size that a resource is believed to follow, before any run shows otherwise. */
double hr_input_slope(enum hr_resource resource);

/* How many times faster work runs on `cpus` than on one, by Amdahl's law. */
double hr_speedup(double parallel_share, double cpus);

/* parameter_model.c */

/* Adds to each such run's shift, and sets its doubt and weight and what `neighbours` says of them all.
 * `relevances` carries what each fit learns to the next of its kind.
 * Returns false, with nothing changed, if the runs do not differ from the job in any parameter. */
bool hr_parameter_model_apply(struct neighbours *neighbours, struct neighbour *found, size_t count,
                              const struct traits *job, struct hash_table *relevances);

/* reuse.c */

struct reuse_forecast {
    double bytes;          /* what its runs were seen to reuse */
    double possible_bytes; /* what those that were not seen in full may have */
    double own_bytes;      /* the part of `bytes` that a run usually reads in itself, and finds in no cache */
};

/* `ended`, which may be NULL, is the job's own run. */
struct reuse_forecast hr_reuse_forecast(const struct neighbours *neighbours, const struct hr_run *ended);

/* What to add for cache to a request of `request_bytes` that covers only the job's need. */
double hr_reuse_room_bytes(const struct reuse_forecast *reuse, const struct hr_job *job,
                           double request_bytes);
