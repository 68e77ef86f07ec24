/* How run time and memory change with input size, CPUs, node type and request, learnt around one job. */
#include "forecast/neighbours.h"

#include "forecast/regression.h"
#include "model/tuning.h"
#include <headroom/requests.h>
#include <string.h>

#define FIT_TERMS 7

struct slope {
    double mean, spread;
};

/* A weighted linear fit with a prior on each slope. */
struct fit {
    double level; /* where every term is 0 */
    struct slope slopes[FIT_TERMS];
    double noise; /* the typical distance of an observation from the fit */
    bool resists_outliers;
    double count; /* how many equally weighted observations would say as much */
};

struct observation {
    double terms[FIT_TERMS];
    double value, weight;
};

enum { UNKNOWNS = FIT_TERMS + 1 };

/* The normal equations, over the terms that are not 0 throughout. The first unknown is the level. */
struct equations {
    size_t terms[UNKNOWNS];
    struct matrix matrix;
    double values[UNKNOWNS];
};

static double residual_of(const struct fit *fit, const struct observation *observation) {
    double residual = observation->value - fit->level;
    for (size_t k = 0; k < FIT_TERMS; k++)
        residual -= fit->slopes[k].mean * observation->terms[k];
    return residual;
}

static void system_add(struct equations *system, const struct observation *observation, double weight) {
    double row[UNKNOWNS] = {1};
    for (size_t k = 1; k < system->matrix.size; k++)
        row[k] = observation->terms[system->terms[k]];
    for (size_t k = 0; k < system->matrix.size; k++) {
        for (size_t j = 0; j <= k; j++)
            system->matrix.cells[k][j] += weight * row[k] * row[j];
        system->values[k] += weight * row[k] * observation->value;
    }
}

static void system_clear(struct equations *system, const struct observation *observations, size_t count) {
    system->matrix.size = 1;
    for (size_t k = 0; k < FIT_TERMS; k++) {
        size_t i = 0;
        while (i < count && observations[i].terms[k] == 0)
            i++;
        if (i < count)
            system->terms[system->matrix.size++] = k;
    }
    memset(system->matrix.cells, 0, system->matrix.size * sizeof *system->matrix.cells);
    memset(system->values, 0, sizeof system->values);
}

/* Returns how many of the unknowns the observations, rather than the priors, settled. */
static double fit_slopes(struct fit *fit, const struct fit *prior, struct equations *system) {
    double settled = 1, solution[UNKNOWNS];
    for (size_t k = 1; k < system->matrix.size; k++) {
        const struct slope *slope = &prior->slopes[system->terms[k]];
        system->matrix.cells[k][k] += 1 / square(slope->spread);
        system->values[k] += slope->mean / square(slope->spread);
    }
    hr_matrix_solve(&system->matrix, system->values, solution);
    fit->level = solution[0];
    for (size_t k = 1; k < system->matrix.size; k++) {
        size_t term = system->terms[k];
        fit->slopes[term] = (struct slope){solution[k], sqrt(greater(system->matrix.cells[k][k], 0))};
        settled += 1 - square(fit->slopes[term].spread / prior->slopes[term].spread);
    }
    return settled;
}

static double effective_count(const struct observation *observations, size_t count, double *sum) {
    double squares = *sum = 0;
    for (size_t i = 0; i < count; i++) {
        *sum += observations[i].weight;
        squares += square(observations[i].weight);
    }
    return squares > 0 ? square(*sum) / squares : 0;
}

/* A slope cannot be told from the nearest observation alone, so weights are evened out until enough count.
 * Returns their sum. */
static double even_out(struct fit *fit, struct observation *observations, size_t count) {
    double sum, enough = lesser(LEAST_RUNS, 0.8 * count);
    for (int round = 0; (fit->count = effective_count(observations, count, &sum)) < enough && round < 4;
         round++)
        for (size_t i = 0; i < count; i++)
            observations[i].weight = sqrt(observations[i].weight);
    return sum;
}

/* `fit` comes with the prior slopes and noise, and keeps them where the observations say nothing. */
static void fit_solve(struct fit *fit, struct observation *observations, size_t count) {
    double sum = even_out(fit, observations, count);
    if (fit->count == 0)
        return;
    const struct fit prior = *fit;
    /* Starting from little noise lets a few runs that lie on a line overrule the priors. */
    fit->noise /= 3;
    for (int round = 0; round < FIT_ROUNDS; round++) {
        struct equations system;
        system_clear(&system, observations, count);
        double precision = fit->count / sum / square(fit->noise), deviation = 0;
        for (size_t i = 0; i < count; i++) {
            double strain = round && fit->resists_outliers
                                ? residual_of(fit, &observations[i]) / (OUTLIER_DEVIATIONS * fit->noise)
                                : 0;
            system_add(&system, &observations[i], precision * observations[i].weight / (1 + square(strain)));
        }
        double freedom = greater(fit->count - fit_slopes(fit, &prior, &system), 0);
        for (size_t i = 0; i < count; i++)
            deviation += observations[i].weight / sum * fabs(residual_of(fit, &observations[i]));
        /* The prior noise counts as one observation. */
        fit->noise = (deviation * sqrt(fit->count * freedom) + prior.noise) / (freedom + 1);
    }
}

/* Each term is a run's logarithm less the job's, so the fit is centred on the job. */
enum term { INPUT, INPUT_BEND, CPUS, CPUS_BEND, NODES, NODES_BEND, NODE_TASKS };

double hr_input_slope(enum hr_resource resource) {
    enum hr_unit unit = hr_resource_describe(resource)->unit;
    return unit == HR_UNIT_SECONDS ? TIME_INPUT_SLOPE : unit == HR_UNIT_BYTES ? PEAK_INPUT_SLOPE : 0;
}

static struct fit prior_fit(enum hr_resource resource) {
    struct slope slope = {0, SLOPE_SPREAD}, bend = {0, BEND_SPREAD};
    return (struct fit){.slopes = {[INPUT] = {hr_input_slope(resource), SLOPE_SPREAD},
                                   [INPUT_BEND] = bend,
                                   [CPUS] = slope,
                                   [CPUS_BEND] = bend,
                                   [NODES] = slope,
                                   [NODES_BEND] = bend,
                                   [NODE_TASKS] = slope},
                        .noise = PRIOR_NOISE,
                        .resists_outliers = resource != HR_TIME};
}

static void terms_of(double terms[FIT_TERMS], const struct stored_run *run, const struct traits *job,
                     enum hr_resource resource) {
    terms[INPUT] = log_gap(run->traits.log_input, job->log_input);
    terms[INPUT_BEND] = square(terms[INPUT]);
    terms[NODES] = log_gap(run->traits.log_nodes, job->log_nodes);
    terms[NODES_BEND] = square(terms[NODES]);
    terms[NODE_TASKS] =
        log_gap(run->traits.log_tasks - run->traits.log_nodes, job->log_tasks - job->log_nodes);
    /* Time goes by all of the job's CPUs, and memory by those of a node. */
    terms[CPUS] = hr_resource_describe(resource)->unit == HR_UNIT_SECONDS || terms[NODES] == 0
                      ? log_gap(run->traits.log_cpus, job->log_cpus)
                      : log_gap(run->traits.log_cpus - terms[NODES], job->log_cpus);
    terms[CPUS_BEND] = square(terms[CPUS]);
}

double hr_speedup(double parallel_share, double cpus) {
    return cpus < 1 ? cpus : 1 / (1 - parallel_share + parallel_share / cpus);
}

/* A run that kept u of c CPUs busy did a share (1 - 1/u) / (1 - 1/c) of its work in parallel. */
static double parallel_share_of(const struct neighbour *found, size_t count) {
    double sum = 0, weight = 0;
    for (size_t i = 0; i < count; i++) {
        const struct stored_run *run = found[i].run;
        if (found[i].closeness != SAME_KIND || isnan(run->cores) || !(run->traits.log_cpus > 0.1))
            continue;
        double cpus = exp(run->traits.log_cpus), evidence = found[i].likeness * cpus;
        sum += evidence * clamp((1 - 1 / greater(run->cores, 1)) / (1 - 1 / cpus), 0, 1);
        weight += evidence;
    }
    return weight > 0 ? sum / weight : NAN;
}

/* The part of the shift that needs no fit: node speed, Amdahl's law, and the nodes. Those may share out the
 * job's memory or each hold all of it, so the first guess is halfway between. */
static void shift_by_hardware(struct neighbour *neighbour, const struct traits *job, double parallel_share,
                              const struct hash_table *speeds) {
    struct slowdown slowdown = hr_node_slowdown(speeds, neighbour->run, job->keys[HR_ATTR_NODE]);
    neighbour->shift[HR_TIME] = slowdown.log_ratio;
    neighbour->shift[HR_MEMORY] += log_gap(neighbour->run->traits.log_nodes, job->log_nodes) / 2;
    neighbour->doubt[HR_TIME] = combined(neighbour->doubt[HR_TIME], slowdown.spread);
    neighbour->likeness /= 1 + square(slowdown.spread / ALIKE_LOG);
    if (!isnan(parallel_share) && log_gap(neighbour->run->traits.log_cpus, job->log_cpus) != 0)
        neighbour->shift[HR_TIME] += log(hr_speedup(parallel_share, exp(neighbour->run->traits.log_cpus)) /
                                         hr_speedup(parallel_share, exp(job->log_cpus)));
}

/* Where neither a name nor a measurement links a run to the job, the job is taken to use the same share of
 * its request. */
static void shift_by_request(struct neighbour *neighbour, const struct traits *job) {
    bool is_same_job =
        neighbour->closeness == SAME_KIND && !neighbour->has_other_tag && job->keys[HR_ATTR_NAME];
    for (enum hr_resource resource = 0; resource < HR_SIZED_RESOURCES; resource++) {
        double gap = neighbour->measured
                         ? 0
                         : log_gap(job->log_request[resource], neighbour->run->traits.log_request[resource]);
        neighbour->shift[resource] += is_same_job ? 0 : gap;
    }
}

/* A factor of a run's weight, which halves where its input size differs from the job's by `reach`, in
 * logarithms. */
static double nearness(const struct stored_run *run, const struct traits *job, double reach) {
    return 1 / ((1 + square(log_gap(run->traits.log_input, job->log_input) / reach)) *
                (1 + square(log_gap(run->traits.log_cpus, job->log_cpus) / FIT_REACH)) *
                (1 + square(log_gap(run->traits.log_nodes, job->log_nodes) / FIT_REACH)));
}

static bool has_outcome(const struct neighbour *neighbour, enum hr_resource resource) {
    return neighbour->run->status == HR_COMPLETED && !isnan(neighbour->run->log_outcome[resource]);
}

static struct fit fit_around(const struct neighbour *found, size_t count, const struct traits *job,
                             enum hr_resource resource) {
    struct observation observations[MAX_NEIGHBOURS];
    enum closeness closest = UNRELATED;
    for (size_t i = 0; i < count; i++)
        if (has_outcome(&found[i], resource) && found[i].closeness < closest)
            closest = found[i].closeness;
    /* A peak often levels off as the input grows, so it is fitted closer to the job than time is. */
    double reach = resource == HR_TIME ? FIT_REACH : NOTABLE_LOG;
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        const struct neighbour *neighbour = &found[i];
        if (!has_outcome(neighbour, resource) || neighbour->closeness != closest)
            continue;
        struct observation *observation = &observations[used++];
        terms_of(observation->terms, neighbour->run, job, resource);
        observation->value = neighbour_log_outcome(neighbour, resource);
        observation->weight = sqrt(neighbour->likeness) * square(nearness(neighbour->run, job, reach));
    }
    struct fit fit = prior_fit(resource);
    fit_solve(&fit, observations, used);
    return fit;
}

static void shift_by_fit(struct neighbour *neighbour, const struct traits *job, const struct fit *fit,
                         enum hr_resource resource) {
    double terms[FIT_TERMS], shift = 0, variance = square(neighbour->doubt[resource]);
    terms_of(terms, neighbour->run, job, resource);
    for (enum term term = 0; term < FIT_TERMS; term++) {
        shift -= fit->slopes[term].mean * terms[term];
        variance += square(fit->slopes[term].spread * terms[term]) / 4;
    }
    neighbour->shift[resource] = clamp(neighbour->shift[resource] + shift, -SHIFT_LIMIT, SHIFT_LIMIT);
    neighbour->doubt[resource] = sqrt(variance + square(SHIFT_DOUBT * shift));
}

static unsigned beyond_of(const struct neighbour *found, size_t count, const struct traits *job) {
    unsigned from_below = 0, from_above = 0;
    for (size_t i = 0; i < count; i++) {
        const struct traits *run = &found[i].run->traits;
        if (!is_completed_of_kind(&found[i]))
            continue;
        double input = log_gap(run->log_input, job->log_input), cpus = log_gap(run->log_cpus, job->log_cpus);
        unsigned node = !job->keys[HR_ATTR_NODE] || !run->keys[HR_ATTR_NODE] ||
                                run->keys[HR_ATTR_NODE] == job->keys[HR_ATTR_NODE]
                            ? HR_BEYOND_NODE
                            : 0;
        double nodes = log_gap(run->log_nodes, job->log_nodes);
        from_below |= nodes < NOTABLE_LOG ? HR_BEYOND_NODE_COUNT : 0;
        from_above |= nodes > -NOTABLE_LOG ? HR_BEYOND_NODE_COUNT : 0;
        from_below |=
            (input < NOTABLE_LOG ? HR_BEYOND_INPUT : 0) | (cpus < NOTABLE_LOG ? HR_BEYOND_CPUS : 0) | node;
        from_above |=
            (input > -NOTABLE_LOG ? HR_BEYOND_INPUT : 0) | (cpus > -NOTABLE_LOG ? HR_BEYOND_CPUS : 0) | node;
    }
    unsigned all = HR_BEYOND_INPUT | HR_BEYOND_CPUS | HR_BEYOND_NODE | HR_BEYOND_NODE_COUNT;
    return from_below | from_above ? all & ~(from_below & from_above) : 0;
}

void hr_scaling_prepare(struct neighbours *neighbours, struct neighbour *found, size_t count,
                        const struct traits *job, const struct hash_table *speeds) {
    neighbours->parallel_share = parallel_share_of(found, count);
    neighbours->beyond = beyond_of(found, count, job);
    for (struct neighbour *at = found; at < found + count; at++) {
        shift_by_hardware(at, job, neighbours->parallel_share, speeds);
        shift_by_request(at, job);
        at->weight = at->likeness * (at->measured ? nearness(at->run, job, ALIKE_LOG) : 1);
        if (at->run->traits.log_input == job->log_input)
            at->weight *= SAME_WORK_FACTOR;
    }
}

void hr_scaling_fit(struct neighbours *neighbours, struct neighbour *found, size_t count,
                    const struct traits *job) {
    for (enum hr_resource resource = 0; resource < HR_RESOURCE_COUNT; resource++) {
        /* Memory and time keep their priors where no run shows them. */
        if (resource >= HR_CPU && !neighbours->shows[resource])
            continue;
        struct fit fit = fit_around(found, count, job, resource);
        neighbours->noise[resource] = fit.noise / pow(greater(fit.count, 1), NOISE_COUNT_POWER);
        for (size_t i = 0; i < count; i++)
            shift_by_fit(&found[i], job, &fit, resource);
    }
    for (struct neighbour *at = found; at < found + count && neighbours->beyond & HR_BEYOND_CPUS; at++)
        if (at->measured)
            at->doubt[HR_TIME] =
                combined(at->doubt[HR_TIME], SHIFT_DOUBT * log_gap(at->run->traits.log_cpus, job->log_cpus));
}
