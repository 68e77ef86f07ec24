#include "forecast/parameter_model.h"

#include "forecast/mixture.h"
#include "forecast/parameter_fit.h"
#include "model/tuning.h"
#include <stdlib.h>

static bool is_same_command(const struct parameter_model *model, size_t row) {
    for (size_t k = 0; k < model->design.column_count; k++)
        if (model->design.rows[row].x[k] != model->job->x[k])
            return false;
    return true;
}

/* A run of the very same command outweighs the others, and all the more if it was killed the last time. */
static double same_command_factor(const struct parameter_model *model, size_t row) {
    if (!is_same_command(model, row))
        return 1;
    for (size_t later = 0; later < row; later++)
        if (model->design.runs[later]->run->status == HR_COMPLETED && is_same_command(model, later))
            return SAME_WORK_FACTOR;
    for (size_t i = 0; i < model->resource_count; i++)
        if (model->of[i].is_telling_bound[row])
            return 1 / OTHER_KIND;
    return SAME_WORK_FACTOR;
}

/* Parameters say more than recency and circumstance do, so those count by their root. */
static void move_run(const struct parameter_model *model, size_t row) {
    struct neighbour *run = model->design.runs[row];
    run->weight = sqrt(run->likeness) * same_command_factor(model, row);
    for (const struct resource_model *of = model->of; of < model->of + model->resource_count; of++) {
        struct difference difference = hr_parameter_difference(model, of, &model->design.rows[row]);
        /* The fit knows nothing of the rows that it left out, so those are as unsure as they are far from it.
         */
        double miss = hr_parameter_outcome(&model->design, row, of) + difference.mean - of->expected;
        difference.variance += of->is_fitted[row] || isnan(miss) ? 0 : square(miss);
        run->shift[of->resource] =
            clamp(run->shift[of->resource] + difference.mean, -SHIFT_LIMIT, SHIFT_LIMIT);
        run->doubt[of->resource] = NOISE_SHARE * sqrt(difference.variance);
        if (of->resource < HR_FIRST_FURTHER)
            run->weight /= 1 + difference.variance / of->gp.variances.noise;
    }
}

/* The values of a column among the completed runs; all NAN if there are none. */
struct values_seen {
    double least, most, nearest, farthest; /* the last two from the job's */
};

static struct values_seen values_seen_in(const struct parameter_model *model, size_t column) {
    double own = model->job->x[column];
    struct values_seen seen = {NAN, NAN, NAN};
    for (size_t row = 0; row < model->design.count; row++) {
        double value = model->design.rows[row].x[column];
        if (model->design.runs[row]->run->status != HR_COMPLETED)
            continue;
        seen.least = lesser(seen.least, value);
        seen.most = greater(seen.most, value);
        seen.nearest = fabs(seen.nearest - own) <= fabs(value - own) ? seen.nearest : value;
    }
    seen.farthest = own - seen.least > seen.most - own ? seen.least : seen.most;
    return seen;
}

/* A job is beyond the runs seen if it lies outside their range, in a column that may matter. */
static unsigned find_beyond(const struct parameter_model *model, size_t k, const struct values_seen *seen) {
    const struct design_column *column = &model->design.columns[k];
    double own = model->job->x[k], distance = 0;
    bool is_outside = column->is_category ? seen->nearest != own
                                          : own < seen->least - NOTABLE_LOG || own > seen->most + NOTABLE_LOG;
    if (!is_outside || isnan(seen->nearest) || column->kind > COLUMN_INPUT)
        return 0;
    for (const struct resource_model *of = model->of; of < model->of + model->resource_count; of++)
        distance += hr_parameter_distance(model, of, k, seen->nearest);
    return column->kind == COLUMN_INPUT     ? HR_BEYOND_INPUT
           : distance > square(NOTABLE_LOG) ? HR_BEYOND_PARAMETER
                                            : 0;
}

/* For a number: its effect over the range seen, and its power near the job. */
static void find_effect(const struct parameter_model *model, const struct resource_model *of, size_t k,
                        double farthest, struct neighbours *neighbours) {
    const struct design_column *column = &model->design.columns[k];
    struct design_row other = *model->job;
    other.x[k] = farthest;
    double span = model->job->x[k] - other.x[k];
    if (!(fabs(span) > 0) || neighbours->effect_count == MAX_EFFECTS)
        return;
    struct difference whole = hr_parameter_difference(model, of, &other);
    if (fabs(whole.mean) < NOTABLE_LOG || square(whole.mean) < 4 * whole.variance)
        return;
    double step = copysign(lesser(fabs(span), NOTABLE_LOG), span);
    other.x[k] = model->job->x[k] - step;
    neighbours->effects[neighbours->effect_count++] =
        (struct effect){of->resource,
                        column->kind,
                        column->key,
                        column->is_category,
                        column->is_category ? 0 : hr_parameter_difference(model, of, &other).mean / step,
                        exp(fabs(whole.mean))};
}

static void move_runs(struct parameter_model *model, struct neighbours *neighbours) {
    hr_parameter_rank_rows(model, model->of, model->resource_count);
    double heaviest = 0;
    for (size_t i = 0; i < model->design.count; i++) {
        struct neighbour *run = model->design.runs[model->ranked[i].row];
        run->weight = 0;
        if (i < GP_MAX_ROWS)
            move_run(model, model->ranked[i].row);
        heaviest = greater(heaviest, run->weight);
    }
    const struct neighbour *nearest = model->design.runs[model->ranked->row];
    for (size_t i = 0;
         i < model->resource_count && neighbours->beyond & (HR_BEYOND_PARAMETER | HR_BEYOND_INPUT); i++) {
        enum hr_resource resource = model->of[i].resource;
        neighbours->noise[resource] =
            combined(neighbours->noise[resource], SHIFT_DOUBT * nearest->shift[resource]);
    }
    /* Other kinds of job are weighed on a scale where a like run has 1. */
    for (size_t i = 0; i < model->design.count && heaviest > 0; i++)
        model->design.runs[i]->weight /= heaviest;
}

static void apply(struct parameter_model *model, struct neighbours *neighbours) {
    for (enum hr_resource resource = 0; resource < HR_RESOURCE_COUNT; resource++) {
        if (resource == HR_CPU ||
            (resource >= HR_FIRST_FURTHER && !hr_resource_describe(resource)->ceiling_ends_job) ||
            !neighbours->shows[resource])
            continue;
        struct resource_model *of = &model->of[model->resource_count++];
        of->resource = resource;
        hr_parameter_fit(model, of);
        double variance = of->has_law ? of->law.forms->variance : of->gp.variances.noise;
        neighbours->noise[resource] = combined(sqrt(variance), PRIOR_NOISE / greater(of->gp.count, 1));
    }
    struct values_seen seen[DESIGN_MAX_COLUMNS];
    for (size_t k = 0; k < model->design.column_count; k++) {
        seen[k] = values_seen_in(model, k);
        neighbours->beyond |= find_beyond(model, k, &seen[k]);
    }
    for (const struct resource_model *of = model->of; of < model->of + model->resource_count; of++)
        for (size_t k = 0; k < model->design.column_count; k++)
            find_effect(model, of, k, seen[k].farthest, neighbours);
    /* A parameter often follows the input's size, which is then the one to name. */
    if (neighbours->beyond & HR_BEYOND_INPUT)
        neighbours->beyond &= ~(unsigned)HR_BEYOND_PARAMETER;
    move_runs(model, neighbours);
}

/* Fits share what they learn if they are of one user's kind of job and have the same columns. */
static uint64_t key_of(const struct design *design, const struct traits *job) {
    uint64_t key = hr_key_join(job->keys[HR_ATTR_USER], job->name.kind);
    for (const struct design_column *at = design->columns; at < design->columns + design->column_count; at++)
        key = hr_key_join(hr_key_join(key, at->key), 2 * at->kind + at->is_category);
    return key;
}

bool hr_parameter_model_apply(struct neighbours *neighbours, struct neighbour *found, size_t count,
                              const struct traits *job, struct hash_table *relevances) {
    struct parameter_model *model = job->has_parameters ? malloc(sizeof *model) : NULL;
    bool applies = model && hr_design_build(&model->design, found, count, job);
    if (applies) {
        model->job = &model->design.rows[model->design.count];
        model->resource_count = 0;
        model->relevances = relevances;
        model->key = key_of(&model->design, job);
        for (size_t i = 0; i < count; i++)
            found[i].weight = found[i].likeness * (found[i].closeness == SAME_KIND ? OTHER_KIND : 1);
        apply(model, neighbours);
    }
    free(model);
    return applies;
}
