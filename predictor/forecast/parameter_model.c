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
            return SAME_COMMAND_FACTOR;
    for (size_t i = 0; i < model->resource_count; i++)
        if (model->of[i].is_telling_bound[row])
            return KILLED_COMMAND_FACTOR;
    return SAME_COMMAND_FACTOR;
}

static void move_run(const struct parameter_model *model, size_t row) {
    struct neighbour *run = model->design.runs[row];
    run->weight = pow(run->likeness, PARAMETER_LIKENESS_POWER) * same_command_factor(model, row);
    for (const struct resource_model *of = model->of; of < model->of + model->resource_count; of++) {
        struct difference difference = hr_parameter_difference(model, of, &model->design.rows[row]);
        /* The fit knows nothing of the rows that it left out, so those are as unsure as they are far from it.
         */
        double miss = hr_parameter_outcome(&model->design, row, of) + difference.mean - of->expected;
        difference.variance += of->is_fitted[row] || isnan(miss) ? 0 : square(miss);
        run->shift[of->resource] =
            clamp(run->shift[of->resource] + difference.mean, -PARAMETER_SHIFT_LIMIT, PARAMETER_SHIFT_LIMIT);
        run->doubt[of->resource] = PARAMETER_DOUBT_SHARE * sqrt(difference.variance);
        if (of->resource < HR_FIRST_FURTHER)
            run->weight /= 1 + difference.variance / (of->gp.variances.noise + square(PARAMETER_REACH));
    }
}

/* The value of a column, among the completed runs, that is nearest to the job's, or else farthest. NAN if
 * none. */
static double value_seen(const struct parameter_model *model, size_t column, bool nearest, int side) {
    double own = model->job->x[column], best = NAN;
    for (size_t row = 0; row < model->design.count; row++) {
        double value = model->design.rows[row].x[column];
        if (model->design.runs[row]->run->status == HR_COMPLETED && side * (value - own) >= 0 &&
            (isnan(best) || (fabs(value - own) < fabs(best - own)) == nearest))
            best = value;
    }
    return best;
}

/* A job is beyond the runs seen if it lies outside their range, in a column that may matter. */
static unsigned find_beyond(const struct parameter_model *model, size_t k) {
    const struct design_column *column = &model->design.columns[k];
    double nearest = value_seen(model, k, true, 0), distance = 0;
    bool is_outside = column->is_category
                          ? nearest != model->job->x[k]
                          : isnan(value_seen(model, k, true, -1) + value_seen(model, k, true, 1)) &&
                                fabs(nearest - model->job->x[k]) > BEYOND_LOG;
    if (!is_outside || isnan(nearest) || column->kind > COLUMN_INPUT)
        return 0;
    for (const struct resource_model *of = model->of; of < model->of + model->resource_count; of++)
        distance += hr_parameter_distance(model, of, k, nearest);
    return column->kind == COLUMN_INPUT      ? HR_BEYOND_INPUT
           : distance > square(RELEVANT_LOG) ? HR_BEYOND_PARAMETER
                                             : 0;
}

/* For a number: its effect over the range seen, and its power near the job. */
static void find_effect(const struct parameter_model *model, const struct resource_model *of, size_t k,
                        struct neighbours *neighbours) {
    const struct design_column *column = &model->design.columns[k];
    struct design_row other = *model->job;
    other.x[k] = value_seen(model, k, false, 0);
    double span = model->job->x[k] - other.x[k];
    if (!(fabs(span) > 0) || neighbours->effect_count == MAX_EFFECTS)
        return;
    struct difference whole = hr_parameter_difference(model, of, &other);
    if (fabs(whole.mean) < RELEVANT_LOG || square(whole.mean) < 4 * whole.variance)
        return;
    double step = copysign(lesser(fabs(span), EFFECT_STEP_LOG), span);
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
        if (i < MIXTURE_MAX_GUESSES)
            move_run(model, model->ranked[i].row);
        heaviest = greater(heaviest, run->weight);
    }
    const struct neighbour *nearest = model->design.runs[model->ranked->row];
    for (size_t i = 0;
         i < model->resource_count && neighbours->beyond & (HR_BEYOND_PARAMETER | HR_BEYOND_INPUT); i++) {
        enum hr_resource resource = model->of[i].resource;
        neighbours->noise[resource] =
            combined(neighbours->noise[resource], BEYOND_SHIFT_DOUBT * nearest->shift[resource]);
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
        neighbours->noise[resource] =
            PARAMETER_NOISE_SHARE * sqrt(variance + FEW_RUNS_VARIANCE / square(1 + of->gp.count));
        for (size_t k = 0; k < model->design.column_count; k++)
            find_effect(model, of, k, neighbours);
    }
    for (size_t k = 0; k < model->design.column_count; k++)
        neighbours->beyond |= find_beyond(model, k);
    /* A parameter often follows the input's size, which is then the one to name. */
    if (neighbours->beyond & HR_BEYOND_INPUT)
        neighbours->beyond &= ~(unsigned)HR_BEYOND_PARAMETER;
    move_runs(model, neighbours);
}

bool hr_parameter_model_apply(struct neighbours *neighbours, struct neighbour *found, size_t count,
                              const struct traits *job) {
    struct parameter_model *model = job->has_parameters ? malloc(sizeof *model) : NULL;
    bool applies = model && hr_design_build(&model->design, found, count, job);
    if (applies) {
        model->job = &model->design.rows[model->design.count];
        model->resource_count = 0;
        for (size_t i = 0; i < count; i++)
            found[i].weight =
                found[i].likeness * (found[i].closeness == SAME_KIND ? UNKNOWN_COMMAND_FACTOR : 1);
        apply(model, neighbours);
    }
    free(model);
    return applies;
}
