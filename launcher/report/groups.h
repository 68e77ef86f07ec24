/* Runs added up by job, name, user, account or QOS (groups.c), and what a job's runs need (job_needs.c). */
#pragma once

#include "report/usage.h"

/* The latest runs of a job need markedly more than those before them. */
struct jump {
    size_t runs; /* 0 if there is no jump */
    double since_sec;
    double before_bytes, after_bytes; /* medians */
    double input_ratio;               /* NAN if not known */
};

/* What a peak may depend on. The rest are a job's first numeric parameters. */
enum driver {
    DRIVER_INPUT,
    DRIVER_CPUS,
    DRIVER_NUMBER,
    DRIVER_RUNTIME,
    DRIVER_PARAMETER,
    DRIVER_COUNT = DRIVER_PARAMETER + 4
};

struct recent_run {
    double start_sec;
    float peak_bytes, request_bytes;
    float drivers[DRIVER_COUNT]; /* 0 where not known */
};

/* The runs of one job, which is one user's runs of one kind of name. Jobs are also summed by kind and by
 * user. For an account or a QOS, `kind` holds its name and `user` is empty. */
struct group {
    const char *user, *kind;
    uint64_t hash;    /* of those two */
    const char *name; /* the one that all its runs have, or else the kind */
    struct usage usage;
    double idle_share; /* the sum of its shares of all idle cores, memory and GPUs */
    bool is_sum;       /* of several jobs: it borrows the texts of one, and lacks the rest */
    double last_sec, last_request_bytes, last_request_sec, last_cpus, longest_sec, most_cores;
    struct recent_run *recent; /* the latest, and oldest first once finished */
    size_t recent_count;
    double recent_since_sec;
    char (*parameters)[HR_PARAMETER_NAME_SIZE]; /* NULL, or the name of each parameter among the drivers */
    struct jump jump;
    char *drawable_id; /* of the latest run with a curve */
    double drawable_sec;
};

struct groups {
    struct group **items;
    size_t count;
    void *tree; /* finds the groups by their keys, and owns all that are no sums */
};

uint64_t group_hash(const char *user, const char *kind);

/* Adds a run's usage to its group, which is made if it is new. Any text may be NULL. NULL if memory runs out.
 */
struct group *groups_add(struct groups *groups, const char *user, const char *kind, const char *name,
                         const struct usage *usage);

/* Sums may borrow from their jobs, so release them first. */
void groups_release(struct groups *groups);

/* Orders for groups_sum and groups_sort. The first two are alphabetical, and the rest put the most first. */
int group_by_kind(const void *left, const void *right);
int group_by_user(const void *left, const void *right);
int group_by_runtime(const void *left, const void *right);
int group_by_unused_memory(const void *left, const void *right);

void groups_sort(struct groups *groups, int (*order)(const void *, const void *));

/* Makes one sum of each set of jobs that are equal in an order. */
int groups_sum(struct groups *jobs, int (*order)(const void *, const void *), struct groups *sums);

/* Lists the same groups in `ranked`, which may be `groups`, with those that leave most of `total` idle first.
 */
int groups_rank_by_idle(const struct groups *groups, const struct usage *total, struct groups *ranked);

/* Notes a run's request and use in its job. `with_parameters` is for group_driver. */
int group_note_run(struct group *job, const struct record *record, bool with_parameters);

/* After the last run: sorts the recent ones and looks for a jump. */
void group_finish(struct group *job);

/* What a job that asks for over twice its highest peak could ask for; else 0. */
double group_enough_bytes(const struct group *job);

/* What would have done for every run of a job, with a margin. 0 for what is not known, or was not enough. */
struct hr_request group_request(const struct group *job);

/* What a job's peak follows most closely, or DRIVER_COUNT if it follows nothing. */
enum driver group_driver(const struct group *job);
