/* All that headroom asks of Slurm, as one table of commands. Only the node's
 * root process has commands of its own, since it links none of this. */
#pragma once

#include "scheduler/inquiry.h"
#include "slurm/answers.h"

/* $J is a job's id, and $A the one other argument. */
enum slurm_query {
    /* About one running job. Root also runs these for the hooks' site monitor. */
    SLURM_TIME_LEFT,
    SLURM_JOB,
    SLURM_OWNERSHIP,
    SLURM_PARTITIONS, /* $A names one, or is empty for all */
    SLURM_QOS,
    SLURM_ASSOCIATIONS, /* of the user $A */
    SLURM_LISTING,
    SLURM_NAME,
    SLURM_RESERVATIONS,
    SLURM_ON_NODES,
    SLURM_END_OF_RELAYED,

    SLURM_CONFIG,
    SLURM_NODES,
    SLURM_NODE_KINDS,
    SLURM_LIMITS,  /* $A is "qos" or "assoc,qos" */
    SLURM_PENDING, /* $A is the option of a struct listing */
    SLURM_SCRIPT,
    SLURM_SUBMIT_LINE,
    SLURM_OWN_JOBS,   /* $A is a user's id */
    SLURM_OWN_RECORD, /* $J is a user's id, and $A the seconds to go back */
    SLURM_JOB_RECORD,
    SLURM_QUERY_COUNT
};

extern const char *const slurm_queries[SLURM_QUERY_COUNT];

/* Waits for the answer, and sets `answer` to it, for free(). */
int slurm_ask(enum slurm_query query, const char *job, const char *argument, double wait_sec, char **answer,
              struct error *error);

/* Runs a command that changes something, to its end. `output` may be NULL. */
int slurm_run(const char *const *words, char **output, struct error *error);

/* The row's `ask`, through which a monitor learns of its job without waiting. */
void slurm_ask_topics(struct inquiry *inquiry, unsigned topics, struct job_status *status);

/* In options.c. */
extern const struct submit_command slurm_submit_command;
