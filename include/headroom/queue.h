/* Decides which of many ready tasks start when. `headroom batch` and its simulation both run on this.
 *
 * Of tasks added together, the longest go first, so that no long one is left for the end. */
#ifndef HEADROOM_QUEUE_H
#define HEADROOM_QUEUE_H

#include <headroom/pool.h>

HR_BEGIN_DECLS

struct hr_queue_settings {
    struct hr_amount budget;
    size_t jobs;        /* this many at once, whatever CPU they use; 0 to work it out. 1 keeps the order. */
    double deadline_at; /* start no task that should end after this; 0 for none */
};

/* The job's strings must outlive the queue. */
struct hr_task {
    struct hr_job job;
    struct hr_limits limits;
    double least_bytes; /* it is known to need this much, whatever is forecast */
};

/* For another try after it was ended for memory at `peak_bytes`: asks for more, which also shields it from
 * the pool. False if it has already had all that it may. */
bool hr_task_enlarge(struct hr_task *task, double peak_bytes, double budget_bytes);

struct hr_estimate {
    size_t similar_runs;
    double typical_sec; /* the median run time, else the request, else INFINITY */
    struct hr_demand demand;
    double cache_room_bytes; /* as in struct hr_forecast */
};

struct hr_queue_status {
    size_t waiting, running;
    struct hr_wait wait; /* of the first waiting task */
    double left_sec;     /* until all are done; INFINITY when not known */
};

struct hr_queue;

/* The predictor must outlive the queue. */
struct hr_queue *hr_queue_create(struct hr_predictor *predictor, const struct hr_queue_settings *settings);
void hr_queue_destroy(struct hr_queue *queue);

/* Like tasks share one forecast, so this is cheap for all but the first of them. */
int hr_queue_estimate(struct hr_queue *queue, const struct hr_task *task, struct hr_estimate *estimate);

/* `tag` is the caller's name for the task. It may be added again once it has finished. */
int hr_queue_add(struct hr_queue *queue, const struct hr_task *task, size_t tag);

/* Writes the tags of up to `most` tasks that are to start now, and returns how many, or -ENOMEM. `others` are
 * the members of the pool that are not this queue's. */
int hr_queue_dispatch(struct hr_queue *queue, double now, const struct hr_member *others, size_t other_count,
                      size_t *tags, size_t most);

/* What a running task's supervisor last said of it. */
void hr_queue_report(struct hr_queue *queue, size_t tag, const struct hr_member *member);

/* The predictor learns from the run, which is NULL if there is no record of it. */
void hr_queue_finish(struct hr_queue *queue, size_t tag, const struct hr_run *run);

struct hr_queue_status hr_queue_status(const struct hr_queue *queue);

HR_END_DECLS

#endif
