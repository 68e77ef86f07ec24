/* A running job's dealings with history: it loads similar runs, writes checkpoints and stores the final
 * record. All of that happens on another thread, so a slow, locked or dead file system cannot delay a
 * decision. That thread teaches the watch's predictor only between archive_release and archive_claim. */
#pragma once

#include "watch/watch.h"

struct archive;

/* `site_folder` may be NULL. The job must outlive the archive. Returns NULL if memory runs out. */
struct archive *archive_create(struct watch *watch, const struct hr_job *job, const char *site_folder);

/* Returns false, and frees nothing, if the thread is stuck: the process should then exit without cleaning up.
 */
bool archive_destroy(struct archive *archive);

/* Bracket every sleep with these. */
void archive_release(struct archive *archive);
void archive_claim(struct archive *archive);

/* Readable when archive_collect has news; -1 while nothing is under way. */
int archive_fd(const struct archive *archive);

/* Starts whatever is due. `base` has the fields of the record that the watch does not know. */
void archive_tend(struct archive *archive, const struct record *base);

/* From now on nothing is ever due, since another process keeps the job's record. */
void archive_stand_down(struct archive *archive);

/* Returns whether similar runs have been loaded since the last call. The first failure is told, once. */
bool archive_collect(struct archive *archive);

/* Loads similar runs now, waiting for at most the time given. */
void archive_consult(struct archive *archive, double patience_sec);

/* Waits briefly for work under way, and keeps the thread off the predictor from then on. */
void archive_settle(struct archive *archive);

/* Stores the final record, and gives up after a few seconds. */
void archive_store(struct archive *archive, const struct record *record);
