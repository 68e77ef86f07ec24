/* The folder that holds a user's history, and how it is to be used. */
#pragma once

#include "history/run_folder.h"
#include "text/message.h"
#include <limits.h>

#define HOME_RUNS "runs"
#define HOME_OLD_DATABASE "history.db"
#define HOME_RUNNING "running"
#define HOME_DEFAULT_MAX_RUNS 250000

struct home {
    char path[PATH_MAX];
    int fd;                 /* -1 if there is no such folder yet */
    struct run_folder runs; /* the ended runs */
    bool shared;            /* other nodes use it too, so the index must lie elsewhere */
    size_t max_runs;
};

int home_open(struct home *home, bool create, struct error *error);
void home_close(struct home *home);

/* Makes the folder of the ended runs, if home_open found none. */
int home_open_runs(struct home *home);

/* Where this node keeps its index of the runs. False if there is no safe place, or no history yet. */
bool home_index_path(const struct home *home, char path[PATH_MAX]);
