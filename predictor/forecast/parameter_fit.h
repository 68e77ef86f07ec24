/* Fits one resource's outcome to the parameters: by a Gaussian process, or by a law where that is surer. */
#pragma once

#include "forecast/law.h"

struct ranked_row {
    double distance;
    size_t row;
};

/* The model of one resource. */
struct resource_model {
    enum hr_resource resource;
    struct gaussian_process gp;
    struct law law;
    bool has_law;
    bool is_fitted[STORE_MAX_CANDIDATES];        /* for each row */
    bool is_telling_bound[STORE_MAX_CANDIDATES]; /* killed, at more than the other runs would suggest */
    double expected;                             /* the job's outcome, going by the nearest row */
};

struct parameter_model {
    struct design design;
    const struct design_row *job;
    struct resource_model of[HR_RESOURCE_COUNT];
    size_t resource_count;
    struct hash_table *relevances;
    uint64_t key; /* in those, with the resource */
    struct ranked_row ranked[STORE_MAX_CANDIDATES];
};

/* `of` comes with its resource set. */
void hr_parameter_fit(struct parameter_model *model, struct resource_model *of);

/* By the sum of the distances in `count` resources. With none, the latest come first. */
void hr_parameter_rank_rows(struct parameter_model *model, const struct resource_model *of, size_t count);

/* NAN for a row that the fit cannot take. */
double hr_parameter_outcome(const struct design *design, size_t row, const struct resource_model *of);

/* How much higher the job's outcome is than another row's. */
struct difference hr_parameter_difference(const struct parameter_model *model,
                                          const struct resource_model *of, const struct design_row *other);

/* The distance that one column makes between the job and a value. */
double hr_parameter_distance(const struct parameter_model *model, const struct resource_model *of,
                             size_t column, double value);
