#include "forecast/mixture.h"
#include "model/numbers.h"
#include <string.h>

/* Student's t with two degrees of freedom: jobs stray far more often than a normal curve allows. */
double hr_guess_tail(double centre, double width, double value) {
    double distance = value - centre;
    return 0.5 - 0.5 * distance / sqrt(2 * width * width + distance * distance);
}

/* A merge sort, which keeps equals in their order. */
static void guesses_sort(struct guess *guesses, size_t count) {
    struct guess lower[MIXTURE_MAX_GUESSES / 2 + MIXTURE_MAX_ADDED];
    size_t half = count / 2;
    if (half == 0)
        return;
    guesses_sort(guesses, half);
    guesses_sort(guesses + half, count - half);
    memcpy(lower, guesses, half * sizeof *lower);
    for (size_t left = 0, right = half, at = 0; left < half; at++)
        guesses[at] = right < count && guesses[right].centre < lower[left].centre ? guesses[right++] : lower[left++];
}

double hr_guesses_quantile(struct guess *guesses, size_t count, double share) {
    guesses_sort(guesses, count);
    double left = 0;
    for (size_t i = 0; i < count; i++)
        left += share * guesses[i].weight;
    size_t at = 0;
    while (at + 1 < count && (left -= guesses[at].weight) > 0)
        at++;
    return guesses[at].centre;
}

void hr_mixture_resolve_bounds(struct mixture *mixture) {
    guesses_sort(mixture->guesses, mixture->count);
    double above[MIXTURE_MAX_GUESSES + 1], sum = 0, gain = 1;
    for (size_t i = mixture->count; i-- > 0;) {
        above[i] = sum;
        sum += mixture->guesses[i].weight;
    }
    for (size_t i = 0; i < mixture->count; i++) {
        struct guess *guess = &mixture->guesses[i];
        if (guess->own_share > 0 && guess->weight > 0) {
            double own = guess->own_share * guess->weight;
            gain *= (above[i] + guess->weight) / (above[i] + own);
            *guess = (struct guess){guess->centre + guess->excess,
                                    combined(guess->width, guess->excess_width), own};
        }
        guess->weight *= gain;
    }
}

static double weight_above(const struct mixture *mixture, double value, double *density) {
    double weight = 0, slope = 0;
    for (size_t i = 0; i < mixture->count; i++) {
        const struct guess *guess = &mixture->guesses[i];
        double distance = value - guess->centre, breadth = 2 * square(guess->width);
        double inverse = 1 / sqrt(breadth + square(distance));
        weight += guess->weight * (0.5 - 0.5 * distance * inverse);
        slope += guess->weight * 0.5 * breadth * inverse * square(inverse);
    }
    *density = slope;
    return weight;
}

/* Logarithms of real quantities lie well within this. */
static const double FARTHEST = 60;

static double weight_possible(const struct mixture *mixture) {
    double density, weight = 0;
    if (mixture->floor > -FARTHEST)
        return weight_above(mixture, mixture->floor, &density);
    for (size_t i = 0; i < mixture->count; i++)
        weight += mixture->guesses[i].weight;
    return weight;
}

double hr_mixture_chance_above(const struct mixture *mixture, double value) {
    double density;
    return hr_calibrated(mixture->calibration,
                         weight_above(mixture, value, &density) / weight_possible(mixture));
}

static double first_estimate(const struct mixture *mixture, double wanted) {
    size_t at = mixture->count - 1;
    while (at > 0 && (wanted -= mixture->guesses[at].weight) > 0)
        at--;
    return mixture->guesses[at].centre;
}

/* Newton's method, kept within a bracket that shrinks at every step. */
double hr_mixture_quantile(const struct mixture *mixture, double share) {
    double wanted = hr_uncalibrated(mixture->calibration, 1 - share) * weight_possible(mixture), reach = 1;
    double low = greater(mixture->floor, -FARTHEST), high = FARTHEST;
    double value = clamp(first_estimate(mixture, wanted), low, high);
    for (int round = 0; round < 60; round++) {
        double density, excess = weight_above(mixture, value, &density) - wanted;
        *(excess > 0 ? &low : &high) = value;
        double step = clamp(excess / density, -reach, reach);
        if (fabs(step) < 1e-4 || high - low < 1e-4)
            return clamp(value + step, low, high);
        reach *= 1 + (fabs(step) == reach);
        value = value + step > low && value + step < high ? value + step : (low + high) / 2;
    }
    return value;
}

double hr_weights_cutoff(double *weights, size_t count, size_t wanted) {
    if (count <= wanted)
        return 0;
    ptrdiff_t low = 0, high = count - 1, target = wanted - 1;
    while (low < high) {
        double pivot = weights[target];
        ptrdiff_t left = low, right = high;
        while (left <= right) {
            while (weights[left] > pivot)
                left++;
            while (weights[right] < pivot)
                right--;
            if (left <= right) {
                double swapped = weights[left];
                weights[left++] = weights[right];
                weights[right--] = swapped;
            }
        }
        low = right < target ? left : low;
        high = target < left ? right : high;
    }
    return weights[target];
}
