/* The files of a history that nothing reads any more, and that may still hold commands: those set aside as
 * damaged, those of a database that was converted or moved aside, and the indexes of release 0.2. */
#pragma once

#include "history/home.h"

/* Deletes each file in a folder whose name matches the shell pattern. Returns the first error. */
int remnants_remove(int parent_fd, const char *folder, const char *pattern);

/* Deletes the files that match the pattern from the folder that holds this node's index. */
void remnants_remove_beside(const char *index_path, const char *pattern);

/* Overwrites the text of scripts in the damaged run files, and keeps the rest for salvage. */
void remnants_blank_damaged(const struct home *home);

/* The same for the files of a database that was moved aside. */
void remnants_blank_old_database(const struct home *home);
