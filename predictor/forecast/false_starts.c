#include "forecast/false_starts.h"
#include "model/tuning.h"

enum { MAX_WITNESSES = 16 };

/* Completed runs of the job's kind that lasted far longer than its briefest run did. */
struct witnesses {
    const struct stored_run *runs[MAX_WITNESSES];
    size_t count;
};

static struct witnesses witnesses_of(const struct neighbour *found, size_t count) {
    struct witnesses witnesses = {.count = 0};
    double briefest_sec = INFINITY;
    for (size_t i = 0; i < count; i++)
        if (found[i].closeness == SAME_KIND && found[i].run->status != HR_RUNNING)
            briefest_sec = lesser(briefest_sec, found[i].run->runtime_sec);
    for (size_t i = 0; i < count && witnesses.count < MAX_WITNESSES; i++)
        if (is_completed_of_kind(&found[i]) && FALSE_START_SHARE * found[i].run->runtime_sec > briefest_sec &&
            found[i].run->runtime_sec >= LASTING_SEC)
            witnesses.runs[witnesses.count++] = found[i].run;
    return witnesses;
}

/* Half of the input, a smaller request, or other parameters, may explain a brief run. Jobs with no name may
 * be anything. */
static bool had_same_work(const struct traits *brief, const struct traits *lasting) {
    bool has_other_values = brief->has_parameters && lasting->has_parameters &&
                            brief->parameters.values != lasting->parameters.values;
    return brief->keys[HR_ATTR_NAME] && !has_other_values &&
           log_gap(lasting->log_input, brief->log_input) < M_LN2 &&
           log_gap(lasting->log_request[HR_MEMORY], brief->log_request[HR_MEMORY]) <= 0 &&
           log_gap(lasting->log_request[HR_TIME], brief->log_request[HR_TIME]) <= 0;
}

/* A run that reused files did the job's work, and may have been brief only because they were in the cache. */
static bool has_reused_files(const struct stored_run *run) {
    return run->reuse.is_stalled || (run->reuse.is_measured && run->reuse.bytes >= HELPER_BYTES);
}

static bool is_false_start(const struct stored_run *run, const struct witnesses *witnesses) {
    if (run->status == HR_RUNNING || run->status == HR_OOM || run->status == HR_TIMEOUT ||
        has_reused_files(run))
        return false;
    size_t against = 0;
    for (size_t i = 0; i < witnesses->count && against < LEAST_RUNS; i++) {
        const struct stored_run *lasting = witnesses->runs[i];
        against += run->runtime_sec < FALSE_START_SHARE * lasting->runtime_sec &&
                   had_same_work(&run->traits, &lasting->traits);
    }
    return against >= LEAST_RUNS;
}

size_t hr_false_starts_drop(struct neighbour *found, size_t count) {
    struct witnesses witnesses = witnesses_of(found, count);
    if (witnesses.count < LEAST_RUNS)
        return count;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (found[i].closeness != SAME_KIND || !is_false_start(found[i].run, &witnesses))
            found[kept++] = found[i];
    return kept;
}
