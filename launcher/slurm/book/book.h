/* `headroom book`: the pending jobs, the cluster that they wait for, and the pass that books them. */
#pragma once

#include "history/site.h"
#include "policy/policy.h"
#include "slurm/booking_comment.h"
#include "slurm/obstacles.h"
#include "slurm/slurm.h"
#include <sys/types.h>

/* queue.c */

/* What the site's history says of a pending job. */
struct job_forecast {
    double amounts[2]; /* to book of HR_MEMORY on one node, and of HR_TIME; 0 for no booking */
    bool was_watched;  /* the hooks have seen one of its kind to its end */
    bool had_steps;    /* and have seen one start a step */
};

/* The waiting tasks of an array are one job here. Its texts are empty where Slurm has none. */
struct pending_job {
    unsigned long number;
    const char *id; /* as scontrol takes it, such as "12_[5-1000]" */
    const char *user, *name, *partitions, *account, *qos, *folder, *excluded_nodes;
    const char *admin_comment;
    uid_t uid;
    gid_t gid;
    double cpus, nodes, submit_epoch_sec;
    double now[2], owner[2]; /* its memory, by the node or by the CPU, and its time limit */
    struct booking_comment booking;
    bool may_be_by_cpu;       /* with one CPU on each node, squeue does not show which it is */
    bool is_unexamined;       /* the scheduler has not yet found that it has to wait */
    bool is_declined;         /* by its owner */
    const char *obstacles[2]; /* to booking each resource, among its options; NULL for none */
    enum resize_mode mode;
    double most_factor;
    struct job_forecast forecast;
};

/* Starts as {0}. */
struct pending_queue {
    struct pending_job *jobs; /* in order of priority */
    size_t count;
    char *text;
};

int pending_queue_read(struct pending_queue *queue, struct error *error);
void pending_queue_release(struct pending_queue *queue);

/* Whether the policy and its forecast call for a booking. */
bool pending_job_wants_booking(const struct pending_job *job);

/* How many times a job's memory counts on one of its nodes. */
double pending_job_shares(const struct pending_job *job);

/* forecasts.c */

/* Fills in the forecast of each job whose mode is not off. Each user's are made from what that user may see.
 */
int forecasts_of_queue(struct pending_queue *queue, const char *folder, struct error *error);

/* cluster.c */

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

/* decision.c */

/* What a job's script and command line mean for booking it. */
struct script_facts {
    struct script_check check;
    bool knows_command_line; /* so that a --signal there would have been seen */
    bool is_by_cpu;
};

/* Costs one RPC, and one question to slurmdbd if `has_accounting`. With `has_threads`, a CPU may bring a
 * whole core's memory with it, and a second RPC may then be needed to tell how the job asks for memory. */
int script_facts_find(struct script_facts *facts, const struct pending_job *job, bool has_accounting,
                      bool has_threads, struct error *error);

struct booking_decision {
    struct booking_comment booking;
    struct obstacles obstacles; /* only for what history would have booked */
    bool has_threads;           /* some node that it may get has several in a core */
};

/* `script` is NULL if that is yet to be checked, and the decision is then the most that could be booked. */
void booking_decide(struct booking_decision *decision, const struct pending_job *job,
                    const struct slurm_cluster *cluster, const struct script_facts *script);

/* Whether some node has room for the job as it is. */
bool booking_could_start(const struct pending_job *job, const struct slurm_cluster *cluster);

/* pass.c */

/* What is kept from one pass to the next. Starts as {0}, but for `is_only_pass`. */
struct booker {
    bool is_only_pass; /* so it waits a little for nodes that are being checked */
    struct slurm_cluster cluster;
    struct job_memory *jobs; /* in order of their numbers */
    size_t job_count;
    double check_at;    /* before which no node is checked again */
    double listing_sec; /* how long squeue took */
};

/* Says on stdout what it changed and what it left alone, once for each job. */
int booker_pass(struct booker *booker, const struct policy_file *config, struct error *error);
void booker_release(struct booker *booker);
