/* Reads what `scontrol -o show` prints: a line of KEY=VALUE for each partition, node, QOS or association. */
#pragma once

#include "scheduler/table.h"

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
