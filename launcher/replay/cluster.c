#include "replay/cluster.h"

#include "os/array.h"
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A scheduler looks only so far down its queue. */
#define VISIBLE_JOBS 200

/* A job with no curve climbs steadily to its peak over this share of its run. */
#define CLIMB_SHARE 0.3

struct placed_job {
    const struct cluster_job *job;
    double done_sec; /* of its run, when it next ends or meets its booking */
    double due_sec;  /* that moment; while the job is held, the moment at which it was stopped */
    bool is_held;
};

/* The two arrays go together. */
struct node {
    struct placed_job *jobs;
    struct hr_booking *bookings;
    size_t count;
    struct hr_node memory;
    double free_cores;
    uint64_t free_bytes; /* in the scheduler's books */
    bool has_top_up_core, is_closed;
};

struct simulation {
    const struct cluster_log *log;
    struct cluster_terms terms;
    struct cluster_result result;
    struct node *nodes;
    struct cluster_job queue[VISIBLE_JOBS];
    const struct cluster_job *queued[VISIBLE_JOBS];
    size_t queue_count, next, running;
    double now_sec, busy_cores, booked_bytes, span_sec;
};

int cluster_log_add(struct cluster_log *log, const struct replayed *job) {
    const struct hr_run *run = job->run;
    uint64_t owner_bytes = hr_job_owner_request(&run->job).memory_bytes;
    uint64_t booked_bytes = job->bookings[HR_MEMORY] > 0 ? (uint64_t)job->bookings[HR_MEMORY] : owner_bytes;
    double cores = fmax(run->job.cpus, 1);
    if (run->status != HR_COMPLETED || run->peak_bytes == 0 || run->peak_bytes > owner_bytes ||
        owner_bytes > log->shape.bytes || cores > log->shape.cores ||
        hr_job_number(&run->job, HR_ATTR_NODES) > 1) {
        log->left_out++;
        return 0;
    }
    if (!ARRAY_GROW(log->jobs, log->count))
        return -ENOMEM;
    log->jobs[log->count++] = (struct cluster_job){run, cores, {booked_bytes, owner_bytes}};
    return 0;
}

void cluster_log_release(struct cluster_log *log) {
    free(log->jobs);
}

static double arrival_sec(const struct simulation *simulation, const struct cluster_job *job) {
    double first_sec = workload_arrival_sec(simulation->log->jobs->run);
    return simulation->terms.is_full ? 0 : workload_arrival_sec(job->run) - first_sec;
}

/* How far into its run a job gets with this much. */
static double reach_sec(const struct hr_run *run, uint64_t bytes) {
    if (bytes >= run->peak_bytes)
        return run->runtime_sec;
    for (size_t i = 0; i < run->curve_count; i++)
        if (run->curve[i].need_bytes > bytes)
            return fmin(run->curve[i].t_sec, run->runtime_sec);
    return CLIMB_SHARE * run->runtime_sec * (double)bytes / (double)run->peak_bytes;
}

static void run_on(struct simulation *simulation, struct node *node, size_t index) {
    struct placed_job *placed = &node->jobs[index];
    double until_sec =
        fmax(reach_sec(placed->job->run, node->bookings[index].granted_bytes), placed->done_sec);
    simulation->result.held_core_sec += (simulation->now_sec - placed->due_sec) * placed->job->cores;
    placed->is_held = false;
    placed->due_sec = simulation->now_sec + until_sec - placed->done_sec;
    placed->done_sec = until_sec;
    simulation->busy_cores += placed->job->cores;
}

/* The top-ups are one job of their own to the scheduler, and so take a core if the node has one. */
static bool set_aside(struct simulation *simulation, struct node *node, uint64_t wished_bytes) {
    uint64_t old_bytes = node->memory.top_up_bytes, bytes = MIN(wished_bytes, node->free_bytes + old_bytes);
    node->free_cores += node->has_top_up_core;
    node->has_top_up_core = bytes > 0 && node->free_cores >= 1;
    node->free_cores -= node->has_top_up_core;
    node->free_bytes = node->free_bytes + old_bytes - bytes;
    node->memory.top_up_bytes = bytes;
    node->is_closed = wished_bytes > bytes;
    simulation->booked_bytes += (double)bytes - (double)old_bytes;
    return bytes != old_bytes;
}

static void decide(struct simulation *simulation, struct node *node) {
    while (set_aside(simulation, node, hr_node_decide(&node->memory, node->bookings, node->count)))
        continue;
    for (size_t i = 0; i < node->count; i++)
        if (node->jobs[i].is_held && !node->bookings[i].is_held)
            run_on(simulation, node, i);
}

/* The job has come to its end, or to its grant. */
static void stop(struct simulation *simulation, struct node *node, size_t index) {
    struct placed_job *placed = &node->jobs[index];
    struct hr_booking *booking = &node->bookings[index];
    simulation->busy_cores -= placed->job->cores;
    if (booking->granted_bytes < placed->job->run->peak_bytes) {
        placed->is_held = booking->is_held = booking->wants_more = true;
    } else {
        simulation->result.work_core_sec += placed->job->run->runtime_sec * placed->job->cores;
        simulation->result.topped_up += booking->granted_bytes > booking->booked_bytes;
        simulation->booked_bytes -= (double)booking->booked_bytes;
        simulation->running--;
        node->free_bytes += booking->booked_bytes;
        node->free_cores += placed->job->cores;
        node->count--;
        memmove(placed, placed + 1, (node->count - index) * sizeof *placed);
        memmove(booking, booking + 1, (node->count - index) * sizeof *booking);
    }
    decide(simulation, node);
}

/* Of the nodes with room, the one with the least memory to spare. */
static struct node *find_node(const struct simulation *simulation, const struct cluster_job *job,
                              const struct node *kept) {
    struct node *best = NULL;
    for (struct node *node = simulation->nodes; node < simulation->nodes + simulation->log->shape.nodes;
         node++)
        if (node != kept && !node->is_closed && node->free_cores >= job->cores &&
            node->count < HR_MAX_NODE_JOBS && node->free_bytes >= job->booking.booked_bytes &&
            (!best || node->free_bytes < best->free_bytes))
            best = node;
    return best;
}

static const struct node *find_nearest_node(const struct simulation *simulation,
                                            const struct cluster_job *job) {
    const struct node *best = simulation->nodes;
    double most = -1;
    for (const struct node *node = best; node < simulation->nodes + simulation->log->shape.nodes; node++) {
        double share =
            fmin(node->free_cores / job->cores, (double)node->free_bytes / (double)job->booking.booked_bytes);
        best = share > most ? node : best;
        most = fmax(share, most);
    }
    return best;
}

static int start(struct simulation *simulation, struct node *node, size_t place) {
    const struct cluster_job *job = simulation->queued[place];
    if (!ARRAY_GROW(node->jobs, node->count) || !ARRAY_GROW(node->bookings, node->count))
        return -ENOMEM;
    struct hr_booking *booking = &node->bookings[node->count];
    *booking = simulation->queue[place].booking;
    booking->is_held = true;
    node->jobs[node->count++] = (struct placed_job){job, .due_sec = simulation->now_sec, .is_held = true};
    node->free_cores -= job->cores;
    node->free_bytes -= booking->booked_bytes;
    simulation->booked_bytes += (double)booking->booked_bytes;
    simulation->result.wait_sec += simulation->now_sec - arrival_sec(simulation, job);
    simulation->running++;
    decide(simulation, node);
    simulation->result.delayed += booking->is_held;
    return 0;
}

/* One node is kept for the oldest job that fits nowhere. Returns how many jobs started. */
static int schedule(struct simulation *simulation) {
    const struct node *kept = NULL;
    size_t waiting = 0, count = simulation->queue_count;
    for (size_t i = 0; i < count; i++) {
        struct node *node = find_node(simulation, &simulation->queue[i], kept);
        if (node && start(simulation, node, i) < 0)
            return -ENOMEM;
        if (node)
            continue;
        kept = kept ? kept : find_nearest_node(simulation, &simulation->queue[i]);
        simulation->queue[waiting] = simulation->queue[i];
        simulation->queued[waiting++] = simulation->queued[i];
    }
    simulation->queue_count = waiting;
    return (int)(count - waiting);
}

static double next_arrival_sec(const struct simulation *simulation) {
    bool has_room = simulation->next < simulation->log->count && simulation->queue_count < VISIBLE_JOBS;
    return has_room ? arrival_sec(simulation, &simulation->log->jobs[simulation->next]) : INFINITY;
}

static void admit(struct simulation *simulation) {
    while (next_arrival_sec(simulation) <= simulation->now_sec) {
        struct cluster_job *job = &simulation->queue[simulation->queue_count];
        *job = *(simulation->queued[simulation->queue_count++] = &simulation->log->jobs[simulation->next++]);
        job->booking.booked_bytes =
            simulation->terms.books ? job->booking.booked_bytes : job->booking.owner_bytes;
    }
}

/* Moves the clock to the next arrival, or to the next job that stops. */
static void advance(struct simulation *simulation) {
    double until_sec = next_arrival_sec(simulation);
    struct node *first = NULL;
    size_t index = 0;
    for (struct node *node = simulation->nodes; node < simulation->nodes + simulation->log->shape.nodes;
         node++)
        for (size_t i = 0; i < node->count; i++)
            if (!node->jobs[i].is_held && node->jobs[i].due_sec < until_sec) {
                until_sec = node->jobs[i].due_sec;
                first = node;
                index = i;
            }
    double elapsed_sec = fmax(until_sec - simulation->now_sec, 0);
    if (simulation->next < simulation->log->count) {
        simulation->result.busy_cores += simulation->busy_cores * elapsed_sec;
        simulation->result.booked_bytes += simulation->booked_bytes * elapsed_sec;
        simulation->span_sec += elapsed_sec;
    }
    simulation->now_sec += elapsed_sec;
    if (first)
        stop(simulation, first, index);
}

static int simulate(struct simulation *simulation) {
    for (;;) {
        admit(simulation);
        int started = schedule(simulation);
        if (started < 0 || (simulation->running == 0 && simulation->next == simulation->log->count))
            return started < 0 ? started : 0;
        advance(simulation);
    }
}

static int compare_arrivals(const void *left, const void *right) {
    const struct hr_run *a = ((const struct cluster_job *)left)->run,
                        *b = ((const struct cluster_job *)right)->run;
    int order = ORDER(workload_arrival_sec(a), workload_arrival_sec(b));
    return order ? order : strcmp(a->job.id, b->job.id);
}

int cluster_simulate(struct cluster_log *log, struct cluster_terms terms, struct cluster_result *result) {
    struct simulation simulation = {log, terms, .nodes = calloc(log->shape.nodes, sizeof(struct node))};
    if (!simulation.nodes)
        return -ENOMEM;
    qsort(log->jobs, log->count, sizeof *log->jobs, compare_arrivals);
    for (size_t i = 0; i < log->shape.nodes; i++)
        simulation.nodes[i] = (struct node){
            .memory.bytes = log->shape.bytes, .free_cores = log->shape.cores, .free_bytes = log->shape.bytes};
    int status = simulate(&simulation);
    for (size_t i = 0; i < log->shape.nodes; i++) {
        free(simulation.nodes[i].jobs);
        free(simulation.nodes[i].bookings);
    }
    free(simulation.nodes);
    *result = simulation.result;
    result->wait_sec /= (double)log->count;
    result->busy_cores /= simulation.span_sec > 0 ? simulation.span_sec : 1;
    result->booked_bytes /= simulation.span_sec > 0 ? simulation.span_sec : 1;
    return status;
}
