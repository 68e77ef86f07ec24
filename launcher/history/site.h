/* A site's history: a run folder for each user, which the hooks and `import --site` write. Readers name its
 * folder, and get the runs that they may see. Writers open it first; see site_folder.h. */
#pragma once

#include "history/masking.h"
#include "history/site_folder.h"

/* A record less its command line, arguments, folder, parameters, neighbours and events' reasons. */
struct site_record {
    struct record record;
    struct masked_texts texts;
    struct event events[RECORD_MAX_EVENTS];
    struct hr_attribute attributes[HR_ATTRIBUTE_COUNT];
};

const struct record *site_record_of(const struct record *record, struct site_record *stripped);

/* Adds an ended run or part. It opens no database and no user's file. */
int site_publish(struct site *site, const struct record *record);

/* Visits the runs of one run folder, and those in it that lack a part. */
int site_read_folder(const struct run_folder *folder, packed_visitor *visit, void *context);
int site_each(const char *folder, packed_visitor *visit, void *context);

/* Whether some user's folder is at its limit, and so may have dropped runs. */
bool site_is_full(const char *folder);

/* For `top`: keeps a checkpoint of a running job on one node, or removes it once the record has another
 * status. */
int site_watch(struct site *site, const struct record *record);
int site_each_watched(const char *folder, packed_visitor *visit, void *context);
int site_each_watched_of(struct site *site, const char *user, packed_visitor *visit, void *context);

/* Visits a few dozen recent runs of the job's user, of the kind of its name or its label, oldest first. If
 * there are fewer than `enough`, it goes on to what the site shares of other users' runs. */
int site_candidates(const char *folder, const struct hr_job *job, size_t enough, packed_visitor *visit,
                    void *context);

/* Removes the runs for which `is_dropped` returns 1, and the checkpoints of jobs that are long gone. */
int site_purge(struct site *site, record_visitor *is_dropped, void *context);
