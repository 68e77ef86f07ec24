#include "match.h"
#include "model/numbers.h"

enum { MOMENTS = 4 };

/* The shares of the run so far at which curves are compared. */
static const double moment_shares[MOMENTS] = {1, 0.7, 0.4, 0.15};

/* Differences of these sizes, as ratios, begin to count against a match, each with its own power. */
static const double LEVEL_TOLERANCE = 0.1;
static const double LEVEL_POWER = 1.5;
static const double SHAPE_TOLERANCE = 0.05;
static const double SHAPE_POWER = 0.8;
static const double NOW_TOLERANCE = 0.3;
static const double NOW_POWER = 0.25;
static const double CPU_TOLERANCE = 0.15;
static const double CPU_POWER = 0.5;
/* While need is climbing, a small difference in timing makes a large one in need. */
static const double LEVEL_SLACK = 0.5;
static const double SHAPE_SLACK = 0.3;
/* Ratios of amounts below these mean little. */
static const double NEED_NOISE_BYTES = 8 * MEBIBYTE;
static const double CPU_NOISE_CORES = 0.2;
/* Start-up timing is too erratic for a curve to say much in its first moments. */
static const double SETTLING_SEC = 0.3;
static const double NO_CURVE_MISMATCH = 3;
static const double NEGLIGIBLE_SHARE = 0.004;

/* The job being like no run competes as a relative would: with a share of the best weight, and a mismatch. */
static const double NOVELTY = 0.015;
static const double LEAST_NOVELTY = 1e-4;
static const double NOVELTY_MISMATCH = 4.5;
/* A job that is still within what its kind needs is that much less likely to be new. */
static const double FAMILIAR_RELIEF = 10;
static const double FAMILIAR_LOG = 0.1;

/* How unsure one run's word on the run time is, in logarithms. Runs known only by habit scatter because they
 * are different jobs, so their scatter says little of how closely any one of them would be repeated. */
static const double TIME_NOISE_SHARE = 0.7;
static const double WIDEST_BARE_WIDTH = 0.02;
static const double LEAST_TIME_WIDTH = 0.01;
static const double FAMILY_WIDTH = 0.1;
static const double UNRELATED_WIDTH = 0.5;
static const double FEW_MATCHES_NOISE = 0.1;
/* How much of a shortfall in CPU use, against a like run, comes back as run time. */
static const double CPU_PACE = 0.5;

/* What a curve looks like up to a moment. */
struct prefix {
    double t_sec[MOMENTS], high_bytes[MOMENTS];
    double growth[MOMENTS - 1]; /* since the moment before; only for the job itself */
    double now_bytes;
    double cores, recent_cores; /* NAN when not known */
};

static struct prefix prefix_of(const struct curve *curve, const double t_sec[MOMENTS], double pace,
                               double scale) {
    struct prefix prefix = {.cores = NAN, .recent_cores = NAN};
    struct point points[MOMENTS];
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

static struct prefix own_prefix(const struct curve *own) {
    double t_sec[MOMENTS];
    for (size_t k = 0; k < MOMENTS; k++)
        t_sec[k] = greater(moment_shares[k] * own->points[own->count - 1].t_sec, own->points[0].t_sec);
    struct prefix prefix = prefix_of(own, t_sec, 1, 1);
    for (size_t k = 0; k + 1 < MOMENTS; k++)
        prefix.growth[k] = contrast(prefix.high_bytes[k], prefix.high_bytes[k + 1]);
    return prefix;
}

static double strain(double difference, double tolerance) {
    return isnan(difference) ? 1 : 1 + square(difference / tolerance);
}

/* The negative logarithm of a likelihood with heavy tails: 0 for the same curve. */
static double mismatch_of(const struct prefix *own, const struct prefix *other) {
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
static double pace_by_reading(const struct relative *relative, const struct curve *own, double input_ratio) {
    const struct curve *curve = &relative->run->curve;
    const struct point *now = &own->points[own->count - 1];
    double read_bytes = now->read_bytes / input_ratio, all_bytes = curve->points[curve->count - 1].read_bytes;
    if (relative->kinship != KIN_SAME || !(read_bytes > 4 * MEBIBYTE && read_bytes < 0.9 * all_bytes))
        return 0;
    double then_sec = hr_curve_time_of_read(curve, read_bytes), share = read_bytes / all_bytes;
    bool steady = share > 0.05 && fabs(contrast(then_sec / relative->run->runtime_sec, share)) < 0.4;
    return steady && now->t_sec > SETTLING_SEC ? then_sec / now->t_sec : 0;
}

/* A larger job either does the same for longer, or does everything in proportion. The better reading wins. */
static double align(struct match *match, const struct prefix *own) {
    const struct known *run = match->relative->run;
    struct prefix other = prefix_of(&run->curve, own->t_sec, match->pace, match->scale);
    double mismatch = mismatch_of(own, &other);
    bool rescaled = fabs(match->pace - 1) + fabs(match->scale - 1) > 0.02;
    if (rescaled && own->t_sec[0] <= run->runtime_sec) {
        struct prefix plain = prefix_of(&run->curve, own->t_sec, 1, 1);
        double plain_mismatch = mismatch_of(own, &plain);
        if (plain_mismatch < mismatch) {
            other = plain;
            mismatch = plain_mismatch;
            match->pace = match->scale = 1;
        }
    }
    match->high_bytes = other.high_bytes[0] - NEED_NOISE_BYTES;
    /* The same work at a smaller share of the CPUs takes longer. */
    if (match->relative->kinship == KIN_SAME && own->t_sec[0] > 3 * SETTLING_SEC &&
        !isnan(own->cores + other.cores))
        match->runtime_sec *=
            1 + CPU_PACE * match->relative->same_cpus * clamp(other.cores / own->cores - 1, -0.5, 2);
    return mismatch;
}

static struct match match_by_traits(const struct kin *kin, const struct relative *relative) {
    double strangeness = relative->kinship == KIN_SAME     ? LEAST_TIME_WIDTH
                         : relative->kinship == KIN_FAMILY ? FAMILY_WIDTH
                                                           : UNRELATED_WIDTH;
    double noise =
        lesser(TIME_NOISE_SHARE * kin->noise[RUNTIME],
               relative->measured
                   ? INFINITY
                   : WIDEST_BARE_WIDTH + FEW_MATCHES_NOISE / square(greater(kin->completed_count, 1)));
    return (struct match){
        .relative = relative,
        .weight = relative->weight,
        .pace = 1 / relative->scale[RUNTIME],
        .scale = relative->scale[PEAK],
        .runtime_sec = relative->run->runtime_sec * relative->scale[RUNTIME],
        .runtime_width = sqrt(square(noise) + square(relative->doubt[RUNTIME]) + square(strangeness)),
    };
}

static void match_by_curve(struct match *match, const struct curve *own, const struct prefix *prefix,
                           double evidence) {
    const struct known *run = match->relative->run;
    double mismatch = NO_CURVE_MISMATCH, t_sec = prefix->t_sec[0];
    /* A run that was not seen this far says nothing. One that ran out of memory is given some leeway. */
    double seen_sec = greater(match->runtime_sec, run->runtime_sec) * (run->status == HR_OOM ? 1.3 : 1);
    if (run->status != HR_COMPLETED && seen_sec < t_sec) {
        match->weight = 0;
        return;
    }
    if (run->curve.count) {
        double pace = pace_by_reading(match->relative, own, match->relative->input_ratio);
        match->pace = pace > 0 ? pace : match->pace;
        mismatch = align(match, prefix);
        match->runtime_sec = pace > 0 ? run->runtime_sec / pace : match->runtime_sec;
    }
    match->weight *= expf(-evidence * mismatch);
}

double hr_match_weight_at(const struct match *match, double t_sec) {
    if (t_sec <= 0 || match->relative->run->status != HR_COMPLETED)
        return match->weight;
    return match->weight * hr_guess_tail(0, match->runtime_width, logf(t_sec / match->runtime_sec));
}

/* A slower pace may yet save a run that should have ended by now, so its run time is judged generously. */
static bool may_matter(const struct match *match, double t_sec, double least_weight) {
    return match->runtime_sec > t_sec / 2 || hr_match_weight_at(match, t_sec / 2) > least_weight;
}

static void keep_best(struct matches *matches, const struct match *all, size_t count, double least) {
    double weights[KIN_MAX];
    for (size_t i = 0; i < count; i++)
        weights[i] = all[i].surviving_weight;
    least = greater(hr_weights_cutoff(weights, count, MIXTURE_MAX_GUESSES), least);
    matches->count = 0;
    for (size_t i = 0; i < count && matches->count < MIXTURE_MAX_GUESSES; i++)
        if (all[i].surviving_weight > 0 && all[i].surviving_weight >= least)
            matches->best[matches->count++] = all[i];
}

/* The share of the nearest runs of the job's kind that came to need as much as it has so far. */
static double familiar_share(const struct kin *kin, double high_bytes) {
    double familiar = 0, all = 0, log_high = log(greater(high_bytes, 1)) - FAMILIAR_LOG;
    for (size_t i = 0; i < kin->count && i < MIXTURE_MAX_GUESSES; i++) {
        const struct relative *relative = &kin->relatives[i];
        if (relative->kinship != KIN_SAME || relative->run->status != HR_COMPLETED)
            continue;
        all += relative->weight;
        familiar +=
            relative->run->log_outcome[PEAK] + relative->shift[PEAK] >= log_high ? relative->weight : 0;
    }
    return all > 0 ? familiar / all : 0;
}

/* Runs of one name may disagree widely while those whose curves match agree well. */
static double peak_noise_of(const struct matches *matches, const struct kin *kin) {
    double sum = 0, squares = 0, mean = 0, deviation = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (const struct match *match = matches->best; match < matches->best + matches->count; match++) {
            double peak = match->relative->run->log_outcome[PEAK] + match->relative->shift[PEAK];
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
    return lesser((deviation + FEW_MATCHES_NOISE / count) / pow(count, 0.3), kin->noise[PEAK]);
}

void hr_matches_find(struct matches *matches, const struct kin *kin, const struct curve *own) {
    struct match all[KIN_MAX];
    double sum = 0;
    struct prefix prefix = own->count ? own_prefix(own) : (struct prefix){0};
    double t_sec = prefix.t_sec[0], evidence = square(t_sec) / (square(t_sec) + square(SETTLING_SEC));
    double negligible = own->count ? NEGLIGIBLE_SHARE : 0;
    size_t count = 0;
    /* A curve can only lower a weight, so the relatives past the first negligible one need no comparing. */
    for (; count < kin->count && kin->relatives[count].weight > negligible * sum; count++) {
        all[count] = match_by_traits(kin, &kin->relatives[count]);
        if (own->count && may_matter(&all[count], t_sec, NEGLIGIBLE_SHARE * sum))
            match_by_curve(&all[count], own, &prefix, evidence);
        else if (own->count)
            all[count].weight = 0;
        sum += all[count].surviving_weight = hr_match_weight_at(&all[count], t_sec);
    }
    keep_best(matches, all, count, negligible * sum);
    double novelty = LEAST_NOVELTY + (kin->count ? NOVELTY * kin->relatives[0].weight : 0);
    novelty *= exp(-evidence * NOVELTY_MISMATCH);
    matches->peak_noise = own->count ? peak_noise_of(matches, kin) : kin->noise[PEAK];
    matches->familiar_share = own->count ? familiar_share(kin, own->points[own->count - 1].high_bytes) : 0;
    matches->novelty = own->count ? novelty / (1 + FAMILIAR_RELIEF * matches->familiar_share) : 0;
}
