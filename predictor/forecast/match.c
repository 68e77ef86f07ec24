#include "forecast/match.h"
#include "model/tuning.h"

/* What a curve looks like up to a moment. */
struct curve_prefix {
    double t_sec[MOMENTS], high_bytes[MOMENTS];
    double growth[MOMENTS - 1]; /* since the moment before; only for the job itself */
    double now_bytes;
    double cores, recent_cores; /* NAN when not known */
};

static struct curve_prefix prefix_of(const struct curve *curve, const double t_sec[MOMENTS], double pace,
                                     double scale) {
    struct curve_prefix prefix = {.cores = NAN, .recent_cores = NAN};
    struct curve_point points[MOMENTS];
    for (size_t k = 0; k < MOMENTS; k++) {
        points[k] = hr_curve_at(curve, t_sec[k] * pace);
        prefix.t_sec[k] = t_sec[k];
        prefix.high_bytes[k] = scale * points[k].high_bytes + NEED_NOISE_BYTES;
    }
    prefix.now_bytes = scale * points[0].need_bytes + NEED_NOISE_BYTES;
    if (curve->has_cpu && points[0].t_sec > 0)
        prefix.cores = points[0].cpu_sec / points[0].t_sec + CPU_NOISE_CORES;
    if (curve->has_cpu && points[0].t_sec > points[1].t_sec)
        prefix.recent_cores =
            (points[0].cpu_sec - points[1].cpu_sec) / (points[0].t_sec - points[1].t_sec) + CPU_NOISE_CORES;
    return prefix;
}

static struct curve_prefix own_prefix(const struct curve *own) {
    double t_sec[MOMENTS];
    for (size_t k = 0; k < MOMENTS; k++)
        t_sec[k] = greater(MOMENT_SHARES[k] * own->points[own->count - 1].t_sec, own->points[0].t_sec);
    struct curve_prefix prefix = prefix_of(own, t_sec, 1, 1);
    for (size_t k = 0; k + 1 < MOMENTS; k++)
        prefix.growth[k] = contrast(prefix.high_bytes[k], prefix.high_bytes[k + 1]);
    return prefix;
}

static double strain(double difference, double tolerance) {
    return isnan(difference) ? 1 : 1 + square(difference / tolerance);
}

/* The negative logarithm of a likelihood with heavy tails: 0 for the same curve. */
static double mismatch_of(const struct curve_prefix *own, const struct curve_prefix *other) {
    double level = contrast(own->high_bytes[0], other->high_bytes[0]), shape = 1, later = level;
    for (size_t k = 1; k < MOMENTS; k++) {
        double earlier = contrast(own->high_bytes[k], other->high_bytes[k]);
        shape *= strain(later - earlier, SHAPE_TOLERANCE + SHAPE_SLACK * own->growth[k - 1]);
        later = earlier;
    }
    double now = strain(contrast(own->now_bytes, other->now_bytes) - level, NOW_TOLERANCE);
    double cpu = strain(contrast(own->cores, other->cores), CPU_TOLERANCE) *
                 strain(contrast(own->recent_cores, other->recent_cores), 2 * CPU_TOLERANCE);
    return LEVEL_POWER * logf(strain(level, LEVEL_TOLERANCE + LEVEL_SLACK * own->growth[0])) +
           SHAPE_POWER * logf(shape) + NOW_POWER * logf(now) + CPU_POWER * logf(cpu);
}

/* A job that reads its input as it works shows its progress: if the run had read the same share by some
 * moment, well short of all, the job's pace follows. Returns 0 when reading says nothing. */
static double pace_by_reading(const struct neighbour *neighbour, const struct curve *own,
                              double input_ratio) {
    const struct curve *curve = &neighbour->run->curve;
    const struct curve_point *now = &own->points[own->count - 1];
    double read_bytes = now->read_bytes / input_ratio, all_bytes = curve->points[curve->count - 1].read_bytes;
    if (neighbour->closeness != SAME_KIND ||
        !(read_bytes > LEAST_READ_BYTES && read_bytes < MOST_READ_SHARE * all_bytes))
        return 0;
    double then_sec = hr_curve_time_of_read(curve, read_bytes), share = read_bytes / all_bytes;
    bool steady = share > LEAST_READ_SHARE &&
                  fabs(contrast(then_sec / neighbour->run->runtime_sec, share)) < READ_TOLERANCE;
    return steady && now->t_sec > SETTLING_SEC ? then_sec / now->t_sec : 0;
}

/* A larger job either does the same for longer, or does everything in proportion. The better reading wins. */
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
    match->high_bytes = other.high_bytes[0] - NEED_NOISE_BYTES;
    /* The same work at a smaller share of the CPUs takes longer. */
    if (match->neighbour->closeness == SAME_KIND && own->t_sec[0] > 3 * SETTLING_SEC &&
        !isnan(own->cores + other.cores))
        match->runtime_sec *=
            1 + CPU_PACE * match->neighbour->same_cpus * clamp(other.cores / own->cores - 1, -0.5, 2);
    return mismatch;
}

static struct match match_by_traits(const struct neighbours *neighbours, const struct neighbour *neighbour) {
    double name_width = neighbour->closeness == SAME_KIND   ? LEAST_TIME_WIDTH
                        : neighbour->closeness == LIKE_NAME ? LIKE_NAME_WIDTH
                                                            : UNRELATED_WIDTH;
    double noise =
        lesser(TIME_NOISE_SHARE * neighbours->noise[HR_TIME],
               neighbour->measured
                   ? INFINITY
                   : WIDEST_BARE_WIDTH + FEW_MATCHES_NOISE / square(greater(neighbours->completed_count, 1)));
    return (struct match){
        .neighbour = neighbour,
        .weight = neighbour->weight,
        .pace = 1 / neighbour->scale[HR_TIME],
        .scale = neighbour->scale[HR_MEMORY],
        .runtime_sec = neighbour->run->runtime_sec * neighbour->scale[HR_TIME],
        .runtime_width = sqrt(square(noise) + square(neighbour->doubt[HR_TIME]) + square(name_width)),
    };
}

static void match_by_curve(struct match *match, const struct curve *own, const struct curve_prefix *prefix,
                           double evidence) {
    const struct stored_run *run = match->neighbour->run;
    double mismatch = NO_CURVE_MISMATCH, t_sec = prefix->t_sec[0];
    /* A run that was not seen this far says nothing. One that ran out of memory is given some leeway. */
    double seen_sec =
        greater(match->runtime_sec, run->runtime_sec) * (run->status == HR_OOM ? OOM_LEEWAY : 1);
    if (run->status != HR_COMPLETED && seen_sec < t_sec) {
        match->weight = 0;
        return;
    }
    if (run->curve.count) {
        double pace = pace_by_reading(match->neighbour, own, match->neighbour->input_ratio);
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

static void keep_best(struct matches *matches, const struct match *all, size_t count, double least) {
    double weights[MAX_NEIGHBOURS];
    for (size_t i = 0; i < count; i++)
        weights[i] = all[i].surviving_weight;
    least = greater(hr_weights_cutoff(weights, count, MIXTURE_MAX_GUESSES), least);
    matches->count = 0;
    for (size_t i = 0; i < count && matches->count < MIXTURE_MAX_GUESSES; i++)
        if (all[i].surviving_weight > 0 && all[i].surviving_weight >= least)
            matches->best[matches->count++] = all[i];
}

double hr_share_reaching(const struct neighbours *neighbours, enum hr_resource resource, double use) {
    double reaching = 0, all = 0, log_high = log(greater(use, 1)) - USUAL_NEED_LOG;
    for (size_t i = 0; i < neighbours->count && i < MIXTURE_MAX_GUESSES; i++) {
        const struct neighbour *neighbour = &neighbours->all[i];
        if (!is_completed_of_kind(neighbour))
            continue;
        all += neighbour->weight;
        reaching += neighbour_log_outcome(neighbour, resource) >= log_high ? neighbour->weight : 0;
    }
    return all > 0 ? reaching / all : 0;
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
    return lesser((deviation + FEW_MATCHES_NOISE / count) / pow(count, NOISE_COUNT_POWER),
                  neighbours->noise[resource]);
}

void hr_matches_find(struct matches *matches, const struct neighbours *neighbours, const struct curve *own) {
    struct match all[MAX_NEIGHBOURS];
    double sum = 0;
    struct curve_prefix prefix = own->count ? own_prefix(own) : (struct curve_prefix){0};
    double t_sec = prefix.t_sec[0], evidence = square(t_sec) / (square(t_sec) + square(SETTLING_SEC));
    double negligible = own->count ? NEGLIGIBLE_SHARE : 0;
    size_t count = 0;
    /* A curve can only lower a weight, so the neighbours past the first negligible one need no comparing. */
    for (; count < neighbours->count && neighbours->all[count].weight > negligible * sum; count++) {
        all[count] = match_by_traits(neighbours, &neighbours->all[count]);
        if (own->count && may_matter(&all[count], t_sec, NEGLIGIBLE_SHARE * sum))
            match_by_curve(&all[count], own, &prefix, evidence);
        else if (own->count)
            all[count].weight = 0;
        sum += all[count].surviving_weight = hr_match_weight_at(&all[count], t_sec);
    }
    keep_best(matches, all, count, negligible * sum);
    double novelty = LEAST_NOVELTY + (neighbours->count ? NOVELTY * neighbours->all[0].weight : 0);
    novelty *= exp(-evidence * NOVELTY_MISMATCH);
    matches->novelty = 0;
    if (own->count)
        matches->novelty =
            novelty / (1 + USUAL_NEED_RELIEF * hr_share_reaching(neighbours, HR_MEMORY,
                                                                 own->points[own->count - 1].high_bytes));
}
