/* What holds of a cluster's nodes, whatever starts, grows and ends on them. */
#include "dice.h"
#include "unit.h"
#include <headroom/booking.h>
#include <string.h>
#include <sys/param.h>

enum { NODES = 2, MOST_JOBS = 8, HISTORIES = 100000, STEPS = 24 };

/* A job of several nodes has a place on each, with the same id. */
struct node {
    struct hr_node memory;
    struct hr_booking bookings[MOST_JOBS];
    struct {
        int id;
        uint64_t peak_bytes;
    } jobs[MOST_JOBS];
    size_t count;
    bool is_closed;
};

struct cluster {
    struct node nodes[NODES];
    uint64_t seed;
    int last_id;
    size_t holds, delays, jumps;
};

static uint64_t roll(struct cluster *cluster, uint64_t most) {
    return MIN(1 + (uint64_t)dice_roll(&cluster->seed, 0, (double)most), most);
}

static uint64_t unbooked_bytes(const struct node *node) {
    uint64_t bytes = node->memory.bytes;
    for (size_t i = 0; i < node->count; i++)
        bytes -= node->bookings[i].booked_bytes;
    return bytes;
}

/* The scheduler sets aside as much as it has of what the node asks for. */
static void decide(struct node *node) {
    uint64_t old_bytes, granted_bytes = 0;
    do {
        uint64_t wished_bytes = hr_node_decide(&node->memory, node->bookings, node->count);
        old_bytes = node->memory.top_up_bytes;
        node->memory.top_up_bytes = MIN(wished_bytes, unbooked_bytes(node));
        node->is_closed = wished_bytes > node->memory.top_up_bytes;
    } while (node->memory.top_up_bytes != old_bytes);
    for (const struct hr_booking *job = node->bookings; job < node->bookings + node->count; job++) {
        assert_true(job->granted_bytes <= job->owner_bytes);
        assert_true(job->granted_bytes >= job->booked_bytes || job->booked_bytes < job->owner_bytes);
        granted_bytes += job->granted_bytes;
    }
    assert_true(granted_bytes <= node->memory.bytes - unbooked_bytes(node) + node->memory.top_up_bytes);
    assert_true(node->count > 0 || node->memory.top_up_bytes == 0);
}

static bool has_room(const struct node *node, uint64_t bytes) {
    return node->count < MOST_JOBS && !node->is_closed &&
           bytes + node->memory.top_up_bytes <= unbooked_bytes(node);
}

/* Half of the jobs will need all that their owners asked for. One in four wants both nodes. */
static void try_start(struct cluster *cluster, size_t first) {
    uint64_t owner = roll(cluster, cluster->nodes->memory.bytes);
    struct hr_booking job = {roll(cluster, roll(cluster, owner)), owner,
                             .spans_nodes = roll(cluster, 4) == 1};
    struct node *from = cluster->nodes + (job.spans_nodes ? 0 : first), *to = from + 1 + job.spans_nodes;
    if (!has_room(from, job.booked_bytes) || !has_room(to - 1, job.booked_bytes))
        return;
    cluster->last_id++;
    for (struct node *node = from; node < to; node++) {
        node->jobs[node->count].id = cluster->last_id;
        node->jobs[node->count].peak_bytes = roll(cluster, 2) == 1 ? owner : roll(cluster, owner);
        node->bookings[node->count++] = job;
        decide(node);
        cluster->delays += node->bookings[node->count - 1].granted_bytes == 0;
    }
}

static bool end_if_done(struct cluster *cluster, int id) {
    for (const struct node *node = cluster->nodes; node < cluster->nodes + NODES; node++)
        for (size_t i = 0; i < node->count; i++)
            if (node->jobs[i].id == id && node->bookings[i].granted_bytes < node->jobs[i].peak_bytes)
                return false;
    for (struct node *node = cluster->nodes; node < cluster->nodes + NODES; node++)
        for (size_t i = 0; i < node->count; i++)
            if (node->jobs[i].id == id) {
                size_t later = --node->count - i;
                memmove(&node->jobs[i], &node->jobs[i + 1], later * sizeof *node->jobs);
                memmove(&node->bookings[i], &node->bookings[i + 1], later * sizeof *node->bookings);
                decide(node);
            }
    return true;
}

/* Returns false if the job has to wait. It may first jump into the memory that is on loan to it. */
static bool go_on(struct cluster *cluster, struct node *node, size_t index) {
    struct hr_booking *job = &node->bookings[index];
    uint64_t before_bytes = job->granted_bytes, peak_bytes = node->jobs[index].peak_bytes;
    if (before_bytes == 0 || before_bytes >= peak_bytes)
        return end_if_done(cluster, node->jobs[index].id);
    if (roll(cluster, 4) == 1) {
        uint64_t loan_bytes = hr_node_loan_bytes(&node->memory, node->bookings, node->count);
        job->granted_bytes = MIN(before_bytes + loan_bytes, peak_bytes);
        cluster->jumps += loan_bytes > 0;
    }
    job->wants_more = job->is_held = job->granted_bytes < peak_bytes;
    decide(node);
    assert_true(hr_bookings_least_bytes(node->bookings, node->count) <= node->memory.bytes);
    cluster->holds += job->is_held;
    return job->granted_bytes > before_bytes;
}

static void run_to_the_end(struct cluster *cluster) {
    while (cluster->nodes[0].count + cluster->nodes[1].count > 0) {
        bool has_moved = false;
        for (struct node *node = cluster->nodes; node < cluster->nodes + NODES; node++)
            for (size_t i = 0; i < node->count; i++)
                has_moved |= go_on(cluster, node, i);
        assert_true(has_moved);
    }
}

static void no_node_deadlocks_or_promises_more_than_it_has(void **state) {
    (void)state;
    struct cluster cluster = {.seed = 1};
    for (int history = 0; history < HISTORIES; history++) {
        cluster.nodes[0] = cluster.nodes[1] = (struct node){{roll(&cluster, 1000)}};
        for (int step = 0; step < STEPS; step++) {
            size_t first = roll(&cluster, NODES) - 1;
            struct node *node = &cluster.nodes[first];
            if (node->count == 0 || roll(&cluster, 2) == 1)
                try_start(&cluster, first);
            else
                go_on(&cluster, node, roll(&cluster, node->count) - 1);
        }
        run_to_the_end(&cluster);
    }
    assert_true(cluster.holds > HISTORIES / 10 && cluster.delays > HISTORIES / 10);
    assert_true(cluster.jumps > HISTORIES / 10);
}

static void the_test_finds_an_order_where_there_is_one(void **state) {
    (void)state;
    struct hr_booking chain[] = {{2, 10, 2}, {3, 8, 3}, {3, 5, 3}}, stuck[] = {{4, 7, 4}, {4, 7, 4}};
    assert_int_equal(hr_bookings_least_bytes(chain, 3), 10);
    assert_int_equal(hr_bookings_least_bytes(stuck, 2), 11);
    stuck[0].spans_nodes = stuck[1].spans_nodes = true;
    assert_int_equal(hr_bookings_least_bytes(stuck, 2), 14);
}

static void a_job_that_has_had_to_wait_makes_the_node_keep_a_reserve(void **state) {
    (void)state;
    struct hr_node node = {1000};
    struct hr_booking jobs[] = {{300, 600}, {300, 600}, {300, 600}, {100, 100}};
    assert_int_equal(hr_node_decide(&node, jobs, 3), 300);
    assert_true(jobs[1].granted_bytes == 300 && jobs[2].granted_bytes == 0);
    hr_node_decide(&node, jobs, 4);
    assert_int_equal(jobs[3].granted_bytes, 100);
    assert_int_equal(hr_node_decide(&node, jobs + 3, 1), 0);
}

static void jobs_that_have_taken_too_much_can_still_end(void **state) {
    (void)state;
    struct hr_node node = {1000, .top_up_bytes = 800};
    struct hr_booking jobs[] = {{100, 700, 480, true, true}, {100, 700, 400, true, true}};
    while (jobs[0].wants_more && jobs[0].granted_bytes < 700) {
        uint64_t before_bytes = jobs[0].granted_bytes;
        hr_node_decide(&node, jobs, 2);
        assert_true(jobs[0].granted_bytes > before_bytes && jobs[1].granted_bytes == 400);
        jobs[0].wants_more = true;
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_node_deadlocks_or_promises_more_than_it_has),
        cmocka_unit_test(the_test_finds_an_order_where_there_is_one),
        cmocka_unit_test(a_job_that_has_had_to_wait_makes_the_node_keep_a_reserve),
        cmocka_unit_test(jobs_that_have_taken_too_much_can_still_end)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
