/* Teaches libheadroom three runs, asks about a larger one, and then follows it as it grows.
 *
 *     cc forecast.c $(pkg-config --cflags --libs headroom) -o forecast */
#include <headroom/predictor.h>
#include <stdio.h>

#define MIB (UINT64_C(1) << 20)

/* Each run took a second, and three MiB of memory, for each MiB of its input. */
static int teach(struct hr_predictor *predictor) {
    int result = 0;
    for (uint64_t mib = 100; result == 0 && mib <= 400; mib *= 2) {
        struct hr_run run = {.job = {.name = "sort", .input_bytes = mib * MIB},
                             .status = HR_COMPLETED,
                             .runtime_sec = (double)mib,
                             .peak_bytes = 3 * mib * MIB};
        result = hr_predictor_learn(predictor, &run);
    }
    return result;
}

static void follow(struct hr_tracker *tracker) {
    struct hr_forecast forecast;
    struct hr_decision decision;
    hr_tracker_forecast(tracker, &forecast);
    printf("%zu similar runs: expect %.0f MiB and %.0f s\n", forecast.similar_runs,
           forecast.peak_bytes.p50 / MIB, forecast.runtime_sec.p50);
    for (uint64_t second = 10; second <= 60; second += 10) {
        struct hr_sample sample = {.t_sec = (double)second, .need_bytes = 3 * second * MIB, .cpu_cores = 1};
        hr_tracker_observe(tracker, &sample);
        hr_tracker_forecast(tracker, &forecast);
        hr_tracker_decide(tracker, &forecast, &(struct hr_pressure){.held = false}, &decision);
        for (const struct hr_change *change = decision.changes;
             change < decision.changes + decision.change_count; change++) {
            if (change->action == HR_WARN)
                printf("%3.0f s: a %.0f%% chance of passing the ceiling\n", sample.t_sec,
                       100 * change->chance);
            else if (change->action != HR_WITHDRAW)
                printf("%3.0f s: grant %.0f MiB\n", sample.t_sec, change->to / MIB);
        }
    }
}

int main(void) {
    struct hr_job job = {.name = "sort", .input_bytes = 800 * MIB};
    struct hr_limits limits = {.ceiling_bytes = 1024 * MIB};
    struct hr_predictor *predictor = hr_predictor_create();
    struct hr_tracker *tracker =
        predictor && teach(predictor) == 0 ? hr_tracker_create(predictor, &job, &limits) : NULL;
    int status = tracker ? 0 : 1;
    if (tracker)
        follow(tracker);
    else
        fputs("out of memory\n", stderr);
    hr_tracker_destroy(tracker);
    hr_predictor_destroy(predictor);
    return status;
}
