#include "book/node_checks.h"

#include "os/cleanup.h"
#include "os/clock.h"
#include "scheduler/inquiry.h"
#include <string.h>

#define CHECK_NAME "check-"
#define MOST_CHECKS 200
#define CHECK_GAP_SEC 0.05
#define ANSWER_SEC 60.0
#define MARK_WAIT_SEC 20.0

/* A job's site monitor renews its node's mark twice a minute. */
#define SILENCE_SEC 120.0

static void find_wanted(struct slurm_cluster *cluster, const struct pending_queue *queue) {
    for (const struct pending_job *job = queue->jobs; job < queue->jobs + queue->count; job++)
        for (const char *at = job->partitions; *at && pending_job_wants_booking(job);
             at = strchrnul(at, ','), at += *at == ',') {
            struct slurm_partition *partition = slurm_cluster_partition(cluster, at);
            if (partition)
                partition->is_wanted = true;
        }
}

static bool needs_check(const struct slurm_cluster *cluster, const struct slurm_node *node) {
    bool is_wanted = false;
    for (size_t i = 0; i < cluster->partition_count; i++)
        is_wanted |= cluster->partitions[i].is_wanted && slurm_node_is_in(node, cluster->partitions[i].name);
    bool is_silent = node->free_cpus < node->cpus && node->mark.epoch_sec > 0 &&
                     node->mark.epoch_sec < clock_epoch_sec() - SILENCE_SEC;
    return node->has_top_ups && !node->is_down && !node->is_asleep &&
           (is_silent || (is_wanted && !slurm_node_is_known(node)));
}

static bool is_waiting(const struct pending_queue *queue, const char *name) {
    for (const struct pending_job *job = queue->jobs; job < queue->jobs + queue->count; job++)
        if (job->uid == 0 && strcmp(job->name, name) == 0)
            return true;
    return false;
}

/* The job lasts long enough for its monitors to start on a busy node. Its priority takes it past a job that
 * was left there to keep others off the node. */
static bool send_check(const struct slurm_node *node, const struct pending_queue *queue) {
    AUTO_FREE char *answer = NULL;
    char name[sizeof CHECK_NAME + sizeof node->name];
    TEXT_SET(name, CHECK_NAME "%s", node->name);
    char *const words[] = {"sbatch",
                           "--partition",
                           TOP_UP_PARTITION,
                           "--nodelist",
                           (char *)node->name,
                           "--job-name",
                           name,
                           "--mem=32M",
                           "--time=2",
                           "--chdir=/",
                           "--no-requeue",
                           "--priority=TOP",
                           "--output=/dev/null",
                           "--wrap=sleep 2",
                           NULL};
    if (is_waiting(queue, name))
        return false;
    clock_sleep(CHECK_GAP_SEC);
    return inquiry_run_within(&scheduler_slurm, words, ANSWER_SEC, &answer, &(struct error){""}) == 0;
}

size_t node_checks_send(struct slurm_cluster *cluster, const struct pending_queue *queue) {
    size_t count = 0;
    find_wanted(cluster, queue);
    for (struct slurm_node *node = cluster->nodes; node < cluster->nodes + cluster->node_count; node++) {
        node->is_checked = count < MOST_CHECKS && needs_check(cluster, node) && send_check(node, queue);
        count += node->is_checked;
    }
    return count;
}

static bool lacks_a_mark(const struct slurm_cluster *cluster) {
    for (const struct slurm_node *node = cluster->nodes; node < cluster->nodes + cluster->node_count; node++)
        if (node->is_checked && !slurm_node_is_known(node))
            return true;
    return false;
}

void node_checks_await(struct slurm_cluster *cluster, const char *folder) {
    for (double until_sec = clock_monotonic_sec() + MARK_WAIT_SEC;
         lacks_a_mark(cluster) && clock_monotonic_sec() < until_sec;) {
        clock_sleep(0.25);
        slurm_cluster_read_marks(cluster, folder);
    }
}
