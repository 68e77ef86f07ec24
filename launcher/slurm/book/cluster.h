/* A cluster's settings, nodes and partitions, and which bookings they allow. */
#pragma once

#include "history/site_nodes.h"
#include "slurm/answers.h"
#include "slurm/book/queue.h"

struct slurm_node {
    char name[64];
    char *partitions; /* each between commas */
    double bytes, cpus, threads, free_bytes, free_cpus;
    double boot_epoch_sec;   /* of its slurmd */
    bool is_asleep, is_down; /* a node that sleeps to save power can be sent a job */
    bool has_top_ups;        /* it is in their partition */
    struct node_mark mark;
    bool is_checked; /* a job has just been sent to check it */
};

struct cluster_partition {
    struct slurm_partition own;
    /* From its nodes that are not down. */
    const struct slurm_node **sizes; /* one of each size */
    size_t size_count;
    const struct slurm_node *unknown; /* one whose hooks are not known to work */
    const struct slurm_node *weakest; /* the one with the least factor */
    bool is_wanted;                   /* some job in it is to be booked */
};

/* Starts as {0}. */
struct slurm_cluster {
    double read_at; /* on the monotonic clock */
    struct slurm_node *nodes;
    struct cluster_partition *partitions;
    size_t node_count, partition_count;
    const char *memory_obstacle;
    double most_bytes, most_cpu_bytes;
    double reservation_epoch_sec; /* the start of the next; INFINITY for none */
    bool has_accounting;
    struct slurm_limit *limits; /* of QOS and associations, where the site enforces them */
    size_t limit_count;
};

/* Costs four RPCs, and one more where the site enforces limits. */
int slurm_cluster_read(struct slurm_cluster *cluster, struct error *error);
void slurm_cluster_release(struct slurm_cluster *cluster);

/* Reads the nodes' marks in the site's history. */
void slurm_cluster_read_marks(struct slurm_cluster *cluster, const char *folder);
bool slurm_node_is_in(const struct slurm_node *node, const char *partition);

/* NULL if there is none with that name, which may be the first of a list. */
struct cluster_partition *slurm_cluster_partition(const struct slurm_cluster *cluster, const char *name);

/* Checks the nodes that a job is to be booked for and that are not known, and the busy ones that have fallen
 * silent. Each is sent a tiny job in the partition of top-ups. If its hooks work, they mark the node in the
 * site's history. That job's prolog also starts the node's process again if it was killed. Returns how many
 * jobs it sent. */
size_t node_checks_send(struct slurm_cluster *cluster, const struct pending_queue *queue);

/* Waits a short while for the marks of those nodes. */
void node_checks_await(struct slurm_cluster *cluster, const char *folder);
