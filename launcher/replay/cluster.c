/* Runs a site's jobs through a simulated cluster, packed by what their owners asked for or by their bookings.
 * headroom-replay(1) has the rules. */
#include "replay/replay.h"

#include "os/array.h"
#include "os/cleanup.h"
#include "os/format.h"
#include "text/units.h"
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct cluster_terms {
    bool books;
    bool is_full; /* every job waits from the start, in place of arriving when it was submitted */
};

struct cluster_result {
    double wait_sec;                 /* in the queue, on average */
    double busy_cores, booked_bytes; /* on average, until the last job has joined the queue */
    double work_core_sec, held_core_sec;
    size_t topped_up, delayed; /* the latter had to wait on their nodes before they began */
};

/* A scheduler looks only so far down its queue. */
#define VISIBLE_JOBS 200

/* A job with no curve climbs steadily to its peak over this share of its run. */
#define CLIMB_SHARE 0.3

struct placed_job {
    const struct hr_run *run;
    double cores;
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
    double until_sec = fmax(reach_sec(placed->run, node->bookings[index].granted_bytes), placed->done_sec);
    simulation->result.held_core_sec += (simulation->now_sec - placed->due_sec) * placed->cores;
    placed->is_held = false;
    placed->due_sec = simulation->now_sec + until_sec - placed->done_sec;
    placed->done_sec = until_sec;
    simulation->busy_cores += placed->cores;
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
    simulation->busy_cores -= placed->cores;
    if (booking->granted_bytes < placed->run->peak_bytes) {
        placed->is_held = booking->is_held = booking->wants_more = true;
    } else {
        simulation->result.work_core_sec += placed->run->runtime_sec * placed->cores;
        simulation->result.topped_up += booking->granted_bytes > booking->booked_bytes;
        simulation->booked_bytes -= (double)booking->booked_bytes;
        simulation->running--;
        node->free_bytes += booking->booked_bytes;
        node->free_cores += placed->cores;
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

static int start(struct simulation *simulation, struct node *node, const struct cluster_job *job) {
    if (!ARRAY_GROW(node->jobs, node->count) || !ARRAY_GROW(node->bookings, node->count))
        return -ENOMEM;
    struct hr_booking *booking = &node->bookings[node->count];
    *booking = job->booking;
    booking->is_held = true;
    node->jobs[node->count++] =
        (struct placed_job){job->run, job->cores, .due_sec = simulation->now_sec, .is_held = true};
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
        if (node && start(simulation, node, &simulation->queue[i]) < 0)
            return -ENOMEM;
        if (node)
            continue;
        kept = kept ? kept : find_nearest_node(simulation, &simulation->queue[i]);
        simulation->queue[waiting++] = simulation->queue[i];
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
        struct cluster_job *job = &simulation->queue[simulation->queue_count++];
        *job = simulation->log->jobs[simulation->next++];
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

/* The log is in order of arrival. Returns 0 or -ENOMEM. */
static int cluster_simulate(struct cluster_log *log, struct cluster_terms terms,
                            struct cluster_result *result) {
    struct simulation simulation = {log, terms, .nodes = calloc(log->shape.nodes, sizeof(struct node))};
    if (!simulation.nodes)
        return -ENOMEM;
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

/* Small changes to a log move the work that a full cluster does by about this much. */
#define NOISE_SHARE 0.05

struct cluster_runs {
    struct cluster_result asked, booked;
};

/* Nodes have their memory in GiB, so that is the unit where none is given. */
int cluster_parse(const char *text, struct cluster_shape *shape, struct error *error) {
    char *end, size[64];
    shape->nodes = strtoul(text, &end, 10);
    shape->cores = *end == ',' ? (double)strtol(end + 1, &end, 10) : 0;
    if (shape->nodes == 0 || shape->nodes > CLUSTER_MAX_NODES || shape->cores < 1 || *end++ != ',' || !*end)
        return error_set(error, -EINVAL,
                         "give up to %d nodes, and the cores and memory of each, such as 8,64,512G",
                         CLUSTER_MAX_NODES);
    TEXT_SET(size, "%s%s", end, end[strspn(end, "0123456789.")] ? "" : "G");
    int result = size_parse(size, &shape->bytes, error);
    return result == 0 && shape->bytes == 0 ? error_set(error, -EINVAL, "a node must have some memory")
                                            : result;
}

static int run_both(struct cluster_log *log, bool is_full, struct cluster_runs *runs) {
    int result = cluster_simulate(log, (struct cluster_terms){false, is_full}, &runs->asked);
    return result < 0 ? result : cluster_simulate(log, (struct cluster_terms){true, is_full}, &runs->booked);
}

static double core_share(const struct cluster_shape *shape, const struct cluster_result *result) {
    return result->busy_cores / ((double)shape->nodes * shape->cores);
}

static double memory_share(const struct cluster_shape *shape, const struct cluster_result *result) {
    return result->booked_bytes / ((double)shape->nodes * (double)shape->bytes);
}

static void print_verdict(FILE *stream, const struct cluster_shape *shape, const struct cluster_runs *full) {
    if (full->asked.busy_cores == 0 || full->booked.busy_cores == 0) {
        fputs("This log has too few jobs to keep such a cluster full.\n", stream);
        return;
    }
    double gain = full->booked.busy_cores / full->asked.busy_cores;
    if (fabs(gain - 1) < NOISE_SHARE)
        fputs(
            "With a full queue, booking would make no clear difference to the work that this cluster does.\n",
            stream);
    else
        fprintf(stream, "With a full queue, this cluster would do %.2f times as much work with booking.\n",
                gain);
    if (core_share(shape, &full->asked) >= memory_share(shape, &full->asked))
        fputs("Its cores run out before its memory does, so booking memory has little to gain here.\n",
              stream);
}

static void print_shares(FILE *stream, const char *title, double asked, double booked) {
    fprintf(stream, "  %-18s %13.1f%% %13.1f%%\n", title, 100 * asked, 100 * booked);
}

static void print_costs(FILE *stream, const struct cluster_log *log, const struct cluster_result *booked) {
    print_shares(stream, "time held", 0, booked->held_core_sec / fmax(booked->work_core_sec, 1));
    print_shares(stream, "jobs topped up", 0, (double)booked->topped_up / (double)log->count);
    print_shares(stream, "starts delayed", 0, (double)booked->delayed / (double)log->count);
}

int cluster_print(FILE *stream, struct cluster_log *log) {
    const struct cluster_shape *shape = &log->shape;
    struct cluster_runs full, logged;
    if (log->count == 0) {
        fputs("No job of this log completed on one such node with a known peak within its request.\n",
              stream);
        return 0;
    }
    qsort(log->jobs, log->count, sizeof *log->jobs, compare_arrivals);
    int result = run_both(log, true, &full);
    if (result < 0 || (result = run_both(log, false, &logged)) < 0)
        return result;
    print_verdict(stream, shape, &full);
    fprintf(stream, "\nSimulated: %zu jobs on %zu node%s of %.0f cores and %s. Left out: %zu.\n", log->count,
            shape->nodes, shape->nodes == 1 ? "" : "s", shape->cores, size_format((double)shape->bytes).text,
            log->left_out);
    fprintf(stream, "\n%-20s %14s %14s\n", "With a full queue", "as asked for", "as booked");
    print_shares(stream, "cores at work", core_share(shape, &full.asked), core_share(shape, &full.booked));
    print_shares(stream, "memory booked", memory_share(shape, &full.asked),
                 memory_share(shape, &full.booked));
    print_costs(stream, log, &full.booked);
    fprintf(stream, "\nAs jobs were submitted\n  %-18s %14s %14s\n", "mean wait",
            duration_format(logged.asked.wait_sec).text, duration_format(logged.booked.wait_sec).text);
    print_costs(stream, log, &logged.booked);
    return 0;
}

static int by_latest_start(const void *left, const void *right) {
    return ORDER((*(struct hr_run *const *)right)->job.start_sec,
                 (*(struct hr_run *const *)left)->job.start_sec);
}

static void keep_latest(struct workload *runs, size_t count) {
    if (runs->count > count)
        qsort(runs->runs, runs->count, sizeof(struct hr_run *), by_latest_start);
    while (runs->count > count)
        free(runs->runs[--runs->count]);
}

int cluster_keep_run(struct workload *runs, const struct record *record, size_t most) {
    if (runs->count >= 2 * most)
        keep_latest(runs, most);
    return workload_add(record, runs);
}

static int add_to_log(const struct replayed *job, void *log) {
    return cluster_log_add(log, job);
}

char *cluster_describe_gain(struct workload *runs, const struct cluster_shape *shape) {
    CLEANUP(cluster_log_release) struct cluster_log log = {*shape};
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    workload_sort(runs);
    int result =
        stream ? replay_run(runs, &(struct replay_plan){.on_end = add_to_log, &log, .books = true}) : -ENOMEM;
    result = result < 0 ? result : cluster_print(stream, &log);
    if (stream && fclose(stream) == 0 && result == 0)
        return text;
    free(text);
    return NULL;
}
