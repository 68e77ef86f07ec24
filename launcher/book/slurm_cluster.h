/* A cluster's settings, nodes and partitions, and which bookings they allow. */
#pragma once

#include "book/queue.h"
#include "book/usage_limits.h"
#include "history/site_nodes.h"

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

struct slurm_partition {
    char name[64], qos[64];
    double tier, most_sec, most_bytes, most_cpu_bytes;
    bool is_up, is_exclusive;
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
    struct slurm_partition *partitions;
    size_t node_count, partition_count;
    const char *memory_obstacle;
    double most_bytes, most_cpu_bytes;
    double reservation_epoch_sec; /* the start of the next; INFINITY for none */
    bool has_accounting;
    struct usage_limits limits;
};

/* What in `scontrol show config` keeps memory from being booked, as what to change; NULL if nothing does. */
const char *slurm_cluster_memory_obstacle(const char *settings);

/* Costs four RPCs, and one more where the site enforces limits. */
int slurm_cluster_read(struct slurm_cluster *cluster, struct error *error);
void slurm_cluster_release(struct slurm_cluster *cluster);

/* Reads the nodes' marks in the site's history. */
void slurm_cluster_read_marks(struct slurm_cluster *cluster, const char *folder);

bool slurm_node_is_known(const struct slurm_node *node);
bool slurm_node_is_in(const struct slurm_node *node, const char *partition);

/* NULL if there is none with that name, which may be the first of a list. */
struct slurm_partition *slurm_cluster_partition(const struct slurm_cluster *cluster, const char *name);
