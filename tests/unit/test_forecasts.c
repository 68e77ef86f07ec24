/* What the predictor learns from runs, and says of the next. */
#include "job/assessment.h"
#include "simulate.h"
#include <headroom/pool.h>
#include <string.h>

static void learn(struct simulation *simulation, struct hr_run run) {
    char id[16];
    snprintf(id, sizeof id, "%u", ++simulation->jobs);
    run.job.id = run.job.id ? run.job.id : id;
    run.job.name = run.job.name ? run.job.name : "job";
    run.job.start_sec = 1000.0 * simulation->jobs;
    assert_int_equal(hr_predictor_learn(simulation->predictor, &run), 0);
}

static struct hr_forecast foresee(struct simulation *simulation, struct hr_job job) {
    job.name = job.name ? job.name : "job";
    job.start_sec = 1000.0 * (simulation->jobs + 1);
    return forecast_before(simulation->predictor, job, (struct hr_limits){0});
}

static enum assessment_kind verdict_on(struct simulation *simulation, const char *name,
                                       struct hr_limits limits) {
    struct hr_forecast forecast =
        forecast_before(simulation->predictor, (struct hr_job){.name = name}, limits);
    return assessment_of(&forecast, &limits).kind;
}

static void nothing_is_said_with_nothing_to_go_on(void **state) {
    struct story story = simulate(*state, (struct scenario){.phases = PHASES({5, 0.01, 0.05})});
    assert_true(story.first.similar_runs == 0 && story.first.peak_bytes.p90 == 0 &&
                story.first.runtime_sec.p90 == 0);
    assert_between(story.first_grant.memory_bytes, 16 * MIB, 256 * MIB);
}

static void advice_scales_with_the_input(void **state) {
    for (uint64_t size = 10; size <= 40; size *= 2)
        learn(*state,
              (struct hr_run){{.input_bytes = size * MIB}, HR_COMPLETED, size / 10.0, 3 * size * MIB});
    struct hr_forecast forecast = foresee(*state, (struct hr_job){.input_bytes = 80 * MIB});
    assert_int_equal(forecast.similar_runs, 3);
    assert_int_equal(forecast.beyond, HR_BEYOND_INPUT);
    assert_between(forecast.peak_bytes.p50, 215 * MIB, 260 * MIB);
    assert_between(forecast.runtime_sec.p50, 7.2, 8.8);
    assert_between(hr_forecast_advise(&forecast).memory_bytes, 250 * MIB, 400 * MIB);
    assert_int_equal(foresee(*state, (struct hr_job){.input_bytes = 30 * MIB}).beyond, 0);
}

static void other_jobs_do_not_blur_an_extrapolation(void **state) {
    for (uint64_t size = 10; size <= 40; size *= 2)
        learn(*state,
              (struct hr_run){
                  {.name = "tool sort", .input_bytes = size * MIB}, HR_COMPLETED, size, 3 * size * MIB});
    for (int i = 0; i < 100; i++)
        learn(*state,
              (struct hr_run){{.name = i % 2 ? "tool index" : "other", .input_bytes = i % 2 ? 160 * MIB : 0},
                              HR_COMPLETED,
                              1,
                              MIB});
    struct hr_forecast forecast =
        foresee(*state, (struct hr_job){.name = "tool sort", .input_bytes = 160 * MIB});
    assert_between(forecast.runtime_sec.p50, 145, 175);
    assert_between(forecast.peak_bytes.p10, 150 * MIB, 480 * MIB);
}

static void steady_memory_does_not_scale(void **state) {
    for (uint64_t size = 10; size <= 40; size *= 2)
        learn(*state, (struct hr_run){{.input_bytes = size * MIB}, HR_COMPLETED, size, 95 * MIB});
    assert_between(foresee(*state, (struct hr_job){.input_bytes = 80 * MIB}).peak_bytes.p50, 90 * MIB,
                   105 * MIB);
}

static void memory_unrelated_to_size_gives_a_wide_range(void **state) {
    const uint64_t peaks[] = {200, 30, 120, 20, 250, 60, 25, 180};
    for (uint64_t i = 0; i < 8; i++)
        learn(*state, (struct hr_run){{.input_bytes = (i + 1) * 10 * MIB}, HR_COMPLETED, 5, peaks[i] * MIB});
    struct hr_job job = {.name = "job", .input_bytes = 45 * MIB};
    struct hr_limits limits = {.ceiling_bytes = 100 * MIB};
    struct hr_forecast forecast = forecast_before(((struct simulation *)*state)->predictor, job, limits);
    assert_true(forecast.peak_bytes.p90 > 5 * forecast.peak_bytes.p10);
    assert_int_equal(assessment_of(&forecast, &limits).kind, ASSESSMENT_FITS);
}

static void a_killed_run_is_a_lower_bound(void **state) {
    struct scenario scenario = {.phases = PHASES({300, 0.15, 1}), .limits.ceiling_bytes = 100 * MIB};
    for (int i = 0; i < 3; i++)
        assert_between(simulate(*state, scenario).advice.memory_bytes, 150 * MIB, 300 * MIB);
    struct hr_forecast forecast = foresee(*state, (struct hr_job){0});
    assert_between(forecast.peak_bytes.p50, 125 * MIB, 300 * MIB);
    assert_between(hr_forecast_advise(&forecast).memory_bytes, 150 * MIB, 500 * MIB);
    assert_int_equal(verdict_on(*state, "job", scenario.limits), ASSESSMENT_DOOMED);
}

static void a_run_that_failed_at_once_teaches_little(void **state) {
    learn(*state, (struct hr_run){.status = HR_FAILED, 0.01, MIB});
    assert_int_equal(verdict_on(*state, "job", (struct hr_limits){.request_bytes = GIB}), ASSESSMENT_UNKNOWN);
    learn(*state, (struct hr_run){.status = HR_COMPLETED, 600, GIB});
    for (int i = 0; i < 5; i++)
        learn(*state, (struct hr_run){.status = HR_FAILED, 0.01, MIB});
    struct hr_forecast forecast = foresee(*state, (struct hr_job){0});
    assert_int_equal(forecast.similar_runs, 1);
    assert_between(forecast.runtime_sec.p50, 540, 660);
    assert_between(forecast.peak_bytes.p50, 0.9 * GIB, 1.1 * GIB);
}

static void verdicts_rest_on_similar_runs(void **state) {
    for (int i = 0; i < 5; i++)
        learn(*state, (struct hr_run){.status = HR_COMPLETED, 3600 + i, GIB});
    assert_int_equal(verdict_on(*state, "job", (struct hr_limits){.ceiling_bytes = GIB / 2}),
                     ASSESSMENT_DOOMED);
    assert_int_equal(verdict_on(*state, "job", (struct hr_limits){.ceiling_sec = 1800}), ASSESSMENT_DOOMED);
    assert_int_equal(verdict_on(*state, "job", (struct hr_limits){.request_bytes = GIB / 2}),
                     ASSESSMENT_FITS);
    assert_int_equal(verdict_on(*state, "job", (struct hr_limits){.request_bytes = 8 * GIB}),
                     ASSESSMENT_WASTEFUL);
    assert_int_equal(verdict_on(*state, "job", (struct hr_limits){.request_sec = 86400}),
                     ASSESSMENT_WASTEFUL);
    assert_int_equal(verdict_on(*state, "other", (struct hr_limits){.ceiling_bytes = MIB}),
                     ASSESSMENT_UNKNOWN);
}

static void more_cpus_follow_amdahls_law(void **state) {
    /* 100 s of serial work and 900 s of parallel work, seen only on 4 CPUs. */
    for (int i = 0; i < 3; i++)
        learn(*state, (struct hr_run){{.cpus = 4}, HR_COMPLETED, 325, GIB, .cpu_sec = 1000});
    struct hr_forecast seen = foresee(*state, (struct hr_job){.cpus = 4}),
                       many = foresee(*state, (struct hr_job){.cpus = 18});
    assert_between(many.runtime_sec.p50, 140, 160);
    assert_between(many.cpu_cores.p50, 6, 7.3);
    assert_int_equal(many.beyond, HR_BEYOND_CPUS);
    assert_true(many.runtime_sec.p90 / many.runtime_sec.p50 > seen.runtime_sec.p90 / seen.runtime_sec.p50);
    assert_between(foresee(*state, (struct hr_job){.cpus = 1}).runtime_sec.p50, 930, 1070);
}

static void memory_can_grow_with_cpus(void **state) {
    for (uint64_t cpus = 2; cpus <= 16; cpus *= 2)
        learn(*state, (struct hr_run){{.cpus = cpus}, HR_COMPLETED, 100, cpus * GIB});
    assert_between(foresee(*state, (struct hr_job){.cpus = 32}).peak_bytes.p50, 26 * GIB, 36 * GIB);
}

static void node_speed_carries_over_from_other_programs(void **state) {
    const char *const names[] = {"one", "two", "three"};
    for (int i = 0; i < 3; i++) {
        learn(*state, (struct hr_run){{.name = names[i], .node = "fast"}, HR_COMPLETED, 10 * (i + 1)});
        learn(*state, (struct hr_run){{.name = names[i], .node = "slow"}, HR_COMPLETED, 20 * (i + 1)});
    }
    learn(*state, (struct hr_run){{.node = "fast"}, HR_COMPLETED, 500});
    struct hr_forecast forecast = foresee(*state, (struct hr_job){.node = "slow"});
    assert_between(forecast.runtime_sec.p50, 900, 1100);
    assert_int_equal(forecast.beyond, HR_BEYOND_NODE);
    assert_true(forecast.peak_bytes.p90 == 0);
}

static void reading_shows_a_slower_run_early(void **state) {
    struct scenario usual = {.phases = PHASES({50, 0.05, 100}), .read_bytes_per_sec = 10 * MIB};
    for (int i = 0; i < 3; i++)
        simulate(*state, usual);
    struct scenario slow = {
        .phases = PHASES({50, 0.05, 200}), .read_bytes_per_sec = 5 * MIB, .probe_sec = 30};
    assert_between(simulate(*state, slow).probed.runtime_sec.p50, 180, 220);
}

static void a_p90_holds_nine_times_in_ten(void **state) {
    struct simulation *simulation = *state;
    unsigned held = 0;
    for (int i = 0; i < 600; i++) {
        double runtime_sec = 100 * exp(-0.5 * log(1 - random_share(&simulation->seed)));
        struct hr_outlook outlook = {.runtime_p90_sec =
                                         foresee(simulation, (struct hr_job){0}).runtime_sec.p90};
        held += runtime_sec <= outlook.runtime_p90_sec;
        learn(simulation,
              (struct hr_run){.runtime_sec = runtime_sec, .outlooks = &outlook, .outlook_count = 1});
    }
    assert_between(held / 600.0, 0.87, 0.93);
}

/* The same runs, with p90s on record that they either kept within or passed. */
static double risk_after_record(double p90_sec) {
    struct simulation simulation = {hr_predictor_create()};
    for (int i = 0; i < 40; i++)
        learn(&simulation, (struct hr_run){.runtime_sec = 100 + i,
                                           .outlooks = &(struct hr_outlook){.runtime_p90_sec = p90_sec},
                                           .outlook_count = 1});
    struct hr_forecast forecast = forecast_before(simulation.predictor, (struct hr_job){.name = "job"},
                                                  (struct hr_limits){.ceiling_sec = 160});
    hr_predictor_destroy(simulation.predictor);
    return forecast.time_risk.chance;
}

static void a_poor_record_widens_more_than_the_p90(void **state) {
    (void)state;
    assert_between(risk_after_record(50), 3 * risk_after_record(500), 0.5);
}

static void an_open_tracker_notices_new_runs_and_replacements(void **state) {
    struct simulation *simulation = *state;
    struct hr_tracker *tracker = hr_tracker_create(
        simulation->predictor, &(struct hr_job){.id = "own", .name = "job"}, &(struct hr_limits){0});
    struct hr_forecast forecast;
    struct hr_neighbour neighbours[4];
    hr_tracker_observe(tracker, &(struct hr_sample){0.02, MIB, NAN});
    hr_tracker_forecast(tracker, &forecast);
    learn(simulation, (struct hr_run){{.id = "own"}, HR_RUNNING, 0.02, MIB});
    learn(simulation, (struct hr_run){{.id = "sibling"}, HR_RUNNING, 50, GIB});
    hr_tracker_forecast(tracker, &forecast);
    assert_between(forecast.runtime_sec.p50, 50, 200);
    learn(simulation, (struct hr_run){{.id = "sibling"}, HR_COMPLETED, 900, 2 * GIB});
    hr_tracker_forecast(tracker, &forecast);
    assert_int_equal(forecast.similar_runs, 1);
    assert_between(forecast.runtime_sec.p50, 800, 1000);
    assert_int_equal(hr_tracker_neighbours(tracker, neighbours, 4), 1);
    assert_string_equal(neighbours[0].id, "sibling");
    hr_tracker_destroy(tracker);
}

static void a_flood_of_other_runs_does_not_displace_the_similar(void **state) {
    struct simulation *simulation = *state;
    learn(simulation, (struct hr_run){.runtime_sec = 77});
    struct hr_tracker *tracker =
        hr_tracker_create(simulation->predictor, &(struct hr_job){.name = "job"}, &(struct hr_limits){0});
    learn(simulation, (struct hr_run){{.user = "other", .name = "old"}, .runtime_sec = 5});
    for (uint64_t i = 0; i < 3000; i++)
        learn(simulation, (struct hr_run){{.name = "flood", .input_bytes = i}, .runtime_sec = 1});
    hr_tracker_destroy(tracker);
    assert_int_equal(foresee(simulation, (struct hr_job){0}).similar_runs, 1);
    assert_int_equal(foresee(simulation, (struct hr_job){.user = "other", .name = "old"}).similar_runs, 0);
}

static void a_month_of_samples_keeps_its_spike_in_bounded_space(void **state) {
    struct simulation *simulation = *state;
    struct hr_tracker *tracker =
        hr_tracker_create(simulation->predictor, &(struct hr_job){0}, &(struct hr_limits){0});
    struct hr_forecast forecast;
    for (int i = 1; i <= 30 * 8640; i++) {
        double mib = i == 100000 ? 900 : 100 + 20 * random_share(&simulation->seed);
        hr_tracker_observe(tracker, &(struct hr_sample){10.0 * i, mib * MIB, 2});
        hr_tracker_forecast(tracker, &forecast);
    }
    struct hr_run run;
    hr_tracker_run(tracker, &run);
    assert_between(run.curve_count, 64, 96);
    assert_between(run.outlook_count, 6, 12);
    assert_between(run.cpu_sec / run.runtime_sec, 1.999, 2.001);
    size_t spike = 0;
    while (spike < run.curve_count && run.curve[spike].need_bytes != 900 * MIB)
        spike++;
    assert_between(spike, 1, run.curve_count - 1);
    assert_between(run.curve[spike].t_sec - run.curve[spike - 1].t_sec, 10, 1000);
    hr_tracker_destroy(tracker);
}

static void the_profile_follows_the_phases(void **state) {
    struct simulation *simulation = *state;
    for (int i = 0; i < 4; i++)
        simulate(simulation, (struct scenario){.phases = PHASES({100, 1, 59}, {800, 1, 39})});
    struct hr_tracker *tracker =
        hr_tracker_create(simulation->predictor, &(struct hr_job){.name = "job"}, &(struct hr_limits){0});
    struct hr_forecast forecast;
    hr_tracker_forecast(tracker, &forecast);
    struct hr_demand demand = hr_demand_forecast(tracker, &forecast, 0);
    assert_between(demand.bytes[HR_DEMAND_STEPS / 4], 100 * MIB, 130 * MIB);
    assert_between(demand.bytes[3 * HR_DEMAND_STEPS / 4], 790 * MIB, 900 * MIB);
    assert_between(demand.length_sec, 98, 140);
    hr_tracker_destroy(tracker);
}

static double odd_number(unsigned *seed) {
    const double numbers[] = {0, 1e-9, 0.5, 1, 60, 1e6, 1e12, 1e18};
    return numbers[(size_t)(8 * random_share(seed))];
}

static void assert_sound(struct hr_range range) {
    assert_between(range.p10, 0, range.p50 * 1.001);
    assert_between(range.p90, range.p50 * 0.999, 1e40);
}

static void odd_runs_never_give_unsound_answers(void **state) {
    struct simulation *simulation = *state;
    unsigned *seed = &simulation->seed;
    for (int i = 0; i < 1500; i++) {
        struct hr_job job = {.name = i % 3 ? "job" : NULL,
                             .node = i % 5 ? "a" : "b",
                             .cpus = odd_number(seed),
                             .input_bytes = odd_number(seed),
                             .requested_sec = odd_number(seed)};
        struct hr_limits limits = {odd_number(seed), odd_number(seed), odd_number(seed), odd_number(seed)};
        struct hr_tracker *tracker = hr_tracker_create(simulation->predictor, &job, &limits);
        for (int k = 0; k < i % 7; k++) {
            struct hr_forecast forecast;
            struct hr_decision decision;
            hr_tracker_forecast(tracker, &forecast);
            hr_tracker_decide(tracker, &forecast, &(struct hr_pressure){k % 2, 1}, &decision);
            assert_sound(forecast.peak_bytes);
            assert_sound(forecast.runtime_sec);
            assert_sound(forecast.cpu_cores);
            assert_between(forecast.memory_risk.chance + forecast.time_risk.chance, 0, 2);
            assert_true(decision.grant.memory_bytes > 0);
            hr_tracker_observe(tracker,
                               &(struct hr_sample){odd_number(seed), odd_number(seed),
                                                   k == 3 ? NAN : odd_number(seed), odd_number(seed)});
        }
        struct hr_run run;
        hr_tracker_run(tracker, &run);
        run.status = i % 2 ? HR_COMPLETED : (enum hr_status)(7 * random_share(seed));
        assert_int_equal(hr_predictor_learn(simulation->predictor, &run), 0);
        hr_tracker_destroy(tracker);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        simulated_test(nothing_is_said_with_nothing_to_go_on),
        simulated_test(advice_scales_with_the_input),
        simulated_test(other_jobs_do_not_blur_an_extrapolation),
        simulated_test(steady_memory_does_not_scale),
        simulated_test(memory_unrelated_to_size_gives_a_wide_range),
        simulated_test(a_killed_run_is_a_lower_bound),
        simulated_test(a_run_that_failed_at_once_teaches_little),
        simulated_test(verdicts_rest_on_similar_runs),
        simulated_test(more_cpus_follow_amdahls_law),
        simulated_test(memory_can_grow_with_cpus),
        simulated_test(node_speed_carries_over_from_other_programs),
        simulated_test(reading_shows_a_slower_run_early),
        simulated_test(a_p90_holds_nine_times_in_ten),
        cmocka_unit_test(a_poor_record_widens_more_than_the_p90),
        simulated_test(an_open_tracker_notices_new_runs_and_replacements),
        simulated_test(a_flood_of_other_runs_does_not_displace_the_similar),
        simulated_test(a_month_of_samples_keeps_its_spike_in_bounded_space),
        simulated_test(the_profile_follows_the_phases),
        simulated_test(odd_runs_never_give_unsound_answers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
