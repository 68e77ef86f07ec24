#include "batch/block.h"

#include "batch/log.h"
#include "os/random.h"
#include "scheduler/script_text.h"
#include "text/units.h"
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>

#define MAX_CUTS 8

struct block_path {
    char text[PATH_MAX + 48];
};

static struct block_path block_path(const struct block *block, const char *extension) {
    struct block_path path;
    snprintf(path.text, sizeof path.text, "%s/%s.%s", block->folder, block->name, extension);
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

int block_create(struct block *block, struct task *const *tasks, size_t count, double length_sec,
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

int block_adopt(struct block *block, const char *file) {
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

char *block_command(const struct block *block) {
    const struct batch *batch = block->batch;
    char *line = NULL;
    size_t size;
    FILE *stream = open_memstream(&line, &size);
    if (!stream)
        return NULL;
    script_text_put_quoted(stream, "exec >", block_path(block, "out").text);
    script_text_put_quoted(stream, " 2>", block_path(block, "err").text);
    script_text_put_quoted(stream, "; exec ", batch->program);
    script_text_put_quoted(stream, " batch --quiet --block --log ", block_path(block, "log").text);
    for (size_t i = 0; i < batch->options.count; i++)
        script_text_put_quoted(stream, " ", batch->options.words[i]);
    script_text_put_quoted(stream, " -- ", block_path(block, "tasks").text);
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

void block_finish(struct block *block) {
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
    double limit_sec = block->cluster->limit_sec, longest_sec = limit_sec - HR_BLOCK_OVERHEAD_SEC;
    task->least_sec = fmax(task->least_sec, 2 * runtime_sec);
    if (block->batch->stop_signal || (++task->cuts < MAX_CUTS && runtime_sec < longest_sec))
        return;
    char reason[256];
    if (runtime_sec >= longest_sec)
        snprintf(reason, sizeof reason, "it had not finished after %s, and the queue allows %s",
                 duration_format(runtime_sec).text, duration_format(limit_sec).text);
    else
        snprintf(reason, sizeof reason, "%d blocks have ended without finishing it", MAX_CUTS);
    batch_refuse(block->batch, task, reason);
}

static void take_entry(json_t *entry, void *context) {
    struct block *block = context;
    struct batch *batch = block->batch;
    struct task *task = task_list_find(&batch->list, json_string_value(json_object_get(entry, "key")));
    if (!task || task->state != TASK_ACTIVE)
        return;
    struct hr_run run = run_of(task, entry);
    if (run.job.id)
        hr_predictor_learn(batch->forecasts.predictor, &run);
    if (run.status == HR_OOM && !json_object_get(entry, "memory_error") &&
        hr_task_enlarge(&task->work, (double)run.peak_bytes, block->cluster->node.bytes))
        json_object_set_new(entry, "finished", json_false());
    int result = log_append(batch->log_fd, entry);
    if (result < 0 && !batch->is_broken)
        console_print(&batch->console, "cannot write the log: %s", strerror(-result));
    batch->is_broken |= result < 0;
    block->has_progress = true;
    if (log_entry_state(entry) != TASK_WAITING)
        task_set_state(&batch->list, task, log_entry_state(entry));
    else if (run.status != HR_OOM)
        lengthen(block, task, run.runtime_sec);
}

void block_collect(struct block *block) {
    log_read(block_path(block, "log").text, &block->log_offset, take_entry, block);
}
