#include "report/usage.h"

#include "history/gpu_use.h"
#include <math.h>

const struct allocation_row allocation_rows[] = {
    {"core", "core-hours", HOUR_SEC}, {"byte", "GiB-hours", HOUR_SEC *GIB}, {"gpu", "GPU-hours", HOUR_SEC}};

bool run_is_measured_whole(const struct hr_run *run) {
    return run->status == HR_COMPLETED && run->missing_count == 0 && !run->is_stalled;
}

/* Cache that may have been reused, and was not seen to be, fills no more than the request. */
static double wanted_bytes(const struct record *record) {
    const struct hr_run *run = &record->run;
    double peak_bytes = (double)run->peak_bytes, bytes = peak_bytes > 0 ? peak_bytes + run->reused_bytes : 0;
    return run->reuse_is_measured ? bytes : fmax(peak_bytes, fmin(bytes, outcome_requested_bytes(record)));
}

static void set_pair(struct usage *usage, enum total total, double used, double asked) {
    usage->totals[total] = used > 0 && asked > 0 ? used : 0;
    usage->totals[total + 1] = used > 0 && asked > 0 ? asked : 0;
}

static struct allocated allocated_of(double all, double used, bool is_known) {
    return (struct allocated){all, is_known ? all : 0, is_known ? fmax(all - used, 0) : 0};
}

/* Every node is taken to be as full as the fullest, and a job that ran out of memory left none idle. */
struct usage usage_of(const struct record *record) {
    const struct hr_run *run = &record->run;
    double held_sec = run->runtime_sec + record->held_sec, node_sec = run_node_count(run) * held_sec;
    double asked = outcome_requested_bytes(record) * node_sec;
    double used = fmax((double)run->peak_bytes * node_sec, fmin(wanted_bytes(record) * node_sec, asked));
    double busy_sec = gpu_busy_sec(record);
    bool is_whole = run->missing_count == 0, is_oom = run->status == HR_OOM;
    struct usage usage = {
        {[TOTAL_RUNS] = 1, [TOTAL_RUNTIME_SEC] = run->runtime_sec, [TOTAL_CPU_SEC] = run->cpu_sec},
        {allocated_of(run->job.cpus * held_sec, run->cpu_sec, is_whole && (run->cpu_sec > 0 || record->mode)),
         allocated_of(asked, is_oom ? asked : used, is_oom || (is_whole && used > 0)),
         allocated_of(gpu_count(record) * held_sec, busy_sec, is_whole && !isnan(busy_sec))},
        (double)run->peak_bytes,
        wanted_bytes(record)};
    usage.totals[outcome_is_eviction(record) ? TOTAL_EVICTED : (int)run->status] = 1;
    if (is_whole)
        set_pair(&usage, USED_CORE_SEC, run->cpu_sec, run->job.cpus * run->runtime_sec);
    if (run_is_measured_whole(run)) {
        set_pair(&usage, USED_BYTE_SEC, used, asked);
        set_pair(&usage, USED_SEC, run->runtime_sec, run->job.requested_sec);
    }
    return usage;
}

void allocated_add(struct allocated *sums, const struct allocated *parts, double share) {
    for (size_t i = 0; i < ALLOCATION_KINDS; i++) {
        sums[i].all += share * parts[i].all;
        sums[i].measured += share * parts[i].measured;
        sums[i].idle += share * parts[i].idle;
    }
}

void usage_add(struct usage *sum, const struct usage *usage) {
    for (size_t i = 0; i < TOTAL_COUNT; i++)
        sum->totals[i] += usage->totals[i];
    allocated_add(sum->allocated, usage->allocated, 1);
    sum->peak_bytes = fmax(sum->peak_bytes, usage->peak_bytes);
    sum->wanted_bytes = fmax(sum->wanted_bytes, usage->wanted_bytes);
}

double share_of(double part, double whole) {
    return whole > 0 ? part / whole : NAN;
}

double usage_share(const struct usage *usage, enum total used) {
    return share_of(usage->totals[used], usage->totals[used + 1]);
}

double usage_unused_byte_sec(const struct usage *usage) {
    return fmax(usage->totals[ASKED_BYTE_SEC] - usage->totals[USED_BYTE_SEC], 0);
}
