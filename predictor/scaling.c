#include "scaling.h"
#include "fit.h"
#include "model/numbers.h"

/* Each term is a run's logarithm less the job's, so the fit is centred on the job. */
enum term { INPUT, INPUT_BEND, CPUS, CPUS_BEND, REQUEST };

/* What is believed of the exponents before any run is seen. */
static const double TIME_INPUT_SLOPE = 0.8;
static const double TIME_INPUT_SPREAD = 0.6;
static const double PEAK_INPUT_SLOPE = 0.4;
static const double PEAK_INPUT_SPREAD = 0.5;
static const double INPUT_BEND_SPREAD = 0.05;
static const double CPUS_SPREAD = 0.5;
static const double CPUS_BEND_SPREAD = 0.06;
static const double NAMELESS_REQUEST_SLOPE = 0.7;
static const double REQUEST_SPREAD = 0.2;
static const double TIME_NOISE = 0.15;
static const double PEAK_NOISE = 0.08;

/* A run's weight halves where its size, CPUs or node would change the outcome by this, in logarithms. */
static const double FIT_REACH = 0.5;
static const double NEAR_REACH = 0.12;
static const double NODE_REACH = 0.05;
static const double CPUS_REACH = 1;
static const double LEAST_SLOPE = 0.5;
/* An input of just the same size is most likely the same input. */
static const double SAME_INPUT_BONUS = 5;

/* A shift is unsure by this share of itself, on top of what the fit leaves open. */
static const double SHIFT_DOUBT = 0.08;
/* A CPU count past those seen can meet a new bottleneck, which no fit shows. */
static const double BEYOND_CPUS_DOUBT = 0.15;
/* Farther than this from the job, a bend is taken to have straightened. */
static const double BEND_REACH = 1.5;
/* Fixed costs take over on a far smaller input, so the last of such a gap counts for only a share. */
static const double FAR_SMALLER = 3;
static const double FAR_SMALLER_SHARE = 0.2;
static const double SHIFT_LIMIT = 6;
/* A job is beyond the runs seen when it is this far outside their range. */
static const double BEYOND_LOG = 0.2;

/* A named job is not believed to shrink with its time limit until its runs show that it does. */
static struct fit prior_fit(const struct traits *job, enum outcome outcome) {
    struct fit fit = {.slopes = {[INPUT_BEND] = {0, INPUT_BEND_SPREAD},
                                 [CPUS] = {0, CPUS_SPREAD},
                                 [CPUS_BEND] = {0, CPUS_BEND_SPREAD}}};
    bool is_time = outcome == RUNTIME;
    fit.slopes[INPUT] = is_time ? (struct belief){TIME_INPUT_SLOPE, TIME_INPUT_SPREAD}
                                : (struct belief){PEAK_INPUT_SLOPE, PEAK_INPUT_SPREAD};
    fit.slopes[REQUEST] = (struct belief){is_time && !job->name ? NAMELESS_REQUEST_SLOPE : 0, REQUEST_SPREAD};
    fit.noise = is_time ? TIME_NOISE : PEAK_NOISE;
    return fit;
}

static double gap_of(double run, double job) {
    return isnan(run - job) ? 0 : run - job;
}

static double bend_of(double gap) {
    return fabs(gap) < BEND_REACH ? square(gap) : BEND_REACH * (2 * fabs(gap) - BEND_REACH);
}

/* A request says something of the outcome only where nothing better does: with an input size or a curve to go
 * by, it is more likely a mere change of limit. */
static void terms_of(double terms[FIT_TERMS], const struct known *run, const struct traits *job,
                     enum outcome outcome) {
    bool request_counts = isnan(run->traits.log_input - job->log_input) && run->curve.count == 0;
    double input = gap_of(run->traits.log_input, job->log_input);

    terms[INPUT] = input > FAR_SMALLER ? FAR_SMALLER + FAR_SMALLER_SHARE * (input - FAR_SMALLER) : input;
    terms[INPUT_BEND] = bend_of(terms[INPUT]);
    terms[CPUS] = gap_of(run->traits.log_cpus, job->log_cpus);
    terms[CPUS_BEND] = bend_of(terms[CPUS]);
    terms[REQUEST] = request_counts ? gap_of(run->traits.log_request[outcome], job->log_request[outcome]) : 0;
}

double hr_speedup(double parallel_share, double cpus) {
    return cpus < 1 ? cpus : 1 / (1 - parallel_share + parallel_share / cpus);
}

/* A run that kept u of c CPUs busy did a share (1 - 1/u) / (1 - 1/c) of its work in parallel. */
static double parallel_share_of(const struct relative *relatives, size_t count) {
    double sum = 0, weight = 0;
    for (size_t i = 0; i < count; i++) {
        const struct known *run = relatives[i].run;
        if (relatives[i].kinship != KIN_SAME || isnan(run->cores) || !(run->traits.log_cpus > 0.1))
            continue;
        double cpus = exp(run->traits.log_cpus), evidence = relatives[i].likeness * cpus;
        sum += evidence * clamp((1 - 1 / greater(run->cores, 1)) / (1 - 1 / cpus), 0, 1);
        weight += evidence;
    }
    return weight > 0 ? sum / weight : NAN;
}

/* The part of the shift that needs no fit: node speed, and Amdahl's law. */
static void shift_by_hardware(struct relative *relative, const struct traits *job, double parallel_share,
                              const struct node_speeds *speeds) {
    struct slowdown slowdown = hr_node_slowdown(speeds, relative->run, job->node);
    relative->shift[RUNTIME] = slowdown.log_ratio;
    relative->doubt[RUNTIME] = combined(relative->doubt[RUNTIME], slowdown.spread);
    relative->likeness /= 1 + square(slowdown.spread / NODE_REACH);
    if (!isnan(parallel_share) && gap_of(relative->run->traits.log_cpus, job->log_cpus) != 0)
        relative->shift[RUNTIME] += log(hr_speedup(parallel_share, exp(relative->run->traits.log_cpus)) /
                                        hr_speedup(parallel_share, exp(job->log_cpus)));
}

static double nearness(const struct known *run, const struct traits *job, double slope, double reach) {
    double input = gap_of(run->traits.log_input, job->log_input),
           cpus = gap_of(run->traits.log_cpus, job->log_cpus);
    return 1 / ((1 + square(slope * input / reach)) * (1 + square(cpus / CPUS_REACH)));
}

static bool teaches(const struct relative *relative, enum outcome outcome) {
    return relative->run->status == HR_COMPLETED && !isnan(relative->run->log_outcome[outcome]);
}

static struct fit fit_around(const struct relative *relatives, size_t count, const struct traits *job,
                             enum outcome outcome, double slope) {
    struct observation observations[STORE_MAX_CANDIDATES];
    enum kinship closest = KIN_UNRELATED;
    for (size_t i = 0; i < count; i++)
        if (teaches(&relatives[i], outcome) && relatives[i].kinship < closest)
            closest = relatives[i].kinship;
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        const struct relative *relative = &relatives[i];
        if (!teaches(relative, outcome) || relative->kinship != closest)
            continue;
        struct observation *observation = &observations[used++];
        terms_of(observation->terms, relative->run, job, outcome);
        observation->value = relative->run->log_outcome[outcome] + relative->shift[outcome];
        observation->weight =
            sqrt(relative->likeness) * square(nearness(relative->run, job, slope, FIT_REACH));
    }
    struct fit fit = prior_fit(job, outcome);
    hr_fit_solve(&fit, observations, used);
    return fit;
}

static void shift_by_fit(struct relative *relative, const struct traits *job, const struct fit *fit,
                         enum outcome outcome) {
    double terms[FIT_TERMS], shift = 0, variance = square(relative->doubt[outcome]);
    terms_of(terms, relative->run, job, outcome);
    for (enum term term = 0; term < FIT_TERMS; term++) {
        shift -= fit->slopes[term].mean * terms[term];
        variance += square(fit->slopes[term].spread * terms[term]) / 4;
    }
    relative->shift[outcome] = clamp(relative->shift[outcome] + shift, -SHIFT_LIMIT, SHIFT_LIMIT);
    relative->doubt[outcome] = sqrt(variance + square(SHIFT_DOUBT * relative->shift[outcome]));
}

static unsigned beyond_of(const struct relative *relatives, size_t count, const struct traits *job) {
    unsigned from_below = 0, from_above = 0;
    for (size_t i = 0; i < count; i++) {
        const struct traits *run = &relatives[i].run->traits;
        if (relatives[i].kinship != KIN_SAME || relatives[i].run->status != HR_COMPLETED)
            continue;
        double input = gap_of(run->log_input, job->log_input), cpus = gap_of(run->log_cpus, job->log_cpus);
        unsigned node = !job->node || !run->node || run->node == job->node ? HR_BEYOND_NODE : 0;
        from_below |=
            (input < BEYOND_LOG ? HR_BEYOND_INPUT : 0) | (cpus < BEYOND_LOG ? HR_BEYOND_CPUS : 0) | node;
        from_above |=
            (input > -BEYOND_LOG ? HR_BEYOND_INPUT : 0) | (cpus > -BEYOND_LOG ? HR_BEYOND_CPUS : 0) | node;
    }
    unsigned all = HR_BEYOND_INPUT | HR_BEYOND_CPUS | HR_BEYOND_NODE;
    return from_below | from_above ? all & ~(from_below & from_above) : 0;
}

void hr_scaling_apply(struct kin *kin, struct relative *relatives, size_t count, const struct traits *job,
                      const struct node_speeds *speeds) {
    kin->parallel_share = parallel_share_of(relatives, count);
    kin->beyond = beyond_of(relatives, count, job);
    for (size_t i = 0; i < count; i++)
        shift_by_hardware(&relatives[i], job, kin->parallel_share, speeds);
    /* How near a size is depends on how much size matters, which a first fit tells. */
    double slope = 1;
    if (!isnan(job->log_input))
        slope = greater(fit_around(relatives, count, job, RUNTIME, 1).slopes[INPUT].mean, LEAST_SLOPE);
    for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++) {
        struct fit fit = fit_around(relatives, count, job, outcome, slope);
        kin->noise[outcome] = fit.noise / pow(greater(fit.count, 1), 0.3);
        for (size_t i = 0; i < count; i++)
            shift_by_fit(&relatives[i], job, &fit, outcome);
    }
    for (size_t i = 0; i < count; i++) {
        relatives[i].weight = relatives[i].likeness * nearness(relatives[i].run, job, slope, NEAR_REACH);
        double cpus_gap = gap_of(relatives[i].run->traits.log_cpus, job->log_cpus);
        if (kin->beyond & HR_BEYOND_CPUS && relatives[i].measured)
            relatives[i].doubt[RUNTIME] = combined(relatives[i].doubt[RUNTIME], BEYOND_CPUS_DOUBT * cpus_gap);
        if (relatives[i].run->traits.log_input == job->log_input)
            relatives[i].weight *= 1 + SAME_INPUT_BONUS;
    }
}
