/* What a site's admin reads of a simulated cluster. */
#include "replay/cluster.h"

#include "os/array.h"
#include "os/cleanup.h"
#include "os/format.h"
#include "text/units.h"
#include <errno.h>
#include <math.h>
#include <string.h>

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
