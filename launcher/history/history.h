/* The stored runs of one user, in the folder that HEADROOM_HISTORY names or under the XDG state folder, or
 * those of a site. Every visitor sees the parts of a run as one merged run, and a job with several records
 * once. docs/internals/formats.md describes the store. */
#pragma once

#include "history/home.h"
#include "history/review.h"
#include "history/site.h"

struct history;

/* Stores a running or ended run, or one part of it, in place of its last checkpoint. This is all that a short
 * job pays for, so it waits for no lock. An error says in one sentence what was lost. */
int history_publish(const struct record *record, struct error *error);

/* For a node that has published its ended part; see checkpoint_gather. */
int history_gather(const char *id, struct packed *merged, struct error *error);

/* Opens the history for a job, which must not wait and needs only history_candidates. */
int history_open(struct history **opened, struct error *error);
void history_close(struct history *history);

/* Visits the ended and running runs that a forecast for `job` should consider: a few hundred at most, at a
 * cost that does not grow with the history. `cursor` starts at 0; a later call visits only what has changed.
 * The records come without their events. */
#define HISTORY_BRIEF_CURSOR (-1) /* in place of 0: only the newest few now, and all of them next time */
int history_candidates(struct history *history, const struct hr_job *job, int64_t *cursor,
                       record_visitor *visit, void *context, struct error *error);

/* What the latest such call left out as being of another job. */
const struct review *history_review(const struct history *history);

/* Has history_candidates add runs from the site's history when the user has too few of their own. The string
 * must outlive the history; NULL means none. */
void history_use_site(struct history *history, const char *folder);

/* The rest is for commands, which may wait and need every run. */

/* Which runs a command wants. Whatever is 0 or NULL selects every run. */
struct history_filter {
    const char *id;
    const char *name, *user, *account, *qos; /* as they are, or as shell patterns */
    const char *job_id;                      /* the scheduler's */
    const char *status;
    double since_sec, before_sec; /* of the start */
    unsigned newest;
    bool with_events;
};

bool history_filter_accepts(const struct history_filter *filter, const struct record *record);

/* Like history_open, but it first indexes every run. With `site` it opens a site's history in place of the
 * user's. */
int history_open_whole(struct history **opened, const char *site, struct error *error);

/* Opens a site's history with only part of it, which is far quicker for a large one: the newest few thousand
 * runs that the filter selects, or that have an id which starts with its `job_id`, and any that may repeat
 * another. The rest that it selects go to `visit`, in any order, unless that is NULL. */
int history_open_site_part(struct history **history, const char *site, const struct history_filter *filter,
                           record_visitor *visit, void *context, struct error *error);

/* Visits ended and running runs, oldest first. */
int history_each(struct history *history, const struct history_filter *filter, record_visitor *visit,
                 void *context, struct error *error);

/* The id that `word` stands for: itself, the only one that starts so, or the latest for "last". */
int history_resolve(struct history *history, const char *word, char **id, struct error *error);

/* What to delete: the ended runs that the filter selects and, if there are any `words`, that one of them
 * stands for. */
struct forgetting {
    struct history_filter filter;
    char **words;
    bool is_all;       /* every run of the user's goes, and every file that may hold one */
    bool is_dry_run;   /* the runs are only counted */
    struct site *site; /* for a site's history: that site, not yet open */
};

/* Returns how many runs it deleted, without their repeats. Only history_has_gaps and history_close may
 * follow.
 */
int history_forget(struct history *history, const struct forgetting *forgetting, struct error *error);

/* Says in one sentence what was skipped as damaged or too new, if anything was. */
bool history_has_gaps(const struct history *history, struct error *note);

/* Whether it is at its limit, and so may have dropped runs. */
bool history_is_full(struct history *history);

/* Visits the running jobs, and any that have just proved lost, at little cost and without the index. */
int history_each_running(record_visitor *visit, void *context, struct error *error);

/* Opens the history for history_add. */
int history_open_writable(struct history **opened, struct error *error);

/* Returns 1 if the run is new, and 0 if it or another record of its job was there. Only history_flush is sure
 * to store it. */
int history_add(struct history *history, const struct record *record, struct error *error);

/* Returns how many runs were evicted to keep the history within its limit. */
int history_flush(struct history *history, struct error *error);

static inline void history_release(struct history **history) {
    history_close(*history);
}
