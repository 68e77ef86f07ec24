/* Adds many runs to a site's history: those of a log, or those that release 0.1 stored. They wait in memory,
 * and are written user by user. */
#pragma once

#include "history/site_folder.h"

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
