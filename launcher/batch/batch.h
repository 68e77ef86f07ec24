/* A batch under way, as both ways of running one see it: here (local.h) and on Slurm (cluster.h). */
#pragma once

#include "batch/console.h"
#include "batch/forecasts.h"
#include "text/argv.h"
#include <limits.h>
#include <poll.h>
#include <signal.h>

/* What the batch was started with, and its tasks are to have too. */
struct caller {
    pid_t batch, group;
    sigset_t blocked;
    bool ignores_sigchld;
};

struct batch {
    struct task_list list;
    struct forecasts forecasts;
    struct console console;
    int log_fd;          /* -1 for none */
    struct argv options; /* for each runner and block */
    char program[PATH_MAX];
    struct caller caller;
    int signal_fd;
    int stop_signal; /* the first that asked the batch to stop */
    unsigned stop_requests;
    size_t refusals;
    bool is_broken; /* its output or its log cannot be written, so nothing more is started */
};

/* Takes over the signals and the console. */
int batch_begin(struct batch *batch, bool quiet, struct error *error);
void batch_release(struct batch *batch);

/* Returns early when a child ends or the batch is asked to stop. */
void batch_sleep(struct batch *batch, double duration_sec);

/* The same, and also when one of `sources` is ready. The first of them is filled in here. */
void batch_poll(struct batch *batch, struct pollfd *sources, size_t count, double duration_sec);

/* Fails a task without running it. It is not finished, so a resumed batch weighs it again. */
void batch_refuse(struct batch *batch, struct task *task, const char *reason);
