/* The CPU time of one forecast update (observe, forecast and decide) with few and with many runs in history.
 *
 * A forecast stands until the job moves on, so most updates are cheap. The dearer kinds are timed too: one
 * that matches the curve afresh, and one that first gathers and rescales the relatives, as after new history.
 */
#include <headroom/predictor.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { NAMES = 4, CURVE_POINTS = 64, JOBS = 40, SAMPLES = 500 };
enum update { USUAL, MATCHED, GATHERED };

static const char *const names[NAMES] = {"align", "sort", "call", "merge"};

static double cpu_usec(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return 1e6 * now.tv_sec + 1e-3 * now.tv_nsec;
}

/* A job that loads its input, grows slowly, and doubles near its end. */
static struct hr_sample sample_of(double input_bytes, double runtime_sec, double share) {
    double need = input_bytes * (share < 0.05 ? 20 * share : 1 + share + 2 * (share > 0.8));
    return (struct hr_sample){share * runtime_sec, need * (1 + 0.05 * drand48()), 3 + drand48(),
                              share * input_bytes};
}

static struct hr_job job_of(size_t number) {
    return (struct hr_job){.user = "ann",
                           .name = names[number % NAMES],
                           .start_sec = 60.0 * number,
                           .cpus = 4,
                           .input_bytes = 1e9 * (1 + 3 * drand48())};
}

static void learn(struct hr_predictor *predictor, size_t number) {
    struct hr_sample curve[CURVE_POINTS];
    struct hr_run run = {job_of(number), HR_COMPLETED, .curve = curve, .curve_count = CURVE_POINTS};
    run.runtime_sec = run.job.input_bytes / 1e6 * (1 + 0.3 * drand48());
    for (size_t i = 0; i < CURVE_POINTS; i++)
        curve[i] = sample_of(run.job.input_bytes, run.runtime_sec, (i + 1.0) / CURVE_POINTS);
    if (hr_predictor_learn(predictor, &run) < 0)
        abort();
}

static double time_job(struct hr_predictor *predictor, size_t number, enum update update) {
    struct hr_job job = job_of(number);
    struct hr_limits limits = {.ceiling_bytes = 3 * job.input_bytes, .ceiling_sec = 3000};
    struct hr_forecast forecast;
    struct hr_decision decision;
    double start_usec = cpu_usec();
    struct hr_tracker *tracker = hr_tracker_create(predictor, &job, &limits);
    for (size_t i = 1; tracker && i <= SAMPLES; i++) {
        struct hr_sample sample = sample_of(job.input_bytes, job.input_bytes / 0.9e6, (double)i / SAMPLES);
        if (update == GATHERED)
            hr_tracker_destroy(hr_tracker_create(predictor, &job, &limits));
        if (update != USUAL)
            hr_tracker_set_limits(tracker, &limits);
        hr_tracker_observe(tracker, &sample);
        hr_tracker_forecast(tracker, &forecast);
        hr_tracker_decide(tracker, &forecast, &(struct hr_pressure){0}, &decision);
    }
    hr_tracker_destroy(tracker);
    return (cpu_usec() - start_usec) / SAMPLES;
}

int main(void) {
    struct hr_predictor *predictor = hr_predictor_create();
    if (!predictor)
        return 1;
    hr_predictor_set_capacity(predictor, SIZE_MAX);
    printf("%10s %12s %12s %12s\n", "runs", "usual us", "matched us", "gathered us");
    for (size_t runs = 1000, learnt = 0; runs <= 100000; runs *= 10) {
        while (learnt < runs)
            learn(predictor, learnt++);
        double usec[GATHERED + 1] = {0};
        for (size_t job = 0; job < JOBS; job++)
            for (enum update update = USUAL; update <= GATHERED; update++)
                usec[update] += time_job(predictor, runs + job, update) / JOBS;
        printf("%10zu %12.1f %12.1f %12.1f\n", runs, usec[USUAL], usec[MATCHED], usec[GATHERED]);
    }
    hr_predictor_destroy(predictor);
    return 0;
}
