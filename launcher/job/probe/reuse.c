/* How much page cache a job reuses, and whether it stalls for want of it: that is, whether it keeps reading
 * back from disk what it was just made to give up. docs/internals/monitoring.md has the rules. */
#include "job/probe/reuse.h"

#include "os/file.h"
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* A job that has read and written less than this since the last look is not worth another. */
#define LOOK_BYTES MIB

/* Slower reading than this would lose little if every call went to a solid-state disk. */
#define BUSY_CALLS_PER_SEC 1000

/* Files' sizes and the job's counts differ by up to this share for other reasons than reuse. */
#define SLACK_PARTS 4

/* The rest is for stalls. The kernel's counters lag, so rates are taken over no less than this. */
#define WINDOW_SEC 0.25
/* This is longer than a job takes to get its pages back after a brief peak. */
#define SUSTAINED_SEC 0.75

/* At 0.1 ms a page, this many refaults add a tenth to the run time. */
#define BYTES_PER_CPU_SEC (4.0 * MIB)
/* A spinning disk gives 100 pages a second. */
#define LEAST_BYTES_PER_SEC (256.0 * KIB)

/* If no file was seen to be reused, it takes this many passes' worth of refaults to rule out streaming. */
#define UNSEEN_PASSES 4

/* The most that these reads would take from a disk if there were no cache. */
static uint64_t touched_bytes(const struct process_io *io) {
    return io->read_bytes + io->read_calls * LEAST_READ_BYTES;
}

/* A program that copies in small pieces writes as often as it reads. A program that looks things up does not.
 */
static void count_small_reads(struct reuse *reuse, const struct process_io *io, double span_sec) {
    uint64_t calls = counter_less(counter_less(io->read_calls, reuse->io.read_calls),
                                  counter_less(io->write_calls, reuse->io.write_calls));
    if ((double)calls > BUSY_CALLS_PER_SEC * span_sec)
        reuse->small_read_bytes +=
            counter_less(calls * LEAST_READ_BYTES, counter_less(io->read_bytes, reuse->io.read_bytes));
}

/* What a program does once it has been through a file tells a lookup from a stream, and it may be brief. So
 * the next look is wanted half-way to the end of the file. */
static void look_at_open_files(struct reuse *reuse, const struct tree *tree, double span_sec) {
    reuse->files.look++;
    reuse->files.looks_left = INFINITY;
    for (const struct process_use *at = tree->uses; at < tree->uses + tree->use_count; at++)
        if (touched_bytes(&at->io) + at->io.written_bytes >= LOOK_BYTES)
            file_use_note_open(&reuse->files, at);
    reuse->wait_sec =
        isinf(reuse->files.looks_left) ? 0 : fmax(span_sec * reuse->files.looks_left / 2, DBL_MIN);
}

/* The mappings are read when their total size changes, and once more to see that the change has ended. */
static void follow_mappings(struct reuse *reuse, const struct tree *tree) {
    uint64_t bytes = 0;
    for (const struct process_use *at = tree->uses; at < tree->uses + tree->use_count; at++)
        bytes += at->mapped_bytes < NOTABLE_CACHE_BYTES ? 0 : at->mapped_bytes;
    bool has_changed = MAX(bytes, reuse->mapped_bytes) - MIN(bytes, reuse->mapped_bytes) > LARGE_FILE_BYTES;
    if (has_changed || reuse->is_mapping) {
        for (const struct process_use *at = tree->uses; at < tree->uses + tree->use_count; at++)
            if (at->mapped_bytes >= NOTABLE_CACHE_BYTES)
                file_use_note_mapped(&reuse->files, at);
        reuse->mapped_bytes = bytes;
    }
    reuse->is_mapping = has_changed;
}

/* A process's counts are lost at its end if its parent is outside the job, as in a Slurm step. So the highest
 * sums so far are kept too. */
void reuse_follow_processes(struct reuse *reuse, const struct tree *tree, double now_sec) {
    struct process_io io = tree->reaped_io;
    double span_sec = reuse->walked_sec > 0 ? now_sec - reuse->walked_sec : 0;
    for (size_t i = 0; i < tree->use_count; i++)
        process_io_add(&io, &tree->uses[i].io);
    count_small_reads(reuse, &io, span_sec);
    uint64_t moved_bytes = touched_bytes(&io) + io.written_bytes;
    reuse->wait_sec = 0;
    if (moved_bytes < reuse->looked_bytes || moved_bytes >= reuse->looked_bytes + LOOK_BYTES) {
        look_at_open_files(reuse, tree, span_sec);
        reuse->looked_bytes = moved_bytes;
    }
    follow_mappings(reuse, tree);
    reuse->io = io;
    reuse->most_io = touched_bytes(&io) > touched_bytes(&reuse->most_io) ? io : reuse->most_io;
    reuse->walked_sec = now_sec;
}

/* The classic LRU makes a page active when it is read a second time. The multi-generation one calls its two
 * youngest generations active, whatever is in them. */
static bool active_means_reused(void) {
    char text[32];
    return file_read(AT_FDCWD, "/sys/kernel/mm/lru_gen/enabled", text, sizeof text) <= 0 ||
           !(strtol(text, NULL, 16) & 1);
}

void reuse_follow_cgroup(struct reuse *reuse, uint64_t cache_bytes, uint64_t active_bytes) {
    reuse->cache_bytes = MAX(reuse->cache_bytes, cache_bytes);
    if (active_bytes < MAX(reuse->active_bytes, NOTABLE_CACHE_BYTES))
        return;
    if (reuse->active_lists_tell == 0)
        reuse->active_lists_tell = active_means_reused() ? 1 : -1;
    reuse->active_bytes = reuse->active_lists_tell > 0 ? active_bytes : 0;
}

/* Reads count pipes too. What was written and reached no file is taken to have gone through them. */
static uint64_t file_read_bytes(const struct reuse *reuse) {
    const struct process_io *io = &reuse->most_io;
    uint64_t piped_bytes = counter_less(io->written_bytes, io->disk_bytes - io->disk_read_bytes);
    return reuse->files.reads_devices
               ? 0
               : counter_less(io->read_bytes, reuse->files.reads_pipes ? piped_bytes : 0);
}

/* One pass can make a large folio active, as cp does. So active pages count only as far as the job has read
 * more than the disk gave it. */
static uint64_t active_reread_bytes(const struct reuse *reuse) {
    uint64_t read_bytes = file_read_bytes(reuse) + reuse->small_read_bytes;
    return MIN(reuse->active_bytes, counter_less(read_bytes, reuse->most_io.disk_read_bytes));
}

uint64_t reuse_seen_bytes(const struct reuse *reuse) {
    struct file_totals files = file_use_totals(&reuse->files);
    uint64_t bytes = MIN(files.reread_bytes, touched_bytes(&reuse->most_io)) + files.resident_bytes;
    bytes = MAX(bytes, active_reread_bytes(reuse));
    return bytes < NOTABLE_CACHE_BYTES ? 0 : bytes;
}

/* How far `bytes` exceed `known_bytes`, or 0 if that may be noise. */
static uint64_t excess_bytes(uint64_t bytes, uint64_t known_bytes) {
    uint64_t excess = counter_less(bytes, known_bytes);
    return excess < NOTABLE_CACHE_BYTES + known_bytes / SLACK_PARTS ? 0 : excess;
}

/* An upper bound on reuse that no look saw. Reads beyond one pass over the known files may have been of any
 * file, but each reused byte must be read at least twice. */
static uint64_t bound_by_reads(const struct reuse *reuse, const struct file_totals *files,
                               uint64_t seen_bytes) {
    uint64_t known_bytes =
        MAX(MAX(files->all_bytes, reuse->input_bytes), MAX(reuse->cache_bytes, reuse->most_io.disk_bytes));
    uint64_t read_bytes = file_read_bytes(reuse), small_bytes = excess_bytes(reuse->small_read_bytes, 0);
    bool is_explained = seen_bytes > 0 && !excess_bytes(known_bytes, MAX(files->judged_bytes, seen_bytes));
    if (is_explained || (small_bytes == 0 && !excess_bytes(read_bytes, known_bytes)))
        return 0;
    return MAX((read_bytes + small_bytes) / 2, MIN(known_bytes, read_bytes + small_bytes));
}

/* A second upper bound, for an attached job. A step that started and ended between two looks leaves no
 * counts, so its inputs or its cache may all have been reused. */
static uint64_t bound_by_files(const struct reuse *reuse, const struct file_totals *files) {
    uint64_t bytes = MAX(reuse->input_bytes, reuse->cache_bytes);
    uint64_t seen_bytes = MAX(files->all_bytes, reuse->most_io.read_bytes + reuse->most_io.written_bytes);
    return !reuse->sees_every_end && excess_bytes(bytes, seen_bytes) ? bytes : 0;
}

struct reuse_figure reuse_figure(const struct reuse *reuse, uint64_t unseen_mapped_bytes) {
    struct file_totals files = file_use_totals(&reuse->files);
    uint64_t seen_bytes = reuse_seen_bytes(reuse);
    uint64_t most_bytes = MAX(bound_by_reads(reuse, &files, seen_bytes), bound_by_files(reuse, &files));
    if (excess_bytes(unseen_mapped_bytes, seen_bytes))
        most_bytes = MAX(most_bytes, unseen_mapped_bytes);
    /* Every program reads something, so no count at all means that the job is another user's. */
    return (struct reuse_figure){MAX(seen_bytes, most_bytes),
                                 most_bytes <= seen_bytes && reuse->most_io.read_calls > 0};
}

/* Refaults that only fill the cache again come from a cold start, so they do not count. */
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
