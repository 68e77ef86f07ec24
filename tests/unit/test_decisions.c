/* Grants and warnings for jobs that run on a simulated clock. */
#include "simulate.h"

static struct story run_grower(struct simulation *simulation, uint64_t ceiling_bytes) {
    double start_sec = 0.01 + 0.1 * random_share(&simulation->seed);
    return simulate(simulation, (struct scenario){.phases = PHASES({20, start_sec, 2}, {300, 0.15, 1}),
                                                  .limits.ceiling_bytes = ceiling_bytes});
}

static struct story run_flat(struct simulation *simulation, uint64_t ceiling_bytes) {
    double start_sec = 0.03 + 0.2 * random_share(&simulation->seed);
    return simulate(simulation, (struct scenario){.phases = PHASES({60, start_sec, 3}),
                                                  .limits.ceiling_bytes = ceiling_bytes});
}

static void two_behaviours_are_told_apart_in_any_order(void **state) {
    (void)state;
    const char *const config[] = {"gfgfgf", "gggfff", "fffggg", "gf", "ffgg", "ggggff", "ggffffff"};
    for (unsigned trial = 0; trial < 70; trial++) {
        struct simulation simulation = {hr_predictor_create(), .seed = trial};
        for (const char *kind = config[trial % 7]; *kind; kind++)
            (*kind == 'g' ? run_grower : run_flat)(&simulation, 0);
        for (unsigned turn = trial; turn < trial + 2; turn++) {
            if (turn % 2) {
                assert_int_equal(run_flat(&simulation, 200 * MIB).counts[HR_WARN][HR_MEMORY], 0);
                continue;
            }
            struct story story = run_grower(&simulation, 200 * MIB);
            assert_between(story.first_sec[HR_WARN][HR_MEMORY], 0, 1.1);
            assert_int_equal(story.warning.cause, HR_CAUSE_NEIGHBOURS);
            assert_between(story.warning.at_sec, 1.9, 2.4);
            assert_between(story.warning.to, 300 * MIB, 600 * MIB);
        }
        hr_predictor_destroy(simulation.predictor);
    }
}

static void killed_runs_are_enough_to_warn(void **state) {
    for (int i = 0; i < 2; i++) {
        run_grower(*state, 200 * MIB);
        run_flat(*state, 200 * MIB);
    }
    assert_between(run_grower(*state, 200 * MIB).first_sec[HR_WARN][HR_MEMORY], 0, 1.1);
    assert_int_equal(run_flat(*state, 200 * MIB).counts[HR_WARN][HR_MEMORY], 0);
}

static void a_killed_run_sets_the_low_end_and_a_later_time_for_a_higher_ceiling(void **state) {
    struct simulation *simulation = *state;
    simulate(simulation, (struct scenario){.job.name = "ramp",
                                           .phases = PHASES({400, 20, 0}),
                                           .limits.ceiling_bytes = 100 * MIB});
    struct hr_forecast forecast = simulate(simulation, (struct scenario){.job.name = "ramp",
                                                                         .phases = PHASES({400, 20, 0}),
                                                                         .limits.ceiling_bytes = 300 * MIB})
                                      .first;
    assert_between(forecast.runtime_sec.p10, 4.5, forecast.runtime_sec.p50);
    assert_between(forecast.memory_risk.at_sec, 12, 18);
}

static void a_race_is_not_granted_far_past_where_its_kind_stopped(void **state) {
    struct scenario slow = {.phases = PHASES({300, 4, 4}), .limits.request_bytes = 100 * MIB};
    struct scenario fast = {.phases = PHASES({300, 0.6, 7}), .limits.request_bytes = 100 * MIB};
    for (int i = 0; i < 5; i++)
        simulate(*state, slow);
    assert_between(simulate(*state, fast).most_grant_bytes, 300 * MIB, 450 * MIB);
}

static struct story run_leak(struct simulation *simulation, const char *name, double unit_sec) {
    return simulate(simulation, (struct scenario){.job.name = name,
                                                  .phases = PHASES({400, 20 * unit_sec, 0}),
                                                  .limits.ceiling_bytes = 200 * MIB});
}

static void a_leak_is_warned_of_on_its_first_run_at_any_scale(void **state) {
    (void)state;
    const double units_sec[] = {1, 60, 86400};
    for (size_t i = 0; i < 3; i++) {
        struct simulation simulation = {hr_predictor_create()};
        struct story story = run_leak(&simulation, "leak", units_sec[i]);
        assert_between(story.first_sec[HR_WARN][HR_MEMORY], units_sec[i], 4.5 * units_sec[i]);
        assert_int_equal(story.warning.cause, HR_CAUSE_TREND);
        assert_between(story.warning.at_sec, 9 * units_sec[i], 11 * units_sec[i]);
        assert_between(story.counts[HR_WARN][HR_MEMORY], 1, 2);
        hr_predictor_destroy(simulation.predictor);
    }
}

static void a_leak_is_warned_of_when_earlier_runs_did_not_leak(void **state) {
    for (int i = 0; i < 8; i++)
        simulate(*state, (struct scenario){.phases = PHASES({60, 0.05, 20})});
    assert_between(run_leak(*state, "job", 1).first_sec[HR_WARN][HR_MEMORY], 1, 6.5);
}

static void a_late_leak_is_warned_of(void **state) {
    struct story story =
        simulate(*state, (struct scenario){.phases = PHASES({100, 0.1, 3600}, {1100, 1000, 0}),
                                           .limits.ceiling_bytes = 1000 * MIB});
    assert_between(story.first_sec[HR_WARN][HR_MEMORY], 3600, 4150);
}

static void a_quick_start_is_not_a_leak(void **state) {
    (void)state;
    for (int tenths = 1; tenths <= 12; tenths++) {
        struct simulation simulation = {hr_predictor_create(), .seed = tenths};
        struct scenario scenario = {.phases = PHASES({150, tenths / 10.0, 10}),
                                    .limits.ceiling_bytes = 200 * MIB};
        for (int run = 0; run < 3; run++)
            assert_int_equal(simulate(&simulation, scenario).counts[HR_WARN][HR_MEMORY], 0);
        hr_predictor_destroy(simulation.predictor);
    }
}

static void a_warning_is_withdrawn_when_growth_stops(void **state) {
    struct story story = simulate(
        *state, (struct scenario){.phases = PHASES({120, 6, 20}), .limits.ceiling_bytes = 200 * MIB});
    assert_int_equal(story.counts[HR_WARN][HR_MEMORY], 1);
    assert_int_equal(story.counts[HR_WITHDRAW][HR_MEMORY], 1);
    assert_between(story.first_sec[HR_WITHDRAW][HR_MEMORY], 6, 12);
}

static void unrelated_jobs_cause_no_warning(void **state) {
    for (int i = 0; i < 10; i++)
        simulate(*state,
                 (struct scenario){.job.name = "big", .phases = PHASES({20, 0.02, 5}, {900, 0.3, 60})});
    struct story story =
        simulate(*state, (struct scenario){.job.name = "small",
                                           .phases = PHASES({20, 0.02, 4}),
                                           .limits = {.ceiling_bytes = 100 * MIB, .ceiling_sec = 10}});
    assert_int_equal(story.first.similar_runs, 0);
    assert_int_equal(story.counts[HR_WARN][HR_MEMORY] + story.counts[HR_WARN][HR_TIME], 0);
}

static void fast_growth_takes_few_raises(void **state) {
    struct story story =
        simulate(*state, (struct scenario){.phases = PHASES({200, 0.15, 1}),
                                           .limits = {.request_bytes = 32 * MIB, .ceiling_bytes = GIB}});
    assert_int_equal(story.first_grant.memory_bytes, 32 * MIB);
    assert_between(story.counts[HR_RAISE][HR_MEMORY], 1, 5);
    assert_int_equal(story.counts[HR_LOWER][HR_MEMORY], 0);
}

static void a_known_jump_is_granted_ahead(void **state) {
    struct scenario scenario = {.phases = PHASES({20, 0.02, 20}, {300, 0.02, 5}),
                                .limits.request_bytes = 64 * MIB};
    assert_true(simulate(*state, scenario).holds > 0);
    simulate(*state, scenario);
    struct story story = simulate(*state, scenario);
    assert_int_equal(story.holds, 0);
    assert_between(story.first_sec[HR_RAISE][HR_MEMORY], 5, 20);
}

static void unused_memory_is_taken_back(void **state) {
    struct story story = simulate(*state, (struct scenario){.phases = PHASES({300, 0.2, 1}, {30, 0.01, 8}),
                                                            .limits.request_bytes = GIB});
    assert_between(story.first_sec[HR_LOWER][HR_MEMORY], 2, 6);
    assert_between(story.last_grant.memory_bytes, 30 * MIB, 100 * MIB);
    assert_between(story.counts[HR_LOWER][HR_MEMORY], 1, 2);
}

static void a_job_that_swings_does_not_drag_its_grant_along(void **state) {
    struct phase phases[201] = {{0}};
    for (size_t i = 0; i < 200; i++)
        phases[i] = (struct phase){i % 2 ? 50 : 500, 0.2, 10};
    struct story story = simulate(*state, (struct scenario){.phases = phases});
    assert_between(story.counts[HR_LOWER][HR_MEMORY] + story.counts[HR_RAISE][HR_MEMORY], 1, 16);
}

static void time_is_extended_up_to_the_ceiling(void **state) {
    struct story story =
        simulate(*state, (struct scenario){.phases = PHASES({20, 0.02, 100}),
                                           .limits = {.request_sec = 10, .ceiling_sec = 30}});
    assert_between(story.first_grant.time_sec, 10, 10);
    assert_between(story.first_sec[HR_RAISE][HR_TIME], 5, 9.99);
    assert_between(story.last_grant.time_sec, 30, 30);
    assert_between(story.counts[HR_RAISE][HR_TIME], 1, 3);
    assert_between(story.first_sec[HR_WARN][HR_TIME], 20, 28);
}

static void a_known_overrun_is_warned_of_at_once(void **state) {
    struct scenario scenario = {.phases = PHASES({20, 0.02, 100})};
    for (int i = 0; i < 3; i++)
        simulate(*state, scenario);
    scenario.limits.ceiling_sec = 120;
    assert_int_equal(simulate(*state, scenario).counts[HR_WARN][HR_TIME], 0);
    scenario.limits.ceiling_sec = 60;
    struct story story = simulate(*state, scenario);
    assert_between(story.first_sec[HR_WARN][HR_TIME], 0, 1);
    assert_between(story.warning.to, 100, 150);
}

static void cpus_double_while_throttled(void **state) {
    struct scenario scenario = {.phases = PHASES({20, 0.02, 10}),
                                .cores_wanted = 16,
                                .limits = {.request_cpus = 1, .ceiling_cpus = 6}};
    struct story story = simulate(*state, scenario);
    assert_int_equal(story.counts[HR_RAISE][HR_CPU], 3);
    assert_between(story.last_grant.cpus, 6, 6);
    scenario.cores_wanted = 1;
    assert_int_equal(simulate(*state, scenario).counts[HR_RAISE][HR_CPU], 0);
}

static void cpus_are_not_doubled_for_a_job_about_to_end(void **state) {
    struct scenario scenario = {
        .phases = PHASES({20, 0.02, 0.7}), .cores_wanted = 4, .limits.request_cpus = 1};
    for (int i = 0; i < 4; i++)
        assert_int_equal(simulate(*state, scenario).counts[HR_RAISE][HR_CPU], 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_behaviours_are_told_apart_in_any_order),
        simulated_test(killed_runs_are_enough_to_warn),
        cmocka_unit_test(a_leak_is_warned_of_on_its_first_run_at_any_scale),
        simulated_test(a_leak_is_warned_of_when_earlier_runs_did_not_leak),
        simulated_test(a_late_leak_is_warned_of),
        cmocka_unit_test(a_quick_start_is_not_a_leak),
        simulated_test(a_warning_is_withdrawn_when_growth_stops),
        simulated_test(unrelated_jobs_cause_no_warning),
        simulated_test(fast_growth_takes_few_raises),
        simulated_test(a_known_jump_is_granted_ahead),
        simulated_test(unused_memory_is_taken_back),
        simulated_test(a_job_that_swings_does_not_drag_its_grant_along),
        simulated_test(time_is_extended_up_to_the_ceiling),
        simulated_test(a_known_overrun_is_warned_of_at_once),
        simulated_test(a_killed_run_sets_the_low_end_and_a_later_time_for_a_higher_ceiling),
        simulated_test(a_race_is_not_granted_far_past_where_its_kind_stopped),
        simulated_test(cpus_double_while_throttled),
        simulated_test(cpus_are_not_doubled_for_a_job_about_to_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
