/* Stalls and bounds on reuse, for jobs and kernels that the other tests do not have. */
#include "unit.h"

#include "job/probe/reuse.h"

struct refaulting {
    double bytes_per_sec, cache_growth; /* the second as a share of the first */
    bool counts_refaults;
};

/* The time at which a job with 60 MiB of cache is found to stall, or 0 if it is not within 20 s. */
static double stalls_at_sec(struct reuse reuse, struct refaulting job) {
    struct stall stall = {0};
    uint64_t first_bytes = reuse.most_io.disk_bytes;
    for (int tenth = 1; tenth <= 200; tenth++) {
        double t_sec = tenth / 10.0, bytes = job.bytes_per_sec * t_sec;
        reuse.most_io.disk_bytes = reuse.most_io.disk_read_bytes = first_bytes + (uint64_t)bytes;
        struct stall_sample now = {t_sec, t_sec / 2, (uint64_t)(60 * MIB + job.cache_growth * bytes),
                                   job.counts_refaults, job.counts_refaults ? (uint64_t)bytes : 0};
        if (stall_follow(&stall, now, &reuse))
            return t_sec;
    }
    return 0;
}

static void only_refaults_of_reused_files_at_a_limit_are_a_stall(void **state) {
    (void)state;
    struct used_file table = {1, 150 * MIB, .is_reread = true}, stream = {1, GIB, .is_streamed = true};
    struct reuse looks_up = {.files = {&table, 1}, .most_io.disk_bytes = 150 * MIB};
    assert_between(stalls_at_sec(looks_up, (struct refaulting){40 * MIB, 0, true}), 0.75, 1.5);
    assert_between(stalls_at_sec(looks_up, (struct refaulting){40 * MIB, 0, false}), 0.75, 1.5);
    assert_between(stalls_at_sec(looks_up, (struct refaulting){MIB, 0, true}), 0, 0);
    assert_between(stalls_at_sec(looks_up, (struct refaulting){8 * MIB, 1, true}), 0, 0);
    struct reuse streams = {.files = {&stream, 1}};
    assert_between(stalls_at_sec(streams, (struct refaulting){50 * MIB, 0, true}), 0, 0);
}

static void with_no_file_to_point_at_a_stall_takes_several_passes(void **state) {
    (void)state;
    struct reuse read_afresh = {.most_io.disk_bytes = 100 * MIB};
    assert_between(stalls_at_sec(read_afresh, (struct refaulting){100 * MIB, 0, true}), 4, 5);
    assert_between(stalls_at_sec(read_afresh, (struct refaulting){100 * MIB, 0, false}), 0, 0);
    assert_between(stalls_at_sec((struct reuse){0}, (struct refaulting){100 * MIB, 0, true}), 0, 0);
}

static void a_step_that_no_look_saw_leaves_a_bound(void **state) {
    (void)state;
    struct reuse warm = {.input_bytes = 150 * MIB, .most_io.read_calls = 9},
                 cold = {.cache_bytes = 150 * MIB, .most_io.read_calls = 9};
    assert_true(!reuse_figure(&warm, 0).is_measured && reuse_figure(&warm, 0).bytes == 150 * MIB);
    assert_true(!reuse_figure(&cold, 0).is_measured && reuse_figure(&cold, 0).bytes == 150 * MIB);
    warm.sees_every_end = true;
    assert_true(reuse_figure(&warm, 0).is_measured && reuse_figure(&warm, 0).bytes == 0);
    assert_true(!reuse_figure(&warm, 90 * MIB).is_measured &&
                reuse_figure(&warm, 90 * MIB).bytes == 90 * MIB);
    assert_false(reuse_figure(&(struct reuse){0}, 0).is_measured);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_refaults_of_reused_files_at_a_limit_are_a_stall),
        cmocka_unit_test(with_no_file_to_point_at_a_stall_takes_several_passes),
        cmocka_unit_test(a_step_that_no_look_saw_leaves_a_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
