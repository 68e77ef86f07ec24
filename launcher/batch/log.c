/* A batch's log: one JSON object a line, only ever added to. Each fresh start adds a mark, and a resumed
 * batch goes by what follows the last one. */
#include "batch/tasks.h"

#include "os/clock.h"
#include "os/file.h"
#include <errno.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#define START_KEY "batch_start"

/* After a crash or a full disk, the next entry must not run on from half of the last. */
static void end_torn_line(int fd) {
    struct stat status;
    char last;
    if (fstat(fd, &status) == 0 && status.st_size > 0 && pread(fd, &last, 1, status.st_size - 1) == 1 &&
        last != '\n')
        file_write_all(fd, "\n", 1);
}

/* Some cluster file systems have no locks. The log works there too, without that guard. */
int log_open(const char *path, bool wait, struct error *error) {
    AUTO_CLOSE int fd = open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_errno(error, -errno, "cannot write the log %s", path);
    if (flock(fd, LOCK_EX | (wait ? 0 : LOCK_NB)) < 0 && errno == EWOULDBLOCK)
        return error_set(error, -EWOULDBLOCK, "%s is in use by another batch, or by tasks that outlived one",
                         path);
    return fd_take(&fd);
}

int log_append(int fd, const json_t *entry) {
    if (fd < 0)
        return 0;
    AUTO_FREE char *text = json_dumps(entry, JSON_COMPACT | JSON_REAL_PRECISION(15));
    if (!text)
        return -ENOMEM;
    size_t length = strlen(text);
    text[length] = '\n';
    end_torn_line(fd);
    return file_write_all(fd, text, length + 1);
}

int log_mark_start(int fd) {
    AUTO_JSON json_t *mark = json_pack("{so}", START_KEY, json_number(clock_epoch_sec()));
    return log_append(fd, mark);
}

json_t *log_entry_create(const struct task *task, const char *status, bool finished,
                         const struct record *record) {
    json_t *entry =
        json_pack("{sI ss so ss sb}", "line", (json_int_t)task->line, "key", task_key_format(task->key).text,
                  "name", json_text(task->work.job.name), "status", status, "finished", finished);
    if (!record)
        return entry;
    const struct hr_run *run = &record->run;
    json_object_update_new(entry, json_pack("{si so so so so so so}", "exit_code", record->exit_code, "id",
                                            json_text(run->job.id), "start", json_number(run->job.start_sec),
                                            "runtime", json_number(run->runtime_sec), "peak_memory",
                                            json_number((double)run->peak_bytes), "cpu_seconds",
                                            json_number(run->cpu_sec), "command",
                                            json_text(record->run.job.command)));
    if (record->is_memory_error)
        json_object_set_new(entry, "memory_error", json_true());
    return entry;
}

int log_read(const char *path, off_t *offset, log_visitor *visit, void *context) {
    AUTO_FCLOSE FILE *stream = fopen(path, "re");
    if (!stream || fseeko(stream, *offset, SEEK_SET) < 0)
        return -errno;
    AUTO_FREE char *line = NULL;
    size_t size = 0;
    for (ssize_t length; (length = getline(&line, &size, stream)) > 0 && line[length - 1] == '\n';
         *offset += length) {
        AUTO_JSON json_t *entry = json_loadb(line, (size_t)length, 0, NULL);
        if (json_is_object(entry))
            visit(entry, context);
    }
    return ferror(stream) ? -EIO : 0;
}

enum task_state log_entry_state(const json_t *entry) {
    const char *status = json_string_value(json_object_get(entry, "status"));
    if (!status || !json_is_true(json_object_get(entry, "finished")))
        return TASK_WAITING;
    return strcmp(status, hr_status_name(HR_COMPLETED)) == 0 ? TASK_COMPLETED : TASK_FAILED;
}

static void reset_state(struct task_list *list, enum task_state state) {
    for (size_t i = 0; list->in_state[state] > 0; i++)
        if (list->tasks[i].state == state)
            task_set_state(list, &list->tasks[i], TASK_WAITING);
}

static void restore(json_t *entry, void *list) {
    struct task *task = task_list_find(list, json_string_value(json_object_get(entry, "key")));
    if (task)
        task_set_state(list, task, log_entry_state(entry));
    if (json_object_get(entry, START_KEY)) {
        reset_state(list, TASK_COMPLETED);
        reset_state(list, TASK_FAILED);
    }
}

int log_restore(const char *path, struct task_list *list, bool retry_failed, struct error *error) {
    int result = log_read(path, &(off_t){0}, restore, list);
    if (retry_failed)
        reset_state(list, TASK_FAILED);
    return result < 0 ? error_errno(error, result, "cannot read the log %s", path) : 0;
}
