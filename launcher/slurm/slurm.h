/* All that headroom asks of Slurm, and the readers of its answers and settings. */
#pragma once

#include "scheduler/inquiry.h"
#include "scheduler/table.h"
#include "text/message.h"
#include <headroom/packing.h>

/* answers.c */

/* NULL after the last line. */
const char *slurm_next_line(const char *line);

/* The value is empty if Slurm has none, or if the line is NULL. */
struct request_text slurm_field(const char *line, const char *key);
double slurm_amount(const char *line, const char *key);

/* Limits are 0 where there is none. */
struct slurm_partition {
    char name[64], qos[64];
    double tier, most_sec, most_bytes;
    double most_cpu_bytes; /* above this for each CPU, a job is given more CPUs */
    double mean_bytes;     /* of its nodes */
    bool is_up, is_default, is_exclusive, is_root_only;
};

struct slurm_partition slurm_partition_parse(const char *line);

/* Finds the first of a list of names, or the default partition if the list is empty. */
bool slurm_partition_find(const char *answer, const char *names, struct slurm_partition *partition);

/* A QOS has no account, and an account's own association has no user. Figures are 0 for none. */
struct slurm_limit {
    struct phrase qos, account, user, parent, partition;
    double most_sec, most_bytes, least_bytes;
    bool has_least_billing;
    unsigned totals; /* a bit for each resource that counts towards a limit on several jobs together */
};

struct slurm_limit slurm_limit_parse(const char *line);

/* query.c */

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

/* settings.c */

/* This machine's slurm.conf, or NULL if it is not set up for Slurm. */
const char *slurm_config_path(void);

/* The text of a file of settings and of those that it includes, for free(). NULL if one cannot be read. */
char *slurm_settings_read(const char *path);

/* Sets `settings` to text for free(). It asks the controller only if a file cannot be read. */
int slurm_settings_load(char **settings, struct error *error);

/* What this node's cgroups and cgroup.conf mean for booking. */
struct slurm_cgroups {
    bool sets_limits;     /* AllowedRAMSpace leaves it to the hooks to set every job's limit */
    double factor;        /* how many times its booking a job's limit can be; 1 if memory cannot be booked */
    const char *obstacle; /* then what to change; else NULL */
};

struct slurm_cgroups slurm_settings_of_cgroups(void);

/* What in slurm.conf keeps memory from being booked, as what to change; NULL if nothing does. */
const char *slurm_settings_memory_obstacle(const char *settings);

/* The value that was given last for a key in any letter case. It is empty for one that is unset or "none". */
struct request_text slurm_setting(const char *settings, const char *key);
double slurm_setting_amount(const char *settings, const char *key);
bool slurm_setting_has(const char *settings, const char *key, const char *word);

/* sbatch.c */

struct slurm_target {
    const char *partition;      /* NULL for the default */
    const char *const *options; /* more for sbatch */
    size_t option_count;
};

/* The partition's commonest kind of node, how many it has of those, and its time limit. -ENOENT where there
 * is no Slurm. */
int slurm_describe(const char *partition, struct hr_cluster *cluster, size_t *count, struct error *error);

/* Submits a shell line as a job on one node. */
int slurm_submit(const struct slurm_target *target, const char *name, const struct hr_request *request,
                 const char *line, struct error *error);

/* How long Slurm expects such a job to wait; 0 if it does not say. */
double slurm_expected_wait_sec(const struct slurm_target *target, const struct hr_request *request);

/* Visits the caller's jobs that have not ended. */
typedef void slurm_visitor(const char *name, bool has_started, void *context);
int slurm_list(slurm_visitor *visit, void *context, struct error *error);

int slurm_cancel(const char *name, struct error *error);
