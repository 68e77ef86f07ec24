/* What the logs of all batch systems have in common: a job's id, shape, tries, GPUs and exit. */
#pragma once

#include "history/import/row.h"

/* Counts are the whole job's, and 0 where the log does not say. Memory in `record` is the fullest node's. */
struct logged_job {
    struct record record;  /* with its scheduler_job, and no id */
    const char *scheduler; /* starts the id */
    const char *job_id;    /* as the job itself knows it, if that is not scheduler_job */
    const char *comment;   /* may name a workflow's rule */
    bool has_day; /* job numbers come round again, so the id ends with `day`, or else with the start */
    char day[24];
    double nodes, tasks, gpus, earlier_tries;
    bool may_run_again;
    bool has_gpu_use;
    double gpu_bytes, busy_gpus; /* on the fullest device, and the mean number of devices at work */
    size_t line;                 /* where its record began, if that is not the current line */
};

int logged_job_emit(struct import *import, struct logged_job *job);

bool cpu_time_is_possible(const struct hr_run *run, double cpu_sec);

/* Sets a count, unless it is 0. */
void job_set_count(struct hr_job *job, const char *key, double count);

/* `code` is as a shell gives it: 128 + the signal for a job that a signal ended. */
void record_set_exit(struct record *record, double code, bool by_signal);

/* For a job that was killed for no stated cause: a timeout or an OOM if it had reached that limit. */
enum hr_status status_at_limits(const struct hr_run *run, enum hr_status otherwise);

/* The hosts of a job, which logs list with each host's CPUs together. */
struct host_tally {
    const char *last;
    size_t last_length;
    double hosts, cpus, last_cpus, most_cpus;
};

void host_tally_add(struct host_tally *tally, const char *host, size_t length, double cpus);

/* A job's total, as the share that falls to one node. */
uint64_t node_share(double bytes, double share);
