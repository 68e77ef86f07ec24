/* The folder that holds a user's history, and how it is to be used. */
#pragma once

#include "history/run_folder.h"
#include "text/message.h"
#include <limits.h>

#define HOME_DATABASE "history.db"
#define HOME_RUNNING "running"
#define HOME_DEFAULT_MAX_RUNS 250000

struct home {
    char path[PATH_MAX], database[PATH_MAX];
    int fd;                 /* -1 if there is no such folder yet */
    struct run_folder runs; /* ended runs: all of them if shared, else those not yet in the database */
    bool shared;            /* other nodes use it too, so SQLite must stay out of it */
    size_t max_runs;
};

int home_open(struct home *home, bool create, struct error *error);
void home_close(struct home *home);

/* Returns a descriptor for a subfolder, and makes it first if `mode` is not 0. */
int subfolder_open(int parent_fd, const char *name, mode_t mode);

/* Writes the mark of a shared folder anew. That also makes a node with release 0.2 empty its index, which
 * holds whole runs, so it is done whenever runs are forgotten. */
void home_renew_mark(const struct home *home);

/* Where this node keeps its index of a shared folder; false if there is no safe place. */
bool home_index_path(const struct home *home, char path[PATH_MAX]);
