#include "dice.h"
#include "os/cleanup.h"
#include "text/units.h"
#include "unit.h"
#include <headroom/packing.h>
#include <math.h>

static void ramp_up_matches_ducc(void **state) {
    (void)state;
    static const struct {
        size_t workers, threads, items;
        double item_sec, start_up_sec, epoch_sec;
        size_t most, expected;
    } rows[] = {
        {16, 8, 5043, 6.7486014, 143.171, 80, 20, 16},
        {16, 8, 6645, 6.7486014, 143.171, 80, 20, 17},
        {16, 8, 6646, 6.7486014, 143.171, 80, 20, 18},
        {16, 8, 20000, 6.7486014, 143.171, 80, 20, 20},
        {2, 4, 1000, 10, 20, 10, 50, 4},
        {2, 4, 9, 0, 20, 10, 50, 3},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct hr_ramp ramp = {rows[i].workers,
                               rows[i].most,
                               rows[i].threads,
                               rows[i].items,
                               rows[i].item_sec,
                               rows[i].start_up_sec + rows[i].epoch_sec + 120,
                               true};
        assert_int_equal(hr_ramp_workers(&ramp), rows[i].expected);
    }
    assert_int_equal(hr_ramp_workers(&(struct hr_ramp){1, 50, 1, 1000}), 1);
}

static void blocks_match_swift(void **state) {
    (void)state;
    static const double task_sec[] = {10, 100, 600, 3600, 10000}, block_sec[] = {99, 914, 3563, 4485, 10004};
    for (size_t i = 0; i < COUNT_OF(task_sec); i++)
        assert_int_equal(hr_block_sec((struct hr_overallocation){10, 1, 0.001}, task_sec[i]), block_sec[i]);
}

static void longer_tasks_get_longer_blocks(void **state) {
    (void)state;
    for (int sec = 1; sec < 50000; sec++) {
        assert_true(hr_block_sec(HR_OVERALLOCATION, sec + 1) > hr_block_sec(HR_OVERALLOCATION, sec));
        assert_true(hr_block_sec(HR_OVERALLOCATION, sec) > sec);
    }
}

static void a_wide_task_starts_beside_eight_narrow_ones(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (size_t trial = 0; trial < 90; trial++) {
        struct hr_piece pieces[9];
        struct hr_block blocks[9];
        size_t count;
        for (size_t i = 0; i < 9; i++)
            pieces[i] = (struct hr_piece){{GIB, i == trial % 9 ? 8 : 1},
                                          trial < 9 ? 600 : dice_roll(&seed, 10, 3000)};
        assert_int_equal(hr_plan(&(struct hr_cluster){{64 * GIB, 8}, 3600, 2}, pieces, 9, blocks, &count), 0);
        assert_int_equal(count, 2);
        for (size_t i = 0; i < 9; i++)
            assert_between(pieces[i].start_sec, 0, 0);
    }
}

static void assert_within_node(const struct hr_cluster *cluster, const struct hr_piece *pieces, size_t count,
                               const struct hr_piece *starting) {
    struct hr_amount used = {0};
    for (const struct hr_piece *other = pieces; other < pieces + count; other++)
        if (other->block == starting->block && other->start_sec <= starting->start_sec &&
            other->start_sec + other->length_sec > starting->start_sec)
            used = (struct hr_amount){used.bytes + other->amount.bytes, used.cpus + other->amount.cpus};
    assert_between(used.bytes, 0, cluster->node.bytes);
    assert_between(used.cpus, 0, cluster->node.cpus);
}

static size_t assert_sound_plan(const struct hr_cluster *cluster, struct hr_piece *pieces, size_t count) {
    struct hr_block blocks[400];
    size_t block_count, placed = 0, listed = 0;
    assert_int_equal(hr_plan(cluster, pieces, count, blocks, &block_count), 0);
    for (const struct hr_piece *piece = pieces; piece < pieces + count; piece++) {
        assert_int_equal(piece->block == HR_NO_BLOCK, hr_piece_misfit(piece, cluster) != HR_FITS);
        if (piece->block == HR_NO_BLOCK)
            continue;
        placed++;
        assert_between(blocks[piece->block].length_sec + 1e-6,
                       piece->start_sec + piece->length_sec + HR_BLOCK_OVERHEAD_SEC,
                       cluster->limit_sec + 1e-6);
        assert_within_node(cluster, pieces, count, piece);
    }
    for (size_t i = 0; i < block_count; i++)
        listed += blocks[i].pieces;
    assert_int_equal(listed, placed);
    return placed;
}

static void long_tasks_behind_short_ones_all_fit_a_one_hour_queue(void **state) {
    (void)state;
    struct hr_piece pieces[400];
    for (size_t i = 0; i < 400; i++)
        pieces[i] = (struct hr_piece){{GIB, 1}, i < 300 ? 10 : 3000};
    assert_int_equal(assert_sound_plan(&(struct hr_cluster){{64 * GIB, 8}, 3600, 1}, pieces, 400), 400);
}

static void random_plans_place_all_that_fits_and_overfill_nothing(void **state) {
    (void)state;
    for (uint64_t trial = 0, seed = 7; trial < 60; trial++) {
        struct hr_piece pieces[300];
        for (size_t i = 0; i < COUNT_OF(pieces); i++)
            pieces[i] = (struct hr_piece){
                {floor(exp(dice_roll(&seed, 17, 24))), floor(exp(dice_roll(&seed, 0, 2.4)))},
                exp(dice_roll(&seed, 0, 8.5))};
        struct hr_cluster cluster = {{16 * GIB, 8}, trial % 2 ? 3600 : INFINITY, 1 + trial % 5};
        assert_between(assert_sound_plan(&cluster, pieces, COUNT_OF(pieces)), 150, 299);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ramp_up_matches_ducc),
        cmocka_unit_test(blocks_match_swift),
        cmocka_unit_test(longer_tasks_get_longer_blocks),
        cmocka_unit_test(a_wide_task_starts_beside_eight_narrow_ones),
        cmocka_unit_test(long_tasks_behind_short_ones_all_fit_a_one_hour_queue),
        cmocka_unit_test(random_plans_place_all_that_fits_and_overfill_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
