/* When to sample next: densely at the start, on change and near a limit, and sparsely when all is steady. */
#include "job/sampler.h"

#include "text/units.h"
#include <math.h>

#define LEAST_SEC 0.015
#define MOST_SEC 10.0
#define MOST_UNWATCHED_SEC 2.0
#define NEAR_CEILING_SEC 0.5
#define RELAXATION 1.125

/* About as fast as one core can touch fresh memory. */
#define FASTEST_BYTES_PER_SEC (2.0 * GIB)

/* The share of a core for sampling. It is larger when a kill depends on it, or a small job is young.
 */
#define SHARE 0.005
#define URGENT_SHARE 0.05
#define YOUNG_SHARE 0.25
#define YOUNG_SEC 5.0
#define SMALL_JOB_PROCESSES 8

/* Samples come closer than this only at the start, or when a warning or a kill depends on them.
 */
#define SHORT_GAP_SEC 0.5
/* This gap is for a steep rise, and for several processes without a cgroup. The kernel's high-water marks
 * cannot give the peak in either case. */
#define SHORTER_GAP_SEC 0.15
#define STEEP_RISE 1.1
#define SAMPLES_TO_CEILING 40

/* Looks at a job's files are at least this far apart, and at least this share of its age. After five minutes
 * they therefore cause no extra samples. */
#define FILE_GAP_SEC 0.05
#define FILE_GAP_AGE_SHARE (1.0 / 30)

static double follow_files(const struct interval_inputs *now) {
    double least_sec = fmax(FILE_GAP_SEC, FILE_GAP_AGE_SHARE * now->elapsed_sec);
    return fmin(now->file_wait_sec > 0 ? fmax(now->file_wait_sec, least_sec) : INFINITY,
                now->stall_wait_sec > 0 ? now->stall_wait_sec : INFINITY);
}

/* Need should move by no more than a tenth, nor half of the way to the grant, between two samples. */
static double follow_growth(const struct interval *interval, const struct interval_inputs *now) {
    double span_sec = fmax(now->elapsed_sec - interval->last_sec, LEAST_SEC);
    double rate = (now->need_bytes - interval->last_need_bytes) / span_sec;
    double step_bytes = fmax(fmin(now->need_bytes / 10, (now->grant_bytes - now->need_bytes) / 2), 2 * MIB);
    double wait_sec = rate > 0 ? step_bytes / rate : INFINITY;
    /* Without a cgroup, mapped files pass for need in the kernel's marks unless a sample has seen them. */
    double cache_rate = (now->cache_bytes - interval->last_cache_bytes) / span_sec;
    return !now->kernel_wakes && cache_rate > 0 ? fmin(wait_sec, 256 * MIB / cache_rate) : wait_sec;
}

static double time_to_ceiling_sec(const struct interval *interval, const struct interval_inputs *now) {
    double rate = (now->need_bytes - interval->last_need_bytes) /
                  fmax(now->elapsed_sec - interval->last_sec, LEAST_SEC);
    return rate > 0 && now->ceiling_bytes > 0 ? (now->ceiling_bytes - now->need_bytes) / rate : INFINITY;
}

static double affordable_share(const struct interval_inputs *now, bool is_urgent) {
    double young_share =
        now->processes <= SMALL_JOB_PROCESSES ? YOUNG_SHARE / fmax(now->elapsed_sec / YOUNG_SEC, 1) : 0;
    return fmax(is_urgent ? URGENT_SHARE : SHARE, young_share);
}

double interval_next_sec(struct interval *interval, const struct interval_inputs *now) {
    /* A sample that an event brought forward does not count toward relaxing. */
    bool was_due = now->elapsed_sec - interval->last_sec >= interval->interval_sec * 0.9;
    bool is_rising = now->need_bytes > STEEP_RISE * interval->last_need_bytes + 2 * MIB;
    double short_gap_sec = now->processes > 1 || is_rising ? SHORTER_GAP_SEC : SHORT_GAP_SEC;
    double relaxed_sec =
        fmax(interval->interval_sec * RELAXATION, fmin(interval->interval_sec * 3, short_gap_sec));
    double wait_sec = fmin(was_due ? relaxed_sec : interval->interval_sec,
                           now->kernel_wakes ? MOST_SEC : MOST_UNWATCHED_SEC);
    interval->interval_sec = wait_sec = fmax(fmin(wait_sec, follow_growth(interval, now)), LEAST_SEC);
    if (!now->is_only_limit)
        wait_sec = fmax(wait_sec, fmin(fmin(2 * now->elapsed_sec, short_gap_sec),
                                       time_to_ceiling_sec(interval, now) / SAMPLES_TO_CEILING));
    wait_sec = fmin(wait_sec, follow_files(now));
    bool is_near = now->ceiling_bytes > 0 && now->need_bytes > 0.85 * now->ceiling_bytes;
    if (is_near)
        wait_sec = fmin(wait_sec, NEAR_CEILING_SEC);
    if (now->is_only_limit)
        wait_sec = fmin(wait_sec,
                        fmax((now->ceiling_bytes - now->need_bytes) / FASTEST_BYTES_PER_SEC, 2 * LEAST_SEC));
    bool is_urgent = now->is_only_limit && (is_near || follow_growth(interval, now) < 1);
    wait_sec = fmax(wait_sec, fmin(now->cost_sec / affordable_share(now, is_urgent), 3 * MOST_SEC));
    interval->last_sec = now->elapsed_sec;
    interval->last_need_bytes = now->need_bytes;
    interval->last_cache_bytes = now->cache_bytes;
    return wait_sec;
}
