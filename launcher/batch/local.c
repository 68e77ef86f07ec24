/* Runs a batch's tasks on this machine, or inside one Slurm allocation. The queue decides which tasks fit in
 * the pool, and each of those goes to an idle runner. */
#include "batch/batch.h"
#include "history/pack.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/machine.h"
#include "text/options.h"
#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define OWN_PROCESSES 4  /* the runner, the supervisor, its history thread and its watchdog */
#define TASK_PROCESSES 4 /* a shell and a pipeline of three */
#define GRACE_SEC 10
#define CGROUP_USABLE_SHARE 0.95 /* the batch and its supervisors are under that limit too */
#define SPARE_DESCRIPTORS 32

struct runner {
    pid_t pid;
    int channel;
    struct task *task; /* NULL while it is idle */
};

struct local_batch {
    struct batch *batch;
    struct hr_queue *queue;
    struct pool *pool;
    struct runner runners[POOL_MAX_MEMBERS];
    size_t runner_count, running, most_running;
    struct pollfd sources[1 + POOL_MAX_MEMBERS]; /* the batch's own, and then each runner's channel */
    bool has_few_processes;
    double changed_at, stopped_at;
    struct task *ended;
};

static double count_own_threads(void) {
    AUTO_CLOSEDIR DIR *folder = opendir("/proc");
    double count = 0;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        struct stat status;
        struct process_stat stat;
        if (pid > 0 && fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 && status.st_uid == getuid() &&
            process_stat_read(pid, &stat) == 0)
            count += (double)stat.threads;
    }
    return count;
}

static double free_under_rlimit(void) {
    struct rlimit limit;
    return getuid() == 0 || getrlimit(RLIMIT_NPROC, &limit) < 0 || limit.rlim_cur == RLIM_INFINITY
               ? INFINITY
               : (double)limit.rlim_cur - count_own_threads();
}

static double free_in_cgroup(void) {
    struct cgroup_place place;
    char folder[CGROUP_PATH_MAX], path[CGROUP_PATH_MAX + 16];
    uint64_t limit, used = 0;
    if (hierarchy_find(getpid(), &place) < 0 ||
        (limit = hierarchy_find_tightest(&place, CONTROL_PIDS, folder)) == UNLIMITED)
        return INFINITY;
    snprintf(path, sizeof path, "%s/pids.current", folder);
    file_read_number(AT_FDCWD, path, &used);
    return (double)limit - (double)used;
}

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
    argv_add_all(&argv, (const char *const *)batch->settings->words);
    if (!argv.out_of_memory)
        execv(batch->program, argv.words);
    console_print(&batch->console, "cannot run %s: %s", batch->program, strerror(errno));
    _exit(EXIT_FAILURE);
}

static size_t tag_of(const struct local_batch *local, const struct task *task) {
    return (size_t)(task - local->batch->list.tasks);
}

static struct runner *find_runner(struct local_batch *local, pid_t pid) {
    for (size_t i = 0; i < local->runner_count; i++)
        if (local->runners[i].pid == pid && local->runners[i].task)
            return &local->runners[i];
    return NULL;
}

/* Tells the queue of its own tasks, and returns the pool's other members. */
static struct pool_view read_pool(struct local_batch *local) {
    struct pool_view view = {0};
    if (local->pool)
        pool_survey(local->pool, true, &view);
    size_t others = 0;
    for (size_t i = 0; i < view.count; i++) {
        const struct runner *runner = find_runner(local, view.parents[i]);
        if (runner)
            hr_queue_report(local->queue, tag_of(local, runner->task), &view.members[i]);
        else
            view.members[others++] = view.members[i];
    }
    view.count = others;
    return view;
}

/* The runner must be idle or dead. */
static void remove_runner(struct local_batch *local, struct runner *runner) {
    shutdown(runner->channel, SHUT_RDWR);
    fd_close(&runner->channel);
    waitpid(runner->pid, NULL, 0);
    *runner = local->runners[--local->runner_count];
}

static int assign(struct local_batch *local, struct task *task) {
    struct runner *runner = local->runners;
    while (runner < local->runners + local->runner_count && runner->task)
        runner++;
    if (runner == local->runners + local->runner_count) {
        if ((runner->pid = channel_fork(SOCK_STREAM, &runner->channel)) < 0)
            return runner->pid;
        if (runner->pid == 0)
            become_runner(local->batch, runner->channel);
        local->runner_count++;
    }
    struct runner_request request = {*task, .room_bytes = local->batch->budget.amount.bytes,
                                     .may_retry_fork = local->has_few_processes && local->most_running > 1,
                                     .caller = local->batch->caller};
    int result = runner_request_send(runner->channel, request);
    runner->task = result < 0 ? NULL : task;
    if (result < 0)
        remove_runner(local, runner);
    return result;
}

static void start_task(struct local_batch *local, size_t tag) {
    struct batch *batch = local->batch;
    struct task *task = &batch->list.tasks[tag];
    int result = assign(local, task);
    if (result == 0) {
        local->running++;
        local->changed_at = clock_monotonic_sec();
        task_set_state(&batch->list, task, TASK_ACTIVE);
        return;
    }
    /* Processes or descriptors have run out, so go on with only as many tasks as are running now. */
    hr_queue_finish(local->queue, tag, NULL);
    local->most_running = local->running;
    if (local->running == 0 || hr_queue_add(local->queue, &task->work, tag) < 0) {
        console_print(&batch->console, "cannot start line %zu: %s", task->line, strerror(-result));
        batch->is_broken = true;
    }
}

static int start_tasks(struct local_batch *local) {
    size_t tags[64], room = local->most_running > local->running ? local->most_running - local->running : 0;
    struct pool_view others = read_pool(local);
    int count = hr_queue_dispatch(local->queue, clock_monotonic_sec(), others.members, others.count, tags,
                                  MIN(room, COUNT_OF(tags)));
    for (int i = 0; i < count; i++)
        start_task(local, tags[i]);
    return count;
}

static int learn(const struct record *record, void *context) {
    struct local_batch *local = context;
    hr_queue_finish(local->queue, tag_of(local, local->ended), &record->run);
    task_plans_retry(local->ended, record, local->batch->budget.amount.bytes);
    return 0;
}

/* Learns from the task's record if there is one. Returns false if the runner is gone. */
static bool receive_reply(struct local_batch *local, const struct runner *runner,
                          struct runner_reply *reply) {
    if (!runner_read(runner->channel, reply, sizeof *reply))
        return false;
    CLEANUP(packed_release) struct packed packed = {malloc(reply->record_bytes + 1), reply->record_bytes};
    if (!packed.bytes || !runner_read(runner->channel, packed.bytes, packed.size))
        return false;
    local->ended = runner->task;
    if (packed.size > 0)
        packed_visit(&packed, false, learn, local);
    return true;
}

static void finish_task(struct local_batch *local, struct task *task, const struct runner_reply *reply) {
    struct batch *batch = local->batch;
    enum runner_outcome outcome = reply->outcome;
    if (outcome == RUNNER_RETRY_FORK)
        local->most_running = MAX(MIN(local->running, local->most_running) / 2, 1);
    local->running--;
    hr_queue_finish(local->queue, tag_of(local, task), NULL);
    task_set_state(&batch->list, task,
                   outcome == RUNNER_COMPLETED ? TASK_COMPLETED
                   : outcome == RUNNER_FAILED  ? TASK_FAILED
                                               : TASK_WAITING);
    batch->is_broken |= reply->is_broken;
    if (outcome == RUNNER_RETRY_MEMORY || outcome == RUNNER_RETRY_FORK)
        batch->is_broken |= hr_queue_add(local->queue, &task->work, tag_of(local, task)) < 0;
    local->changed_at = clock_monotonic_sec();
}

static void read_reply(struct local_batch *local, struct runner *runner) {
    struct runner_reply reply;
    bool is_gone = !runner->task || !receive_reply(local, runner, &reply);
    if (is_gone && runner->task && !local->batch->stop_signal)
        console_print(&local->batch->console,
                      "line %zu (%s) was lost: the headroom process that ran it was killed",
                      runner->task->line, runner->task->work.job.name);
    if (runner->task)
        finish_task(local, runner->task, is_gone ? &(struct runner_reply){RUNNER_UNFINISHED} : &reply);
    runner->task = NULL;
    if (is_gone || local->runner_count > local->most_running)
        remove_runner(local, runner);
}

/* The replies are read backwards, since the last runner takes the place of one that is removed. */
static void await_runners(struct local_batch *local, double duration_sec) {
    for (size_t i = 0; i < local->runner_count; i++)
        local->sources[1 + i] = (struct pollfd){local->runners[i].channel, POLLIN};
    batch_poll(local->batch, local->sources, 1 + local->runner_count, duration_sec);
    for (size_t i = local->runner_count; i-- > 0;)
        if (local->sources[1 + i].revents)
            read_reply(local, &local->runners[i]);
}

static void stop_tasks(struct local_batch *local) {
    double now = clock_monotonic_sec();
    bool is_first = local->stopped_at == 0;
    local->stopped_at = is_first ? now : local->stopped_at;
    if (is_first || local->batch->stop_requests > 1 || now - local->stopped_at > GRACE_SEC)
        for (size_t i = 0; i < local->runner_count; i++)
            kill(local->runners[i].pid, is_first ? SIGTERM : RUNNER_FORCE_SIGNAL);
}

static void draw(struct local_batch *local) {
    static const char *const causes[HR_WAIT_DEADLINE + 1] = {
        [HR_WAIT_MEMORY] = ", waiting for memory",
        [HR_WAIT_CPUS] = ", waiting for CPUs",
        [HR_WAIT_TURN] = ", waiting behind another job",
        [HR_WAIT_LEARNING] = ", learning what they need",
    };
    if (!local->batch->console.has_bar)
        return;
    struct hr_queue_status status = hr_queue_status(local->queue);
    const char *cause =
        local->stopped_at > 0 ? ", stopping (Ctrl-C again kills them)" : causes[status.wait.cause];
    char doing[96];
    snprintf(doing, sizeof doing, "%zu running%s", local->running, cause ? cause : "");
    console_draw(&local->batch->console, &local->batch->list,
                 local->stopped_at > 0 ? INFINITY : status.left_sec, doing);
}

static bool has_more_to_start(const struct local_batch *local) {
    struct hr_queue_status status = hr_queue_status(local->queue);
    return status.waiting > 0 && status.wait.cause != HR_WAIT_DEADLINE;
}

static void run_tasks(struct local_batch *local) {
    struct batch *batch = local->batch;
    for (;;) {
        bool may_start = !batch->stop_signal && !batch->is_broken;
        if (batch->stop_signal)
            stop_tasks(local);
        if (may_start && start_tasks(local) < 0) {
            console_print(&batch->console, "out of memory: no more tasks will start");
            batch->is_broken = true;
        }
        if (local->running == 0 && !(may_start && has_more_to_start(local)))
            return;
        draw(local);
        await_runners(local, fmin(fmax((clock_monotonic_sec() - local->changed_at) / 20, 0.02), 1));
    }
}

/* Programs outside the pool hold memory too, so a batch on the machine's budget plans with what is free. */
static double usable_bytes(struct local_batch *local, const struct pool_budget *budget) {
    double bytes = machine_meminfo_bytes("MemAvailable");
    if (budget->has_scope || bytes == 0)
        return (*budget->scope ? CGROUP_USABLE_SHARE : 1) * budget->amount.bytes;
    struct pool_view view = read_pool(local);
    for (size_t i = 0; i < view.count; i++)
        bytes += view.members[i].need_bytes;
    return fmin(bytes, budget->amount.bytes);
}

/* A block is sized by forecast, so it may be smaller than its tasks' requests. That is why it refuses no
 * task. */
static int enqueue(struct local_batch *local, struct hr_amount room) {
    struct batch *batch = local->batch;
    for (size_t i = 0; i < batch->list.count; i++) {
        struct task *task = &batch->list.tasks[i];
        struct error reason;
        if (task->state != TASK_WAITING)
            continue;
        if (batch->list.block_sec == 0 && batch_rules_out(batch, task, room, "the pool", &reason))
            batch_refuse(batch, task, reason.text);
        else if (hr_queue_add(local->queue, &task->work, i) < 0)
            return -ENOMEM;
    }
    return 0;
}

/* Works out how many tasks the limits on processes and on open files allow at once. */
static void limit_running(struct local_batch *local) {
    struct rlimit files = {1024};
    getrlimit(RLIMIT_NOFILE, &files);
    double by_processes = fmin(free_under_rlimit(), free_in_cgroup()) / (OWN_PROCESSES + TASK_PROCESSES);
    double most = fmin(by_processes, (double)files.rlim_cur - SPARE_DESCRIPTORS);
    local->has_few_processes = by_processes < POOL_MAX_MEMBERS;
    local->most_running = (size_t)fmin(fmax(most, 1), POOL_MAX_MEMBERS);
}

int local_run(struct batch *batch, struct error *error) {
    const struct pool_budget *budget = &batch->budget;
    unsigned jobs = batch->settings->jobs;
    AUTO_FREE struct local_batch *local = calloc(1, sizeof *local);
    if (!local)
        return error_errno(error, -ENOMEM, "cannot start the batch");
    local->batch = batch;
    limit_running(local);
    local->changed_at = clock_monotonic_sec();
    if (pool_open(&local->pool, budget, error) < 0)
        console_print(&batch->console, "%s; going by forecasts alone", error->text);
    double block_sec = batch->list.block_sec;
    struct hr_queue_settings settings = {
        {usable_bytes(local, budget), budget->amount.cpus},
        jobs,
        block_sec > 0 ? local->changed_at + block_sec - HR_BLOCK_OVERHEAD_SEC / 2 : 0};
    local->queue = hr_queue_create(batch->predictor, &settings);
    struct hr_amount room = {budget->amount.bytes, jobs ? INFINITY : budget->amount.cpus};
    int result = local->queue ? enqueue(local, room) : -ENOMEM;
    if (result == 0)
        run_tasks(local);
    while (local->runner_count > 0)
        remove_runner(local, local->runners);
    hr_queue_destroy(local->queue);
    pool_close(local->pool);
    return result < 0 ? error_errno(error, result, "cannot start the batch") : 0;
}
