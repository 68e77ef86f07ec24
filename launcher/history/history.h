/* The stored runs of one user, in the folder that HEADROOM_HISTORY names or under the XDG state folder. */
#pragma once

#include "history/record.h"
#include "text/message.h"

struct history;

/* Stores a running or ended run under its id, in place of its last checkpoint. This is all that a short job
 * pays for, so it waits for no lock. An error says in one sentence what was lost and what was not. */
int history_publish(const struct record *record, struct error *error);

int history_open(struct history **history, struct error *error);
void history_close(struct history *history);

/* Visits the ended and running runs that a forecast for `job` should consider: a few hundred at most, at a
 * cost that does not grow with the history. `cursor` starts at 0; a later call visits only what has changed.
 * The records come without their events. */
int history_candidates(struct history *history, const struct hr_job *job, int64_t *cursor,
                       record_visitor *visit, void *context, struct error *error);
