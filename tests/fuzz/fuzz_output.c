/* A command line, a NUL, and then what the job prints, in pieces. It runs twice, so that it has a history. */
#include "os/cleanup.h"
#include <headroom/output.h>
#include <math.h>
#include <string.h>

#define PIECE_BYTES 13

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void follow(struct hr_predictor *predictor, const char *text, size_t size) {
    struct hr_tracker *tracker = hr_tracker_create(
        predictor, &(struct hr_job){.name = "job", .command = text}, &(struct hr_limits){.ceiling_sec = 100});

    for (size_t at = strlen(text); at < size; at += PIECE_BYTES) {
        struct hr_forecast forecast;
        double t_sec = (double)at / 10;
        size_t length = size - at < PIECE_BYTES ? size - at : PIECE_BYTES;
        hr_tracker_observe_output(
            tracker, &(struct hr_output){t_sec, text + at, length, text[at] == 1, text[at] == 2});
        hr_tracker_observe(tracker, &(struct hr_sample){t_sec, 1 << 20, 1});
        hr_tracker_forecast(tracker, &forecast);
        if (!(forecast.runtime_sec.p50 <= forecast.runtime_sec.p90) || !isfinite(forecast.runtime_sec.p90) ||
            !(forecast.time_risk.chance >= 0 && forecast.progress_count <= forecast.progress_total))
            abort();
    }
    struct hr_run run;
    hr_tracker_run(tracker, &run);
    run.status = HR_COMPLETED;
    hr_predictor_learn(predictor, &run);
    hr_tracker_destroy(tracker);
}

/* Seeds: tests/fuzz/output */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    AUTO_FREE char *text = calloc(size + 1, 1);
    struct hr_predictor *predictor = hr_predictor_create();
    memcpy(text, bytes, size);
    follow(predictor, text, size);
    follow(predictor, text, size);
    hr_predictor_destroy(predictor);
    hr_memory_error_find((const char *)bytes, size, &(struct hr_memory_error){0});
    return 0;
}
