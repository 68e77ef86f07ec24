/* The neighbours whose curves began as the job's has, and what each of them says that the job will do. */
#pragma once

#include "forecast/mixture.h"
#include "forecast/neighbours.h"

struct match {
    const struct neighbour *neighbour;
    double weight;
    double surviving_weight; /* what is left of it, given that the job had not ended when it was matched */
    /* The job's second is `pace` of the run's seconds, and the run's need times `scale` is the job's. */
    double pace, scale;
    double runtime_sec, runtime_width;
    double high_bytes; /* the run's scaled need by now; 0 when there is nothing to compare */
};

struct matches {
    struct match best[MIXTURE_MAX_GUESSES];
    size_t count;
    double novelty; /* the weight of the job being like none of them */
};

/* `now_sec` is since the epoch. */
void hr_matches_find(struct matches *matches, const struct neighbours *neighbours, const struct curve *own,
                     double now_sec);

/* The width of the guess that one run gives, where like runs stray by `noise`. */
double hr_run_width(const struct neighbours *neighbours, const struct neighbour *neighbour,
                    enum hr_resource resource, double noise);

/* The weight that a match keeps once it is known that the job has run for `t_sec`. */
double hr_match_weight_at(const struct match *match, double t_sec);

/* How far the matches' peaks stray, in logarithms. Runs of one name may disagree widely while those whose
 * curves match agree well. */
double hr_matches_noise(const struct matches *matches, const struct neighbours *neighbours,
                        enum hr_resource resource);
