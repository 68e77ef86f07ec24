/* The jobs that wait in Slurm's queue, from one call of squeue. */
#pragma once

#include "policy/policy_keys.h"
#include "slurm/booking_comment.h"
#include <sys/types.h>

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
