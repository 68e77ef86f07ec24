#include "batch/runner.h"

#include "history/pack.h"
#include "job/launch.h"
#include "os/file.h"
#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* The signals that a runner waits for stay blocked across the exec, so that none can come too early. */
static _Noreturn void become_runner(const struct batch *batch, int channel) {
    const int fds[] = {channel, batch->console.lock_fd, batch->log_fd};
    struct argv argv = {0};
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setpgid(0, 0);
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        fcntl(fds[i], F_SETFD, 0);
    argv_add_all(&argv, (const char *[]){batch->program, "batch", NULL});
    argv_add(&argv, "--runner=%d,%d,%d,%d", fds[0], fds[1], fds[2], batch->console.has_bar);
    argv_add_all(&argv, (const char *const *)batch->options.words);
    if (!argv.out_of_memory)
        execv(batch->program, argv.words);
    console_print(&batch->console, "cannot run %s: %s", batch->program, strerror(errno));
    _exit(EXIT_FAILURE);
}

int runner_start(struct runner *runner, const struct batch *batch) {
    runner->task = NULL;
    runner->pid = channel_fork(SOCK_STREAM, &runner->channel);
    if (runner->pid == 0)
        become_runner(batch, runner->channel);
    return runner->pid < 0 ? runner->pid : 0;
}

void runner_wait(struct runner *runner) {
    shutdown(runner->channel, SHUT_RDWR);
    fd_close(&runner->channel);
    waitpid(runner->pid, NULL, 0);
}

/* The pointers of a task whose texts follow a request, in order. */
#define TEXTS_OF(task) \
    (const char **)&(task).text, &(task).shell, &(task).name, &(task).input, &(task).work.job.name

int runner_request_send(int channel, struct runner_request request) {
    const char **texts[] = {TEXTS_OF(request.task)};
    request.text_bytes = 0;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        request.text_bytes += *texts[i] ? strlen(*texts[i]) + 1 : 0;
    AUTO_FREE char *message = malloc(sizeof request + request.text_bytes);
    if (!message)
        return -ENOMEM;
    char *next = mempcpy(message, &request, sizeof request);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        next = *texts[i] ? stpcpy(next, *texts[i]) + 1 : next;
    return file_write_all(channel, message, (size_t)(next - message));
}

static bool receive(int channel, void *bytes, size_t size) {
    ssize_t length = 0;
    for (char *at = bytes; size > 0 && (length = read(channel, at, size)) > 0; at += length)
        size -= (size_t)length;
    return size == 0;
}

char *runner_request_receive(int channel, struct runner_request *request) {
    char *texts = receive(channel, request, sizeof *request) ? malloc(request->text_bytes) : NULL;
    if (!texts || !receive(channel, texts, request->text_bytes)) {
        free(texts);
        return NULL;
    }
    const char **fields[] = {TEXTS_OF(request->task)}, *next = texts;
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (*fields[i])
            next += strlen(*fields[i] = next) + 1;
    return texts;
}

int runner_assign(struct runner *runner, const struct batch *batch, struct task *task,
                  struct runner_request request) {
    request.task = *task;
    request.caller = batch->caller;
    int result = runner_request_send(runner->channel, request);
    runner->task = result < 0 ? NULL : task;
    return result;
}

int runner_collect(const struct runner *runner, struct runner_reply *reply, record_visitor *visit,
                   void *context) {
    if (!receive(runner->channel, reply, sizeof *reply))
        return -EPIPE;
    CLEANUP(packed_release) struct packed packed = {malloc(reply->record_bytes + 1), reply->record_bytes};
    if (!packed.bytes || !receive(runner->channel, packed.bytes, packed.size))
        return -EPIPE;
    if (packed.size > 0)
        packed_visit(&packed, false, visit, context);
    return 0;
}

void runner_stop(const struct runner *runner, bool force) {
    kill(runner->pid, force ? RUNNER_FORCE_SIGNAL : SIGTERM);
}

bool runner_plans_retry(struct hr_task *work, const struct record *record, double room_bytes) {
    if (record->limits.ceiling_bytes > 0)
        room_bytes = fmin(room_bytes, (double)record->limits.ceiling_bytes);
    /* A larger request does not move a limit of the task's own runtime. */
    return record->run.status == HR_OOM && !record->is_memory_error &&
           hr_task_enlarge(work, (double)record->run.peak_bytes, room_bytes);
}
