#include "forecast/scaling.h"
#include "forecast/fit.h"
#include "forecast/parameter_model.h"
#include "model/tuning.h"

/* Each term is a run's logarithm less the job's, so the fit is centred on the job. */
enum term { INPUT, INPUT_BEND, CPUS, CPUS_BEND, REQUEST, NODES, NODES_BEND, NODE_TASKS };

/* A named job is not believed to shrink with its time limit until its runs show that it does. */
static struct fit prior_fit(const struct traits *job, enum hr_resource resource) {
    const struct input_prior *prior = &INPUT_PRIORS[hr_resource_describe(resource)->unit];
    bool follows_request = resource == HR_TIME && !job->keys[HR_ATTR_NAME];
    return (struct fit){
        .slopes = {[INPUT] = {prior->slope, prior->spread},
                   [INPUT_BEND] = {0, INPUT_BEND_SPREAD},
                   [CPUS] = {0, CPUS_SPREAD},
                   [CPUS_BEND] = {0, CPUS_BEND_SPREAD},
                   [REQUEST] = {follows_request ? NAMELESS_REQUEST_SLOPE : 0, REQUEST_SPREAD},
                   [NODES] = {0, resource == HR_TIME ? NODES_TIME_SPREAD : NODES_SPREAD},
                   [NODES_BEND] = {0, resource == HR_TIME ? CPUS_BEND_SPREAD / 2 : CPUS_BEND_SPREAD},
                   [NODE_TASKS] = {0, resource == HR_TIME ? NODES_TIME_SPREAD : CPUS_SPREAD}},
        .noise = prior->noise};
}

static double gap_of(double run, double job) {
    return isnan(run - job) ? 0 : run - job;
}

static double bend_of(double gap) {
    return fabs(gap) < BEND_REACH ? square(gap) : BEND_REACH * (2 * fabs(gap) - BEND_REACH);
}

/* A request says something of the outcome only where nothing better does: with an input size or a curve to go
 * by, it is more likely a mere change of limit. */
static void terms_of(double terms[FIT_TERMS], const struct stored_run *run, const struct traits *job,
                     enum hr_resource resource) {
    bool request_counts = isnan(run->traits.log_input - job->log_input) && run->curve.count == 0;
    double input = gap_of(run->traits.log_input, job->log_input);

    terms[INPUT] = input > FAR_SMALLER ? FAR_SMALLER + FAR_SMALLER_SHARE * (input - FAR_SMALLER) : input;
    terms[INPUT_BEND] = bend_of(terms[INPUT]);
    terms[NODES] = gap_of(run->traits.log_nodes, job->log_nodes);
    terms[NODES_BEND] = bend_of(terms[NODES]);
    terms[NODE_TASKS] =
        gap_of(run->traits.log_tasks - run->traits.log_nodes, job->log_tasks - job->log_nodes);
    /* Time goes by all of the job's CPUs, and memory by those of a node. */
    terms[CPUS] = hr_resource_describe(resource)->unit == HR_UNIT_SECONDS || terms[NODES] == 0
                      ? gap_of(run->traits.log_cpus, job->log_cpus)
                      : gap_of(run->traits.log_cpus - terms[NODES], job->log_cpus);
    terms[CPUS_BEND] = bend_of(terms[CPUS]);
    terms[REQUEST] =
        request_counts ? gap_of(run->traits.log_request[resource], job->log_request[resource]) : 0;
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

/* The part of the shift that needs no fit: node speed, Amdahl's law, and memory that the nodes share out. */
static void shift_by_hardware(struct neighbour *neighbour, const struct traits *job, double parallel_share,
                              const struct hash_table *speeds) {
    struct slowdown slowdown = hr_node_slowdown(speeds, neighbour->run, job->keys[HR_ATTR_NODE]);
    neighbour->shift[HR_TIME] = slowdown.log_ratio;
    neighbour->shift[HR_MEMORY] +=
        SHARED_OUT_POWER * gap_of(neighbour->run->traits.log_nodes, job->log_nodes);
    neighbour->doubt[HR_TIME] = combined(neighbour->doubt[HR_TIME], slowdown.spread);
    neighbour->likeness /= 1 + square(slowdown.spread / NODE_REACH);
    if (!isnan(parallel_share) && gap_of(neighbour->run->traits.log_cpus, job->log_cpus) != 0)
        neighbour->shift[HR_TIME] += log(hr_speedup(parallel_share, exp(neighbour->run->traits.log_cpus)) /
                                         hr_speedup(parallel_share, exp(job->log_cpus)));
}

static double nearness(const struct stored_run *run, const struct traits *job, double slope, double reach) {
    double input = gap_of(run->traits.log_input, job->log_input),
           cpus = gap_of(run->traits.log_cpus, job->log_cpus);
    return 1 / ((1 + square(slope * input / reach)) * (1 + square(cpus / CPUS_REACH)) *
                (1 + square(gap_of(run->traits.log_nodes, job->log_nodes) / NODES_REACH)));
}

static bool has_outcome(const struct neighbour *neighbour, enum hr_resource resource) {
    return neighbour->run->status == HR_COMPLETED && !isnan(neighbour->run->log_outcome[resource]);
}

static struct fit fit_around(const struct neighbour *found, size_t count, const struct traits *job,
                             enum hr_resource resource, double slope) {
    struct observation observations[STORE_MAX_CANDIDATES];
    enum closeness closest = UNRELATED;
    for (size_t i = 0; i < count; i++)
        if (has_outcome(&found[i], resource) && found[i].closeness < closest)
            closest = found[i].closeness;
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        const struct neighbour *neighbour = &found[i];
        if (!has_outcome(neighbour, resource) || neighbour->closeness != closest)
            continue;
        struct observation *observation = &observations[used++];
        terms_of(observation->terms, neighbour->run, job, resource);
        observation->value = neighbour_log_outcome(neighbour, resource);
        observation->weight =
            sqrt(neighbour->likeness) * square(nearness(neighbour->run, job, slope, FIT_REACH));
    }
    struct fit fit = prior_fit(job, resource);
    hr_fit_solve(&fit, observations, used);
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
    neighbour->doubt[resource] = sqrt(variance + square(SHIFT_DOUBT * neighbour->shift[resource]));
}

static unsigned beyond_of(const struct neighbour *found, size_t count, const struct traits *job) {
    unsigned from_below = 0, from_above = 0;
    for (size_t i = 0; i < count; i++) {
        const struct traits *run = &found[i].run->traits;
        if (!is_completed_of_kind(&found[i]))
            continue;
        double input = gap_of(run->log_input, job->log_input), cpus = gap_of(run->log_cpus, job->log_cpus);
        unsigned node = !job->keys[HR_ATTR_NODE] || !run->keys[HR_ATTR_NODE] ||
                                run->keys[HR_ATTR_NODE] == job->keys[HR_ATTR_NODE]
                            ? HR_BEYOND_NODE
                            : 0;
        double nodes = gap_of(run->log_nodes, job->log_nodes);
        from_below |= nodes < BEYOND_LOG ? HR_BEYOND_NODE_COUNT : 0;
        from_above |= nodes > -BEYOND_LOG ? HR_BEYOND_NODE_COUNT : 0;
        from_below |=
            (input < BEYOND_LOG ? HR_BEYOND_INPUT : 0) | (cpus < BEYOND_LOG ? HR_BEYOND_CPUS : 0) | node;
        from_above |=
            (input > -BEYOND_LOG ? HR_BEYOND_INPUT : 0) | (cpus > -BEYOND_LOG ? HR_BEYOND_CPUS : 0) | node;
    }
    unsigned all = HR_BEYOND_INPUT | HR_BEYOND_CPUS | HR_BEYOND_NODE | HR_BEYOND_NODE_COUNT;
    return from_below | from_above ? all & ~(from_below & from_above) : 0;
}

void hr_scaling_apply(struct neighbours *neighbours, struct neighbour *found, size_t count,
                      const struct traits *job, const struct hash_table *speeds) {
    neighbours->parallel_share = parallel_share_of(found, count);
    neighbours->beyond = beyond_of(found, count, job);
    for (size_t i = 0; i < count; i++)
        shift_by_hardware(&found[i], job, neighbours->parallel_share, speeds);
    if (hr_parameter_model_apply(neighbours, found, count, job))
        return;
    /* How near a size is depends on how much size matters, which a first fit tells. */
    double slope = 1;
    if (!isnan(job->log_input))
        slope = greater(fit_around(found, count, job, HR_TIME, 1).slopes[INPUT].mean, LEAST_SLOPE);
    for (enum hr_resource resource = 0; resource < HR_RESOURCE_COUNT; resource++) {
        /* Memory and time keep their priors where no run shows them. */
        if (resource >= HR_CPU && !neighbours->shows[resource])
            continue;
        struct fit fit = fit_around(found, count, job, resource, slope);
        neighbours->noise[resource] = fit.noise / pow(greater(fit.count, 1), NOISE_COUNT_POWER);
        for (size_t i = 0; i < count; i++)
            shift_by_fit(&found[i], job, &fit, resource);
    }
    for (size_t i = 0; i < count; i++) {
        found[i].weight = found[i].likeness * nearness(found[i].run, job, slope, NEAR_REACH);
        double cpus_gap = gap_of(found[i].run->traits.log_cpus, job->log_cpus);
        if (neighbours->beyond & HR_BEYOND_CPUS && found[i].measured)
            found[i].doubt[HR_TIME] = combined(found[i].doubt[HR_TIME], BEYOND_CPUS_DOUBT * cpus_gap);
        if (found[i].run->traits.log_input == job->log_input)
            found[i].weight *= 1 + SAME_INPUT_BONUS;
    }
}
