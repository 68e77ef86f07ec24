#include "job/probe/stall.h"

#include <math.h>
#include <sys/param.h>

/* The kernel's counters lag, so rates are taken over no less than this. */
#define WINDOW_SEC 0.25
/* Longer than it takes a job to get its pages back after a brief peak. */
#define SUSTAINED_SEC 0.75

/* At 0.1 ms a page, this many refaults add a tenth to the run time. */
#define BYTES_PER_CPU_SEC (4.0 * MIB)
/* A spinning disk gives 100 pages a second. */
#define LEAST_BYTES_PER_SEC (256.0 * KIB)

/* With no file to point at, it takes this many passes' worth of refaults to rule out streaming. */
#define UNSEEN_PASSES 4

/* Refaults that only fill the cache again are a cold start, and not a want of room. */
static bool is_churning(const struct stall_sample *before, const struct stall_sample *now) {
    double bytes = (double)counter_less(now->refaulted_bytes, before->refaulted_bytes);
    return bytes > LEAST_BYTES_PER_SEC * (now->t_sec - before->t_sec) &&
           bytes > BYTES_PER_CPU_SEC * (now->cpu_sec - before->cpu_sec) &&
           bytes > 2 * (double)counter_less(now->cache_bytes, before->cache_bytes);
}

/* One pass over a file refaults too, if the job has just written it or an earlier job lost it. So there must
 * be reuse, of enough to matter beside the cache that the job has. */
static bool is_from_reuse(const struct stall_sample *now, const struct reuse *reuse,
                          const struct file_totals *files) {
    uint64_t least_bytes = now->cache_bytes / 2;
    uint64_t pass_bytes = MAX(MAX(files->all_bytes, reuse->input_bytes),
                              counter_less(reuse->most_io.disk_bytes, now->refaulted_bytes));
    return files->reread_bytes > least_bytes ||
           (files->mapped_bytes > least_bytes && now->refaulted_bytes > files->mapped_bytes) ||
           (now->counts_refaults && pass_bytes > least_bytes &&
            now->refaulted_bytes > UNSEEN_PASSES * pass_bytes);
}

bool stall_follow(struct stall *stall, struct stall_sample now, const struct reuse *reuse) {
    if (now.t_sec < stall->mark.t_sec + WINDOW_SEC)
        return false;
    struct file_totals files = file_use_totals(&reuse->files);
    /* Where refaults are not counted, they are what the disk gave beyond one pass over the files. */
    if (!now.counts_refaults)
        now.refaulted_bytes =
            counter_less(reuse->most_io.disk_read_bytes, MAX(files.all_bytes, reuse->input_bytes));
    bool churns = is_churning(&stall->mark, &now);
    stall->since_sec = !churns ? 0 : stall->since_sec > 0 ? stall->since_sec : now.t_sec;
    stall->mark = now;
    return churns && now.t_sec >= stall->since_sec + SUSTAINED_SEC && is_from_reuse(&now, reuse, &files);
}

/* A job that churns for long and does not stall is streaming, so the samples draw apart again. */
double stall_wait_sec(const struct stall *stall) {
    return stall->since_sec > 0 ? fmax(WINDOW_SEC, (stall->mark.t_sec - stall->since_sec) / 4) : 0;
}
