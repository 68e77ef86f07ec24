#include "nodes.h"
#include "model/numbers.h"
#include <stdlib.h>

enum { MAX_PAIRS = 1024, MAX_COMPARED = 8 };

/* Runs are alike when their inputs and CPUs differ by less than this ratio. */
static const double ALIKE_LOG = 0.05;
/* How far node types that have never been compared are taken to differ. */
static const double UNKNOWN_SPREAD = 0.3;
static const double OUTLIER_SPREADS = 1.5;

/* Running estimates for one ordered pair of node types. */
struct pair {
    double count, log_ratio, deviation;
};

static bool is_near(double a, double b) {
    return isnan(a) ? isnan(b) : fabs(a - b) < ALIKE_LOG;
}

static bool is_comparable(const struct known *run, const struct known *other) {
    return other->status == HR_COMPLETED && other->traits.node && other->traits.node != run->traits.node &&
           other->traits.arguments == run->traits.arguments &&
           is_near(other->traits.log_input, run->traits.log_input) &&
           is_near(other->traits.log_cpus, run->traits.log_cpus);
}

static void pair_learn(struct node_speeds *speeds, const struct known *from, const struct known *to) {
    uint64_t key = hr_key_join(from->traits.node, to->traits.node);
    struct pair *pair = hr_table_find(&speeds->pairs, key);
    if (!pair) {
        pair = speeds->pairs.count < MAX_PAIRS ? calloc(1, sizeof *pair) : NULL;
        if (!pair || hr_table_add(&speeds->pairs, key, pair) < 0) {
            free(pair);
            return;
        }
        pair->deviation = UNKNOWN_SPREAD;
    }
    double miss = to->log_outcome[RUNTIME] - from->log_outcome[RUNTIME] - pair->log_ratio;
    if (pair->count++ > 0) {
        miss = clamp(miss, -OUTLIER_SPREADS * pair->deviation, OUTLIER_SPREADS * pair->deviation);
        pair->deviation += (1.2 * fabs(miss) + 1e-3 - pair->deviation) / lesser(pair->count, 100);
    }
    pair->log_ratio += miss / lesser(pair->count, 400);
}

void hr_node_speeds_learn(struct node_speeds *speeds, const struct known *run, struct known *const *others,
                          size_t count) {
    if (run->status != HR_COMPLETED || !run->traits.node)
        return;
    for (size_t compared = 0; count > 0 && compared < MAX_COMPARED; count--) {
        const struct known *other = others[count - 1];
        if (!is_comparable(run, other))
            continue;
        pair_learn(speeds, run, other);
        pair_learn(speeds, other, run);
        compared++;
    }
}

void hr_node_speeds_clear(struct node_speeds *speeds) {
    for (size_t i = 0; i < speeds->pairs.size; i++)
        free(speeds->pairs.slots[i].value);
    free(speeds->pairs.slots);
    *speeds = (struct node_speeds){0};
}

struct slowdown hr_node_slowdown(const struct node_speeds *speeds, const struct known *run, uint64_t node) {
    if (!node || !run->traits.node || node == run->traits.node)
        return (struct slowdown){0};
    const struct pair *pair = hr_table_find(&speeds->pairs, hr_key_join(run->traits.node, node));
    if (!pair)
        return (struct slowdown){.spread = UNKNOWN_SPREAD};
    return (struct slowdown){pair->log_ratio, pair->deviation};
}
