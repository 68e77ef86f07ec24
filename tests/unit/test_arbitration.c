#include "dice.h"
#include "os/cleanup.h"
#include "text/units.h"
#include "unit.h"
#include <headroom/pool.h>
#include <math.h>
#include <string.h>

#define BUDGET (1000.0 * MIB)

static struct hr_member steady(uint64_t id, double request_mib, double need_mib, double work_sec) {
    return (struct hr_member){id, HR_MEMBER_RUNNING, .request_bytes = request_mib * MIB,
                              .need_bytes = need_mib * MIB, .work_sec = work_sec};
}

static struct hr_member growing(uint64_t id, double request_mib, double need_mib, double work_sec) {
    struct hr_member member = steady(id, request_mib, need_mib, work_sec);
    member.step_bytes = 20 * MIB;
    member.want_bytes = 150 * MIB;
    return member;
}

/* One letter a member: running, paused or ending. */
static void assert_outcome(const struct hr_member *members, const char *expected) {
    enum hr_member_state next[8];
    char letters[9] = "";
    assert_int_equal(hr_pool_arbitrate_within(BUDGET, BUDGET, members, strlen(expected), next), 0);
    for (size_t i = 0; expected[i]; i++)
        letters[i] = "wrpe"[next[i]];
    assert_string_equal(letters, expected);
}

static void idle_memory_is_lent(void **state) {
    (void)state;
    assert_outcome((struct hr_member[]){steady(1, 900, 100, 9), growing(2, 300, 700, 1)}, "rr");
}

static void a_job_alone_is_left_alone(void **state) {
    (void)state;
    assert_outcome((struct hr_member[]){growing(1, 0, 5000, 1), {2, HR_MEMBER_WAITING}}, "rw");
}

static void the_borrower_that_loses_least_is_paused(void **state) {
    (void)state;
    assert_outcome((struct hr_member[]){growing(1, 0, 420, 5), growing(2, 0, 420, 9)}, "pr");
    assert_outcome((struct hr_member[]){growing(1, 500, 420, 5), growing(2, 0, 420, 9)}, "rp");
    assert_outcome((struct hr_member[]){steady(1, 0, 480, 5), growing(2, 0, 480, 9)}, "rp");
}

static void room_is_kept_for_one_job_to_reach_its_peak(void **state) {
    (void)state;
    struct hr_member members[] = {growing(1, 0, 400, 9), growing(2, 0, 360, 5)};
    assert_outcome(members, "rr");
    members[0].peak_bytes = members[1].peak_bytes = 600 * MIB;
    assert_outcome(members, "rp");
}

static void when_all_are_stuck_one_is_ended(void **state) {
    (void)state;
    assert_outcome((struct hr_member[]){growing(1, 0, 560, 9), growing(2, 0, 400, 5)}, "rp");
    assert_outcome((struct hr_member[]){growing(1, 0, 580, 9), growing(2, 0, 400, 5), growing(3, 0, 5, 1)},
                   "pep");
    assert_outcome((struct hr_member[]){growing(1, 500, 300, 1), steady(2, 300, 680, 9)}, "re");
}

static void two_that_both_step_forward_agree_on_one_victim(void **state) {
    (void)state;
    struct hr_member members[] = {growing(7, 0, 500, 5), growing(3, 0, 500, 9)};
    members[0].state = members[1].state = HR_MEMBER_ENDING;
    assert_outcome(members, "pe");
}

static void a_job_that_idles_for_long_is_not_waited_for(void **state) {
    (void)state;
    struct hr_member members[] = {steady(1, 500, 480, 900), growing(2, 0, 480, 9)};
    members[0].idle_sec = 600;
    assert_outcome(members, "rr");
}

static void random_pools_spare_lenders_and_never_stand_still(void **state) {
    (void)state;
    size_t seen[4] = {0};
    for (uint64_t trial = 0, seed = 3; trial < 20000; trial++) {
        struct hr_member members[6], reversed[6];
        enum hr_member_state next[6], next_reversed[6];
        size_t count = 2 + trial % 5, in_state[4] = {0};
        for (size_t i = 0; i < count; i++) {
            double most = 2000.0 / (double)count, request = dice_roll(&seed, 0, most),
                   need = dice_roll(&seed, 0, most);
            members[i] = (dice_roll(&seed, 0, 1) < 0.7 ? growing : steady)(i, request, need,
                                                                           floor(dice_roll(&seed, 0, 4)));
            members[i].peak_bytes = trial % 2 ? dice_roll(&seed, 0, 2 * most) * MIB : 0;
            reversed[count - 1 - i] = members[i];
        }
        hr_pool_arbitrate_within(BUDGET, BUDGET, members, count, next);
        hr_pool_arbitrate_within(BUDGET, BUDGET, reversed, count, next_reversed);
        for (size_t i = 0; i < count; i++) {
            assert_true(next[i] == HR_MEMBER_RUNNING || members[i].need_bytes > members[i].request_bytes);
            assert_int_equal(next[i], next_reversed[count - 1 - i]);
            in_state[next[i]]++;
            seen[next[i]]++;
        }
        assert_true(in_state[HR_MEMBER_PAUSED] < count && in_state[HR_MEMBER_ENDING] <= 1);
    }
    assert_true(seen[HR_MEMBER_PAUSED] > 1000 && seen[HR_MEMBER_ENDING] > 1000);
}

static struct hr_demand cpus_for(double cpus, double length_sec) {
    return hr_demand_flat((struct hr_amount){MIB, cpus}, length_sec);
}

static struct hr_wait offer(struct hr_round *round, struct hr_demand demand) {
    return hr_round_offer(round, &demand, &(struct hr_promise){0});
}

static void backfilling_does_not_delay_the_head(void **state) {
    (void)state;
    struct hr_member running[] = {{1, HR_MEMBER_RUNNING, .demand = cpus_for(4, 100)},
                                  {2, HR_MEMBER_RUNNING, .demand = cpus_for(2, 200)}};
    struct hr_round *round = hr_round_create((struct hr_amount){BUDGET, 8}, running, 2, 0);
    struct hr_wait head = offer(round, cpus_for(5, 1000));
    assert_int_equal(head.cause, HR_WAIT_CPUS);
    assert_between(head.start_sec, 100, 100);
    assert_int_equal(offer(round, cpus_for(2, 150)).cause, HR_WAIT_TURN);
    assert_int_equal(offer(round, cpus_for(1, 500)).cause, HR_WAIT_NONE);
    assert_int_equal(offer(round, cpus_for(1, 100)).cause, HR_WAIT_NONE);
    hr_round_destroy(round);
}

static void curves_that_peak_at_different_times_fit_together(void **state) {
    (void)state;
    struct hr_demand early = cpus_for(1, 160), late = cpus_for(1, 160);
    early.bytes[3] = late.bytes[12] = 800 * MIB;
    struct hr_round *round = hr_round_create((struct hr_amount){BUDGET, 8}, NULL, 0, 0);
    assert_int_equal(offer(round, early).cause, HR_WAIT_NONE);
    assert_int_equal(offer(round, late).cause, HR_WAIT_NONE);
    assert_int_equal(offer(round, late).cause, HR_WAIT_MEMORY);
    hr_round_destroy(round);
}

static void the_pool_is_never_promised_twice(void **state) {
    (void)state;
    for (uint64_t trial = 0, seed = 11; trial < 200; trial++) {
        struct hr_demand admitted[40];
        size_t count = 0;
        struct hr_round *round = hr_round_create((struct hr_amount){BUDGET, 8}, NULL, 0, 0);
        for (size_t i = 0; i < COUNT_OF(admitted); i++) {
            admitted[count] = cpus_for(floor(dice_roll(&seed, 1, 8)) / 4, dice_roll(&seed, 1, 100));
            for (size_t step = 0; step < HR_DEMAND_STEPS; step++)
                admitted[count].bytes[step] = dice_roll(&seed, 0, 300) * MIB;
            count += offer(round, admitted[count]).cause == HR_WAIT_NONE;
        }
        assert_between(count, 3, 39);
        for (int tick = 0; tick < 1000; tick++) {
            struct hr_amount sum = {0};
            for (const struct hr_demand *demand = admitted; demand < admitted + count; demand++) {
                size_t step = (size_t)(tick / 10.0 / demand->length_sec * HR_DEMAND_STEPS);
                if (step < HR_DEMAND_STEPS)
                    sum = (struct hr_amount){sum.bytes + demand->bytes[step], sum.cpus + demand->cpus};
            }
            assert_true(sum.bytes <= BUDGET && sum.cpus <= 8);
        }
        hr_round_destroy(round);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(idle_memory_is_lent),
        cmocka_unit_test(a_job_alone_is_left_alone),
        cmocka_unit_test(the_borrower_that_loses_least_is_paused),
        cmocka_unit_test(room_is_kept_for_one_job_to_reach_its_peak),
        cmocka_unit_test(when_all_are_stuck_one_is_ended),
        cmocka_unit_test(two_that_both_step_forward_agree_on_one_victim),
        cmocka_unit_test(a_job_that_idles_for_long_is_not_waited_for),
        cmocka_unit_test(random_pools_spare_lenders_and_never_stand_still),
        cmocka_unit_test(backfilling_does_not_delay_the_head),
        cmocka_unit_test(curves_that_peak_at_different_times_fit_together),
        cmocka_unit_test(the_pool_is_never_promised_twice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
