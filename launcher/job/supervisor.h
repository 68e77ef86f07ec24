/* A job that headroom starts, limits and ends. run.c has its life in order. */
#pragma once

#include "job/enforce.h"
#include "job/monitor.h"
#include "job/pool/membership.h"
#include "job/pool/pool.h"
#include "scheduler/ranks.h"

/* A job whose first process has ended while others work on. */
struct background {
    double since_sec; /* on the monotonic clock; 0 until then */
    int first_status;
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
    struct enforcer enforcer;
    struct pool_budget budget;
    struct membership membership;
    struct rank rank;
    int signal_fd, aggregator_fd;
    bool is_settled; /* the job has lasted long enough to be worth a watchdog, history and the pool */
    bool has_tried_pool, was_asked_to_end, has_ended;
    int wait_status;
    struct background background;
    double unpaused_until_sec;
    struct monitor monitor;
};

/* Runs a job to its end. Returns the status to exit with, unless it has to die by the job's signal. */
int job_run(const struct job_config *config);

/* Leaves the job running, or fails with no job started. */
int supervisor_start(struct supervisor *supervisor, struct error *error);

/* Returns when the job's first process has ended. */
void supervisor_loop(struct supervisor *supervisor);

/* Waits for every child that has ended or stopped. */
void supervisor_reap(struct supervisor *supervisor);

/* Before the start: returns once the job fits beside the others in the pool. */
int supervisor_wait_for_room(struct supervisor *supervisor, struct error *error);

/* At the start: keeps a fast job out of the others' memory until its first sample. */
void supervisor_look_at_pool(struct supervisor *supervisor);

/* After each sample. Returns the longest that the next call may be put off. */
double supervisor_follow_pool(struct supervisor *supervisor);

/* Lets a paused job run for a while, whatever the pool says. */
void supervisor_unpause(struct supervisor *supervisor);

/* After supervisor_reap. For a batch's task, or a job with a limit that only its supervisor can enforce,
 * makes a background process the job's `child` once the first has ended. The job is then watched, limited and
 * pooled to its real end. Daemons are not waited for. */
void supervisor_follow_background(struct supervisor *supervisor);

/* Whether a process that is no daemon has outlived the job's first. */
bool supervisor_has_background_work(const struct supervisor *supervisor);

/* Leaves running what outlives the job, unless the job is being ended. Returns whether any of the job's work
 * goes on unmeasured. */
bool supervisor_clear_leftovers(struct supervisor *supervisor);

/* Many ranks of one command each have a supervisor. Memory is limited by the node, so the first rank on each
 * starts an aggregator that follows all the ranks there as one job. Only it prints and keeps a record. Call
 * this just before the job starts. */
void ranks_start(struct supervisor *supervisor);

/* Hands this rank's end to the aggregator, and waits for it. Returns whether the run is told and stored by
 * another process. */
bool ranks_finish(struct supervisor *supervisor);
