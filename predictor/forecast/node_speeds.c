#include "forecast/node_speeds.h"
#include "model/tuning.h"
#include <stdlib.h>

/* Running estimates for one ordered pair of node types. */
struct node_pair {
    double count, log_ratio, deviation;
};

static bool is_near(double a, double b) {
    return isnan(a) ? isnan(b) : fabs(a - b) < ALIKE_LOG;
}

static bool is_comparable(const struct stored_run *run, const struct stored_run *other) {
    return other->status == HR_COMPLETED && other->traits.keys[HR_ATTR_NODE] &&
           other->traits.keys[HR_ATTR_NODE] != run->traits.keys[HR_ATTR_NODE] &&
           other->traits.keys[HR_ATTR_ARGUMENTS] == run->traits.keys[HR_ATTR_ARGUMENTS] &&
           other->traits.parameters.values == run->traits.parameters.values &&
           is_near(other->traits.log_input, run->traits.log_input) &&
           is_near(other->traits.log_cpus, run->traits.log_cpus);
}

static void pair_learn(struct hash_table *speeds, const struct stored_run *from,
                       const struct stored_run *to) {
    uint64_t key = hr_key_join(from->traits.keys[HR_ATTR_NODE], to->traits.keys[HR_ATTR_NODE]);
    struct node_pair *pair = speeds->count < DEFAULT_CAPACITY
                                 ? hr_table_find_or_add(speeds, key, sizeof *pair)
                                 : hr_table_find(speeds, key);
    if (!pair)
        return;
    if (pair->count == 0)
        pair->deviation = OTHER_JOB_DOUBT;
    double miss = to->log_outcome[HR_TIME] - from->log_outcome[HR_TIME] - pair->log_ratio;
    if (pair->count++ > 0) {
        miss = clamp(miss, -OUTLIER_DEVIATIONS * pair->deviation, OUTLIER_DEVIATIONS * pair->deviation);
        pair->deviation += (fabs(miss) + 1e-3 - pair->deviation) / lesser(pair->count, REMEMBERED_RUNS);
    }
    pair->log_ratio += miss / lesser(pair->count, REMEMBERED_RUNS);
}

void hr_node_speeds_learn(struct hash_table *speeds, const struct stored_run *run,
                          struct stored_run *const *others, size_t count) {
    if (run->status != HR_COMPLETED || !run->traits.keys[HR_ATTR_NODE])
        return;
    for (size_t compared = 0; count > 0 && compared < LEAST_RUNS; count--) {
        const struct stored_run *other = others[count - 1];
        if (!is_comparable(run, other))
            continue;
        pair_learn(speeds, run, other);
        pair_learn(speeds, other, run);
        compared++;
    }
}

struct slowdown hr_node_slowdown(const struct hash_table *speeds, const struct stored_run *run,
                                 uint64_t node) {
    if (!node || !run->traits.keys[HR_ATTR_NODE] || node == run->traits.keys[HR_ATTR_NODE])
        return (struct slowdown){0};
    const struct node_pair *pair = hr_table_find(speeds, hr_key_join(run->traits.keys[HR_ATTR_NODE], node));
    if (!pair)
        return (struct slowdown){.spread = OTHER_JOB_DOUBT};
    return (struct slowdown){pair->log_ratio, pair->deviation};
}
