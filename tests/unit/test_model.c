/* The tables of resources and attributes, series, and runs of several nodes. */
#include "os/cleanup.h"
#include "text/units.h"
#include "unit.h"
#include <errno.h>
#include <headroom/attributes.h>
#include <headroom/requests.h>
#include <math.h>
#include <string.h>

#define assert_near(value, expected) assert_between(value, -1e-6 + (expected), 1e-6 + (expected))

static int create_predictor(void **state) {
    return (*state = hr_predictor_create()) ? 0 : -1;
}

static int destroy_predictor(void **state) {
    hr_predictor_destroy(*state);
    return 0;
}

static void every_resource_has_a_place_of_its_own(void **state) {
    (void)state;
    struct hr_limits limits = {0};
    struct hr_grant grant = {0};
    struct hr_request request = {0};
    struct hr_forecast forecast = {0};
    for (enum hr_resource resource = 0; resource < HR_RESOURCE_COUNT; resource++) {
        hr_limits_set_request(&limits, resource, 10 + resource);
        hr_limits_set_ceiling(&limits, resource, 30 + resource);
        hr_grant_set(&grant, resource, 50 + resource);
        hr_request_set(&request, resource, 70 + resource);
        hr_forecast_set(&forecast, resource, (struct hr_range){.p50 = 90 + resource},
                        (struct hr_risk){1, resource});
    }
    for (enum hr_resource resource = 0, parsed; resource < HR_RESOURCE_COUNT; resource++) {
        assert_true(hr_resource_parse(hr_resource_describe(resource)->name, &parsed) && parsed == resource);
        assert_near(hr_limits_request(&limits, resource), 10 + resource);
        assert_near(hr_limits_ceiling(&limits, resource), 30 + resource);
        assert_near(hr_grant_get(&grant, resource), 50 + resource);
        assert_near(hr_request_get(&request, resource), 70 + resource);
        assert_near(hr_forecast_range(&forecast, resource).p50, 90 + resource);
        assert_near(hr_forecast_risk(&forecast, resource).at_sec, resource == HR_CPU ? 0 : resource);
    }
    assert_true(limits.ceiling_bytes == 30 && limits.request_sec == 11 && grant.cpus == 52);
    assert_null(hr_resource_describe(HR_RESOURCE_COUNT));
}

static void attributes_are_set_listed_and_copied_by_key(void **state) {
    (void)state;
    struct hr_attribute extra[HR_ATTRIBUTE_COUNT], found;
    struct hr_job job = {.extra = extra, .extra_capacity = HR_ATTRIBUTE_COUNT};
    char text[] = "text", storage[2048];
    for (enum hr_attribute_index index = 0; index < HR_ATTRIBUTE_COUNT; index++) {
        const struct hr_attribute_row *row = hr_attribute_describe(index);
        struct hr_attribute value = {row->key, row->unit == HR_UNIT_TEXT ? text : NULL, index};
        assert_false(hr_job_get(&job, row->key, &found));
        assert_int_equal(hr_job_set(&job, &value), 0);
    }
    assert_true(job.queue == text && job.has_submit && job.input_bytes == HR_ATTR_INPUT &&
                job.cpus == HR_ATTR_CPUS);
    assert_int_equal(hr_job_set(&job, &(struct hr_attribute){"--n", NULL, 1}), 0);
    assert_int_equal(hr_job_set(&job, &(struct hr_attribute){"--n", NULL, 6000}), 0);
    assert_int_equal(hr_job_set(&job, &(struct hr_attribute){"cpus", "many"}), -EINVAL);
    size_t size = hr_job_copy_strings(&job, NULL), count = 0;
    assert_int_equal(hr_job_copy_strings(&job, storage + 1), size);
    memset(extra, 0, sizeof extra);
    text[0] = '\0';
    for (size_t cursor = 0; hr_job_next(&job, &cursor, &found); count++)
        assert_true(!found.text || strcmp(found.text, "text") == 0);
    assert_int_equal(count, HR_ATTRIBUTE_COUNT + 1);
    assert_true(hr_job_get(&job, "--n", &found) && found.number == 6000);
    assert_int_equal(hr_job_set(&job, &(struct hr_attribute){"--m", NULL, 1}), -ENOSPC);
}

static void learn_processes(struct hr_predictor *predictor, const char *name, double peak) {
    for (int i = 0; i < 6; i++) {
        struct hr_series series = {HR_PROCESSES, 0, &(struct hr_point){100, peak + i % 3}, 1};
        struct hr_run run = {{.name = name}, HR_COMPLETED,      100,
                             64 * MIB,       .series = &series, .series_count = 1};
        assert_int_equal(hr_predictor_learn(predictor, &run), 0);
    }
}

struct followed {
    struct hr_forecast first, last;
    struct hr_change warning;
    double warned_sec; /* -1 for never */
    struct hr_request advice;
};

/* A job whose processes grow from `start`, as far as the ceiling lets them. */
static struct followed follow(struct hr_predictor *predictor, double ceiling, double start, double per_sec,
                              int seconds) {
    struct hr_limits limits = {0};
    hr_limits_set_ceiling(&limits, HR_PROCESSES, ceiling);
    struct hr_tracker *tracker = hr_tracker_create(predictor, &(struct hr_job){.name = "make"}, &limits);
    struct followed followed = {.warned_sec = -1};
    struct hr_decision decision;
    hr_tracker_forecast(tracker, &followed.first);
    for (int second = 0; second <= seconds; second++) {
        if (second > 0) {
            hr_tracker_observe(tracker, &(struct hr_sample){second, 64 * MIB, 1});
            hr_tracker_observe_use(tracker, HR_PROCESSES, 0, fmin(floor(start + per_sec * second), ceiling));
        }
        hr_tracker_forecast(tracker, &followed.last);
        hr_tracker_decide(tracker, &followed.last, NULL, &decision);
        for (size_t i = 0; i < decision.change_count && followed.warned_sec < 0; i++) {
            followed.warning = decision.changes[i];
            followed.warned_sec = followed.warning.action == HR_WARN ? second : -1;
        }
    }
    struct hr_run run;
    hr_tracker_run(tracker, &run);
    run.status = HR_COMPLETED;
    followed.advice = hr_tracker_recommend(tracker, &run);
    hr_tracker_destroy(tracker);
    return followed;
}

static void a_further_resource_is_forecast_from_similar_runs(void **state) {
    learn_processes(*state, "make", 200);
    learn_processes(*state, "java", 5000);
    struct followed tight = follow(*state, 100, 10, 0, 5), roomy = follow(*state, 400, 0, 2, 100);
    assert_between(hr_forecast_range(&tight.first, HR_PROCESSES).p50, 198, 204);
    assert_between(hr_forecast_risk(&tight.first, HR_PROCESSES).chance, 0.95, 1);
    assert_true(tight.warned_sec == 0 && tight.warning.resource == HR_PROCESSES &&
                tight.warning.cause == HR_CAUSE_NEIGHBOURS);
    assert_between(tight.warning.to, 202, 260);
    struct hr_request request = hr_forecast_advise(&tight.first);
    assert_between(hr_request_get(&request, HR_PROCESSES), 202, 260);
    assert_near(roomy.warned_sec, -1);
    assert_between(hr_request_get(&roomy.advice, HR_PROCESSES), 202, 260);
}

static void unrelated_runs_say_nothing_of_a_further_resource(void **state) {
    learn_processes(*state, "java", 5000);
    struct followed steady = follow(*state, 100, 30, 0, 60);
    assert_near(hr_forecast_range(&steady.first, HR_PROCESSES).p90, 0);
    assert_between(hr_forecast_range(&steady.last, HR_PROCESSES).p90, 30, 40);
    assert_near(steady.warned_sec, -1);
}

static void a_leak_of_a_further_resource_is_warned_of_on_its_first_run(void **state) {
    struct followed leak = follow(*state, 500, 4, 2, 300);
    assert_between(leak.warned_sec, 10, 124);
    assert_int_equal(leak.warning.cause, HR_CAUSE_TREND);
    assert_between(leak.warning.at_sec, 235, 260);
    assert_near(hr_forecast_risk(&leak.last, HR_PROCESSES).chance, 1);
    assert_between(hr_request_get(&leak.advice, HR_PROCESSES), 1000, 1001);
}

static void series_stay_bounded_and_keep_their_peaks(void **state) {
    struct hr_tracker *tracker = hr_tracker_create(*state, &(struct hr_job){0}, &(struct hr_limits){0});
    for (int second = 1; second <= 5000; second++) {
        hr_tracker_observe(tracker, &(struct hr_sample){second, MIB, 1});
        for (uint32_t device = 0; device <= HR_MAX_SERIES; device++)
            assert_int_equal(hr_tracker_observe_use(tracker, HR_PROCESSES, device,
                                                    second == 777 ? 50 + device : (double)(second % 7)),
                             device < HR_MAX_SERIES ? 0 : -ENOSPC);
    }
    assert_int_equal(hr_tracker_observe_use(tracker, HR_PROCESSES, 0, NAN), -EINVAL);
    assert_int_equal(hr_tracker_observe_use(tracker, HR_RESOURCE_COUNT, 0, 1), -EINVAL);
    struct hr_run run;
    hr_tracker_run(tracker, &run);
    assert_int_equal(run.series_count, HR_MAX_SERIES);
    assert_between(run.series[3].count, 16, HR_MAX_POINTS);
    assert_near(hr_series_peak(&run.series[3]), 53);
    assert_near(hr_run_use(&run, HR_PROCESSES), 49 + HR_MAX_SERIES);
    hr_tracker_destroy(tracker);
}

enum { NODES = 1000, SAMPLES = 50 };

struct cluster_job {
    struct hr_run nodes[NODES];
    struct hr_sample curves[NODES][SAMPLES];
    struct hr_series series[NODES];
    struct hr_point points[NODES][SAMPLES];
};

/* Node 600 needs the most memory, node 999 runs longest, and node 5 has the most processes. */
static struct cluster_job *cluster_job_create(void) {
    struct cluster_job *job = calloc(1, sizeof *job);
    for (size_t node = 0; node < NODES; node++) {
        uint64_t peak = (node == 600 ? 5000 : 1000 + node) * MIB;
        double runtime_sec = 100 + (double)node / 1000;
        for (size_t i = 0; i < SAMPLES; i++) {
            double t_sec = runtime_sec * (double)(i + 1) / SAMPLES;
            job->curves[node][i] = (struct hr_sample){t_sec, peak / SAMPLES * (i + 1), 2};
            job->points[node][i] = (struct hr_point){t_sec, node == 5 && i == 9 ? 90 : 8};
        }
        job->series[node] = (struct hr_series){HR_PROCESSES, 0, job->points[node], SAMPLES};
        job->nodes[node] = (struct hr_run){{.name = "mpi"},
                                           HR_COMPLETED,
                                           runtime_sec,
                                           peak,
                                           200,
                                           job->curves[node],
                                           SAMPLES,
                                           .series = &job->series[node],
                                           .series_count = 1,
                                           .host = node == 600 ? "full" : "other"};
    }
    return job;
}

static void a_thousand_nodes_merge_into_one_bounded_run(void **state) {
    (void)state;
    AUTO_FREE struct cluster_job *job = cluster_job_create();
    AUTO_FREE struct hr_run *run = hr_run_merge(job->nodes, NODES, NODES);
    assert_true(run->status == HR_COMPLETED && run->peak_bytes == 5000 * MIB && run->missing_count == 0);
    assert_string_equal(run->host, "full");
    assert_near(run->runtime_sec, 100.999);
    assert_near(run->cpu_sec, 200 * NODES);
    assert_near(run->curve[10].cpu_cores, 2 * NODES);
    assert_near(hr_run_use(run, HR_PROCESSES), 90);
    assert_true(run->series_count == 1 && run->series[0].count <= HR_MAX_POINTS &&
                run->part_count == HR_MAX_PARTS);
    assert_near(run->parts[0].use[HR_MEMORY], 5000 * MIB);
    assert_near(run->parts[HR_MAX_PARTS - 1].use[HR_MEMORY], 1000 * MIB);
    job->nodes[3].status = HR_FAILED;
    job->nodes[7].status = HR_OOM;
    AUTO_FREE struct hr_run *killed = hr_run_merge(job->nodes, NODES, NODES);
    assert_true(killed->status == HR_OOM && killed->parts[0].status == HR_OOM &&
                killed->peak_bytes == 5000 * MIB);
}

static void a_run_with_a_missing_node_is_a_lower_bound_and_gets_no_advice(void **state) {
    AUTO_FREE struct cluster_job *job = cluster_job_create();
    AUTO_FREE struct hr_run *run = hr_run_merge(job->nodes, 3, 4);
    assert_true(run->node_count == 4 && run->missing_count == 1);
    assert_int_equal(hr_predictor_learn(*state, run), 0);
    struct hr_tracker *tracker = hr_tracker_create(*state, &run->job, &(struct hr_limits){0});
    struct hr_forecast forecast;
    hr_tracker_forecast(tracker, &forecast);
    assert_true(forecast.completed_runs == 0 && forecast.peak_bytes.p50 > run->peak_bytes);
    assert_int_equal(hr_tracker_recommend(tracker, run).memory_bytes, 0);
    hr_tracker_destroy(tracker);
}

int main(void) {
#define WITH_PREDICTOR(test) cmocka_unit_test_setup_teardown(test, create_predictor, destroy_predictor)
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_resource_has_a_place_of_its_own),
        cmocka_unit_test(attributes_are_set_listed_and_copied_by_key),
        WITH_PREDICTOR(a_further_resource_is_forecast_from_similar_runs),
        WITH_PREDICTOR(unrelated_runs_say_nothing_of_a_further_resource),
        WITH_PREDICTOR(a_leak_of_a_further_resource_is_warned_of_on_its_first_run),
        WITH_PREDICTOR(series_stay_bounded_and_keep_their_peaks),
        cmocka_unit_test(a_thousand_nodes_merge_into_one_bounded_run),
        WITH_PREDICTOR(a_run_with_a_missing_node_is_a_lower_bound_and_gets_no_advice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
