/* A folder of run files that any number of nodes add to. A run file holds packed records, each after its
 * size, and is named TIME-RANDOM-COUNT.v1. It is renamed into place when whole and never changed, so it needs
 * no lock.
 *
 * A file is deleted only once its runs are stored elsewhere, and reading a run twice does no harm. So a kill
 * at any moment loses no run. */
#pragma once

#include "history/pack.h"
#include "os/draft.h"
#include <dirent.h>

/* The version of the stored format, which ends the name of every run file. */
#define HISTORY_FORMAT 1

/* A file of this many runs is full, and is merged with no other. */
#define RUNFILE_FULL_RUNS 1024

/* Ends the name of a file that was set aside. */
#define RUNFILE_DAMAGED ".damaged"

struct run_folder {
    int fd; /* -1 stands for an empty folder */
    mode_t file_mode;
};

struct runfile_name {
    char text[64];
};

struct runfile_name runfile_name_of(double published_sec, uint64_t tag, size_t count);

/* A run file that is being written. It is created with its first record. */
struct runfile {
    struct run_folder folder;
    struct runfile_name name; /* chosen on commit, unless it is set */
    struct draft draft;
    size_t count;
};

/* A record of an earlier release is masked on its way in. A damaged one is written as it is. */
int runfile_add(struct runfile *file, const struct packed *packed);

/* Syncs the file to the disk and gives it its name, unless it is empty. */
int runfile_commit(struct runfile *file, double published_sec);

/* Removes a file that was not committed, and leaves `file` ready for the next. */
void runfile_release(struct runfile *file);

/* Writes a file of one record, without waiting for the disk. `name` may be NULL. */
int run_folder_put(const struct run_folder *folder, const char *name, const struct record *record,
                   double published_sec);

/* Visits every intact record, and then returns -EBADMSG if there was any other. A file that is gone is empty.
 */
int runfile_read(int folder_fd, const char *name, packed_visitor *visit, void *context);

/* Renames a damaged file, so that it is kept but no longer read. */
int runfile_set_aside(int folder_fd, const char *name);

/* The next name of this format, or NULL. Deletes what killed writers left, and counts newer formats. */
const char *runfile_next_name(DIR *listing, size_t *newer_count);

struct listed_file {
    struct runfile_name name;
    double published_sec;
    size_t count;
    int64_t number; /* in the index, or 0 */
    bool is_indexed;
    bool needs_rewrite; /* it is damaged, or holds what today's rules mask */
};

struct file_list {
    struct listed_file *files; /* newest first */
    size_t count, run_count;
    size_t newer_count; /* files left out because a newer headroom wrote them */
};

int run_folder_list(const struct run_folder *folder, struct file_list *list);
void file_list_release(struct file_list *list);
size_t file_list_count_unindexed(const struct file_list *list); /* runs */
struct listed_file *file_list_find(const struct file_list *list, const char *name);

/* How many files from the top of the list it takes to cover the newest `most_runs` runs that are not indexed.
 */
size_t file_list_take_unindexed(const struct file_list *list, size_t most_runs);

/* As the files' names have it, so a run that is stored twice counts twice. */
size_t run_folder_count_runs(const struct run_folder *folder);

/* Visits every intact record, even while other processes merge the files. Some may then come twice. */
int run_folder_each(const struct run_folder *folder, packed_visitor *visit, void *context);

/* Has the names of the committed files on the disk before it returns. */
int run_folder_sync(const struct run_folder *folder);

/* The rest changes a folder's files, and is in compact.c. */

/* Keeps two processes from rewriting the same files. It does not wait, and sets errno to EEXIST if it is
 * taken. */
bool run_folder_lock(const struct run_folder *folder);
void run_folder_unlock(const struct run_folder *folder);

/* Merges small files if they have piled up, and evicts the runs beyond `most_runs`. It waits for nobody, and
 * returns whether it has changed anything. It adds to `evicted_count`, which may be NULL. */
bool run_folder_compact(const struct run_folder *folder, size_t most_runs, int *evicted_count);
bool file_list_needs_compacting(const struct file_list *list, size_t most_runs);

/* Replaces the files that have `needs_rewrite`, up to about `most_runs`, and sets aside and counts those that
 * are damaged. Returns whether it has changed anything. */
bool run_folder_rewrite_flagged(const struct run_folder *folder, const struct file_list *list,
                                size_t most_runs, size_t *damaged_count);

/* Rewrites the files without the runs for which `is_dropped` returns 1. */
int run_folder_purge(const struct run_folder *folder, record_visitor *is_dropped, void *context);

/* Deletes every file, damaged ones too. */
int run_folder_empty(const struct run_folder *folder);
