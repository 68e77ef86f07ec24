/* What the loops in a job's output say of its run time. */
#pragma once

#include "forecast/mixture.h"
#include "forecast/neighbours.h"
#include "output/loops.h"

/* All zero when the output says nothing that can be believed. */
struct progress_estimate {
    uint64_t loop_id;
    double total;
    double credible; /* the chance that the loop is one, with this total, and that its pace will hold */
    double whole;    /* the chance that the job then ends with it */
    double end_sec;
    double width; /* how unsure that end is, in logarithms */
};

/* Chooses the outermost loop that can be believed. `loops` may be NULL. */
struct progress_estimate hr_progress_estimate(const struct loops *loops, const struct neighbours *neighbours,
                                              const struct traits *traits, double t_sec);

/* Adds the estimate to a mixture of run times. */
void hr_progress_mix(struct mixture *mixture, const struct progress_estimate *estimate);

/* Puts where the chosen loop now stands into a forecast. */
void hr_progress_report(const struct loops *loops, const struct progress_estimate *estimate,
                        struct hr_forecast *forecast);

/* The loop that has spanned the most of the job, for later runs to go by. */
struct hr_counter hr_progress_summarise(const struct loops *loops, double t_sec);
