/* Takes off the disk what an earlier release stored and today's rules mask, such as the text of scripts.
 * Readers mask such runs as they unpack them, so none of this has to succeed at once. */
#pragma once

#include "history/database.h"
#include "history/home.h"

/* Rewrites the files of a shared folder in which the index has found unmasked runs, up to about so many runs.
 * Returns whether it rewrote any. */
bool upgrade_files(struct database *index, const struct home *home, size_t most_runs);

/* Whether the oldest of a local folder's files has an unmasked run, which folding would mask. */
bool upgrade_has_waiting_file(const struct home *home, const struct file_list *list);

/* Rebuilds a local database whose rows have all been rewritten, since its pages keep parts of the old ones.
 */
void upgrade_pages(struct database *database, const struct home *home);
