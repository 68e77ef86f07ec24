/* How run time and memory follow from a job's parameters, learnt from the runs of its kind around it. Each is
 * fitted by a Gaussian process, or by a law where that is surer. */
#include "forecast/neighbours.h"

#include "forecast/regression.h"
#include "model/tuning.h"
#include <stdlib.h>
#include <string.h>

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

/* Puts a row after the `count` that are ranked already. Only the nearest are kept in order, since sorting all
 * rows would cost more than the fit does. */
static void rank_row(struct ranked_row *ranked, size_t count, struct ranked_row row) {
    size_t at = count, last_sorted = 2 * GP_MAX_ROWS - 1;
    if (count > last_sorted && row.distance < ranked[last_sorted].distance)
        ranked[count] = ranked[at = last_sorted];
    for (; at > 0 && at <= last_sorted && row.distance < ranked[at - 1].distance; at--)
        ranked[at] = ranked[at - 1];
    ranked[at] = row;
}

/* Ranks the rows by the sum of their distances from the job in `count` resources. If that is 0, the latest
 * come first. */
static void rank_rows(struct parameter_model *model, const struct resource_model *of, size_t count) {
    double rates[DESIGN_MAX_COLUMNS] = {0};
    for (size_t k = 0; k < model->design.column_count; k++)
        for (size_t i = 0; i < count; i++)
            rates[k] += hr_gp_relevance(&of[i].gp, k);
    for (size_t row = 0; row < model->design.count; row++) {
        double distance = 0;
        for (size_t k = 0; k < model->design.column_count; k++)
            distance += rates[k] *
                        design_gap(&model->design.columns[k], model->design.rows[row].x[k], model->job->x[k]);
        rank_row(model->ranked, row, (struct ranked_row){distance, row});
    }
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

/* NAN for a row that the fit cannot take. */
static double row_outcome(const struct design *design, size_t row, const struct resource_model *of) {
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
        double outcome = row_outcome(&model->design, at->row, of);
        if (isnan(outcome))
            continue;
        if (gp->count == GP_MAX_ROWS)
            return;
        of->is_fitted[at->row] = true;
        gp->rows[gp->count] = row;
        gp->values[gp->count++] = outcome - believed_gap(&model->design, of->resource, row, model->job);
    }
}

/* The distance that one column makes between the job and a value. */
static double column_distance(const struct parameter_model *model, const struct resource_model *of,
                              size_t column, double value) {
    return hr_gp_relevance(&of->gp, column) *
           design_gap(&model->design.columns[column], value, model->job->x[column]);
}

static bool shares_categories(const struct parameter_model *model, const struct resource_model *of,
                              const struct design_row *row) {
    for (size_t k = 0; k < model->design.column_count; k++)
        if (model->design.columns[k].is_category &&
            column_distance(model, of, k, row->x[k]) > square(NOTABLE_LOG))
            return false;
    return true;
}

static struct difference gp_difference(const struct parameter_model *model, const struct resource_model *of,
                                       const struct design_row *other) {
    struct difference difference = hr_gp_difference(&of->gp, other);
    difference.mean += believed_gap(&model->design, of->resource, model->job, other);
    return difference;
}

/* How much higher the job's outcome is than another row's. A law knows nothing of categories, so the process
 * answers for rows that differ in one. */
static struct difference difference_from(const struct parameter_model *model, const struct resource_model *of,
                                         const struct design_row *other) {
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
        values[count] = row_outcome(&model->design, at->row, of);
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
    of->has_law = difference_from(model, of, rows[0]).variance + of->law.forms->variance < gp_variance;
}

/* What the latest runs of a kind of job show to matter. */
struct relevance {
    struct gp_variances variances;
    size_t uses_left;
};

/* What matters changes slowly once there are many runs, so a predictor that forecasts many such jobs reuses
 * it. */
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
    rank_rows(model, of, 0);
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
    rank_rows(model, of, 1);
    choose_rows(model, of);
    hr_gp_fit(&of->gp, FIT_ROUNDS);
    hr_gp_aim(&of->gp, model->job);
    look_for_law(model, of);
    of->expected = NAN;
    for (size_t i = 0; i < model->design.count && isnan(of->expected); i++)
        if (of->is_fitted[model->ranked[i].row])
            of->expected = row_outcome(&model->design, model->ranked[i].row, of) +
                           difference_from(model, of, &model->design.rows[model->ranked[i].row]).mean;
}

/* A run that was killed is a lower bound. It corrects the fit only where the fit falls below it. */
static bool find_telling_bounds(const struct parameter_model *model, struct resource_model *of) {
    bool found = false;
    for (size_t row = 0; row < model->design.count; row++) {
        const struct neighbour *run = model->design.runs[row];
        if (!was_killed_for(run->run, of->resource))
            continue;
        double bound = neighbour_log_outcome(run, of->resource) +
                       difference_from(model, of, &model->design.rows[row]).mean;
        found |= of->is_telling_bound[row] = bound > of->expected + NOTABLE_LOG;
    }
    return found;
}

/* `of` comes with its resource set. */
static void fit_resource(struct parameter_model *model, struct resource_model *of) {
    memset(of->is_telling_bound, 0, sizeof of->is_telling_bound);
    fit(model, of);
    if (find_telling_bounds(model, of))
        fit(model, of);
}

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
        struct difference difference = difference_from(model, of, &model->design.rows[row]);
        /* The fit knows nothing of the rows that it left out, so those are as unsure as they are far from it.
         */
        double miss = row_outcome(&model->design, row, of) + difference.mean - of->expected;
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
        distance += column_distance(model, of, k, seen->nearest);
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
    struct difference whole = difference_from(model, of, &other);
    if (fabs(whole.mean) < NOTABLE_LOG || square(whole.mean) < 4 * whole.variance)
        return;
    double step = copysign(lesser(fabs(span), NOTABLE_LOG), span);
    other.x[k] = model->job->x[k] - step;
    neighbours->effects[neighbours->effect_count++] =
        (struct effect){of->resource,
                        column->kind,
                        column->key,
                        column->is_category,
                        column->is_category ? 0 : difference_from(model, of, &other).mean / step,
                        exp(fabs(whole.mean))};
}

/* Only the nearest runs keep a weight, and with them a few that completed, however far those are. */
static void move_runs(struct parameter_model *model, struct neighbours *neighbours) {
    rank_rows(model, model->of, model->resource_count);
    double heaviest = 0;
    for (size_t i = 0, completed = 0; i < model->design.count; i++) {
        struct neighbour *run = model->design.runs[model->ranked[i].row];
        run->weight = 0;
        if ((is_completed_of_kind(run) && completed++ < LEAST_RUNS) || i < GP_MAX_ROWS)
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
        fit_resource(model, of);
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
