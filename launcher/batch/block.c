#include "batch/block.h"

#include "os/random.h"
#include <errno.h>
#include <fcntl.h>
#include <string.h>

struct block_path block_path(const char *folder, const struct block *block, const char *extension) {
    struct block_path path;
    snprintf(path.text, sizeof path.text, "%s/%s.%s", folder, block->name, extension);
    return path;
}

static void remove_files(const struct block *block, const char *folder) {
    static const char *const extensions[] = {"out", "err", "log", "tasks"};
    for (size_t i = 0; i < COUNT_OF(extensions); i++)
        unlink(block_path(folder, block, extensions[i]).text);
}

/* The log is made here, since a network file system may go on reporting a file that was looked for as
 * missing. */
static int write_files(const struct block *block, const char *folder, double length_sec) {
    AUTO_CLOSE int log_fd = open(block_path(folder, block, "log").text, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    FILE *stream = log_fd < 0 ? NULL : fopen(block_path(folder, block, "tasks").text, "wxe");
    if (!stream)
        return -errno;
    fprintf(stream, "%.0f\n", length_sec);
    for (size_t i = 0; i < block->count; i++)
        task_write(stream, block->tasks[i]);
    bool failed = ferror(stream);
    return fclose(stream) != 0 || failed ? -errno : 0;
}

int block_create(struct block *block, const char *folder, struct task_list *list, struct task *const *tasks,
                 size_t count, double length_sec, struct error *error) {
    *block = (struct block){.tasks = calloc(count, sizeof(struct task *)), .count = count};
    int result = block->tasks ? 0 : -ENOMEM;
    snprintf(block->name, sizeof block->name, "headroom-%s", random_id().text);
    if (result == 0) {
        memcpy(block->tasks, tasks, count * sizeof(struct task *));
        result = write_files(block, folder, length_sec);
    }
    if (result < 0) {
        remove_files(block, folder);
        free(block->tasks);
        return error_errno(error, result, "cannot write a block in %s", folder);
    }
    for (size_t i = 0; i < count; i++)
        task_set_state(list, tasks[i], TASK_ACTIVE);
    return 0;
}

int block_adopt(struct block *block, const char *folder, const char *file, struct task_list *list) {
    const char *dot = strrchr(file, '.');
    if (!dot || strcmp(dot, ".tasks") != 0 || (size_t)(dot - file) >= sizeof block->name)
        return 0;
    *block = (struct block){.has_progress = true};
    memcpy(block->name, file, (size_t)(dot - file));
    AUTO_FCLOSE FILE *stream = fopen(block_path(folder, block, "tasks").text, "re");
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

static void print_quoted(FILE *stream, const char *before, const char *word) {
    fprintf(stream, "%s'", before);
    for (; *word; word++)
        *word == '\'' ? fputs("'\\''", stream) : fputc(*word, stream);
    fputc('\'', stream);
}

char *block_command(const struct block *block, const char *folder, const struct batch *batch) {
    char *line = NULL;
    size_t size;
    FILE *stream = open_memstream(&line, &size);
    if (!stream)
        return NULL;
    print_quoted(stream, "exec >", block_path(folder, block, "out").text);
    print_quoted(stream, " 2>", block_path(folder, block, "err").text);
    print_quoted(stream, "; exec ", batch->program);
    print_quoted(stream, " batch --quiet --block --log ", block_path(folder, block, "log").text);
    for (size_t i = 0; i < batch->options.count; i++)
        print_quoted(stream, " ", batch->options.words[i]);
    print_quoted(stream, " -- ", block_path(folder, block, "tasks").text);
    fclose(stream);
    return line;
}

/* The file goes once it has been passed on, so that a resumed batch passes on only what is left. */
static int pass_file(const struct block *block, const char *folder, const char *extension, int to_fd,
                     const struct console *console) {
    struct block_path path = block_path(folder, block, extension);
    AUTO_CLOSE int fd = open(path.text, O_RDONLY | O_CLOEXEC);
    int result = fd < 0 && errno != ENOENT ? -errno : 0;
    console_take(console);
    if (fd >= 0)
        result = console_pass(to_fd, fd, lseek(fd, 0, SEEK_END), NULL, 0);
    if (result < 0)
        message_print("cannot write the output, which is kept in %s: %s", path.text, strerror(-result));
    else
        unlink(path.text);
    console_release(console);
    return result;
}

void block_retire(struct block *block, const char *folder, struct batch *batch) {
    int result = pass_file(block, folder, "out", STDOUT_FILENO, &batch->console);
    if (result == 0 && (result = pass_file(block, folder, "err", STDERR_FILENO, &batch->console)) == 0)
        remove_files(block, folder);
    batch->is_broken |= result < 0;
    for (size_t i = 0; i < block->count; i++)
        if (block->tasks[i]->state == TASK_ACTIVE)
            task_set_state(&batch->list, block->tasks[i], TASK_WAITING);
    free(block->tasks);
}
