/* The design matrix of a job and the runs of its kind: a column for each parameter in which they differ. */
#include "forecast/regression.h"

#include "model/tuning.h"

/* Sizes, CPUs and the node type take these. Counts of nodes and tasks get what is left. */
enum { OTHER_COLUMNS = 3, MOST_KEYS = 2 * HR_MAX_PARAMETERS };

static const struct traits *traits_at(const struct design *design, size_t row, const struct traits *job) {
    return row < design->count ? &design->runs[row]->run->traits : job;
}

/* Keeps the column that has just been filled in if it varies. A missing number, given as NAN, takes the mean.
 */
static bool keep_column(struct design *design, struct design_column column) {
    size_t at = design->column_count, known = 0;
    double sum = 0, squares = 0, first = NAN;
    bool varies = false;
    for (size_t row = 0; row <= design->count; row++) {
        double value = design->rows[row].x[at];
        if (isnan(value))
            continue;
        first = known++ ? first : value;
        varies |= value != first;
        sum += value - first;
        squares += square(value - first);
    }
    if (!varies)
        return false;
    column.mean = first + sum / known;
    column.spread = greater(sqrt(greater(squares / known - square(sum / known), 0)), LEAST_WIDTH);
    for (size_t row = 0; row <= design->count; row++)
        design->rows[row].x[at] = isnan(design->rows[row].x[at]) ? column.mean : design->rows[row].x[at];
    design->columns[design->column_count++] = column;
    return true;
}

/* A tag or a sample's name, which no two runs share, teaches nothing. */
static bool is_unique_to_each(const struct design *design) {
    size_t at = design->column_count, rows = design->count < 32 ? design->count : 32, repeats = 0;
    for (size_t row = 1; row < rows; row++) {
        size_t earlier = 0;
        while (earlier < row && design->rows[earlier].x[at] != design->rows[row].x[at])
            earlier++;
        repeats += earlier < row;
    }
    for (size_t row = 0; row < design->count; row++)
        repeats += design->rows[row].x[at] == design->rows[design->count].x[at];
    return rows > LEAST_RUNS && repeats <= rows / 16;
}

/* Numbers that are not all positive are first moved up, so that they have logarithms. */
static void add_numbers(struct design *design, const struct parameter *const *values,
                        struct design_column column) {
    double least = INFINITY, most = -INFINITY;
    for (size_t row = 0; row <= design->count; row++)
        if (values[row] && !values[row]->category) {
            least = lesser(least, values[row]->number);
            most = greater(most, values[row]->number);
        }
    double offset = least > 0 ? 0 : lesser(most - least, 1) - least;
    for (size_t row = 0; row <= design->count && most > least; row++)
        design->rows[row].x[design->column_count] =
            values[row] && !values[row]->category ? log(values[row]->number + offset) : NAN;
    if (most > least)
        keep_column(design, column);
}

/* Being absent and being a number are categories too. An input's size is absent only from older records. */
static void add_parameter(struct design *design, const struct parameter *example, const struct traits *job) {
    const struct parameter *values[STORE_MAX_CANDIDATES + 1];
    for (size_t row = 0; row <= design->count; row++)
        values[row] = hr_parameter_find(&traits_at(design, row, job)->parameters, example->key);
    add_numbers(design, values,
                (struct design_column){example->is_input ? COLUMN_INPUT : COLUMN_PARAMETER, example->key});
    for (size_t row = 0; row <= design->count; row++)
        design->rows[row].x[design->column_count] = values[row] ? values[row]->category : -1.0;
    if (!example->is_input && !is_unique_to_each(design))
        keep_column(design, (struct design_column){COLUMN_PARAMETER, example->key, true});
}

static void add_parameters(struct design *design, const struct traits *job) {
    uint32_t seen[MOST_KEYS];
    size_t seen_count = 0;
    /* The job's own come first, and then those of the latest runs. */
    for (size_t turn = 0; turn <= (job->has_command ? design->count : 0); turn++) {
        const struct job_parameters *parameters =
            &traits_at(design, turn ? turn - 1 : design->count, job)->parameters;
        for (const struct parameter *at = parameters->all; at < parameters->all + parameters->count; at++) {
            size_t i = 0;
            while (i < seen_count && seen[i] != at->key)
                i++;
            if (seen_count == MOST_KEYS || design->column_count + 2 > DESIGN_MAX_COLUMNS - OTHER_COLUMNS)
                return;
            if (i == seen_count) {
                seen[seen_count++] = at->key;
                add_parameter(design, at, job);
            }
        }
    }
}

static void add_trait(struct design *design, enum column_kind kind, const struct traits *job) {
    for (size_t row = 0; row <= design->count; row++) {
        const struct traits *traits = traits_at(design, row, job);
        double node = traits->keys[HR_ATTR_NODE] ? (double)(uint32_t)traits->keys[HR_ATTR_NODE] : NAN;
        design->rows[row].x[design->column_count] = kind == COLUMN_NODE         ? node
                                                    : kind == COLUMN_CPUS       ? traits->log_cpus
                                                    : kind == COLUMN_NODE_COUNT ? traits->log_nodes
                                                    : kind == COLUMN_TASKS      ? traits->log_tasks
                                                                                : traits->log_input;
    }
    keep_column(design, (struct design_column){kind, .is_category = kind == COLUMN_NODE});
}

bool hr_design_build(struct design *design, struct neighbour *found, size_t count, const struct traits *job) {
    design->count = design->column_count = 0;
    for (size_t i = 0; i < count; i++)
        if (found[i].closeness == SAME_KIND && found[i].run->traits.has_parameters)
            design->runs[design->count++] = &found[i];
    add_parameters(design, job);
    if (design->column_count == 0)
        return false;
    bool has_inputs_apart = true;
    uint32_t first_input = hr_parameter_key(HR_INPUT_PARAMETER "1");
    for (size_t row = 0; row <= design->count && has_inputs_apart; row++)
        has_inputs_apart = hr_parameter_find(&traits_at(design, row, job)->parameters, first_input);
    if (!has_inputs_apart)
        add_trait(design, COLUMN_TOTAL_INPUT, job);
    add_trait(design, COLUMN_CPUS, job);
    add_trait(design, COLUMN_NODE, job);
    for (enum column_kind kind = COLUMN_NODE_COUNT;
         kind <= COLUMN_TASKS && design->column_count < DESIGN_MAX_COLUMNS; kind++)
        add_trait(design, kind, job);
    return true;
}
