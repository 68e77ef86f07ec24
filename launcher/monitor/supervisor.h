/* All that one running job is made of. start.c builds it, supervise.c runs it, and finish.c closes it. */
#pragma once

#include "monitor/deadline.h"
#include "monitor/enforce.h"
#include "monitor/history_worker.h"
#include "monitor/ranks.h"
#include "os/random.h"
#include "pool/budget.h"
#include "pool/membership.h"

/* A batch's task whose first process has ended while others work on. */
struct background {
    double since_sec; /* on the monotonic clock; 0 until then */
    int first_status;
    bool saw_oom_before, is_told;
};

struct supervisor {
    const struct job_config *config;
    struct random_id id;
    struct description description;
    struct allocation allocation;
    struct policy_file policy_file;
    struct policy policy;
    struct launch launch;
    struct placement placement;
    struct child child;
    struct watchdog watchdog;
    struct probe probe;
    struct watch watch;
    struct enforcer enforcer;
    struct deadline deadline;
    struct ranks ranks;
    struct history_worker *worker;
    struct budget budget;
    struct membership *membership;
    struct record record;
    FILE *json;
    int signal_fd;
    bool is_settled; /* the job has lasted long enough to be worth a watchdog, history and the pool */
    bool has_tried_pool, was_asked_to_end, has_ended;
    int wait_status;
    struct background background;
    double unseen_stop_sec; /* how long the supervisor itself was just stopped for */
    double deaf_until_sec, reprieve_until_sec;
    struct journal journal;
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
double supervisor_share(struct supervisor *supervisor);

/* Lets a paused job run for a while, whatever the pool says. */
void supervisor_reprieve(struct supervisor *supervisor);

/* After supervisor_reap. For a batch's task, makes a background process the job's `child` once the first has
 * ended, so that the job is watched, limited and pooled to its real end. Daemons are not waited for. */
void supervisor_follow_background(struct supervisor *supervisor);

/* Ends what the job left behind, or says that it is left running. */
void supervisor_clear_leftovers(struct supervisor *supervisor);

/* Writes and closes the file of --json, if there is one. */
void supervisor_write_json(struct supervisor *supervisor, const struct record *record);

/* Completes the record, tells the verdict and stores the run. */
void supervisor_finish(struct supervisor *supervisor);
