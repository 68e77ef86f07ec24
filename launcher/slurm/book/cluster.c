/* A cluster's settings, nodes and partitions, and which bookings they allow. */
#include "slurm/book/book.h"

#include "os/array.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "scheduler/inquiry.h"
#include "scheduler/notation.h"
#include "slurm/slurm.h"
#include <errno.h>
#include <math.h>
#include <string.h>

#define ANSWER_SEC 60.0

/* A node that has had no job for this long is checked again. */
#define MARK_SEC 3600.0

static int read_settings(struct slurm_cluster *cluster, bool *enforces_limits, struct error *error) {
    AUTO_FREE char *settings = NULL;
    int result = slurm_ask(SLURM_CONFIG, "", "", ANSWER_SEC, &settings, error);
    if (result < 0)
        return result;
    cluster->memory_obstacle = slurm_settings_memory_obstacle(settings);
    cluster->most_bytes = MIB * slurm_setting_amount(settings, "MaxMemPerNode");
    cluster->most_cpu_bytes = MIB * slurm_setting_amount(settings, "MaxMemPerCPU");
    cluster->has_accounting = slurm_setting_has(settings, "AccountingStorageType", "slurmdbd");
    *enforces_limits = *slurm_setting(settings, "AccountingStorageEnforce").text;
    return 0;
}

/* Of a large site's associations, only those that limit something or lead to a parent are kept. */
static bool add_limit(struct slurm_cluster *cluster, const char *line) {
    struct slurm_limit limit = slurm_limit_parse(line);
    if (!*limit.parent.text && limit.most_sec + limit.most_bytes + limit.least_bytes + limit.totals == 0)
        return true;
    if (!ARRAY_GROW(cluster->limits, cluster->limit_count))
        return false;
    cluster->limits[cluster->limit_count++] = limit;
    return true;
}

static bool add_node(struct slurm_cluster *cluster, const char *line) {
    struct request_text state = slurm_field(line, "State");
    const char *list = strstr(line, " Partitions=");
    struct slurm_node node = {
        .bytes = MIB * (slurm_amount(line, "RealMemory") - slurm_amount(line, "MemSpecLimit")),
        .cpus = slurm_amount(line, "CPUTot"),
        .threads = fmax(slurm_amount(line, "ThreadsPerCore"), 1),
        .boot_epoch_sec = slurm_amount(line, "SlurmdStartTime"),
        .is_asleep = strstr(state.text, "POWER"),
        .is_down = notation_is_listed("DOWN* *DRAIN* *FAIL* FUTURE*", state.text)};
    if (!list)
        return true;
    list += strlen(" Partitions=");
    TEXT_SET(node.name, "%.63s", slurm_field(line, "NodeName").text);
    node.free_bytes = node.bytes - MIB * slurm_amount(line, "AllocMem");
    node.free_cpus = node.cpus - slurm_amount(line, "CPUAlloc");
    if (!ARRAY_GROW(cluster->nodes, cluster->node_count) ||
        asprintf(&node.partitions, ",%.*s,", (int)strcspn(list, " "), list) < 0)
        return false;
    node.has_top_ups = slurm_node_is_in(&node, TOP_UP_PARTITION);
    cluster->nodes[cluster->node_count++] = node;
    return true;
}

static bool add_size(struct cluster_partition *partition, const struct slurm_node *node) {
    for (size_t i = 0; i < partition->size_count; i++)
        if (partition->sizes[i]->bytes == node->bytes && partition->sizes[i]->cpus == node->cpus &&
            partition->sizes[i]->threads == node->threads)
            return true;
    if (!ARRAY_GROW(partition->sizes, partition->size_count))
        return false;
    partition->sizes[partition->size_count++] = node;
    return true;
}

static bool add_partition(struct slurm_cluster *cluster, const char *line) {
    if (!*slurm_field(line, "PartitionName").text)
        return true;
    if (!ARRAY_GROW(cluster->partitions, cluster->partition_count))
        return false;
    struct cluster_partition *partition = &cluster->partitions[cluster->partition_count++];
    *partition = (struct cluster_partition){slurm_partition_parse(line)};
    bool has_room = true;
    for (const struct slurm_node *node = cluster->nodes; node < cluster->nodes + cluster->node_count; node++)
        has_room &= !slurm_node_is_in(node, partition->own.name) || add_size(partition, node);
    return has_room;
}

static bool add_reservation(struct slurm_cluster *cluster, const char *line) {
    if (slurm_amount(line, "StartTime") > clock_epoch_sec())
        cluster->reservation_epoch_sec =
            fmin(cluster->reservation_epoch_sec, slurm_amount(line, "StartTime"));
    return true;
}

int slurm_cluster_read(struct slurm_cluster *cluster, struct error *error) {
    static const struct {
        enum slurm_query query;
        const char *argument;
        bool (*add)(struct slurm_cluster *, const char *line); /* returns false if memory runs out */
    } parts[] = {{SLURM_LIMITS, "assoc,qos", add_limit},
                 {SLURM_NODES, "", add_node},
                 {SLURM_PARTITIONS, "", add_partition},
                 {SLURM_RESERVATIONS, "", add_reservation}};
    bool enforces_limits = false;
    slurm_cluster_release(cluster);
    cluster->reservation_epoch_sec = INFINITY;
    int result = read_settings(cluster, &enforces_limits, error);
    for (size_t i = enforces_limits ? 0 : 1; result == 0 && i < COUNT_OF(parts); i++) {
        AUTO_FREE char *answer = NULL;
        result = slurm_ask(parts[i].query, "", parts[i].argument, ANSWER_SEC, &answer, error);
        for (char *rest = answer, *line; result == 0 && (line = strsep(&rest, "\n"));)
            result = parts[i].add(cluster, line) ? 0 : error_errno(error, -ENOMEM, "cannot read the cluster");
    }
    cluster->read_at = result == 0 ? clock_monotonic_sec() : 0;
    return result;
}

void slurm_cluster_release(struct slurm_cluster *cluster) {
    for (size_t i = 0; i < cluster->node_count; i++)
        free(cluster->nodes[i].partitions);
    for (size_t i = 0; i < cluster->partition_count; i++)
        free(cluster->partitions[i].sizes);
    free(cluster->nodes);
    free(cluster->partitions);
    free(cluster->limits);
    *cluster = (struct slurm_cluster){0};
}

/* slurmd starts anew when Slurm is reconfigured, and may then have other hooks. */
static bool slurm_node_is_known(const struct slurm_node *node) {
    return node->mark.epoch_sec > 0 &&
           (node->is_asleep ||
            node->mark.epoch_sec >= fmax(node->boot_epoch_sec, clock_epoch_sec() - MARK_SEC));
}

bool slurm_node_is_in(const struct slurm_node *node, const char *partition) {
    char pattern[72];
    TEXT_SET(pattern, ",%s,", partition);
    return strstr(node->partitions, pattern);
}

static void sum_up_marks(const struct slurm_cluster *cluster, struct cluster_partition *partition) {
    partition->unknown = partition->weakest = NULL;
    for (const struct slurm_node *node = cluster->nodes; node < cluster->nodes + cluster->node_count;
         node++) {
        if (node->is_down || !slurm_node_is_in(node, partition->own.name))
            continue;
        if (!slurm_node_is_known(node))
            partition->unknown = node;
        else if (!partition->weakest || node->mark.factor < partition->weakest->mark.factor)
            partition->weakest = node;
    }
}

void slurm_cluster_read_marks(struct slurm_cluster *cluster, const char *folder) {
    CLEANUP(site_close) struct site site = {folder};
    bool is_open = folder && site_open(&site) == 0;
    for (struct slurm_node *node = cluster->nodes; node < cluster->nodes + cluster->node_count; node++) {
        node->mark = is_open ? site_read_mark(&site, node->name) : (struct node_mark){0};
        node->mark.factor = node->has_top_ups ? node->mark.factor : 1;
    }
    for (size_t i = 0; i < cluster->partition_count; i++)
        sum_up_marks(cluster, &cluster->partitions[i]);
}

struct cluster_partition *slurm_cluster_partition(const struct slurm_cluster *cluster, const char *name) {
    size_t length = strcspn(name, ",");
    for (struct cluster_partition *each = cluster->partitions;
         each < cluster->partitions + cluster->partition_count; each++)
        if (strncmp(each->own.name, name, length) == 0 && !each->own.name[length])
            return each;
    return NULL;
}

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
            struct cluster_partition *partition = slurm_cluster_partition(cluster, at);
            if (partition)
                partition->is_wanted = true;
        }
}

static bool needs_check(const struct slurm_cluster *cluster, const struct slurm_node *node) {
    bool is_wanted = false;
    for (size_t i = 0; i < cluster->partition_count; i++)
        is_wanted |=
            cluster->partitions[i].is_wanted && slurm_node_is_in(node, cluster->partitions[i].own.name);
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
