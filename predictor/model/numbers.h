/* Small arithmetic that the predictor's inner loops share. Unlike fmin and fmax, these compile to one
 * instruction. */
#pragma once

#include <math.h>
#include <stdint.h>

#define MEBIBYTE 1048576.0

static inline double lesser(double a, double b) {
    return a < b ? a : b;
}

static inline double greater(double a, double b) {
    return a > b ? a : b;
}

static inline double clamp(double value, double low, double high) {
    return lesser(greater(value, low), high);
}

static inline double square(double value) {
    return value * value;
}

/* Independent uncertainties add in squares. */
static inline double combined(double a, double b) {
    return sqrt(a * a + b * b);
}

/* Close to ln(a / b) for small differences, and never past 2 either way. */
static inline double contrast(double a, double b) {
    return 2 * (a - b) / (a + b);
}

/* Converts without overflow. */
static inline uint64_t bytes_of(double bytes) {
    return clamp(bytes, 0, 0x1p62);
}
