#include "forecast/parameter_fit.h"

#include "forecast/mixture.h"
#include "forecast/scaling.h"
#include "model/tuning.h"
#include <stdlib.h>
#include <string.h>

static int nearest_first(const void *left, const void *right) {
    const struct ranked_row *a = left, *b = right;
    return a->distance != b->distance ? (a->distance > b->distance) - (a->distance < b->distance)
                                      : (a->row > b->row) - (a->row < b->row);
}

/* Sorting all rows would cost more than the fit does. Returns how many are near. */
static size_t put_near_first(struct parameter_model *model) {
    double nearness[STORE_MAX_CANDIDATES];
    size_t count = model->design.count, near = 0;
    for (size_t i = 0; i < count; i++)
        nearness[i] = 1 / (1 + model->ranked[i].distance);
    double least = hr_weights_cutoff(nearness, count, MAX_NEIGHBOURS);
    for (size_t i = 0; i < count; i++) {
        struct ranked_row row = model->ranked[i];
        if (1 / (1 + row.distance) >= least) {
            model->ranked[i] = model->ranked[near];
            model->ranked[near++] = row;
        }
    }
    return near;
}

void hr_parameter_rank_rows(struct parameter_model *model, const struct resource_model *of, size_t count) {
    double rates[DESIGN_MAX_COLUMNS] = {0};
    for (size_t k = 0; k < model->design.column_count; k++)
        for (size_t i = 0; i < count; i++)
            rates[k] += hr_gp_relevance(&of[i].gp, k);
    for (size_t row = 0; row < model->design.count; row++) {
        double distance = 0;
        for (size_t k = 0; k < model->design.column_count; k++)
            distance += rates[k] *
                        design_gap(&model->design.columns[k], model->design.rows[row].x[k], model->job->x[k]);
        model->ranked[row] = (struct ranked_row){distance, row};
    }
    qsort(model->ranked, put_near_first(model), sizeof *model->ranked, nearest_first);
}

/* Before any run shows otherwise, a job's outcome is believed to grow with its inputs. */
static double believed_gap(const struct design *design, enum hr_resource resource, const struct design_row *a,
                           const struct design_row *b) {
    double gap = 0, inputs = 0;
    for (size_t k = 0; k < design->column_count; k++)
        if (design->columns[k].kind == COLUMN_INPUT || design->columns[k].kind == COLUMN_TOTAL_INPUT) {
            gap += a->x[k] - b->x[k];
            inputs++;
        }
    return inputs > 0 ? hr_input_slope(resource) * gap / inputs : 0;
}

double hr_parameter_outcome(const struct design *design, size_t row, const struct resource_model *of) {
    const struct neighbour *run = design->runs[row];
    return run->run->status == HR_COMPLETED || of->is_telling_bound[row]
               ? neighbour_log_outcome(run, of->resource)
               : NAN;
}

static void choose_rows(const struct parameter_model *model, struct resource_model *of) {
    struct gaussian_process *gp = &of->gp;
    gp->count = 0;
    memset(of->is_fitted, 0, sizeof of->is_fitted);
    for (const struct ranked_row *at = model->ranked; at < model->ranked + model->design.count; at++) {
        const struct design_row *row = &model->design.rows[at->row];
        double outcome = hr_parameter_outcome(&model->design, at->row, of);
        if (isnan(outcome))
            continue;
        if (gp->count == GP_MAX_ROWS)
            return;
        of->is_fitted[at->row] = true;
        gp->rows[gp->count] = row;
        gp->values[gp->count++] = outcome - believed_gap(&model->design, of->resource, row, model->job);
    }
}

double hr_parameter_distance(const struct parameter_model *model, const struct resource_model *of,
                             size_t column, double value) {
    return hr_gp_relevance(&of->gp, column) *
           design_gap(&model->design.columns[column], value, model->job->x[column]);
}

static bool shares_categories(const struct parameter_model *model, const struct resource_model *of,
                              const struct design_row *row) {
    for (size_t k = 0; k < model->design.column_count; k++)
        if (model->design.columns[k].is_category &&
            hr_parameter_distance(model, of, k, row->x[k]) > square(NOTABLE_LOG))
            return false;
    return true;
}

static struct difference gp_difference(const struct parameter_model *model, const struct resource_model *of,
                                       const struct design_row *other) {
    struct difference difference = hr_gp_difference(&of->gp, other);
    difference.mean += believed_gap(&model->design, of->resource, model->job, other);
    return difference;
}

/* A law knows nothing of categories, nor of a number that was the same in all of its runs. */
struct difference hr_parameter_difference(const struct parameter_model *model,
                                          const struct resource_model *of, const struct design_row *other) {
    if (!of->has_law || !shares_categories(model, of, other))
        return gp_difference(model, of, other);
    struct difference difference = hr_law_difference(&of->law, model->job, other);
    double reach = lesser(fabs(difference.mean), 1);
    difference.variance += square(LAW_DOUBT * difference.mean) + reach * of->law.forms->variance;
    return difference;
}

/* Returns a bit for each column of numbers that varies among the rows, or 0 if only the job differs in one.
 */
static unsigned law_columns(const struct parameter_model *model, const struct design_row *const *rows,
                            size_t count) {
    unsigned columns = 0;
    for (size_t k = 0; k < model->design.column_count; k++) {
        bool varies = false;
        for (size_t i = 1; i < count; i++)
            varies |= fabs(rows[i]->x[k] - rows[0]->x[k]) > LEAST_WIDTH;
        if (!model->design.columns[k].is_category && !varies &&
            fabs(model->job->x[k] - rows[0]->x[k]) > NOTABLE_LOG)
            return 0;
        columns |= (unsigned)(varies && !model->design.columns[k].is_category) << k;
    }
    return columns;
}

/* How far the job lies outside the rows' range, in logarithms, in the column where that is farthest. */
static double distance_beyond(const struct parameter_model *model, const struct design_row *const *rows,
                              size_t count, unsigned columns) {
    double farthest = 0;
    for (size_t k = 0; k < model->design.column_count; k++) {
        double above = INFINITY, below = INFINITY;
        for (size_t i = 0; i < count; i++) {
            above = lesser(above, model->job->x[k] - rows[i]->x[k]);
            below = lesser(below, rows[i]->x[k] - model->job->x[k]);
        }
        farthest = columns >> k & 1 ? greater(farthest, greater(above, below)) : farthest;
    }
    return farthest;
}

/* The law takes over where it is surer of the way from the nearest run to the job. */
static void look_for_law(const struct parameter_model *model, struct resource_model *of) {
    const struct design_row *rows[LAW_MAX_ROWS];
    double values[LAW_MAX_ROWS];
    size_t count = 0;
    for (const struct ranked_row *at = model->ranked;
         at < model->ranked + model->design.count && count < LAW_MAX_ROWS; at++) {
        rows[count] = &model->design.rows[at->row];
        values[count] = hr_parameter_outcome(&model->design, at->row, of);
        if (!isnan(values[count]) && shares_categories(model, of, rows[count]))
            count++;
    }
    unsigned columns = count >= 3 ? law_columns(model, rows, count) : 0;
    /* Among many runs, the process does as well as any law. */
    if (model->design.count > LAW_MAX_ROWS && distance_beyond(model, rows, count, columns) < NOTABLE_LOG)
        return;
    double gp_variance = columns ? gp_difference(model, of, rows[0]).variance +
                                       square(OTHER_JOB_DOUBT * distance_beyond(model, rows, count, columns))
                                 : 0;
    if (gp_variance < square(LAW_DOUBT) || !hr_law_fit(&of->law, rows, values, count, columns))
        return;
    of->has_law = true; /* so that the next line asks the law */
    of->has_law =
        hr_parameter_difference(model, of, rows[0]).variance + of->law.forms->variance < gp_variance;
}

/* What the latest runs of a kind of job show to matter. */
struct relevance {
    struct gp_variances variances;
    size_t uses_left;
};

/* That changes slowly once there are many runs, so a predictor that forecasts many such jobs reuses it. */
static void learn_relevance(struct parameter_model *model, struct resource_model *of) {
    if (model->relevances->count >= DEFAULT_CAPACITY)
        hr_table_free_values(model->relevances);
    struct relevance *kept =
        hr_table_find_or_add(model->relevances, hr_key_join(model->key, of->resource), sizeof *kept);
    if (kept && kept->uses_left > 0) {
        kept->uses_left--;
        of->gp.variances = kept->variances;
        return;
    }
    hr_parameter_rank_rows(model, of, 0);
    choose_rows(model, of);
    /* This fit starts from the prior and is reused, so it takes twice the steps. */
    hr_gp_fit(&of->gp, 2 * FIT_ROUNDS);
    if (kept)
        *kept = (struct relevance){of->gp.variances, (size_t)(REFRESH_SHARE * (double)model->design.count)};
}

/* What matters is learnt from the latest runs, and then again from those that it shows to be nearest. */
static void fit(struct parameter_model *model, struct resource_model *of) {
    of->has_law = false;
    hr_gp_init(&of->gp, &model->design);
    learn_relevance(model, of);
    hr_parameter_rank_rows(model, of, 1);
    choose_rows(model, of);
    hr_gp_fit(&of->gp, FIT_ROUNDS);
    hr_gp_aim(&of->gp, model->job);
    look_for_law(model, of);
    of->expected = NAN;
    for (size_t i = 0; i < model->design.count && isnan(of->expected); i++)
        if (of->is_fitted[model->ranked[i].row])
            of->expected = hr_parameter_outcome(&model->design, model->ranked[i].row, of) +
                           hr_parameter_difference(model, of, &model->design.rows[model->ranked[i].row]).mean;
}

/* A run that was killed is a lower bound. It corrects the fit only where the fit falls below it. */
static bool find_telling_bounds(const struct parameter_model *model, struct resource_model *of) {
    bool found = false;
    for (size_t row = 0; row < model->design.count; row++) {
        const struct neighbour *run = model->design.runs[row];
        if (!was_killed_for(run->run, of->resource))
            continue;
        double bound = neighbour_log_outcome(run, of->resource) +
                       hr_parameter_difference(model, of, &model->design.rows[row]).mean;
        found |= of->is_telling_bound[row] = bound > of->expected + NOTABLE_LOG;
    }
    return found;
}

void hr_parameter_fit(struct parameter_model *model, struct resource_model *of) {
    memset(of->is_telling_bound, 0, sizeof of->is_telling_bound);
    fit(model, of);
    if (find_telling_bounds(model, of))
        fit(model, of);
}
