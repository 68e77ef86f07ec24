/* The neighbours whose curves began as the job's has, and what each of them says that the job will do. */
#include "forecast/forecast.h"
#include "model/tuning.h"

/* What a curve looks like up to a moment, at the end of each of its parts. The latest comes first. */
struct curve_prefix {
    double t_sec[CURVE_PARTS], high_bytes[CURVE_PARTS];
    double growth[CURVE_PARTS - 1]; /* within each part; only for the job itself */
    double cores;                   /* NAN when not known */
};

static struct curve_prefix prefix_of(const struct curve *curve, const double t_sec[CURVE_PARTS], double pace,
                                     double scale) {
    struct curve_prefix prefix = {.cores = NAN};
    for (size_t k = 0; k < CURVE_PARTS; k++) {
        struct curve_point point = hr_curve_at(curve, t_sec[k] * pace);
        prefix.t_sec[k] = t_sec[k];
        prefix.high_bytes[k] = scale * point.high_bytes + NOISE_BYTES;
        if (k == 0 && curve->has_cpu && point.t_sec > 0)
            prefix.cores = point.cpu_sec / point.t_sec + WAITING_CORES;
    }
    return prefix;
}

static struct curve_prefix own_prefix(const struct curve *own) {
    double t_sec[CURVE_PARTS], age_sec = own->points[own->count - 1].t_sec;
    for (size_t k = 0; k < CURVE_PARTS; k++)
        t_sec[k] = greater(age_sec - age_sec * (double)k / CURVE_PARTS, own->points[0].t_sec);
    struct curve_prefix prefix = prefix_of(own, t_sec, 1, 1);
    for (size_t k = 0; k + 1 < CURVE_PARTS; k++)
        prefix.growth[k] = contrast(prefix.high_bytes[k], prefix.high_bytes[k + 1]);
    return prefix;
}

static double strain(double difference, double growth) {
    return isnan(difference) ? 1 : 1 + square(difference / (ALIKE_LOG + TIMING_SLACK * growth));
}

/* The negative logarithm of a likelihood with heavy tails: 0 for the same curve. */
static double mismatch_of(const struct curve_prefix *own, const struct curve_prefix *other) {
    double level = contrast(own->high_bytes[0], other->high_bytes[0]), later = level;
    double shape = strain(contrast(own->cores, other->cores), 0);
    for (size_t k = 1; k < CURVE_PARTS; k++) {
        double earlier = contrast(own->high_bytes[k], other->high_bytes[k]);
        shape *= strain(later - earlier, own->growth[k - 1]);
        later = earlier;
    }
    return LEVEL_POWER * logf(strain(level, own->growth[0])) + SHAPE_POWER * logf(shape);
}

/* A job that reads its input as it works shows its progress: if the run read steadily, and had read the same
 * share by some moment, the job's pace follows. Returns 0 when reading says nothing. */
static double pace_by_reading(const struct neighbour *neighbour, const struct curve *own) {
    const struct curve *curve = &neighbour->run->curve;
    const struct curve_point *now = &own->points[own->count - 1];
    double read_bytes = now->read_bytes / neighbour->input_ratio;
    double share = read_bytes / curve->points[curve->count - 1].read_bytes;
    if (neighbour->closeness != SAME_KIND || !(read_bytes > NOISE_BYTES && share < 1 - MARGIN))
        return 0;
    double then_sec = hr_curve_time_of_read(curve, read_bytes);
    bool steady = fabs(contrast(then_sec / neighbour->run->runtime_sec, share)) < TIMING_SLACK;
    return steady && now->t_sec > SETTLING_SEC ? then_sec / now->t_sec : 0;
}

/* A larger job either does the same for longer, or does everything in proportion. This compares the curves in
 * both ways, keeps the way that fits better, and returns its mismatch. */
static double align(struct match *match, const struct curve_prefix *own) {
    const struct stored_run *run = match->neighbour->run;
    struct curve_prefix other = prefix_of(&run->curve, own->t_sec, match->pace, match->scale);
    double mismatch = mismatch_of(own, &other);
    bool rescaled = fabs(match->pace - 1) + fabs(match->scale - 1) > 0.02;
    if (rescaled && own->t_sec[0] <= run->runtime_sec) {
        struct curve_prefix plain = prefix_of(&run->curve, own->t_sec, 1, 1);
        double plain_mismatch = mismatch_of(own, &plain);
        if (plain_mismatch < mismatch) {
            other = plain;
            mismatch = plain_mismatch;
            match->pace = match->scale = 1;
        }
    }
    match->high_bytes = other.high_bytes[0] - NOISE_BYTES;
    /* The same work at a smaller share of the CPUs takes longer, though the shortfall may not last. */
    if (match->neighbour->closeness == SAME_KIND && match->neighbour->same_cpus &&
        own->t_sec[0] > START_UP_SEC && !isnan(own->cores + other.cores))
        match->runtime_sec *= sqrt(other.cores / own->cores);
    return mismatch;
}

/* A running job that is known only by its age has aged since it was last seen. It may also have been lost. */
static double age_sec_of(const struct stored_run *run, double now_sec) {
    bool has_aged = run->status == HR_RUNNING && run->curve.count == 0;
    return run->runtime_sec +
           (has_aged ? clamp(now_sec - run->seen_sec, 0, OTHER_JOB_RATIO * run->runtime_sec) : 0);
}

/* Runs that are known only from accounting scatter because they are different jobs. With enough of them,
 * their scatter says little of how closely any one would be repeated. */
double hr_run_width(const struct neighbours *neighbours, const struct neighbour *neighbour,
                    enum hr_resource resource, double noise) {
    double widest = neighbour->measured ? INFINITY : BARE_WIDTH / greater(neighbours->completed_count, 1);
    return greater(combined(lesser(NOISE_SHARE * noise, widest), neighbour->doubt[resource]),
                   resource == HR_TIME ? LEAST_TIME_WIDTH : LEAST_WIDTH);
}

static struct match match_by_traits(const struct neighbours *neighbours, const struct neighbour *neighbour,
                                    double now_sec) {
    return (struct match){
        .neighbour = neighbour,
        .weight = neighbour->weight,
        .pace = 1 / neighbour->scale[HR_TIME],
        .scale = neighbour->scale[HR_MEMORY],
        .runtime_sec = age_sec_of(neighbour->run, now_sec) * neighbour->scale[HR_TIME],
        .runtime_width = hr_run_width(neighbours, neighbour, HR_TIME, neighbours->noise[HR_TIME]),
    };
}

/* A run that was not seen this far says nothing. */
static bool was_seen_until(const struct match *match, double t_sec) {
    const struct stored_run *run = match->neighbour->run;
    return run->status == HR_COMPLETED || greater(match->runtime_sec, run->runtime_sec) >= t_sec;
}

static void match_by_curve(struct match *match, const struct curve *own, const struct curve_prefix *prefix,
                           double evidence) {
    const struct stored_run *run = match->neighbour->run;
    double mismatch = UNKNOWN_MISMATCH;
    if (run->curve.count) {
        double pace = pace_by_reading(match->neighbour, own);
        match->pace = pace > 0 ? pace : match->pace;
        mismatch = align(match, prefix);
        match->runtime_sec = pace > 0 ? run->runtime_sec / pace : match->runtime_sec;
    }
    match->weight *= expf(-evidence * mismatch);
}

double hr_match_weight_at(const struct match *match, double t_sec) {
    if (t_sec <= 0 || match->neighbour->run->status != HR_COMPLETED)
        return match->weight;
    return match->weight * hr_guess_tail(0, match->runtime_width, logf(t_sec / match->runtime_sec));
}

/* A slower pace may yet save a run that should have ended by now, so its run time is judged generously. */
static bool may_matter(const struct match *match, double t_sec, double least_weight) {
    return match->runtime_sec > t_sec / 2 || hr_match_weight_at(match, t_sec / 2) > least_weight;
}

double hr_matches_noise(const struct matches *matches, const struct neighbours *neighbours,
                        enum hr_resource resource) {
    double sum = 0, squares = 0, mean = 0, deviation = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (const struct match *match = matches->best; match < matches->best + matches->count; match++) {
            double peak = neighbour_log_outcome(match->neighbour, resource);
            if (isnan(peak))
                continue;
            if (pass == 1) {
                deviation += match->weight / sum * fabs(peak - mean / sum);
                continue;
            }
            sum += match->weight;
            squares += square(match->weight);
            mean += match->weight * peak;
        }
    }
    double count = squares > 0 ? square(sum) / squares : 1;
    return lesser((deviation + PRIOR_NOISE / count) / sqrt(count), neighbours->noise[resource]);
}

static void keep_above(struct matches *matches, double least) {
    size_t kept = 0;
    for (size_t i = 0; i < matches->count; i++)
        if (matches->best[i].surviving_weight > least)
            matches->best[kept++] = matches->best[i];
    matches->count = kept;
}

static void match_curves(struct matches *matches, const struct curve *own) {
    struct curve_prefix prefix = own_prefix(own);
    double t_sec = prefix.t_sec[0], evidence = square(t_sec) / (square(t_sec) + square(SETTLING_SEC)),
           sum = 0, best = OTHER_KIND;
    for (struct match *match = matches->best; match < matches->best + matches->count; match++) {
        match->weight = was_seen_until(match, t_sec) ? match->weight : 0;
        best = greater(best, match->weight);
        /* A curve can only lower a weight, so a negligible one needs no comparing. */
        if (match->weight > NEGLIGIBLE_SHARE * sum && may_matter(match, t_sec, NEGLIGIBLE_SHARE * sum))
            match_by_curve(match, own, &prefix, evidence);
        else
            match->weight = 0;
        sum += match->surviving_weight = hr_match_weight_at(match, t_sec);
    }
    keep_above(matches, NEGLIGIBLE_SHARE * sum);
    matches->novelty = NOVEL_SHARE * best * exp(-evidence * UNKNOWN_MISMATCH);
}

void hr_matches_find(struct matches *matches, const struct neighbours *neighbours, const struct curve *own,
                     double now_sec) {
    matches->count = neighbours->count;
    matches->novelty = 0;
    for (size_t i = 0; i < neighbours->count; i++) {
        matches->best[i] = match_by_traits(neighbours, &neighbours->all[i], now_sec);
        matches->best[i].surviving_weight = matches->best[i].weight;
    }
    if (own->count)
        match_curves(matches, own);
}
