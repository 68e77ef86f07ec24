/* Runs a batch's tasks in Slurm allocations, called blocks. */
#include "batch/batch.h"
#include "os/clock.h"
#include "os/random.h"
#include "scheduler/submission.h"
#include "slurm/slurm.h"
#include "text/units.h"
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#define DEFAULT_MOST_BLOCKS 16
#define MAX_CUTS 8
#define MAX_EMPTY_BLOCKS 3
#define SHORTEST_POLL_SEC 1.0
#define LONGEST_POLL_SEC 30.0
#define CANCEL_TIMEOUT_SEC 90 /* Slurm kills 30 s after it signals, by default */

/* One allocation. Its files are in a folder that the nodes can reach: NAME.tasks says what to run, and the
 * block writes NAME.log, NAME.out and NAME.err. They outlive a killed batch, which takes them up again when
 * it resumes. */
struct block {
    struct batch *batch;
    const char *folder;
    char name[32]; /* also the name of its Slurm job */
    struct task **tasks;
    size_t count;
    double busy_sec, started_at;
    off_t log_offset;
    bool is_listed, has_progress;
};

struct block_path {
    char text[PATH_MAX + 48];
};

static struct block_path block_path(const struct block *block, const char *extension) {
    struct block_path path;
    snprintf(path.text, sizeof path.text, "%s/%s%s%s", block->folder, block->name, *extension ? "." : "",
             extension);
    return path;
}

static void remove_files(const struct block *block) {
    static const char *const extensions[] = {"out", "err", "log", "tasks"};
    for (size_t i = 0; i < COUNT_OF(extensions); i++)
        unlink(block_path(block, extensions[i]).text);
}

/* The log is made here, since a network file system may go on reporting a file that was looked for as
 * missing. */
static int write_files(const struct block *block, double length_sec) {
    AUTO_CLOSE int log_fd = open(block_path(block, "log").text, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    FILE *stream = log_fd < 0 ? NULL : fopen(block_path(block, "tasks").text, "wxe");
    if (!stream)
        return -errno;
    fprintf(stream, "%.0f\n", length_sec);
    for (size_t i = 0; i < block->count; i++)
        task_write(stream, block->tasks[i]);
    bool failed = ferror(stream);
    return fclose(stream) != 0 || failed ? -errno : 0;
}

/* Writes the files, and marks the tasks active. */
static int block_create(struct block *block, struct task *const *tasks, size_t count, double length_sec,
                        struct error *error) {
    block->tasks = calloc(block->count = count, sizeof(struct task *));
    int result = block->tasks ? 0 : -ENOMEM;
    snprintf(block->name, sizeof block->name, "headroom-%s", random_id().text);
    if (result == 0) {
        memcpy(block->tasks, tasks, count * sizeof(struct task *));
        result = write_files(block, length_sec);
    }
    if (result < 0) {
        remove_files(block);
        free(block->tasks);
        return error_errno(error, result, "cannot write a block in %s", block->folder);
    }
    for (size_t i = 0; i < count; i++)
        task_set_state(&block->batch->list, tasks[i], TASK_ACTIVE);
    return 0;
}

/* Takes up a block that an earlier batch left. Returns 1, or 0 if `file` does not hold a block's tasks. */
static int block_adopt(struct block *block, const char *file) {
    struct task_list *list = &block->batch->list;
    const char *dot = strrchr(file, '.');
    if (!dot || strcmp(dot, ".tasks") != 0 || (size_t)(dot - file) >= sizeof block->name)
        return 0;
    block->has_progress = true;
    memcpy(block->name, file, (size_t)(dot - file));
    AUTO_FCLOSE FILE *stream = fopen(block_path(block, "tasks").text, "re");
    if (!stream || !(block->tasks = calloc(list->count + 1, sizeof(struct task *))))
        return -errno;
    AUTO_FREE char *line = NULL;
    for (size_t size = 0; getline(&line, &size, stream) > 0;) {
        struct task *task = task_list_find(list, line);
        if (task && task->state == TASK_WAITING)
            task_set_state(list, block->tasks[block->count++] = task, TASK_ACTIVE);
    }
    return 1;
}

/* The shell line that runs the block, for free(). */
static char *block_command(const struct block *block) {
    const struct batch *batch = block->batch;
    char *line = NULL;
    size_t size;
    FILE *stream = open_memstream(&line, &size);
    if (!stream)
        return NULL;
    script_text_put_quoted(stream, "exec >", block_path(block, "out").text);
    script_text_put_quoted(stream, " 2>", block_path(block, "err").text);
    script_text_put_quoted(stream, "; exec ", batch->program);
    script_text_put_quoted(stream, " batch --block ", block_path(block, "").text);
    for (char **word = batch->settings->words; *word; word++)
        script_text_put_quoted(stream, " ", *word);
    fclose(stream);
    return line;
}

/* The file goes once it has been passed on, so that a resumed batch passes on only what is left. */
static int pass_file(const struct block *block, const char *extension, int to_fd) {
    const struct console *console = &block->batch->console;
    struct block_path path = block_path(block, extension);
    AUTO_CLOSE int fd = open(path.text, O_RDONLY | O_CLOEXEC);
    int result = fd < 0 && errno != ENOENT ? -errno : 0;
    console_lock(console);
    if (fd >= 0)
        result = console_copy(to_fd, fd, lseek(fd, 0, SEEK_END), NULL, 0);
    if (result < 0)
        message_print("cannot write the output, which is kept in %s: %s", path.text, strerror(-result));
    else
        unlink(path.text);
    console_unlock(console);
    return result;
}

/* Passes the output on, removes the files, and has the tasks that are still active wait again. */
static void block_finish(struct block *block) {
    struct batch *batch = block->batch;
    int result = pass_file(block, "out", STDOUT_FILENO);
    if (result == 0 && (result = pass_file(block, "err", STDERR_FILENO)) == 0)
        remove_files(block);
    batch->is_broken |= result < 0;
    for (size_t i = 0; i < block->count; i++)
        if (block->tasks[i]->state == TASK_ACTIVE)
            task_set_state(&batch->list, block->tasks[i], TASK_WAITING);
    free(block->tasks);
}

static double number_at(const json_t *entry, const char *key) {
    return json_number_value(json_object_get(entry, key));
}

static struct hr_run run_of(const struct task *task, const json_t *entry) {
    const char *status = json_string_value(json_object_get(entry, "status"));
    struct hr_run run = {task->work.job, HR_LOST, number_at(entry, "runtime"),
                         (uint64_t)fmin(fmax(number_at(entry, "peak_memory"), 0), 0x1p60),
                         number_at(entry, "cpu_seconds")};
    run.job.id = json_string_value(json_object_get(entry, "id"));
    run.job.start_sec = number_at(entry, "start");
    run.job.node = NULL;
    hr_status_parse(status ? status : "", &run.status);
    return run;
}

/* Gives a task that was cut short more time. One that had the longest block to itself can never finish. */
static void lengthen(struct block *block, struct task *task, double runtime_sec) {
    double limit_sec = block->batch->cluster.limit_sec, longest_sec = limit_sec - HR_BLOCK_OVERHEAD_SEC;
    task->least_sec = fmax(task->least_sec, 2 * runtime_sec);
    if (block->batch->stop_signal || (++task->cuts < MAX_CUTS && runtime_sec < longest_sec))
        return;
    char reason[256];
    if (runtime_sec >= longest_sec)
        TEXT_SET(reason, "it had not finished after %s, and the queue allows %s",
                 duration_format(runtime_sec).text, duration_format(limit_sec).text);
    else
        TEXT_SET(reason, "%d blocks have ended without finishing it", MAX_CUTS);
    batch_refuse(block->batch, task, reason);
}

/* Takes a line of the block's log into the batch's log, task states and forecasts. A task that was cut short
 * or ran out of memory is given more for its next attempt. */
static void take_entry(json_t *entry, void *context) {
    struct block *block = context;
    struct batch *batch = block->batch;
    struct task *task = task_list_find(&batch->list, json_string_value(json_object_get(entry, "key")));
    if (!task || task->state != TASK_ACTIVE)
        return;
    struct record record = {.run = run_of(task, entry),
                            .is_memory_error = json_object_get(entry, "memory_error")};
    if (record.run.job.id)
        hr_predictor_learn(batch->predictor, &record.run);
    if (task_plans_retry(task, &record, batch->cluster.node.bytes))
        json_object_set_new(entry, "finished", json_false());
    int result = log_append(batch->log_fd, entry);
    if (result < 0 && !batch->is_broken)
        console_print(&batch->console, "cannot write the log: %s", strerror(-result));
    batch->is_broken |= result < 0;
    block->has_progress = true;
    if (log_entry_state(entry) != TASK_WAITING)
        task_set_state(&batch->list, task, log_entry_state(entry));
    else if (record.run.status != HR_OOM)
        lengthen(block, task, record.run.runtime_sec);
}

struct cluster_batch {
    struct batch *batch;
    struct slurm_target target;
    char folder[PATH_MAX];
    struct block blocks[CLUSTER_MAX_BLOCKS];
    size_t live, allowed, most_allowed;
    size_t empty_count; /* blocks in a row that ran no task */
    struct layout layout;
    size_t next_block, next_task; /* the first of the layout's that are not submitted */
    bool is_stale, is_unreachable;
    double changed_at;
};

static int replan(struct cluster_batch *cluster, struct error *error) {
    layout_release(&cluster->layout);
    cluster->next_block = cluster->next_task = 0;
    cluster->is_stale = false;
    int result = layout_create(&cluster->layout, cluster->batch);
    return result < 0 ? error_errno(error, result, "cannot plan the blocks") : 0;
}

static struct block *next_free(struct cluster_batch *cluster) {
    cluster->blocks[cluster->live] = (struct block){cluster->batch, cluster->folder};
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
    result = line ? slurm_submit(&cluster->target, block->name, &request, line, error)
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
    double delay_sec = slurm_expected_wait_sec(&cluster->target, &request) + HR_BLOCK_OVERHEAD_SEC;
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
        log_read(block_path(block, "log").text, &block->log_offset, take_entry, block);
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
    snprintf(path, sizeof path, "%s.blocks", cluster->batch->settings->log_path);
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

int cluster_run(struct batch *batch, struct error *error) {
    const struct batch_settings *settings = batch->settings;
    AUTO_FREE struct cluster_batch *cluster = calloc(1, sizeof *cluster);
    if (!cluster)
        return error_errno(error, -ENOMEM, "cannot start the batch");
    cluster->batch = batch;
    cluster->target =
        (struct slurm_target){settings->partition, settings->sbatch.words, settings->sbatch.count};
    cluster->allowed = 1;
    cluster->most_allowed = settings->nodes ? settings->nodes : DEFAULT_MOST_BLOCKS;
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
