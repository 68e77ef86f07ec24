#include "batch/batch.h"

#include "batch/process_limit.h"
#include "batch/runner.h"
#include "os/clock.h"
#include "os/machine.h"
#include <errno.h>
#include <headroom/packing.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

#define GRACE_SEC 10
#define CGROUP_USABLE_SHARE 0.95 /* the batch and its supervisors are under that limit too */
#define SPARE_DESCRIPTORS 32

struct local_batch {
    struct batch *batch;
    struct hr_queue *queue;
    struct pool *pool;
    double room_bytes;
    struct runner runners[POOL_MAX_MEMBERS];
    size_t runner_count, running, most_running;
    struct pollfd sources[1 + POOL_MAX_MEMBERS]; /* the batch's own, and then each runner's channel */
    bool has_few_processes;
    double changed_at, stopped_at;
    struct task *ended;
};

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

static void remove_runner(struct local_batch *local, struct runner *runner) {
    runner_wait(runner);
    *runner = local->runners[--local->runner_count];
}

static int assign(struct local_batch *local, struct task *task) {
    struct runner *runner = local->runners;
    while (runner < local->runners + local->runner_count && runner->task)
        runner++;
    if (runner == local->runners + local->runner_count) {
        int result = runner_start(runner, local->batch);
        if (result < 0)
            return result;
        local->runner_count++;
    }
    struct runner_request request = {.room_bytes = local->room_bytes,
                                     .may_retry_fork = local->has_few_processes && local->most_running > 1};
    int result = runner_assign(runner, local->batch, task, request);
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
    /* Out of processes or descriptors: go on with only as many as run now. */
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
                                  room < COUNT_OF(tags) ? room : COUNT_OF(tags));
    for (int i = 0; i < count; i++)
        start_task(local, tags[i]);
    return count;
}

static int learn(const struct record *record, void *context) {
    struct local_batch *local = context;
    hr_queue_finish(local->queue, tag_of(local, local->ended), &record->run);
    runner_plans_retry(&local->ended->work, record, local->room_bytes);
    return 0;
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
    local->ended = runner->task;
    bool is_gone = !runner->task || runner_collect(runner, &reply, learn, local) < 0;
    if (is_gone && runner->task && !local->batch->stop_signal)
        console_print(&local->batch->console, "line %zu (%s) was lost: its runner was ended",
                      runner->task->line, runner->task->work.job.name);
    if (runner->task)
        finish_task(local, runner->task, is_gone ? &(struct runner_reply){RUNNER_UNFINISHED} : &reply);
    runner->task = NULL;
    if (is_gone || local->runner_count > local->most_running)
        remove_runner(local, runner);
}

/* Backwards, since the last runner takes the place of one that is removed. */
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
            runner_stop(&local->runners[i], !is_first);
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
        return (*budget->scope ? CGROUP_USABLE_SHARE : 1) * (double)budget->memory_bytes;
    struct pool_view view = read_pool(local);
    for (size_t i = 0; i < view.count; i++)
        bytes += view.members[i].need_bytes;
    return fmin(bytes, (double)budget->memory_bytes);
}

/* A block is sized by forecast, so it may be smaller than its tasks' requests. It refuses none. */
static int enqueue(struct local_batch *local, struct hr_amount room) {
    struct batch *batch = local->batch;
    for (size_t i = 0; i < batch->list.count; i++) {
        struct task *task = &batch->list.tasks[i];
        struct error reason;
        if (task->state != TASK_WAITING)
            continue;
        if (batch->list.block_sec == 0 &&
            forecasts_rules_out(&batch->forecasts, task, room, "the pool", &reason))
            batch_refuse(batch, task, reason.text);
        else if (hr_queue_add(local->queue, &task->work, i) < 0)
            return -ENOMEM;
    }
    return 0;
}

static size_t most_under_descriptor_limit(void) {
    struct rlimit files = {1024};
    getrlimit(RLIMIT_NOFILE, &files);
    return (size_t)fmin(fmax((double)files.rlim_cur - SPARE_DESCRIPTORS, 1), POOL_MAX_MEMBERS);
}

int local_run(struct batch *batch, const struct pool_budget *budget, unsigned jobs, struct error *error) {
    AUTO_FREE struct local_batch *local = calloc(1, sizeof *local);
    if (!local)
        return error_errno(error, -ENOMEM, "cannot start the batch");
    local->batch = batch;
    local->room_bytes = (double)budget->memory_bytes;
    local->most_running = process_limit_tasks(POOL_MAX_MEMBERS);
    local->has_few_processes = local->most_running < POOL_MAX_MEMBERS;
    local->most_running = MIN(local->most_running, most_under_descriptor_limit());
    local->changed_at = clock_monotonic_sec();
    if (pool_open(&local->pool, budget, error) < 0)
        console_print(&batch->console, "%s; going by forecasts alone", error->text);
    double block_sec = batch->list.block_sec;
    struct hr_queue_settings settings = {
        {usable_bytes(local, budget), budget->cpus},
        jobs,
        block_sec > 0 ? local->changed_at + block_sec - HR_BLOCK_OVERHEAD_SEC / 2 : 0};
    local->queue = hr_queue_create(batch->forecasts.predictor, &settings);
    struct hr_amount room = {local->room_bytes, jobs ? INFINITY : budget->cpus};
    int result = local->queue ? enqueue(local, room) : -ENOMEM;
    if (result == 0)
        run_tasks(local);
    while (local->runner_count > 0)
        remove_runner(local, local->runners);
    hr_queue_destroy(local->queue);
    pool_close(local->pool);
    return result < 0 ? error_errno(error, result, "cannot start the batch") : 0;
}
