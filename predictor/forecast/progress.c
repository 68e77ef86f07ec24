#include "forecast/progress.h"
#include "model/tuning.h"

/* A loop with what is known around it. */
struct loop_view {
    const struct loops *loops;
    const struct loop *loop;
    double t_sec;
};

static struct total_query query_for(const struct loop *loop, uint32_t learnt_key) {
    return (struct total_query){loop->label, loop->unit, loop_latest(loop).value, loop->first_sec,
                                learnt_key};
}

/* 0 if the loop has none. */
static double total_of(const struct loop_view *view, uint32_t learnt_key, double *chance) {
    struct total_query query = query_for(view->loop, learnt_key);
    *chance = 1;
    if (view->loop->total > 0)
        return view->loop->total;
    const struct named_total *total = hr_totals_find(&view->loops->totals, &query, chance);
    return total ? total->value : 0;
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
static struct guess guess_end(const struct loop_view *view, size_t count, double total) {
    const struct loop *loop = view->loop;
    struct hr_point last = loop->points[count - 1];
    struct loop_pace pace = hr_loop_pace(loop, count);
    double left_sec = (total - last.value + turns_after_last(view, 1 / pace.per_sec)) / pace.per_sec;
    double overdue_sec = left_sec > 0 ? greater(view->t_sec - last.t_sec - loop->longest_gap_sec, 0) : 0;
    double end_sec = last.t_sec + greater(left_sec, 0) + overdue_sec;
    double reach = log1p(greater(left_sec, 0) / (last.t_sec - loop->start_sec));
    double doubt = combined(combined(PACE_REACH_WIDTH * reach, UNEVEN_PACE_WIDTH * pace.unevenness),
                            FEW_POINTS_WIDTH / (double)count);
    return (struct guess){log(end_sec), combined(LEAST_PROGRESS_WIDTH, doubt * (1 - last.t_sec / end_sec)),
                          1};
}

/* An accuracy or a load also rises toward a total, but it starts high and rises unevenly. */
static double credibility(const struct loop_view *view) {
    const struct loop *loop = view->loop;
    struct hr_point last = loop_latest(loop);
    struct loop_pace pace = hr_loop_pace(loop, loop->count);
    bool counts_turns = loop->form != FORM_PERCENT && loop->stride == 1;
    bool starts_high = loop->start_value > 2 * (pace.per_sec * loop->start_sec + loop->stride);
    /* A first value that is in line with the pace is a rise from the job's start. */
    double rises = (double)loop->count - 1 + (loop->start_value > 0 && !starts_high ? FIRST_RISE_SHARE : 0);
    double doubt = pow(counts_turns ? TURN_DOUBT : POINT_DOUBT, rises);
    if (starts_high && !counts_turns)
        doubt = lesser(cbrt(doubt) + pace.unevenness, 1);
    double silence_sec = SILENT_GAPS * loop->longest_gap_sec + SILENT_SHARE * (last.t_sec - loop->start_sec);
    return MOST_CREDIBLE * (1 - doubt) / (1 + square(square((view->t_sec - last.t_sec) / silence_sec)));
}

/* The more of the job that went before a loop, the likelier it is to be one phase, or one lap, of many. */
static double chance_of_whole(const struct loop *loop, double end_sec) {
    return MOST_WHOLE *
           pow(1 - loop->start_sec / end_sec, loop->earlier_laps ? LATER_LAP_POWER : PHASE_POWER);
}

/* How many times its loop's estimate the run took, as of when the loop had this share done; in logarithms. */
static double correction_at(const struct stored_run *run, double share) {
    size_t at = share > COUNTER_MARK_SHARES[1];
    const float *end_sec = run->counter.end_sec + at;
    double along =
        (share - COUNTER_MARK_SHARES[at]) / (COUNTER_MARK_SHARES[at + 1] - COUNTER_MARK_SHARES[at]);
    return log(run->runtime_sec / end_sec[0]) - clamp(along, 0, 1) * log((double)end_sec[1] / end_sec[0]);
}

static struct guess guess_as_run(const struct loop_view *view, const struct stored_run *run, double last) {
    struct guess guess = guess_end(view, view->loop->count, last);
    double correction = correction_at(run, loop_latest(view->loop).value / last);
    guess.centre += correction;
    guess.width = combined(guess.width, CORRECTION_WIDTH * correction);
    return guess;
}

/* The job's end if its loop goes as the run's did. The weight is 0 if the run's was another loop, or the job
 * has outlasted it. */
static struct guess guess_by_run(const struct loop_view *view, const struct neighbour *neighbour,
                                 double total, double *last) {
    const struct stored_run *run = neighbour->run;
    const struct hr_counter *counter = &run->counter;
    double value = loop_latest(view->loop).value, expected = log(neighbour_outcome(neighbour, HR_TIME));
    bool stopped_early = counter->last < EARLY_STOP_SHARE * counter->total && value < counter->last;
    *last = total == 0 ? counter->last : stopped_early ? lesser(counter->last, total) : total;
    if (counter->key != view->loop->key)
        return (struct guess){0};
    /* With no total, a count of records grows with the input, and a count of passes does not. */
    double scaled = *last * neighbour->input_ratio;
    if (total == 0 && scaled > value &&
        (*last < value || fabs(guess_as_run(view, run, scaled).centre - expected) <
                              fabs(guess_as_run(view, run, *last).centre - expected)))
        *last = scaled;
    if (*last < value)
        return (struct guess){0};
    struct guess guess = guess_as_run(view, run, *last);
    double start_gap = view->loop->start_sec / exp(guess.centre) - counter->start_sec / run->runtime_sec;
    return fabs(start_gap) < SAME_START_SHARE ? guess : (struct guess){0};
}

/* The nearest completed runs of the job's kind that had a counter. */
struct counted_runs {
    const struct neighbour *all[PROGRESS_MAX_GUESSES - 1];
    size_t count;
    double trust; /* less if they are another user's, whose script may share only its name */
};

static uint32_t learnt_total_key(const struct counted_runs *runs, const struct loop *loop) {
    for (size_t i = 0; i < runs->count; i++)
        if (runs->all[i]->run->counter.key == loop->key)
            return runs->all[i]->run->counter.total_key;
    return 0;
}

/* Whether the run's loop may be yet to come in the job. If it is overdue, the run says nothing of the job's.
 */
static bool may_lie_ahead(const struct loop_view *view, const struct neighbour *neighbour) {
    const struct hr_counter *counter = &neighbour->run->counter;
    for (const struct loop *loop = view->loops->all; loop < view->loops->all + view->loops->count; loop++)
        if (loop->key == counter->key && loop->rises + loop->earlier_laps == 0)
            return true;
    return OVERDUE_FACTOR * counter->start_sec * neighbour->scale[HR_TIME] > view->t_sec;
}

/* Earlier runs vote on whether the loop is the whole job, and on what follows from its pace. */
static void add_earlier_runs(struct progress_estimate *estimate, const struct loop_view *view,
                             const struct counted_runs *runs) {
    double stated = estimate->total, own = stated > 0 ? OWN_PACE_RUNS : 0, agreeing = 0, all = 0, last;
    for (size_t i = 0; i < runs->count; i++) {
        double weight = runs->all[i]->weight / runs->all[0]->weight * runs->trust;
        struct guess guess = guess_by_run(view, runs->all[i], stated, &last);
        all += guess.weight > 0 || may_lie_ahead(view, runs->all[i]) ? weight : 0;
        agreeing += guess.weight *= weight;
        if (guess.weight > 0)
            estimate->guesses[estimate->count++] = guess;
        if (guess.weight > 0 && estimate->total == 0) {
            estimate->total = last;
            estimate->end_sec = exp(guess.centre);
        }
    }
    if (own + agreeing == 0)
        return;
    estimate->whole = (own * estimate->whole + MOST_WHOLE * agreeing) / (own + (stated > 0 ? all : agreeing));
    for (size_t i = 0; i < estimate->count; i++)
        estimate->guesses[i].weight *= (i == 0 && stated > 0 ? own : 1) / (own + agreeing);
}

static struct progress_estimate estimate_by_loop(const struct loop_view *view,
                                                 const struct counted_runs *runs) {
    const struct loop *loop = view->loop;
    double chance;
    struct progress_estimate estimate = {loop->id, total_of(view, learnt_total_key(runs, loop), &chance)};
    if (estimate.total > 0) {
        estimate.guesses[estimate.count++] = guess_end(view, loop->count, estimate.total);
        estimate.end_sec = exp(estimate.guesses[0].centre);
        estimate.whole = chance_of_whole(loop, estimate.end_sec);
    }
    add_earlier_runs(&estimate, view, runs);
    if (estimate.count == 0)
        return (struct progress_estimate){0};
    /* A total that only earlier runs suggest is as good as a doubtful one of the job's own. */
    bool has_own_total = loop->total > 0 || chance > ARGUMENT_TOTAL_CHANCE;
    bool has_runs = estimate.count > 1 || chance == 0;
    estimate.credible = credibility(view) * (has_runs && !has_own_total ? EARLIER_TOTAL_CHANCE : chance);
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
        if (!is_in_first_turn(loop, inner))
            continue;
        double chance, turns = total_of(&(struct loop_view){view->loops, loop}, 0, &chance);
        if (turns < 2 || chance <= ARGUMENT_TOTAL_CHANCE)
            continue;
        double lap_sec = (inner->earlier_laps ? inner->start_sec : estimate->end_sec) - inner->first_sec;
        double end_sec = inner->first_sec + turns * lap_sec;
        *estimate = (struct progress_estimate){
            loop->id,   turns,   lesser(estimate->credible, FIRST_TURN_CREDIBLE),
            MOST_WHOLE, end_sec, {{log(end_sec), combined(estimate->guesses[0].width, FIRST_TURN_WIDTH), 1}},
            1};
        return;
    }
}

static struct counted_runs counted_runs_of(const struct neighbours *neighbours, const struct traits *traits) {
    struct counted_runs runs = {0};
    for (size_t i = 0; i < neighbours->count && runs.count < PROGRESS_MAX_GUESSES - 1; i++) {
        const struct neighbour *neighbour = &neighbours->all[i];
        if (is_completed_of_kind(neighbour) && neighbour->run->counter.key && neighbour->weight > 0)
            runs.all[runs.count++] = neighbour;
    }
    bool is_own = runs.count > 0 && runs.all[0]->run->traits.keys[HR_ATTR_USER] == traits->keys[HR_ATTR_USER];
    runs.trust = is_own ? 1 : OTHER_USER_TRUST;
    return runs;
}

/* A job lasts as long as any of its loops, so one that ends well before a believable other is inside it. */
static bool is_better(const struct progress_estimate *one, const struct progress_estimate *other,
                      double t_sec) {
    if (one->credible >= BELIEVABLE && other->end_sec < greater(INNER_END_SHARE * one->end_sec, t_sec) &&
        one->end_sec > t_sec)
        return true;
    if (other->credible >= BELIEVABLE && one->end_sec < greater(INNER_END_SHARE * other->end_sec, t_sec) &&
        other->end_sec > t_sec)
        return false;
    return one->credible * one->whole > other->credible * other->whole;
}

struct progress_estimate hr_progress_estimate(const struct loops *loops, const struct neighbours *neighbours,
                                              const struct traits *traits, double t_sec) {
    struct progress_estimate best = {0};
    struct counted_runs runs = loops ? counted_runs_of(neighbours, traits) : (struct counted_runs){0};
    struct loop_view view = {loops, .t_sec = t_sec}, best_view = view;
    for (size_t i = 0; loops && i < loops->count; i++) {
        view.loop = &loops->all[i];
        if (view.loop->count < 2 || hr_loop_is_noise(view.loop))
            continue;
        struct progress_estimate estimate = estimate_by_loop(&view, &runs);
        if (estimate.credible > LEAST_CREDIBLE && is_better(&estimate, &best, t_sec)) {
            best = estimate;
            best_view = view;
        }
    }
    if (best_view.loop && best_view.loop->earlier_laps <= 1 && best.count == 1)
        widen_to_outer_loop(&best, &best_view);
    return best;
}

/* A loop that is only a phase still rules out the guesses that end before it. Their weight goes to a guess
 * that the job lasts well beyond it. */
void hr_progress_mix(struct mixture *mixture, const struct progress_estimate *estimate) {
    if (estimate->count == 0)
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
        (struct guess){end + AFTER_PHASE_EXCESS, AFTER_PHASE_WIDTH, phase * greater(all - later, 0)};
    for (size_t i = 0; i < estimate->count; i++) {
        struct guess *guess = &mixture->guesses[mixture->count++];
        *guess = estimate->guesses[i];
        guess->weight *= estimate->credible * estimate->whole * all;
    }
}

void hr_progress_report(const struct loops *loops, const struct progress_estimate *estimate,
                        struct hr_forecast *forecast) {
    for (size_t i = 0; estimate->credible >= BELIEVABLE && i < loops->count; i++) {
        if (loops->all[i].id == estimate->loop_id) {
            forecast->progress_count = lesser(loop_latest(&loops->all[i]).value, estimate->total);
            forecast->progress_total = estimate->total;
        }
    }
}

static double worth_storing(const struct loop_view *view) {
    const struct loop *loop = view->loop;
    struct hr_point last = loop_latest(loop);
    double chance, total = total_of(view, 0, &chance), share = (last.t_sec - loop->start_sec) / view->t_sec;
    bool has_total = total > 0 && chance > ARGUMENT_TOTAL_CHANCE;
    if (loop->count < 3 || hr_loop_is_noise(loop) || share < LEAST_STORED_SHARE ||
        (!has_total && loop->start_value > last.value / 2))
        return 0;
    /* Of loops that span about as much, the one with a total is best, then one that counts whole turns. */
    return share + 0.3 * has_total + 0.1 * (last.value == floor(last.value)) + 0.05 * loop->label.is_loop +
           0.01 * (loop->form != FORM_PERCENT);
}

static struct hr_counter counter_of(const struct loop_view *view) {
    const struct loop *loop = view->loop;
    struct total_query query = query_for(loop, 0);
    const struct named_total *reached =
        loop->total > 0 ? NULL : hr_totals_find_reached(&view->loops->totals, &query, loop->stride);
    double chance, total = total_of(view, reached ? reached->name.key : 0, &chance);
    total = chance > ARGUMENT_TOTAL_CHANCE ? total : 0;
    struct hr_counter counter = {loop->key, reached ? reached->name.key : 0, (float)query.value, (float)total,
                                 (float)loop->start_sec};
    double last = query.value < EARLY_STOP_SHARE * total || total == 0 ? query.value : total;
    for (size_t mark = 0, count = 2; mark < HR_COUNTER_MARKS; mark++) {
        while (count < loop->count && loop->points[count - 1].value < COUNTER_MARK_SHARES[mark] * last)
            count++;
        counter.end_sec[mark] =
            (float)exp(guess_end(&(struct loop_view){view->loops, loop}, count, last).centre);
    }
    return counter;
}

struct hr_counter hr_progress_summarise(const struct loops *loops, double t_sec) {
    struct loop_view best = {0};
    double most = 0;
    for (size_t i = 0; loops && t_sec > 0 && i < loops->count; i++) {
        struct loop_view view = {loops, &loops->all[i], t_sec};
        double worth = worth_storing(&view);
        best = worth > most ? view : best;
        most = greater(worth, most);
    }
    return best.loop ? counter_of(&best) : (struct hr_counter){0};
}
