/* A job that headroom starts, limits and ends. run.c has its life in order, and supervise.c has what happens
 * while it runs. */
#pragma once

#include "job/job_options.h"
#include "job/monitor.h"
#include "job/pool/pool.h"
#include "scheduler/ranks.h"

/* A job whose first process has ended while others work on. */
struct background {
    double since_sec; /* on the monotonic clock; 0 until then */
    bool saw_oom_before, is_told;
};

struct supervisor {
    const struct job_config *config;
    struct description description;
    struct policy_file policy_file;
    struct policy policy;
    struct launch launch;
    struct placement placement;
    struct child child;
    struct watchdog watchdog;
    struct membership membership;
    struct rank rank;
    int signal_fd, aggregator_fd;
    bool is_settled; /* the job has lasted long enough to be worth a watchdog, history and the pool */
    bool has_tried_pool, has_ended, kills_on_oom;
    struct outcome outcome; /* `is_enforced` is set as soon as headroom begins to end the job */
    double kill_due_sec;    /* from then on, when KILL is sent; on the monotonic clock */
    bool lead_given[HR_RESOURCE_COUNT];
    uint64_t oom_kills_told;
    struct background background;
    double unpaused_until_sec;
    struct monitor monitor;
};

/* Runs a job to its end. Returns the status to exit with, unless it has to die by the job's signal. */
int job_run(const struct job_config *config);

/* supervise.c */

/* Returns when the job has ended. */
void supervisor_loop(struct supervisor *supervisor);

/* Leaves running what outlives the job, unless the job is being ended. Returns whether any of the job's work
 * goes on unmeasured. */
bool supervisor_clear_leftovers(struct supervisor *supervisor);

/* enforce.c */

/* Call after each sample. Returns the longest that the next call may be put off. */
double enforce_limits(struct supervisor *supervisor);

/* Kills the whole job now, as out of memory. */
void enforce_kill_for_memory(struct supervisor *supervisor);

/* Call this after the last sample, to find out whether an OOM kill is what ended the job. */
void enforce_review(struct supervisor *supervisor);

/* The run time at which a job is to be told of a kill that is expected at `kill_sec`. */
double enforce_lead_at_sec(const struct job_config *config, double kill_sec);

/* pool_actions.c */

/* Before the start: returns once the job fits beside the others in the pool. */
int supervisor_wait_for_room(struct supervisor *supervisor, struct error *error);

/* At the start: keeps a fast job out of the others' memory until its first sample. */
void supervisor_look_at_pool(struct supervisor *supervisor);

/* After each sample. Returns the longest that the next call may be put off. */
double supervisor_follow_pool(struct supervisor *supervisor);

/* Lets a paused job run for a while, whatever the pool says. */
void supervisor_unpause(struct supervisor *supervisor);

/* aggregator.c */

/* Many ranks of one command each have a supervisor. Memory is limited by the node, so the first rank on each
 * starts an aggregator that follows all the ranks there as one job. Only it prints and keeps a record. Call
 * this just before the job starts. */
void ranks_start(struct supervisor *supervisor);

/* Hands this rank's end to the aggregator, and waits for it. Returns whether the run is told and stored by
 * another process. */
bool ranks_finish(struct supervisor *supervisor);
