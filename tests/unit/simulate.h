/* Jobs on a simulated clock, sampled as irregularly as a supervisor samples them. */
#pragma once

#include "text/units.h"
#include "unit.h"
#include <headroom/requests.h>
#include <math.h>
#include <stdio.h>

/* Need moves to `mib` over `ramp_sec`, and then stays for `stay_sec`. A list ends with {0}. */
struct phase {
    double mib, ramp_sec, stay_sec;
};

struct simulation {
    struct hr_predictor *predictor;
    unsigned seed, jobs;
};

struct scenario {
    struct hr_job job;
    struct hr_limits limits;
    const struct phase *phases;
    double cores_wanted; /* 1 if not given */
    double read_bytes_per_sec;
    double probe_sec; /* when to keep the forecast */
};

struct story {
    enum hr_status status;
    struct hr_forecast first, probed;
    struct hr_grant first_grant, last_grant;
    uint64_t most_grant_bytes;
    double first_sec[HR_WITHDRAW + 1][HR_CPU + 1]; /* of each action on each resource; -1 for never */
    unsigned counts[HR_WITHDRAW + 1][HR_CPU + 1], holds;
    struct hr_change warning;
    struct hr_request advice;
};

static inline double random_share(unsigned *seed) {
    *seed = *seed * 1664525 + 1013904223;
    return (*seed >> 8) / 16777216.0;
}

/* Negative once the job is over. */
static inline double need_at(const struct phase *phase, double t_sec) {
    double before = 1;
    for (; phase->mib > 0; before = phase++->mib) {
        if (t_sec < phase->ramp_sec)
            return (before + (phase->mib - before) * t_sec / phase->ramp_sec) * MIB;
        t_sec -= phase->ramp_sec + phase->stay_sec;
        if (t_sec < 0)
            return phase->mib * MIB;
    }
    return -1;
}

static inline void story_add(struct story *story, const struct hr_decision *decision, double t_sec) {
    if (decision->grant.memory_bytes > story->most_grant_bytes)
        story->most_grant_bytes = decision->grant.memory_bytes;
    for (size_t i = 0; i < decision->change_count; i++) {
        const struct hr_change *change = &decision->changes[i];
        if (story->counts[change->action][change->resource]++ == 0)
            story->first_sec[change->action][change->resource] = t_sec;
        if (change->action == HR_WARN && story->warning.chance == 0)
            story->warning = *change;
    }
    story->last_grant = decision->grant;
}

static inline struct story story_begin(struct hr_tracker *tracker) {
    struct story story = {.status = HR_COMPLETED};
    for (int action = 0; action <= HR_WITHDRAW; action++)
        for (int resource = 0; resource <= HR_CPU; resource++)
            story.first_sec[action][resource] = -1;
    struct hr_decision decision;
    hr_tracker_forecast(tracker, &story.first);
    hr_tracker_decide(tracker, &story.first, &(struct hr_pressure){0}, &decision);
    story_add(&story, &decision, 0);
    story.first_grant = decision.grant;
    return story;
}

static inline void story_step(struct story *story, struct hr_tracker *tracker,
                              const struct scenario *scenario, double t_sec, double need) {
    double wanted = scenario->cores_wanted ? scenario->cores_wanted : 1;
    double cores = story->last_grant.cpus ? fmin(wanted, story->last_grant.cpus) : wanted;
    struct hr_pressure pressure = {need > story->last_grant.memory_bytes, cores < wanted};
    struct hr_forecast forecast;
    struct hr_decision decision;
    hr_tracker_observe(tracker,
                       &(struct hr_sample){t_sec, need, cores, scenario->read_bytes_per_sec * t_sec});
    hr_tracker_forecast(tracker, &forecast);
    hr_tracker_decide(tracker, &forecast, &pressure, &decision);
    story_add(story, &decision, t_sec);
    story->holds += pressure.held;
    if (t_sec <= scenario->probe_sec)
        story->probed = forecast;
    assert_between(decision.grant.memory_bytes, floor(need),
                   scenario->limits.ceiling_bytes ? scenario->limits.ceiling_bytes : INFINITY);
    assert_between(forecast.peak_bytes.p50, floor(need), forecast.peak_bytes.p90);
    assert_between(forecast.runtime_sec.p50, t_sec, forecast.runtime_sec.p90);
}

static inline void story_play(struct story *story, struct hr_tracker *tracker,
                              const struct scenario *scenario, unsigned *seed) {
    double t_sec = 0, last_need = 0, gap_sec = 0.01;
    const struct hr_limits *limits = &scenario->limits;
    while (story->status == HR_COMPLETED) {
        t_sec += gap_sec * (1 + random_share(seed));
        double need = need_at(scenario->phases, t_sec);
        if (need < 0)
            return;
        if (limits->ceiling_bytes && need > limits->ceiling_bytes) {
            need = limits->ceiling_bytes;
            story->status = HR_OOM;
        } else if (limits->ceiling_sec && t_sec > limits->ceiling_sec) {
            story->status = HR_TIMEOUT;
        }
        story_step(story, tracker, scenario, t_sec, need);
        gap_sec = need > 1.1 * last_need ? 0.01 : fmin(fmax(t_sec / 30, 0.01), 5);
        last_need = need;
    }
}

/* Runs a job to its end or its kill, and learns from it. */
static inline struct story simulate(struct simulation *simulation, struct scenario scenario) {
    char id[16];
    snprintf(id, sizeof id, "%u", ++simulation->jobs);
    scenario.job.id = id;
    scenario.job.name = scenario.job.name ? scenario.job.name : "job";
    scenario.job.start_sec = 10.0 * simulation->jobs;
    struct hr_tracker *tracker = hr_tracker_create(simulation->predictor, &scenario.job, &scenario.limits);
    struct story story = story_begin(tracker);
    story_play(&story, tracker, &scenario, &simulation->seed);
    struct hr_run run;
    hr_tracker_run(tracker, &run);
    run.status = story.status;
    story.advice = hr_tracker_recommend(tracker, &run);
    assert_int_equal(hr_predictor_learn(simulation->predictor, &run), 0);
    hr_tracker_destroy(tracker);
    return story;
}

static inline struct hr_forecast forecast_before(struct hr_predictor *predictor, struct hr_job job,
                                                 struct hr_limits limits) {
    struct hr_forecast forecast;
    struct hr_tracker *tracker = hr_tracker_create(predictor, &job, &limits);
    hr_tracker_forecast(tracker, &forecast);
    hr_tracker_destroy(tracker);
    return forecast;
}

static inline int simulation_setup(void **state) {
    struct simulation *simulation = test_calloc(1, sizeof *simulation);
    simulation->predictor = hr_predictor_create();
    *state = simulation;
    return 0;
}

static inline int simulation_teardown(void **state) {
    hr_predictor_destroy(((struct simulation *)*state)->predictor);
    test_free(*state);
    return 0;
}

#define simulated_test(function) \
    cmocka_unit_test_setup_teardown(function, simulation_setup, simulation_teardown)
#define PHASES(...) ((const struct phase[]){__VA_ARGS__, {0}})
