/* bench_packing TRACE [MEMORY CPUS]
 *
 * Makes every job of a trace ready at once on one machine (128G and 128 CPUs by default), with an empty
 * history, and plays their real curves through the queue and pool that `headroom batch` uses. Sets the
 * makespan beside that of packing by request. Jobs slow down in proportion whenever they use more CPUs than
 * there are. */
#include "history/trace.h"
#include "os/cleanup.h"
#include "text/units.h"
#include <headroom/queue.h>
#include <math.h>
#include <string.h>

#define TICK_SEC 2.0
#define MAX_JOBS 100000
#define MAX_RUNNING 4096

struct job {
    struct hr_run run;
    struct hr_task task;
    struct hr_tracker *tracker;
    double done_sec, published_sec;
    size_t next_sample;
};

struct simulation {
    struct hr_amount machine;
    struct job jobs[MAX_JOBS];
    size_t count;
    struct hr_predictor *predictor;
    struct hr_queue *queue;
    size_t tags[MAX_RUNNING], running;
    struct hr_member members[MAX_RUNNING];
    double now, lost_sec, paused_sec, peak_bytes, overfull_sec;
    size_t pauses, kills;
};

static void *require(void *pointer) {
    if (!pointer)
        abort();
    return pointer;
}

static const char *copy(const char *text) {
    return text ? require(strdup(text)) : NULL;
}

static int add_job(const struct record *record, void *context) {
    struct simulation *simulation = context;
    const struct hr_run *run = &record->run;
    if (run->curve_count == 0 || simulation->count == MAX_JOBS)
        return 0;
    struct hr_job job = {copy(run->job.id),
                         copy(run->job.user),
                         copy(run->job.name),
                         .cpus = run->job.cpus,
                         .input_bytes = run->job.input_bytes,
                         .requested_bytes = run->job.requested_bytes};
    size_t size = run->curve_count * sizeof *run->curve;
    simulation->jobs[simulation->count++] = (struct job){
        {job, HR_COMPLETED, run->runtime_sec, run->peak_bytes,
         .curve = memcpy(require(malloc(size)), run->curve, size), .curve_count = run->curve_count},
        {job, {.request_bytes = job.requested_bytes, .request_cpus = job.cpus}}};
    return 0;
}

static const struct hr_sample *current_sample(const struct job *job) {
    return &job->run
                .curve[job->next_sample < job->run.curve_count ? job->next_sample : job->run.curve_count - 1];
}

static void start_jobs(struct simulation *simulation) {
    size_t *tags = simulation->tags + simulation->running;
    int count = hr_queue_dispatch(simulation->queue, simulation->now, NULL, 0, tags,
                                  MAX_RUNNING - simulation->running);
    for (int i = 0; i < count; i++) {
        struct job *job = &simulation->jobs[tags[i]];
        job->task.job.start_sec = simulation->now;
        job->tracker = require(hr_tracker_create(simulation->predictor, &job->task.job, &job->task.limits));
        job->done_sec = job->published_sec = 0;
        job->next_sample = 0;
        simulation->members[simulation->running++] =
            (struct hr_member){tags[i], HR_MEMBER_RUNNING, .joined_at = simulation->now,
                               .request_bytes = job->task.limits.request_bytes};
    }
}

/* What a supervisor does with one sample. */
static void supervise(struct simulation *simulation, struct job *job, struct hr_member *member) {
    const struct hr_sample *sample = &job->run.curve[job->next_sample++];
    struct hr_forecast forecast;
    struct hr_decision decision;
    struct hr_run so_far;
    hr_tracker_observe(job->tracker, sample);
    hr_tracker_forecast(job->tracker, &forecast);
    hr_tracker_decide(job->tracker, &forecast, NULL, &decision);
    hr_member_observe(member, sample, &forecast, &decision.grant);
    hr_member_foresee(member, job->tracker, &forecast, simulation->machine.bytes, simulation->now);
    if (sample->t_sec < 1.5 * job->published_sec)
        return;
    job->published_sec = sample->t_sec;
    hr_tracker_run(job->tracker, &so_far);
    hr_predictor_learn(simulation->predictor, &so_far);
}

static void end_job(struct simulation *simulation, size_t slot, enum hr_status status) {
    size_t tag = simulation->tags[slot];
    struct job *job = &simulation->jobs[tag];
    struct hr_run run;
    hr_tracker_run(job->tracker, &run);
    run.status = status;
    run.runtime_sec = fmin(job->done_sec, job->run.runtime_sec);
    hr_queue_finish(simulation->queue, tag, &run);
    if (status == HR_OOM) {
        simulation->kills++;
        simulation->lost_sec += job->done_sec;
        if (hr_task_enlarge(&job->task, (double)run.peak_bytes, simulation->machine.bytes))
            hr_queue_add(simulation->queue, &job->task, tag);
    }
    hr_tracker_destroy(job->tracker);
    simulation->tags[slot] = simulation->tags[--simulation->running];
    simulation->members[slot] = simulation->members[simulation->running];
}

static void advance(struct simulation *simulation) {
    double cores = 0, bytes = 0;
    for (size_t slot = 0; slot < simulation->running; slot++) {
        bytes += simulation->members[slot].need_bytes;
        if (simulation->members[slot].state == HR_MEMBER_RUNNING)
            cores += fmax(current_sample(&simulation->jobs[simulation->tags[slot]])->cpu_cores, 0);
    }
    simulation->peak_bytes = fmax(simulation->peak_bytes, bytes);
    simulation->overfull_sec += bytes > simulation->machine.bytes ? TICK_SEC : 0;
    simulation->now += TICK_SEC;
    for (size_t slot = simulation->running; slot-- > 0;) {
        struct job *job = &simulation->jobs[simulation->tags[slot]];
        struct hr_member *member = &simulation->members[slot];
        bool is_paused = member->state == HR_MEMBER_PAUSED;
        simulation->paused_sec += is_paused ? TICK_SEC : 0;
        job->done_sec += is_paused ? 0 : TICK_SEC * fmin(simulation->machine.cpus / cores, 1);
        while (job->next_sample < job->run.curve_count && current_sample(job)->t_sec <= job->done_sec)
            supervise(simulation, job, member);
        if (job->next_sample > 0)
            hr_queue_report(simulation->queue, simulation->tags[slot], member);
        if (job->done_sec >= job->run.runtime_sec)
            end_job(simulation, slot, HR_COMPLETED);
    }
}

static void arbitrate(struct simulation *simulation) {
    enum hr_member_state next[MAX_RUNNING];
    hr_pool_arbitrate_within(simulation->machine.bytes, simulation->machine.bytes, simulation->members,
                             simulation->running, next);
    for (size_t slot = simulation->running; slot-- > 0;) {
        simulation->pauses += next[slot] == HR_MEMBER_PAUSED && simulation->members[slot].state != next[slot];
        simulation->members[slot].state = next[slot];
        if (next[slot] == HR_MEMBER_ENDING)
            end_job(simulation, slot, HR_OOM);
    }
}

static void pack_by_forecast(struct simulation *simulation) {
    simulation->predictor = require(hr_predictor_create());
    simulation->queue =
        require(hr_queue_create(simulation->predictor, &(struct hr_queue_settings){simulation->machine}));
    for (size_t i = 0; i < simulation->count; i++)
        hr_queue_add(simulation->queue, &simulation->jobs[i].task, i);
    for (start_jobs(simulation); simulation->running > 0; start_jobs(simulation)) {
        advance(simulation);
        arbitrate(simulation);
    }
}

static int by_longest(const void *left, const void *right) {
    double a = ((const struct job *)left)->run.runtime_sec, b = ((const struct job *)right)->run.runtime_sec;
    return (a < b) - (a > b);
}

/* Whenever a job ends, every waiting job whose request fits starts, in the order of the list. */
static double pack_by_request(const struct job *jobs, size_t count, struct hr_amount free) {
    AUTO_FREE double *end_at = require(calloc(count, sizeof *end_at));
    for (double now = 0, next;; now = next) {
        for (size_t i = 0; now > 0 && i < count; i++)
            if (end_at[i] == now)
                free = (struct hr_amount){free.bytes + jobs[i].run.job.requested_bytes,
                                          free.cpus + jobs[i].run.job.cpus};
        next = INFINITY;
        for (size_t i = 0; i < count; i++) {
            const struct hr_job *job = &jobs[i].run.job;
            if (end_at[i] == 0 && job->requested_bytes <= free.bytes && job->cpus <= free.cpus) {
                free = (struct hr_amount){free.bytes - job->requested_bytes, free.cpus - job->cpus};
                end_at[i] = now + fmax(jobs[i].run.runtime_sec, 1e-3);
            }
            next = end_at[i] > now ? fmin(next, end_at[i]) : next;
        }
        if (!isfinite(next))
            return now;
    }
}

int main(int argc, char **argv) {
    static struct simulation simulation;
    struct error error = {"usage: bench_packing TRACE [MEMORY CPUS]"};
    uint64_t bytes = 128 * GIB;
    if ((argc != 2 && argc != 4) || (argc == 4 && size_parse(argv[2], &bytes, &error) < 0) ||
        trace_read(argv[1], add_job, &simulation, &error) < 0 || simulation.count == 0) {
        message_print("%s", error.text);
        return 2;
    }
    simulation.machine = (struct hr_amount){(double)bytes, argc == 4 ? strtod(argv[3], NULL) : 128};
    double in_order_sec = pack_by_request(simulation.jobs, simulation.count, simulation.machine);
    pack_by_forecast(&simulation);
    qsort(simulation.jobs, simulation.count, sizeof *simulation.jobs, by_longest);
    double best_sec = pack_by_request(simulation.jobs, simulation.count, simulation.machine);
    printf("%zu jobs on %s and %g CPUs\n", simulation.count, size_format((double)bytes).text,
           simulation.machine.cpus);
    printf("by request, in order:       %5.1f h\n", in_order_sec / 3600);
    printf("by request, longest first:  %5.1f h\n", best_sec / 3600);
    printf("by forecast:                %5.1f h, %.2f and %.2f of those\n", simulation.now / 3600,
           simulation.now / in_order_sec, simulation.now / best_sec);
    printf("%zu pauses (%s), %zu kills (%s lost), peak %s, %s above the budget\n", simulation.pauses,
           duration_format(simulation.paused_sec).text, simulation.kills,
           duration_format(simulation.lost_sec).text, size_format(simulation.peak_bytes).text,
           duration_format(simulation.overfull_sec).text);
    return 0;
}
