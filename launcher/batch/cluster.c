#include "batch/batch.h"

#include "batch/block.h"
#include "batch/layout.h"
#include "os/clock.h"
#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_EMPTY_BLOCKS 3
#define SHORTEST_POLL_SEC 1.0
#define LONGEST_POLL_SEC 30.0
#define CANCEL_TIMEOUT_SEC 90 /* Slurm kills 30 s after it signals, by default */

struct cluster_batch {
    struct batch *batch;
    const struct cluster_settings *settings;
    char folder[PATH_MAX];
    struct block blocks[CLUSTER_MAX_BLOCKS];
    size_t live, allowed, most_allowed;
    size_t empty_count; /* blocks in a row that ran no task */
    struct layout layout;
    size_t next_block, next_task; /* the first of the layout's that are not submitted */
    bool is_stale, is_unreachable;
    double changed_at;
};

static void refuse(struct task *task, const char *reason, void *batch) {
    batch_refuse(batch, task, reason);
}

static int replan(struct cluster_batch *cluster, struct error *error) {
    struct batch *batch = cluster->batch;
    layout_release(&cluster->layout);
    cluster->next_block = cluster->next_task = 0;
    cluster->is_stale = false;
    int result = layout_create(&cluster->layout, &batch->list, &batch->forecasts, &cluster->settings->cluster,
                               refuse, batch);
    return result < 0 ? error_errno(error, result, "cannot plan the blocks") : 0;
}

static struct block *next_free(struct cluster_batch *cluster) {
    cluster->blocks[cluster->live] =
        (struct block){cluster->batch, cluster->folder, &cluster->settings->cluster};
    return &cluster->blocks[cluster->live];
}

static int submit_next(struct cluster_batch *cluster, struct error *error) {
    const struct hr_block *planned = &cluster->layout.blocks[cluster->next_block++];
    struct hr_request request = layout_request(&cluster->layout, planned);
    struct block *block = next_free(cluster);
    int result = block_create(block, cluster->layout.tasks + cluster->next_task, planned->pieces,
                              request.time_sec, error);
    if (result < 0)
        return result;
    cluster->next_task += planned->pieces;
    cluster->changed_at = clock_monotonic_sec();
    cluster->live++;
    block->busy_sec = planned->busy_sec;
    AUTO_FREE char *line = block_command(block);
    result = line ? slurm_submit(&cluster->settings->target, block->name, &request, line, error)
                  : error_errno(error, -ENOMEM, "cannot submit a block");
    if (result == 0 || cluster->live == 1)
        return result;
    /* Sites limit how many jobs a user may queue, which is no reason to cancel the other blocks. This one
     * stays listed until the queue shows that it is not there, since sbatch may only have timed out. */
    block->has_progress = true; /* so that it is not taken for a block that ran nothing */
    cluster->most_allowed = cluster->allowed = cluster->live - 1;
    console_print(&cluster->batch->console, "%s; going on with %zu block%s at a time", error->text,
                  cluster->allowed, cluster->allowed == 1 ? "" : "s");
    return 0;
}

static double work_left_sec(const struct cluster_batch *cluster, size_t *pending) {
    double work_sec = 0, now = clock_monotonic_sec();
    for (size_t i = cluster->next_block; i < cluster->layout.block_count; i++)
        work_sec += cluster->layout.blocks[i].busy_sec;
    for (const struct block *block = cluster->blocks; block < cluster->blocks + cluster->live; block++) {
        *pending += block->started_at == 0;
        work_sec += fmax(block->busy_sec - (block->started_at > 0 ? now - block->started_at : 0), 0);
    }
    return work_sec;
}

/* Allows more blocks at once, but only when none is waiting in the queue, and only as many as would start
 * before the others had done the work. */
static void ramp_up(struct cluster_batch *cluster) {
    size_t pending = 0, items = cluster->live + cluster->layout.block_count - cluster->next_block;
    double work_sec = work_left_sec(cluster, &pending);
    if (pending > 0 || cluster->live < cluster->allowed || items == cluster->live ||
        cluster->allowed >= cluster->most_allowed)
        return;
    struct hr_request request =
        layout_request(&cluster->layout, &cluster->layout.blocks[cluster->next_block]);
    double delay_sec = slurm_expected_wait_sec(&cluster->settings->target, &request) + HR_BLOCK_OVERHEAD_SEC;
    double each_sec = work_sec / (double)items + HR_BLOCK_OVERHEAD_SEC;
    struct hr_ramp ramp = {cluster->allowed, cluster->most_allowed, 1, items, each_sec, delay_sec, true};
    cluster->allowed = hr_ramp_workers(&ramp);
}

static int submit_blocks(struct cluster_batch *cluster, struct error *error) {
    int result = cluster->is_stale ? replan(cluster, error) : 0;
    if (result == 0)
        ramp_up(cluster);
    while (result == 0 && cluster->live < cluster->allowed &&
           cluster->next_block < cluster->layout.block_count)
        result = submit_next(cluster, error);
    return result;
}

static void note_listed(const char *name, bool has_started, void *context) {
    struct cluster_batch *cluster = context;
    for (struct block *block = cluster->blocks; block < cluster->blocks + cluster->live; block++) {
        if (strcmp(block->name, name) != 0)
            continue;
        block->is_listed = true;
        if (has_started && block->started_at == 0)
            block->started_at = cluster->changed_at = clock_monotonic_sec();
    }
}

/* The queue is read before the logs, so a block that has left it has logged all that it will. */
static void follow_blocks(struct cluster_batch *cluster) {
    struct error error;
    for (size_t i = 0; i < cluster->live; i++)
        cluster->blocks[i].is_listed = false;
    bool is_unreachable = cluster->live > 0 && slurm_list(note_listed, cluster, &error) < 0;
    if (is_unreachable && !cluster->is_unreachable)
        console_print(&cluster->batch->console, "%s; trying again", error.text);
    cluster->is_unreachable = is_unreachable;
    for (size_t i = cluster->live; i-- > 0;) {
        struct block *block = &cluster->blocks[i];
        block_collect(block);
        if (block->is_listed || is_unreachable)
            continue;
        cluster->empty_count = block->has_progress ? 0 : cluster->empty_count + 1;
        block_finish(block);
        *block = cluster->blocks[--cluster->live];
        cluster->is_stale = true;
        cluster->changed_at = clock_monotonic_sec();
    }
}

static void draw(struct cluster_batch *cluster) {
    size_t pending = 0;
    double work_sec = work_left_sec(cluster, &pending);
    char doing[96];
    snprintf(doing, sizeof doing, "blocks: %zu running, %zu queued, %zu to come", cluster->live - pending,
             pending, cluster->layout.block_count - cluster->next_block);
    console_draw(&cluster->batch->console, &cluster->batch->list,
                 cluster->live > pending ? work_sec / (double)(cluster->live - pending) : INFINITY, doing);
}

/* Slurm's commands leave SIGCHLDs, which are taken first so that they do not cut the sleep short. */
static void sleep_between_polls(struct batch *batch, double duration_sec) {
    unsigned stop_requests = batch->stop_requests;
    batch_poll(batch, &(struct pollfd){0}, 1, 0);
    batch_poll(batch, &(struct pollfd){0}, 1, batch->stop_requests > stop_requests ? 0 : duration_sec);
}

static int run_blocks(struct cluster_batch *cluster, struct error *error) {
    struct batch *batch = cluster->batch;
    for (follow_blocks(cluster); !batch->stop_signal && !batch->is_broken; follow_blocks(cluster)) {
        if (cluster->empty_count >= MAX_EMPTY_BLOCKS)
            return error_set(
                error, -EIO,
                "%d blocks in a row ended without running a task: can the nodes reach %s and %s?",
                MAX_EMPTY_BLOCKS, batch->program, cluster->folder);
        int result = cluster->is_unreachable ? 0 : submit_blocks(cluster, error);
        if (result < 0 || cluster->live == 0)
            return result;
        draw(cluster);
        double unchanged_sec = clock_monotonic_sec() - cluster->changed_at;
        sleep_between_polls(batch, fmin(fmax(unchanged_sec / 10, SHORTEST_POLL_SEC), LONGEST_POLL_SEC));
    }
    return 0;
}

/* Waits for the blocks to go, since they log their last tasks as they do. */
static void cancel_blocks(struct cluster_batch *cluster) {
    struct batch *batch = cluster->batch;
    struct error error;
    for (size_t i = 0; i < cluster->live; i++)
        if (slurm_cancel(cluster->blocks[i].name, &error) < 0)
            console_print(&batch->console, "%s", error.text);
    double until = clock_monotonic_sec() + CANCEL_TIMEOUT_SEC;
    for (follow_blocks(cluster);
         cluster->live > 0 && batch->stop_requests < 2 && clock_monotonic_sec() < until;
         follow_blocks(cluster)) {
        sleep_between_polls(batch, SHORTEST_POLL_SEC);
    }
}

static int adopt_blocks(struct cluster_batch *cluster, struct error *error) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s.blocks", cluster->settings->log_path);
    mkdir(path, 0700);
    AUTO_CLOSEDIR DIR *folder = realpath(path, cluster->folder) ? opendir(path) : NULL;
    if (!folder)
        return error_errno(error, -errno, "cannot make %s", path);
    for (struct dirent *file; cluster->live < CLUSTER_MAX_BLOCKS && (file = readdir(folder));) {
        int result = block_adopt(next_free(cluster), file->d_name);
        if (result < 0)
            return error_errno(error, result, "cannot read %s/%s", path, file->d_name);
        cluster->live += (size_t)result;
    }
    return 0;
}

int cluster_run(struct batch *batch, const struct cluster_settings *settings, struct error *error) {
    AUTO_FREE struct cluster_batch *cluster = calloc(1, sizeof *cluster);
    if (!cluster)
        return error_errno(error, -ENOMEM, "cannot start the batch");
    cluster->batch = batch;
    cluster->settings = settings;
    cluster->allowed = 1;
    cluster->most_allowed = settings->most_blocks;
    cluster->is_stale = true;
    cluster->changed_at = clock_monotonic_sec();
    int result = adopt_blocks(cluster, error);
    if (result == 0) {
        result = run_blocks(cluster, error);
        cancel_blocks(cluster);
        rmdir(cluster->folder);
    }
    for (size_t i = 0; i < cluster->live; i++)
        free(cluster->blocks[i].tasks);
    layout_release(&cluster->layout);
    return result;
}
