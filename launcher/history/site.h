/* A site's history has a run folder for each user, which the hooks and `import --site` write. Readers name
 * its folder, and get the runs that they may see. Writers open it first.
 *
 *     users/              the site's account owns it and all below; the readers' group can list it
 *     users/NAME/         one user's run folder; that user and the readers' group can read it
 *     users/.anonymous/   the figures that users share, for anyone to read
 *     users/.nodes/       a mark for each node whose hooks are known to work
 *
 * Nobody but the account can write, so no user can forge or remove a record. */
#pragma once

#include "history/masking.h"
#include "history/run_folder.h"
#include "text/message.h"
#include <sys/types.h>

/* site_folder.c */

#define SITE_MAX_USER_RUNS (1 << 20)

/* Start with {folder, readers}. */
struct site {
    const char *folder;
    const char *readers; /* a group's name, for a writer; NULL or "" for none */
    bool is_open, acts_as_account;
    int fd, users_fd;
    gid_t readers_id;
    int acl_error; /* the last failure to let a reader in */
};

/* From either of these until site_close, root's thread opens files as the account where it has to: for
 * writing, and on a file server that squashes root. */
int site_open(struct site *site);
int site_open_writable(struct site *site, struct error *error);
void site_close(struct site *site);

/* Returns a descriptor of the user's run folder. `create` also sets who can read it. */
int site_open_user(struct site *site, const char *user, bool create);

enum site_folders { SITE_OLD = 1, SITE_OF_USERS = 2, SITE_ALL = 3 };
typedef int run_folder_visitor(const struct run_folder *folder, void *context);

/* Visits those that the caller can read. An ordinary user gets their own. */
int site_each_folder(struct site *site, enum site_folders which, run_folder_visitor *visit, void *context);

/* Sets who can read each user's folder, for when the readers or the users have changed. */
void site_renew_access(struct site *site);

/* A node's site monitors keep its mark fresh, and `book` reads it. */
struct node_mark {
    double epoch_sec; /* when it was written; 0 for a node that has none */
    double factor;    /* a job's memory limit can be this many times its booking there */
};

/* The site must be open for writing. */
int site_mark_node(struct site *site, const char *node, double factor);

struct node_mark site_read_mark(const struct site *site, const char *node);

/* site.c */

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

/* Removes the runs for which `is_dropped` returns 1, and the checkpoints of jobs that are long gone. */
int site_purge(struct site *site, record_visitor *is_dropped, void *context);

/* site_batch.c */

/* Start with {site}, which is open for writing. */
struct site_batch {
    struct site *site;
    struct batched_run *runs;
    size_t count, bytes;
    size_t new_count; /* of the runs written so far. The others were there, or their jobs were. */
    bool keeps_all;   /* the runs are not compared with the stored ones */
};

int site_batch_add(struct site_batch *batch, const struct record *record);
int site_batch_flush(struct site_batch *batch);
void site_batch_release(struct site_batch *batch);

/* Moves the runs of up to `most_folders` old folders to their users'. A kill at any moment loses none. */
int site_migrate(struct site *site, size_t most_folders);

/* site_search.c */

/* Reads a user's runs once for any number of their jobs. Start with {site, user} and add the jobs. The first
 * visit reads the runs for all of them. */
struct site_search {
    struct site *site;
    const char *user;
    struct kind_runs *kinds;
    size_t kind_count;
    bool is_read;
    struct kind_runs *latest; /* of any kind; NULL until a job needs them */
};

int site_search_add(struct site_search *search, const struct hr_job *job);
void site_search_release(struct site_search *search);

/* Visits a few dozen recent runs of the kind of the job's name or its label, oldest first. If there are fewer
 * than `enough`, it goes on to the user's other runs, and to what the site shares of other users' runs. */
int site_search_visit(struct site_search *search, const struct hr_job *job, size_t enough,
                      packed_visitor *visit, void *context);

/* The whole search for one job. */
int site_candidates(const char *folder, const struct hr_job *job, size_t enough, packed_visitor *visit,
                    void *context);

/* site_sharing.c */

/* Visits the shared runs with the job's hash, as runs of its name and request whose user is HR_OTHER_USER. */
int site_shared_runs(struct site *site, const struct hr_job *job, packed_visitor *visit, void *context);

/* Makes the shared runs anew from the users' folders, or without `is_shared` removes them. */
int site_sharing_renew(struct site *site, bool is_shared);
