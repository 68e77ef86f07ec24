/* What holds of tries, bookings and quantiles, whatever the history and the terms. */
#include "dice.h"
#include "unit.h"
#include <headroom/attributes.h>
#include <headroom/booking.h>
#include <math.h>
#include <stdio.h>

static double spread(uint64_t *seed, double log_width) {
    return exp(dice_roll(seed, -log_width, log_width));
}

static struct hr_predictor *random_history(uint64_t *seed, const struct hr_job *job, double bytes,
                                           double seconds) {
    struct hr_predictor *predictor = hr_predictor_create();
    double scatter = pow(dice_roll(seed, 0, 1.5), 3), unfinished = dice_roll(seed, -0.5, 0.7);
    for (int left = (int)dice_roll(seed, 0, 30); left > 0; left--) {
        char id[16];
        snprintf(id, sizeof id, "%d", left);
        struct hr_run run = {
            *job, dice_roll(seed, 0, 1) < unfinished ? (int)dice_roll(seed, 1, 7) : HR_COMPLETED,
            floor(seconds * spread(seed, scatter)), (uint64_t)(bytes * spread(seed, scatter))};
        run.job.id = id;
        run.job.start_sec -= 2 * left * seconds;
        run.job.requested_bytes = 2 * run.peak_bytes;
        run.job.requested_sec = 2 * run.runtime_sec;
        assert_int_equal(hr_predictor_learn(predictor, &run), 0);
    }
    return predictor;
}

static void check(const struct hr_tries *tries, const struct hr_terms *terms) {
    assert_int_equal(tries->count > 0,
                     tries->reason >= HR_TRIES_LOWERED && tries->reason != HR_TRIES_NEW_REQUEST);
    assert_between(tries->risk, 0, 1);
    assert_true(isfinite(tries->expected));
    assert_true(tries->reason != HR_TRIES_LOWERED || (terms->can_retry && tries->runs >= 3));
    for (size_t i = 0; i < tries->count; i++) {
        double amount = tries->amounts[i];
        assert_true(isfinite(amount) && amount > (i ? tries->amounts[i - 1] : 0));
        assert_true(fmod(amount, terms->step) == 0 || amount == terms->most);
        assert_true(tries->reason == HR_TRIES_LOWERED ? amount < terms->owner : amount > terms->owner);
        assert_true(tries->reason == HR_TRIES_LOWERED || terms->most == 0 || amount <= terms->most);
    }
}

static void check_booking(double amount, const struct hr_terms *terms) {
    assert_true(amount == 0 ||
                (amount >= terms->step && amount < terms->owner && fmod(amount, terms->step) == 0));
}

static void check_quantiles(struct hr_tracker *tracker, enum hr_resource resource) {
    struct hr_forecast forecast;
    hr_tracker_forecast(tracker, &forecast);
    struct hr_range range = hr_forecast_range(&forecast, resource);
    assert_between(hr_tracker_quantile(tracker, resource, 0.9), range.p90, range.p90);
    assert_between(hr_tracker_quantile(tracker, resource, 0.7), 0.999 * range.p50, 1.001 * range.p90);
    assert_true(hr_tracker_quantile(tracker, resource, 1) == 0);
}

static void tries_rise_and_keep_to_their_terms(void **state) {
    (void)state;
    uint64_t seed = 1;
    size_t seen[HR_TRIES_NEW_REQUEST + 1] = {0};
    for (int round = 0; round < 1500; round++) {
        const double usual[] = {[HR_MEMORY] = 1e9 * spread(&seed, 9), [HR_TIME] = 300 * spread(&seed, 7)};
        struct hr_job job = {.user = "ann", "solve", .start_sec = 1e9};
        struct hr_predictor *predictor = random_history(&seed, &job, usual[HR_MEMORY], usual[HR_TIME]);
        job.requested_bytes = round % 8 ? (uint64_t)(2 * usual[HR_MEMORY] * spread(&seed, 3)) : 0;
        job.requested_sec = round % 9 ? 2 * usual[HR_TIME] * spread(&seed, 3) : 0;
        struct hr_tracker *tracker = hr_tracker_create(predictor, &job, &(struct hr_limits){0});
        struct hr_request owner = hr_job_owner_request(&job);
        for (enum hr_resource resource = 0; resource < HR_SIZED_RESOURCES; resource++) {
            struct hr_terms terms = {hr_request_get(&owner, resource),
                                     round % 3 ? 0 : usual[resource] * spread(&seed, 1),
                                     resource == HR_TIME ? 60 : 0x1p20, round % 5 > 0};
            struct hr_tries tries = hr_tracker_tries(tracker, resource, &terms);
            check(&tries, &terms);
            seen[tries.reason]++;
            check_booking(hr_tracker_booking(tracker, resource, &terms), &terms);
            check_quantiles(tracker, resource);
        }
        assert_int_equal(hr_tracker_tries(tracker, HR_CPU, &(struct hr_terms){64, .can_retry = true}).count,
                         0);
        hr_tracker_destroy(tracker);
        hr_predictor_destroy(predictor);
    }
    for (enum hr_tries_reason reason = 0; reason <= HR_TRIES_NEW_REQUEST; reason++)
        assert_between(seen[reason], 10, 3000);
}

static struct hr_run array_task(const char *id, struct hr_attribute *index, struct hr_sample curve[6],
                                uint64_t mib) {
    for (int i = 0; i < 6; i++)
        curve[i] = (struct hr_sample){i + 1, mib << 20, 1};
    return (struct hr_run){{id, "ann", "fit", .cpus = 1, .requested_bytes = 500 << 20, .extra = index, 1, 1},
                           HR_COMPLETED,
                           6.5,
                           mib << 20,
                           .curve = curve,
                           .curve_count = 6};
}

static void one_large_sibling_keeps_the_advice_near_what_was_seen(void **state) {
    (void)state;
    for (int variant = 0; variant < 16; variant++) {
        struct hr_predictor *predictor = hr_predictor_create();
        struct hr_sample curve[6];
        struct hr_attribute index = {"array index"};
        for (int task = 0; task < 8; task++) {
            bool is_large = task == variant / 2;
            index.number = 9 + task;
            struct hr_run run =
                array_task((char[]){(char)('a' + task), 0}, &index, curve, is_large ? 124 : 18 + task % 2);
            run.status = is_large && variant % 2 ? HR_RUNNING : HR_COMPLETED;
            assert_int_equal(hr_predictor_learn(predictor, &run), 0);
        }
        index.number = 17;
        struct hr_run ended = array_task("own", &index, curve, 19);
        struct hr_tracker *tracker = hr_tracker_create(predictor, &ended.job, &(struct hr_limits){0});
        for (int i = 0; i < 6; i++)
            hr_tracker_observe(tracker, &curve[i]);
        assert_between(hr_tracker_recommend(tracker, &ended).memory_bytes, 20 << 20, 260 << 20);
        hr_tracker_destroy(tracker);
        hr_predictor_destroy(predictor);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_large_sibling_keeps_the_advice_near_what_was_seen),
        cmocka_unit_test(tries_rise_and_keep_to_their_terms)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
