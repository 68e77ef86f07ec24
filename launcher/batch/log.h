/* A batch's log: one JSON object a line, only ever added to. Each fresh start adds a mark, and a resumed
 * batch goes by what follows the last one. */
#pragma once

#include "batch/tasks.h"
#include "history/record.h"
#include "text/json.h"

/* Returns a descriptor. Its lock is shared with the tasks that are forked with it, so a batch that was
 * killed keeps its log until its last task has been logged. Without `wait`, that gives -EWOULDBLOCK. */
int log_open(const char *path, bool wait, struct error *error);

int log_mark_start(int fd);

/* The entry for one attempt at a task. `record` may be NULL. A task that is not `finished` is run again by
 * --resume. */
json_t *log_entry_create(const struct task *task, const char *status, bool finished,
                         const struct record *record);

/* Does nothing if `fd` is -1. */
int log_append(int fd, const json_t *entry);

typedef void log_visitor(json_t *entry, void *context);

/* Visits the whole lines from `offset` on, and moves it past them. Damaged lines are skipped. */
int log_read(const char *path, off_t *offset, log_visitor *visit, void *context);

/* What an entry makes of its task: completed, failed, or still waiting. */
enum task_state log_entry_state(const json_t *entry);

/* Sets the state of the tasks that the log shows as finished. */
int log_restore(const char *path, struct task_list *list, bool retry_failed, struct error *error);
