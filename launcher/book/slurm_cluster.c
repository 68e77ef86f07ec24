#include "book/slurm_cluster.h"

#include "os/array.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "scheduler/inquiry.h"
#include "scheduler/notation.h"
#include "scheduler/slurm_settings.h"
#include <errno.h>
#include <math.h>
#include <string.h>

#define ANSWER_SEC 60.0

/* A node that has had no job for this long is checked again. */
#define MARK_SEC 3600.0

static bool has_word(const char *text, const char *key, const char *word) {
    return strcasestr(slurm_setting(text, key).text, word);
}

static double amount_of(const char *text, const char *key) {
    return notation_amount(slurm_setting(text, key).text);
}

const char *slurm_cluster_memory_obstacle(const char *settings) {
    if (!has_word(settings, "SelectTypeParameters", "Memory"))
        return "have SelectTypeParameters in slurm.conf count memory";
    if (has_word(settings, "JobAcctGatherParams", "OverMemoryKill") &&
        !has_word(settings, "JobAcctGatherParams", "NoOverMemoryKill"))
        return "take OverMemoryKill out of JobAcctGatherParams in slurm.conf, since it would kill a job at "
               "its booking";
    if (amount_of(settings, "VSizeFactor") > 0)
        return "take VSizeFactor out of slurm.conf, since it would limit a job by its booking";
    if (has_word(settings, "PreemptType", "partition_prio"))
        return "change PreemptType=preempt/partition_prio in slurm.conf, since a top-up would preempt other "
               "jobs";
    return NULL;
}

static int show(const char *what, const char *option, char **answer, struct error *error) {
    char *const words[] = {"env",  "SLURM_TIME_FORMAT=%s", "scontrol",     "--local", "-ao",
                           "show", (char *)what,           (char *)option, NULL};
    return inquiry_run_within(&scheduler_slurm, words, ANSWER_SEC, answer, error);
}

static int read_settings(struct slurm_cluster *cluster, struct error *error) {
    AUTO_FREE char *settings = NULL, *limits = NULL;
    int result = show("config", NULL, &settings, error);
    if (result < 0)
        return result;
    cluster->memory_obstacle = slurm_cluster_memory_obstacle(settings);
    cluster->most_bytes = MIB * amount_of(settings, "MaxMemPerNode");
    cluster->most_cpu_bytes = MIB * amount_of(settings, "MaxMemPerCPU");
    cluster->has_accounting = has_word(settings, "AccountingStorageType", "slurmdbd");
    if (!*slurm_setting(settings, "AccountingStorageEnforce").text ||
        (result = show("assoc_mgr", "flags=assoc,qos", &limits, error)) < 0)
        return result;
    return usage_limits_parse(&cluster->limits, limits) < 0
               ? error_errno(error, -ENOMEM, "cannot read Slurm's limits")
               : 0;
}

static bool add_node(struct slurm_cluster *cluster, const char *line) {
    const char *list = strstr(line, " Partitions=");
    struct slurm_node node = {
        .bytes = MIB * (amount_of(line, "RealMemory") - amount_of(line, "MemSpecLimit")),
        .cpus = amount_of(line, "CPUTot"),
        .threads = fmax(amount_of(line, "ThreadsPerCore"), 1),
        .boot_epoch_sec = amount_of(line, "SlurmdStartTime"),
        .is_asleep = has_word(line, "State", "POWER"),
        .is_down = notation_is_listed("DOWN* *DRAIN* *FAIL* FUTURE*", slurm_setting(line, "State").text)};
    if (!list)
        return true;
    list += strlen(" Partitions=");
    TEXT_SET(node.name, "%.63s", slurm_setting(line, "NodeName").text);
    node.free_bytes = node.bytes - MIB * amount_of(line, "AllocMem");
    node.free_cpus = node.cpus - amount_of(line, "CPUAlloc");
    if (!ARRAY_GROW(cluster->nodes, cluster->node_count) ||
        asprintf(&node.partitions, ",%.*s,", (int)strcspn(list, " "), list) < 0)
        return false;
    node.has_top_ups = slurm_node_is_in(&node, TOP_UP_PARTITION);
    cluster->nodes[cluster->node_count++] = node;
    return true;
}

static bool add_size(struct slurm_partition *partition, const struct slurm_node *node) {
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
    if (!ARRAY_GROW(cluster->partitions, cluster->partition_count))
        return false;
    struct slurm_partition *partition = &cluster->partitions[cluster->partition_count++];
    *partition = (struct slurm_partition){.tier = amount_of(line, "PriorityTier"),
                                          .most_sec = notation_clock_sec(slurm_setting(line, "MaxTime").text),
                                          .most_bytes = MIB * amount_of(line, "MaxMemPerNode"),
                                          .most_cpu_bytes = MIB * amount_of(line, "MaxMemPerCPU"),
                                          .is_up = has_word(line, "State", "UP"),
                                          .is_exclusive = has_word(line, "OverSubscribe", "EXCLUSIVE") ||
                                                          has_word(line, "Exclusive", "NODE")};
    TEXT_SET(partition->name, "%.63s", slurm_setting(line, "PartitionName").text);
    TEXT_SET(partition->qos, "%.63s", slurm_setting(line, "QoS").text);
    bool has_room = true;
    for (const struct slurm_node *node = cluster->nodes; node < cluster->nodes + cluster->node_count; node++)
        has_room &= !slurm_node_is_in(node, partition->name) || add_size(partition, node);
    return has_room;
}

static bool add_reservation(struct slurm_cluster *cluster, const char *line) {
    if (amount_of(line, "StartTime") > clock_epoch_sec())
        cluster->reservation_epoch_sec = fmin(cluster->reservation_epoch_sec, amount_of(line, "StartTime"));
    return true;
}

static int read_lines(struct slurm_cluster *cluster, const char *what,
                      bool (*add)(struct slurm_cluster *, const char *), struct error *error) {
    AUTO_FREE char *answer = NULL;
    int result = show(what, NULL, &answer, error);
    for (char *rest = answer, *line; result == 0 && (line = strsep(&rest, "\n"));)
        if (strncasecmp(line, what, strlen(what)) == 0 && !add(cluster, line))
            return error_errno(error, -ENOMEM, "cannot list Slurm's %ss", what);
    return result;
}

int slurm_cluster_read(struct slurm_cluster *cluster, struct error *error) {
    slurm_cluster_release(cluster);
    cluster->reservation_epoch_sec = INFINITY;
    int result = read_settings(cluster, error);
    if (result == 0 && (result = read_lines(cluster, "node", add_node, error)) == 0 &&
        (result = read_lines(cluster, "partition", add_partition, error)) == 0 &&
        (result = read_lines(cluster, "reservation", add_reservation, error)) == 0)
        cluster->read_at = clock_monotonic_sec();
    return result;
}

void slurm_cluster_release(struct slurm_cluster *cluster) {
    for (size_t i = 0; i < cluster->node_count; i++)
        free(cluster->nodes[i].partitions);
    for (size_t i = 0; i < cluster->partition_count; i++)
        free(cluster->partitions[i].sizes);
    free(cluster->nodes);
    free(cluster->partitions);
    usage_limits_release(&cluster->limits);
    *cluster = (struct slurm_cluster){0};
}

/* slurmd starts anew when Slurm is reconfigured, and may then have other hooks. */
bool slurm_node_is_known(const struct slurm_node *node) {
    return node->mark.epoch_sec > 0 &&
           (node->is_asleep ||
            node->mark.epoch_sec >= fmax(node->boot_epoch_sec, clock_epoch_sec() - MARK_SEC));
}

bool slurm_node_is_in(const struct slurm_node *node, const char *partition) {
    char pattern[72];
    TEXT_SET(pattern, ",%s,", partition);
    return strstr(node->partitions, pattern);
}

static void sum_up_marks(const struct slurm_cluster *cluster, struct slurm_partition *partition) {
    partition->unknown = partition->weakest = NULL;
    for (const struct slurm_node *node = cluster->nodes; node < cluster->nodes + cluster->node_count;
         node++) {
        if (node->is_down || !slurm_node_is_in(node, partition->name))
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

struct slurm_partition *slurm_cluster_partition(const struct slurm_cluster *cluster, const char *name) {
    size_t length = strcspn(name, ",");
    for (struct slurm_partition *each = cluster->partitions;
         each < cluster->partitions + cluster->partition_count; each++)
        if (strncmp(each->name, name, length) == 0 && !each->name[length])
            return each;
    return NULL;
}
