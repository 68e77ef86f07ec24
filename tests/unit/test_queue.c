#include "dice.h"
#include "os/cleanup.h"
#include "text/units.h"
#include "unit.h"
#include <headroom/queue.h>
#include <math.h>

#define MAX_TASKS 20000
#define BUDGET ((struct hr_amount){16.0 * GIB, 8})

/* Tasks that use just what they ask for, on a clock that ticks once a second. */
struct world {
    struct hr_predictor *predictor;
    struct hr_queue *queue;
    struct play {
        struct hr_task task;
        double length_sec, started_at;
        unsigned starts;
    } plays[MAX_TASKS];
    size_t count, running[256], running_count;
    double now;
};

static struct world *world_create(struct hr_queue_settings settings) {
    struct world *world = calloc(1, sizeof *world);
    world->predictor = hr_predictor_create();
    world->queue = hr_queue_create(world->predictor, &settings);
    return world;
}

static void world_destroy(struct world **world) {
    hr_queue_destroy((*world)->queue);
    hr_predictor_destroy((*world)->predictor);
    free(*world);
}

static struct play *add(struct world *world, double gib, double cpus, double asked_sec, double length_sec) {
    struct hr_limits limits = {(uint64_t)(gib * GIB), .request_sec = asked_sec, .request_cpus = cpus};
    world->plays[world->count] = (struct play){{{.name = "task"}, limits}, length_sec};
    assert_int_equal(hr_queue_add(world->queue, &world->plays[world->count].task, world->count), 0);
    return &world->plays[world->count++];
}

static void tick(struct world *world) {
    struct hr_amount used = {0};
    world->now++;
    for (size_t i = world->running_count; i-- > 0;) {
        const struct play *play = &world->plays[world->running[i]];
        if (world->now >= play->started_at + play->length_sec) {
            hr_queue_finish(world->queue, world->running[i], NULL);
            world->running[i] = world->running[--world->running_count];
        }
    }
    size_t before = world->running_count;
    world->running_count +=
        (size_t)hr_queue_dispatch(world->queue, world->now, NULL, 0, world->running + before, 64);
    for (size_t i = 0; i < world->running_count; i++) {
        struct play *play = &world->plays[world->running[i]];
        play->starts += i >= before;
        play->started_at = i >= before ? world->now : play->started_at;
        used = (struct hr_amount){used.bytes + (double)play->task.limits.request_bytes,
                                  used.cpus + play->task.limits.request_cpus};
    }
    assert_true(used.bytes <= BUDGET.bytes && used.cpus <= BUDGET.cpus);
}

static void drain(struct world *world) {
    do
        tick(world);
    while (world->running_count > 0);
}

static void every_task_runs_exactly_once_within_the_budget(void **state) {
    (void)state;
    for (uint64_t trial = 0, seed = 5; trial < 20; trial++) {
        CLEANUP(world_destroy) struct world *world = world_create((struct hr_queue_settings){BUDGET});
        for (size_t i = 0; i < 150; i++) {
            double asked_sec = 5 * floor(dice_roll(&seed, 0, 4));
            add(world, floor(exp(dice_roll(&seed, 0, 2.8))), floor(exp(dice_roll(&seed, 0, 2.1))), asked_sec,
                dice_roll(&seed, 1, 20));
            if (dice_roll(&seed, 0, 1) < 0.2)
                tick(world);
        }
        drain(world);
        for (size_t i = 0; i < world->count; i++)
            assert_int_equal(world->plays[i].starts, 1);
    }
}

/* The small ones run for up to five times as long as they say, so reservations alone would not do. */
static void a_wide_task_starts_under_an_endless_stream_of_small_ones(void **state) {
    (void)state;
    for (uint64_t trial = 0, seed = 9; trial < 40; trial++) {
        CLEANUP(world_destroy) struct world *world = world_create((struct hr_queue_settings){BUDGET});
        const struct play *wide = NULL;
        while (!wide || !wide->starts) {
            while (hr_queue_status(world->queue).waiting < 6)
                add(world, 1, 1, trial % 4 ? 4 : 0, dice_roll(&seed, 1, 20));
            if (world->now == 50)
                wide = trial % 2 ? add(world, 1, 8, 10, 10) : add(world, 16, 1, 10, 10);
            tick(world);
            assert_between(world->now, 0, 50 + 4 * 20);
        }
    }
}

static void it_starts_with_one_and_doubles(void **state) {
    (void)state;
    CLEANUP(world_destroy) struct world *world = world_create((struct hr_queue_settings){BUDGET});
    for (size_t i = 0; i < 20; i++)
        add(world, 1, 1, 0, 1000);
    tick(world);
    tick(world);
    assert_int_equal(world->running_count, 1);
    hr_queue_report(world->queue, 0,
                    &(struct hr_member){.state = HR_MEMBER_RUNNING,
                                        .steady_sec = 1,
                                        .demand = hr_demand_flat((struct hr_amount){GIB, 1}, INFINITY)});
    for (size_t expected = 2; expected <= 16; expected *= 2) {
        tick(world);
        assert_int_equal(world->running_count, expected > 8 ? 8 : expected);
    }
}

static void the_longest_go_first_unless_one_runs_at_a_time(void **state) {
    (void)state;
    for (size_t jobs = 0; jobs <= 1; jobs++) {
        CLEANUP(world_destroy) struct world *world = world_create((struct hr_queue_settings){BUDGET, jobs});
        const struct play *first = add(world, 1, 8, 5, 5), *longer = add(world, 1, 8, 50, 50),
                          *last = add(world, 1, 8, 5, 5);
        drain(world);
        assert_int_equal(first->started_at < longer->started_at, jobs);
        assert_true(longer->started_at < last->started_at);
    }
}

static void no_task_starts_that_would_miss_the_deadline(void **state) {
    (void)state;
    CLEANUP(world_destroy) struct world *world = world_create((struct hr_queue_settings){BUDGET, 0, 100});
    add(world, 1, 8, 60, 60);
    const struct play *second = add(world, 1, 8, 60, 60), *brief = add(world, 1, 8, 20, 20);
    drain(world);
    assert_int_equal(second->starts, 0);
    assert_int_equal(brief->starts, 1);
    assert_int_equal(hr_queue_status(world->queue).wait.cause, HR_WAIT_DEADLINE);
}

static void retries_double_up_to_the_budget(void **state) {
    (void)state;
    struct hr_task task = {0};
    assert_true(hr_task_enlarge(&task, 3.0 * GIB, 8.0 * GIB));
    assert_int_equal(task.limits.request_bytes, 6 * GIB);
    assert_true(hr_task_enlarge(&task, 6.5 * GIB, 8.0 * GIB));
    assert_int_equal(task.limits.request_bytes, 8 * GIB);
    assert_false(hr_task_enlarge(&task, 7.0 * GIB, 8.0 * GIB));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_task_runs_exactly_once_within_the_budget),
        cmocka_unit_test(a_wide_task_starts_under_an_endless_stream_of_small_ones),
        cmocka_unit_test(it_starts_with_one_and_doubles),
        cmocka_unit_test(the_longest_go_first_unless_one_runs_at_a_time),
        cmocka_unit_test(no_task_starts_that_would_miss_the_deadline),
        cmocka_unit_test(retries_double_up_to_the_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
