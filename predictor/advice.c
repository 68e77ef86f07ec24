/* What to ask for, and what to set aside over time. */
#include "model/numbers.h"
#include "tracker.h"

/* A p90 is passed one time in ten, and a job that passes its request may be killed, so advice goes higher. */
static const double MEMORY_MARGIN = 1.1;
static const double TIME_MARGIN = 1.2;
static const double LEAST_ADVICE_BYTES = 16 * MEBIBYTE;
static const double KILLED_FACTOR = 2;

static struct hr_request request_for(double peak_bytes, double runtime_sec, double cores) {
    return (struct hr_request){
        .memory_bytes =
            peak_bytes > 0 ? bytes_of(greater(MEMORY_MARGIN * peak_bytes, LEAST_ADVICE_BYTES)) : 0,
        .time_sec = TIME_MARGIN * runtime_sec,
        .cpus = cores > 0 ? greater(ceil(cores - 0.2), 1) : 0,
    };
}

struct hr_request hr_forecast_advise(const struct hr_forecast *forecast) {
    return request_for(forecast->peak_bytes.p90, forecast->runtime_sec.p90, forecast->cpu_cores.p50);
}

/* What completed runs of the job's kind that went past `least` came to, or `otherwise` if there are none. */
static double outcome_beyond(const struct hr_tracker *tracker, enum outcome outcome, double least,
                             double otherwise) {
    struct guess guesses[MIXTURE_MAX_GUESSES];
    size_t count = 0;
    for (size_t i = 0; i < tracker->matches.count; i++) {
        const struct relative *relative = tracker->matches.best[i].relative;
        double value = hr_relative_outcome(relative, outcome);
        if (relative->kinship == KIN_SAME && relative->run->status == HR_COMPLETED && value > least)
            guesses[count++] = (struct guess){.centre = value, .weight = tracker->matches.best[i].weight};
    }
    return count ? hr_guesses_quantile(guesses, count, 0.9) : otherwise;
}

struct hr_request hr_tracker_advise(struct hr_tracker *tracker, const struct hr_run *ended) {
    hr_forecast_refresh(tracker);
    double peak = greater(ended->peak_bytes, tracker->high_bytes), runtime = ended->runtime_sec;
    double cores = runtime > 0 ? ended->cpu_sec / runtime : 0;
    switch (ended->status) {
    case HR_COMPLETED:
        return request_for(peak * (1 + clamp(tracker->kin.noise[PEAK], 0.05, 0.5)),
                           runtime * (1 + clamp(tracker->kin.noise[RUNTIME], 0.05, 0.5)), cores);
    case HR_OOM:
        peak = greater(peak, tracker->limits.ceiling_bytes <= 2 * peak ? tracker->limits.ceiling_bytes : 0);
        peak = greater(outcome_beyond(tracker, PEAK, peak, KILLED_FACTOR * peak / MEMORY_MARGIN), 1.4 * peak);
        return request_for(peak, outcome_beyond(tracker, RUNTIME, runtime, 0), cores);
    case HR_TIMEOUT:
        runtime = greater(outcome_beyond(tracker, RUNTIME, runtime, KILLED_FACTOR * runtime / TIME_MARGIN),
                          1.25 * runtime);
        return request_for(outcome_beyond(tracker, PEAK, peak, 1.1 * peak), runtime, cores);
    default:
        return request_for(outcome_beyond(tracker, PEAK, peak, 0),
                           outcome_beyond(tracker, RUNTIME, runtime, 0), 0);
    }
}

/* Each match's timing is uncertain, so a stretch takes in what it needed somewhat earlier and later. */
static double need_during(const struct hr_tracker *tracker, double from_sec, double to_sec) {
    struct guess guesses[MIXTURE_MAX_GUESSES + 1];
    double peak = tracker->standing.forecast.peak_bytes.p90;
    guesses[0] = (struct guess){.centre = peak, .weight = tracker->matches.novelty};
    size_t count = 1;
    for (size_t i = 0; i < tracker->matches.count; i++) {
        const struct match *match = &tracker->matches.best[i];
        const struct known *run = match->relative->run;
        double slack = 1 + clamp(2 * match->runtime_width, 0.05, 1), need = peak;
        double pace = run->runtime_sec / match->runtime_sec;
        if (run->curve.count && run->status == HR_COMPLETED && match->relative->kinship == KIN_SAME)
            need = match->relative->scale[PEAK] *
                   hr_curve_highest(&run->curve, from_sec * pace / slack, to_sec * pace * slack);
        guesses[count++] = (struct guess){.centre = need, .weight = match->surviving_weight};
    }
    return hr_guesses_quantile(guesses, count, 0.9);
}

void hr_tracker_profile(struct hr_tracker *tracker, double step_sec, uint64_t *need_bytes, size_t count) {
    hr_forecast_refresh(tracker);
    double end_sec = tracker->standing.forecast.runtime_sec.p90;
    for (size_t i = 0; i < count; i++) {
        double from_sec = tracker->t_sec + i * step_sec;
        bool over = i > 0 && end_sec > 0 && from_sec >= end_sec;
        double need = over ? 0 : need_during(tracker, from_sec, from_sec + step_sec);
        if (!over && need == 0)
            need = tracker->grant.memory_bytes;
        need_bytes[i] = bytes_of(greater(need, i == 0 ? tracker->need_bytes : 0));
    }
}
