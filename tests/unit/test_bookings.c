/* What holds of a node's bookings, whatever starts, grows and ends there. */
#include "dice.h"
#include "unit.h"
#include <headroom/booking.h>

enum { MOST_JOBS = 12, HISTORIES = 100000, STEPS = 40 };

struct node {
    uint64_t bytes;
    struct hr_booking bookings[MOST_JOBS + 1];
    uint64_t peaks[MOST_JOBS + 1];
    size_t count;
};

static void assert_within_node(const struct node *node) {
    uint64_t sum = 0;
    for (size_t i = 0; i < node->count; i++) {
        assert_true(node->bookings[i].booked_bytes <= node->bookings[i].owner_bytes);
        sum += node->bookings[i].booked_bytes;
    }
    assert_true(sum <= node->bytes);
}

static uint64_t roll(uint64_t *seed, uint64_t most) {
    return 1 + (uint64_t)dice_roll(seed, 0, (double)most);
}

/* Half of the jobs will need all that their owners asked for. */
static bool try_start(struct node *node, uint64_t *seed) {
    uint64_t owner = roll(seed, node->bytes);
    node->bookings[node->count] = (struct hr_booking){roll(seed, roll(seed, owner)), owner};
    node->peaks[node->count] = roll(seed, 2) == 1 ? owner : roll(seed, owner);
    bool starts =
        node->count < MOST_JOBS && hr_bookings_are_safe(node->bytes, node->bookings, node->count + 1);
    node->count += starts;
    return starts;
}

/* Returns false if the job has to wait. */
static bool go_on(struct node *node, size_t index) {
    if (node->bookings[index].booked_bytes < node->peaks[index])
        return hr_bookings_top_up(node->bytes, node->bookings, node->count, index);
    node->bookings[index] = node->bookings[--node->count];
    node->peaks[index] = node->peaks[node->count];
    return true;
}

static void no_node_deadlocks_or_promises_more_than_it_has(void **state) {
    (void)state;
    uint64_t seed = 1;
    size_t waits = 0, refusals = 0;
    for (int history = 0; history < HISTORIES; history++) {
        struct node node = {roll(&seed, 1000)};
        for (int step = 0; step < STEPS; step++) {
            if (node.count == 0 || roll(&seed, 2) == 1)
                refusals += !try_start(&node, &seed);
            else
                waits += !go_on(&node, roll(&seed, node.count) - 1);
            assert_within_node(&node);
        }
        for (size_t stuck = 0, index = 0; node.count > 0; index++) {
            stuck = go_on(&node, index % node.count) ? 0 : stuck + 1;
            assert_true(stuck == 0 || stuck < node.count);
            assert_within_node(&node);
        }
    }
    assert_true(waits > HISTORIES && refusals > HISTORIES);
}

static void the_test_finds_an_order_where_there_is_one(void **state) {
    (void)state;
    struct hr_booking chain[] = {{2, 10}, {3, 8}, {3, 5}}, stuck[] = {{4, 7}, {4, 7}};
    assert_true(hr_bookings_are_safe(10, chain, 3));
    assert_false(hr_bookings_are_safe(10, stuck, 2));
    assert_false(hr_bookings_top_up(10, chain, 3, 0));
    assert_true(hr_bookings_top_up(10, chain, 3, 2));
    assert_true(chain[0].booked_bytes == 2 && chain[2].booked_bytes == 5);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_node_deadlocks_or_promises_more_than_it_has),
                                       cmocka_unit_test(the_test_finds_an_order_where_there_is_one)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
