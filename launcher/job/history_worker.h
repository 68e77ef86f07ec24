/* A running job's dealings with history: it loads similar runs, writes checkpoints and stores the final
 * record. All of that happens on another thread, so a slow, locked or dead file system cannot delay a
 * decision. That thread teaches the sampler's predictor only between history_worker_release and
 * history_worker_claim. */
#pragma once

#include "history/checkpoint.h"
#include "job/describe.h"
#include "job/sampler.h"

struct history_worker;

/* `site_folder` may be NULL. The job must outlive the worker. Returns NULL if memory runs out. */
struct history_worker *history_worker_create(struct sampler *sampler, struct hr_job *job,
                                             const struct description *description, const char *site_folder);

/* Returns false, and frees nothing, if the thread is stuck: the process should then exit without cleaning up.
 */
bool history_worker_destroy(struct history_worker *worker);

/* Call the first before every sleep, and the second after it. */
void history_worker_release(struct history_worker *worker);
void history_worker_claim(struct history_worker *worker);

/* Readable when history_worker_collect has a result; -1 while nothing is under way. */
int history_worker_fd(const struct history_worker *worker);

/* Starts whatever is due. `base` has the fields of the record that the sampler does not know. */
void history_worker_start_due(struct history_worker *worker, const struct record *base);

/* From now on nothing is ever due, since another process keeps the job's record. */
void history_worker_disable(struct history_worker *worker);

/* From now on only checkpoints are due. */
void history_worker_skip_lookups(struct history_worker *worker);

/* Returns whether similar runs have been loaded since the last call. The first failure is told, once. */
bool history_worker_collect(struct history_worker *worker);

/* Loads similar runs now, waiting for at most the time given. */
void history_worker_look_up(struct history_worker *worker, double patience_sec);

/* Waits briefly for work under way, and keeps the thread off the predictor from then on. */
void history_worker_settle(struct history_worker *worker);

/* Takes out of a record what must not be stored or shown: the random words in its names, and the numbers from
 * files that no earlier run has shown to vary. The record then borrows from the worker. */
void history_worker_conceal(struct history_worker *worker, struct record *record);

/* Stores the final record, and gives up after a few seconds. */
void history_worker_store(struct history_worker *worker, const struct record *record);

/* See monitor_gather. If the history does not answer, the parts count as missing. */
enum parts_state history_worker_gather(struct history_worker *worker, double missing_sec, double running_sec,
                                       struct packed *merged);
