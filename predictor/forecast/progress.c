/* What the loops in a job's output say of its run time. */
#include "forecast/forecast.h"
#include "model/tuning.h"

/* The shares of its way at which a stored counter has an estimate. They are part of the stored format. */
static const double MARK_SHARES[HR_COUNTER_MARKS] = {0.125, 0.5, 1};

/* A loop with what is known around it. */
struct loop_view {
    const struct loops *loops;
    const struct loop *loop;
    double t_sec;
    const struct neighbours *neighbours;
    const struct traits *traits;
};

static struct total_query query_for(const struct loop *loop, uint32_t learnt_key) {
    return (struct total_query){loop->label, loop->unit, loop_latest(loop).value, loop->first_sec,
                                learnt_key};
}

static struct found_total total_of(const struct loops *loops, const struct loop *loop, uint32_t learnt_key) {
    struct total_query query = query_for(loop, learnt_key);
    return loop->total > 0 ? (struct found_total){loop->total} : hr_totals_find(&loops->totals, &query);
}

/* "Epoch 1/5" may be printed as a turn begins, and then the loop ends a turn after "5/5". So it is if no turn
 * can have come before it, or if an inner loop first ran after it. */
static double turns_after_last(const struct loop_view *view, double turn_sec) {
    const struct loop *loop = view->loop;
    if (loop->start_value != 1 || loop->stride != 1)
        return 0;
    for (const struct loop *inner = view->loops->all; inner < view->loops->all + view->loops->count; inner++)
        if (inner->total > 0 && inner->earlier_laps > loop->earlier_laps &&
            fabs(inner->first_sec - loop->start_sec) < turn_sec / 2)
            return 1;
    return loop->start_sec < turn_sec / 2;
}

/* When the loop will end if it counts to `total`, going by its first `count` points. */
static double end_by_pace(const struct loop_view *view, size_t count, double total) {
    struct hr_point last = view->loop->points[count - 1];
    double per_sec = hr_loop_pace(view->loop, count).per_sec;
    return last.t_sec + greater(total - last.value + turns_after_last(view, 1 / per_sec), 0) / per_sec;
}

/* How many times its loop's estimate the run took, as of when the loop had this share done; in logarithms. */
static double correction_at(const struct stored_run *run, double share) {
    size_t at = share > MARK_SHARES[1];
    const float *end_sec = run->counter.end_sec + at;
    double along = (share - MARK_SHARES[at]) / (MARK_SHARES[at + 1] - MARK_SHARES[at]);
    return log(run->runtime_sec / end_sec[0]) - clamp(along, 0, 1) * log((double)end_sec[1] / end_sec[0]);
}

static bool stopped_short(const struct hr_counter *counter) {
    return counter->last < SHORT_SHARE * counter->total;
}

/* The nearest completed run that printed this loop's counter, or NULL. */
static const struct neighbour *nearest_with_counter(const struct loop_view *view) {
    const struct neighbours *all = view->neighbours;
    for (const struct neighbour *at = all->all; at < all->all + all->count; at++)
        if (is_completed_of_kind(at) && at->run->counter.key == view->loop->key)
            return at;
    return NULL;
}

/* A count of records grows with the input, and a count of passes does not. The total that is nearer to the
 * run time that history expects is taken. Returns 0 if the loop has passed both. */
static double total_by_run(const struct loop_view *view, const struct neighbour *neighbour) {
    double value = loop_latest(view->loop).value, expected_sec = neighbour_outcome(neighbour, HR_TIME);
    double same = neighbour->run->counter.last, scaled = same * neighbour->input_ratio;
    if (lesser(same, scaled) < value)
        return greater(same, scaled) < value ? 0 : greater(same, scaled);
    return fabs(log(end_by_pace(view, view->loop->count, scaled) / expected_sec)) <
                   fabs(log(end_by_pace(view, view->loop->count, same) / expected_sec))
               ? scaled
               : same;
}

/* What earlier runs of the job say of a loop. Each figure is a sum of their weights. */
struct votes {
    double right;               /* the same counter reached its total */
    double wrong;               /* the same counter stopped short of it */
    double shorter, longer;     /* it had no such counter, and ended well before or after the loop would */
    double corrections, spread; /* of those that were right: the sum and the sum of squares, in logarithms */
};

/* A run says less, the further the job has outlived it. Against a count that is named like a loop, such a run
 * says nothing. */
static double share_still_standing(const struct loop_view *view, double run_sec) {
    double share = OVERDUE_FACTOR * run_sec / view->t_sec;
    return share >= 1 ? 1 : view->loop->label.is_loop ? 0 : square(share);
}

/* Whether the job's own user has run it with another counter, which may be yet to come. */
static bool has_later_phase(const struct loop_view *view, const struct neighbour *neighbour) {
    const struct stored_run *run = neighbour->run;
    return run->traits.keys[HR_ATTR_USER] == view->traits->keys[HR_ATTR_USER] && run->counter.key &&
           OVERDUE_FACTOR * run->counter.start_sec * neighbour->scale[HR_TIME] > view->t_sec;
}

/* Phases may print alike. They differ in when they begin, both by the clock and as a share of their runs. */
static bool is_same_phase(const struct loop *loop, const struct stored_run *run, double end_sec) {
    double share = run->counter.start_sec / run->runtime_sec;
    return fabs(share - loop->start_sec / end_sec) < SAME_START_SHARE ||
           fabs(share - loop->start_sec / run->runtime_sec) < SAME_START_SHARE;
}

static void add_vote(struct votes *votes, const struct loop_view *view, const struct neighbour *neighbour,
                     const struct progress_estimate *estimate, double weight) {
    const struct stored_run *run = neighbour->run;
    double run_sec = neighbour_outcome(neighbour, HR_TIME);
    bool has_counter = run->counter.key == view->loop->key,
         was_wrong = has_counter && stopped_short(&run->counter);
    double correction = has_counter ? correction_at(run, loop_latest(view->loop).value / estimate->total) : 0;
    if (has_counter && !was_wrong && is_same_phase(view->loop, run, estimate->end_sec * exp(correction))) {
        votes->right += weight;
        votes->corrections += weight * correction;
        votes->spread += weight * square(correction);
    } else if (run_sec < SHORT_SHARE * estimate->end_sec) {
        *(was_wrong ? &votes->wrong : &votes->shorter) += weight * share_still_standing(view, run_sec);
    } else if (has_later_phase(view, neighbour)) {
        votes->longer += weight;
    }
}

static struct votes count_votes(const struct loop_view *view, const struct progress_estimate *estimate) {
    const struct neighbours *all = view->neighbours;
    struct votes votes = {0};
    double heaviest = 0;
    for (const struct neighbour *at = all->all; at < all->all + all->count; at++) {
        if (!is_completed_of_kind(at) || !(at->weight > 0))
            continue;
        heaviest = greater(at->weight, heaviest);
        add_vote(&votes, view, at, estimate, at->weight / heaviest);
    }
    return votes;
}

/* Work is counted from nothing, at an even pace. A gauge also rises toward a total, but it starts high or
 * rises unevenly. A count that is named like a loop may have been resumed. */
static double doubt_by_behaviour(const struct loop *loop, double unproved) {
    struct loop_pace pace = hr_loop_pace(loop, loop->count);
    double first_rise = pace.per_sec * lesser(loop->start_sec, loop->longest_gap_sec) + loop->stride;
    bool starts_high = loop->start_value > OVERDUE_FACTOR * first_rise;
    /* A first value that is in line with the pace is a rise from the job's start. */
    double doubt = pow(RISE_DOUBT, (double)loop->count - (loop->start_value == 0 || starts_high));
    if (loop->label.is_loop)
        return doubt;
    return clamp(starts_high ? unproved + pace.unevenness : unproved * pace.unevenness, doubt, 1);
}

static double credibility(const struct loop_view *view, double total, const struct votes *votes) {
    double covered = (loop_latest(view->loop).value - view->loop->start_value) / total;
    double unproved = greater(1 - covered / PROOF_SHARE, 0), support = OWN_PACE_RUNS + votes->right;
    return MOST_CREDIBLE * (1 - doubt_by_behaviour(view->loop, unproved * OWN_PACE_RUNS / support)) *
           support / (support + votes->wrong + unproved * votes->shorter);
}

static double width_by_pace(const struct loop *loop, double end_sec) {
    double doubt =
        combined(hr_loop_pace(loop, loop->count).unevenness, FIRST_PACE_WIDTH / (double)(loop->count - 1));
    return combined(LEAST_TIME_WIDTH, doubt * (1 - loop_latest(loop).t_sec / end_sec));
}

/* The more of the job that went before a loop, the likelier it is to be one phase, or one lap, of many. Runs
 * in which it was right show how far its pace tends to be out. */
static void weigh(struct progress_estimate *estimate, const struct loop_view *view, bool has_own_total) {
    const struct loop *loop = view->loop;
    struct votes votes = count_votes(view, estimate);
    double own = has_own_total ? OWN_PACE_RUNS : 0, support = own + votes.right;
    if (support == 0)
        return;
    double whole = pow(1 - loop->start_sec / estimate->end_sec, 1 + loop->earlier_laps);
    double correction = votes.corrections / support;
    estimate->credible = credibility(view, estimate->total, &votes);
    estimate->whole = (own * whole + votes.right) / (support + votes.longer);
    estimate->width = combined(width_by_pace(loop, estimate->end_sec),
                               sqrt(greater(votes.spread / support - square(correction), 0)));
    estimate->end_sec *= exp(correction);
}

static struct progress_estimate estimate_by_loop(const struct loop_view *view) {
    const struct neighbour *nearest = nearest_with_counter(view);
    struct found_total found =
        total_of(view->loops, view->loop, nearest ? nearest->run->counter.total_key : 0);
    double learnt = nearest && (found.value == 0 || found.is_guess) ? total_by_run(view, nearest) : 0;
    struct progress_estimate estimate = {view->loop->id, learnt > 0 ? learnt : found.value};
    if (estimate.total == 0)
        return estimate;
    estimate.end_sec = end_by_pace(view, view->loop->count, estimate.total);
    weigh(&estimate, view, learnt == 0);
    estimate.credible *= learnt == 0 && found.is_guess ? ARGUMENT_TOTAL_CHANCE : 1;
    return estimate;
}

/* A count with no total beside it may be a mere setting, unless it is printed again with the inner loop. */
static bool is_in_first_turn(const struct loop *loop, const struct loop *inner) {
    bool is_shown =
        loop->form == FORM_FRACTION || (loop->form == FORM_PLAIN && loop->seen_sec > loop->first_sec);
    return is_shown && loop->label.is_loop && !loop->label.is_compound && loop->start_value <= 1 &&
           loop->rises + loop->earlier_laps == 0 && loop->start_sec <= inner->points[1].t_sec;
}

/* Until an outer loop has turned once, its turn is taken to last as long as the inner loop's lap. */
static void widen_to_outer_loop(struct progress_estimate *estimate, const struct loop_view *view) {
    const struct loop *inner = view->loop;
    for (const struct loop *loop = view->loops->all; loop < view->loops->all + view->loops->count; loop++) {
        struct found_total turns =
            is_in_first_turn(loop, inner) ? total_of(view->loops, loop, 0) : (struct found_total){0};
        if (turns.value < 2 || turns.is_guess)
            continue;
        double lap_sec = (inner->earlier_laps ? inner->start_sec : estimate->end_sec) - inner->first_sec;
        *estimate = (struct progress_estimate){loop->id,
                                               turns.value,
                                               estimate->credible,
                                               1,
                                               inner->first_sec + turns.value * lap_sec,
                                               combined(estimate->width, FIRST_PACE_WIDTH)};
        return;
    }
}

static bool has_fallen_silent(const struct loop *loop, double t_sec) {
    return t_sec - loop->start_sec >
           OVERDUE_FACTOR * (loop_latest(loop).t_sec - loop->start_sec + loop->longest_gap_sec);
}

/* Of two counters that say the same, such as a fraction and its percentage, the finer one is better. */
static double merit_of(const struct progress_estimate *estimate) {
    return estimate->credible * estimate->whole * estimate->total / (estimate->total + 1);
}

/* A job lasts as long as any of its loops, so one that ends well before another is inside it. */
static bool is_better(const struct progress_estimate *one, const struct progress_estimate *other,
                      double t_sec) {
    if (lesser(one->end_sec, other->end_sec) <
        greater(SHORT_SHARE * greater(one->end_sec, other->end_sec), t_sec))
        return one->end_sec > other->end_sec;
    return merit_of(one) > merit_of(other);
}

struct progress_estimate hr_progress_estimate(const struct loops *loops, const struct neighbours *neighbours,
                                              const struct traits *traits, double t_sec) {
    struct progress_estimate best = {0};
    struct loop_view view = {loops, NULL, t_sec, neighbours, traits}, best_view = view;
    for (size_t i = 0; loops && i < loops->count; i++) {
        view.loop = &loops->all[i];
        if (view.loop->count < 2 || hr_loop_is_noise(view.loop) || has_fallen_silent(view.loop, t_sec))
            continue;
        struct progress_estimate estimate = estimate_by_loop(&view);
        if (estimate.credible >= LIKELY_CHANCE && is_better(&estimate, &best, t_sec)) {
            best = estimate;
            best_view = view;
        }
    }
    if (best_view.loop && best_view.loop->earlier_laps <= 1 && !nearest_with_counter(&best_view))
        widen_to_outer_loop(&best, &best_view);
    return best;
}

/* A loop that is only a phase still rules out the guesses that end before it. Their weight goes to a guess
 * that the job lasts well beyond it. */
void hr_progress_mix(struct mixture *mixture, const struct progress_estimate *estimate) {
    if (estimate->credible == 0)
        return;
    double end = log(estimate->end_sec), phase = estimate->credible * (1 - estimate->whole), all = 0,
           later = 0;
    for (struct guess *guess = mixture->guesses; guess < mixture->guesses + mixture->count; guess++) {
        double beyond = hr_guess_tail(guess->centre, guess->width, greater(end, mixture->floor));
        all += guess->weight * hr_guess_tail(guess->centre, guess->width, mixture->floor);
        later += guess->weight * beyond;
        guess->weight *= 1 - estimate->credible + phase * beyond;
    }
    mixture->guesses[mixture->count++] =
        (struct guess){end + AFTER_PHASE_EXCESS, AFTER_PHASE_EXCESS, phase * greater(all - later, 0)};
    mixture->guesses[mixture->count++] =
        (struct guess){end, estimate->width, estimate->credible * estimate->whole * all};
}

void hr_progress_report(const struct loops *loops, const struct progress_estimate *estimate,
                        struct hr_forecast *forecast) {
    for (size_t i = 0; estimate->credible > 0 && i < loops->count; i++) {
        if (loops->all[i].id == estimate->loop_id) {
            forecast->progress_count = lesser(loop_latest(&loops->all[i]).value, estimate->total);
            forecast->progress_total = estimate->total;
        }
    }
}

static struct hr_counter counter_of(const struct loop_view *view) {
    const struct loop *loop = view->loop;
    struct total_query query = query_for(loop, 0);
    uint32_t reached =
        loop->total > 0 ? 0 : hr_totals_find_reached(&view->loops->totals, &query, loop->stride);
    struct found_total total = total_of(view->loops, loop, reached);
    struct hr_counter counter = {loop->key, reached, (float)query.value,
                                 total.is_guess ? 0 : (float)total.value, (float)loop->start_sec};
    double last = counter.total == 0 || stopped_short(&counter) ? query.value : total.value;
    for (size_t mark = 0, count = 2; mark < HR_COUNTER_MARKS; mark++) {
        while (count < loop->count && loop->points[count - 1].value < MARK_SHARES[mark] * last)
            count++;
        counter.end_sec[mark] = (float)end_by_pace(view, count, last);
    }
    return counter;
}

static double span_sec(const struct loop *loop) {
    return loop_latest(loop).t_sec - loop->start_sec;
}

/* A number that has no total and did not double, such as a date, counts no work. */
static bool is_worth_storing(const struct loop *loop) {
    return loop->count > 2 && !hr_loop_is_noise(loop) &&
           (loop->total > 0 || loop->label.is_loop ||
            loop->start_value <= RESTART_SHARE * loop_latest(loop).value);
}

/* In order of importance: it reached a total, it has a loop's name, it counts whole turns. */
static unsigned rank_to_store(const struct loop *loop, const struct hr_counter *counter) {
    return (unsigned)(counter->total > 0 && !stopped_short(counter)) << 2 |
           (unsigned)loop->label.is_loop << 1 |
           (loop->form != FORM_PERCENT && counter->last == floorf(counter->last));
}

struct hr_counter hr_progress_summarise(const struct loops *loops, double t_sec) {
    struct hr_counter best = {0};
    double longest_sec = PROOF_SHARE * t_sec;
    unsigned best_rank = 0;
    for (size_t i = 0; loops && i < loops->count; i++)
        if (is_worth_storing(&loops->all[i]))
            longest_sec = greater(span_sec(&loops->all[i]), longest_sec);
    for (size_t i = 0; loops && i < loops->count; i++) {
        const struct loop *loop = &loops->all[i];
        if (!is_worth_storing(loop) || span_sec(loop) < SHORT_SHARE * longest_sec)
            continue;
        struct hr_counter counter = counter_of(&(struct loop_view){loops, loop, t_sec});
        if (!best.key || rank_to_store(loop, &counter) > best_rank) {
            best = counter;
            best_rank = rank_to_store(loop, &counter);
        }
    }
    return best;
}
