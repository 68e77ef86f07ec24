/* A runner's supervisor process, and the requests that reach it. It goes on to the next task after one that
 * was short and left nothing behind, since a fork and the page faults after it cost more than such a task
 * does. */
#include "batch/batch.h"

#include "history/pack.h"
#include "job/supervisor.h"
#include "os/cleanup.h"
#include "os/file.h"
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <string.h>

#define MMAP_THRESHOLD_BYTES (64 << 10)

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

bool runner_read(int channel, void *bytes, size_t size) {
    ssize_t length = 0;
    for (char *at = bytes; size > 0 && (length = read(channel, at, size)) > 0; at += length)
        size -= (size_t)length;
    return size == 0;
}

char *runner_request_receive(int channel, struct runner_request *request) {
    char *texts = runner_read(channel, request, sizeof *request) ? malloc(request->text_bytes) : NULL;
    if (!texts || !runner_read(channel, texts, request->text_bytes)) {
        free(texts);
        return NULL;
    }
    const char **fields[] = {TEXTS_OF(request->task)}, *next = texts;
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (*fields[i])
            next += strlen(*fields[i] = next) + 1;
    return texts;
}

static void report_record(const struct record *record, void *context) {
    struct supervisor_report *report = context;
    struct record plain = *record;
    CLEANUP(packed_release) struct packed packed = {0};
    plain.event_count = 0;
    if (record_pack(&plain, 0, &packed) < 0 || packed.size > sizeof report->record)
        return;
    memcpy(report->record, packed.bytes, packed.size);
    report->record_bytes = packed.size;
}

static void report_notice(const char *text, void *context) {
    struct supervisor_report *report = context;
    snprintf(report->notice, sizeof report->notice, "%s", text);
    __atomic_store_n(&report->has_notice, true, __ATOMIC_RELEASE);
    kill(getppid(), SIGCHLD);
}

static int supervise(const struct task *task, struct job_config config, struct job_batch batch) {
    batch.asked = task->asked;
    AUTO_FREE const char **inputs = calloc(config.hints.input_count + 1, sizeof *inputs);
    if (!inputs)
        return EXIT_OWN_FAILURE;
    for (size_t i = 0; i < config.hints.input_count; i++)
        inputs[i] = config.hints.inputs[i];
    if (task->input)
        inputs[config.hints.input_count++] = task->input;
    config.hints.inputs = inputs;
    config.hints.name = task->name;
    config.argv = (char *[]){(char *)task->shell, "-c", task->text, NULL};
    config.limits = task->work.limits;
    config.is_quiet = true;
    config.batch = &batch;
    return job_run(&config);
}

/* This also undoes what the last task may have done to the flags of the pipes. */
static void restore_callers_state(const struct caller *caller) {
    fcntl(STDOUT_FILENO, F_SETFL, 0);
    fcntl(STDERR_FILENO, F_SETFL, 0);
    if (caller->ignores_sigchld)
        signal(SIGCHLD, SIG_IGN);
    sigprocmask(SIG_SETMASK, &caller->blocked, NULL);
}

void task_supervisor_main(int channel, const struct job_config *config, const struct cgroup_place *cgroups,
                          struct supervisor_report *report) {
    struct job_batch batch = {
        .cgroups = cgroups, .take_record = report_record, .take_notice = report_notice, .context = report};
    /* Large blocks are mostly left untouched. On the heap, each task would clear them and each fork copy
     * them. */
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES);
    for (;;) {
        struct runner_request request;
        AUTO_FREE char *texts = runner_request_receive(channel, &request);
        if (!texts)
            _exit(EXIT_OWN_FAILURE);
        restore_callers_state(&request.caller);
        unsigned char status = (unsigned char)supervise(&request.task, *config, batch);
        if (tree_caller_has_children() || write(channel, &status, 1) != 1)
            _exit(status);
    }
}
