#include "batch/batch.h"

#include "batch/log.h"
#include <errno.h>
#include <sys/signalfd.h>

#define MAX_REFUSALS_SHOWN 20

/* A signal that the caller ignores, as nohup does, stays ignored. */
static int take_signals(struct batch *batch) {
    static const int stopping[] = {SIGINT, SIGTERM, SIGHUP};
    sigset_t taken;
    sigemptyset(&taken);
    sigaddset(&taken, SIGCHLD);
    batch->caller =
        (struct caller){getpid(), getpgrp(), .ignores_sigchld = signal(SIGCHLD, SIG_DFL) == SIG_IGN};
    for (size_t i = 0; i < COUNT_OF(stopping); i++) {
        struct sigaction action;
        if (sigaction(stopping[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&taken, stopping[i]);
    }
    batch->signal_fd = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
    sigaddset(&taken, SIGPIPE);
    sigaddset(&taken, SIGXFSZ);
    return batch->signal_fd < 0 || sigprocmask(SIG_BLOCK, &taken, &batch->caller.blocked) < 0 ? -errno : 0;
}

int batch_begin(struct batch *batch, bool quiet, struct error *error) {
    int result = realpath("/proc/self/exe", batch->program) ? take_signals(batch) : -errno;
    if (result == 0)
        result = console_open(&batch->console, quiet);
    return result < 0 ? error_errno(error, result, "cannot start the batch") : 0;
}

void batch_release(struct batch *batch) {
    fd_close(&batch->log_fd);
    argv_release(&batch->options);
    forecasts_release(&batch->forecasts);
    task_list_release(&batch->list);
}

void batch_poll(struct batch *batch, struct pollfd *sources, size_t count, double duration_sec) {
    struct signalfd_siginfo received;
    sources[0] = (struct pollfd){batch->signal_fd, POLLIN};
    poll(sources, count, (int)(duration_sec * 1000));
    while (read(batch->signal_fd, &received, sizeof received) == sizeof received)
        if (received.ssi_signo != SIGCHLD && batch->stop_requests++ == 0)
            batch->stop_signal = (int)received.ssi_signo;
}

void batch_refuse(struct batch *batch, struct task *task, const char *reason) {
    AUTO_JSON json_t *entry = log_entry_create(task, "refused", false, NULL);
    json_object_set_new(entry, "reason", json_text(reason));
    log_append(batch->log_fd, entry);
    task_set_state(&batch->list, task, TASK_FAILED);
    if (++batch->refusals <= MAX_REFUSALS_SHOWN)
        console_print(&batch->console, "line %zu (%s) can never run: %s", task->line, task->work.job.name,
                      reason);
    else if (batch->refusals == MAX_REFUSALS_SHOWN + 1)
        console_print(&batch->console, "more tasks can never run; the log has them all");
}
