#include "forecast/fit.h"
#include "model/tuning.h"

enum { UNKNOWNS = FIT_TERMS + 1 };

/* The normal equations, over the terms that are not 0 throughout. The last column is the right-hand side. */
struct equations {
    size_t size, terms[UNKNOWNS];
    double cells[UNKNOWNS][UNKNOWNS + 1];
};

static double residual_of(const struct fit *fit, const struct observation *observation) {
    double residual = observation->value - fit->level;
    for (size_t k = 0; k < FIT_TERMS; k++)
        residual -= fit->slopes[k].mean * observation->terms[k];
    return residual;
}

static void system_add(struct equations *system, const struct observation *observation, double weight) {
    double row[UNKNOWNS] = {1};
    for (size_t k = 1; k < system->size; k++)
        row[k] = observation->terms[system->terms[k]];
    for (size_t k = 0; k < system->size; k++) {
        for (size_t j = 0; j <= k; j++)
            system->cells[k][j] += weight * row[k] * row[j];
        system->cells[k][UNKNOWNS] += weight * row[k] * observation->value;
    }
}

/* Gauss-Jordan in place: the matrix becomes its inverse, and the last column the solution. The priors make
 * the matrix positive definite, so it needs no pivoting. */
static void system_invert(struct equations *system) {
    size_t size = system->size;
    for (size_t k = 0; k < size; k++)
        for (size_t j = 0; j < k; j++)
            system->cells[j][k] = system->cells[k][j];
    for (size_t k = 0; k < size; k++) {
        double *pivot = system->cells[k], inverse = 1 / pivot[k];
        pivot[k] = 1;
        for (size_t j = 0; j <= UNKNOWNS; j++)
            pivot[j] *= inverse;
        for (size_t i = 0; i < size; i++) {
            if (i == k)
                continue;
            double factor = system->cells[i][k];
            system->cells[i][k] = 0;
            for (size_t j = 0; j <= UNKNOWNS; j++)
                system->cells[i][j] -= factor * pivot[j];
        }
    }
}

static struct equations system_for(const struct observation *observations, size_t count) {
    struct equations system = {.size = 1};
    for (size_t k = 0; k < FIT_TERMS; k++) {
        size_t i = 0;
        while (i < count && observations[i].terms[k] == 0)
            i++;
        if (i < count)
            system.terms[system.size++] = k;
    }
    return system;
}

/* Returns how many of the unknowns the observations, rather than the priors, settled. */
static double fit_slopes(struct fit *fit, const struct fit *prior, struct equations *system) {
    double settled = 1;
    for (size_t k = 1; k < system->size; k++) {
        const struct slope *slope = &prior->slopes[system->terms[k]];
        system->cells[k][k] += 1 / square(slope->spread);
        system->cells[k][UNKNOWNS] += slope->mean / square(slope->spread);
    }
    system_invert(system);
    fit->level = system->cells[0][UNKNOWNS];
    for (size_t k = 1; k < system->size; k++) {
        size_t term = system->terms[k];
        fit->slopes[term] = (struct slope){system->cells[k][UNKNOWNS], sqrt(greater(system->cells[k][k], 0))};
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

void hr_fit_solve(struct fit *fit, struct observation *observations, size_t count) {
    double sum = even_out(fit, observations, count);
    if (fit->count == 0)
        return;
    const struct fit prior = *fit;
    const struct equations empty = system_for(observations, count);
    /* Starting from little noise lets a few runs that lie on a line overrule the priors. */
    fit->noise /= 3;
    for (int round = 0; round < FIT_ROUNDS; round++) {
        struct equations system = empty;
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
