/* Adds imported runs to a folder of run files, the user's own or one of a site's, unless they are there. */
#pragma once

#include "history/repeats.h"
#include "history/run_folder.h"

/* Starts with its file's folder, and `is_site`. The folder's runs are read when the first one is added. */
struct run_adder {
    struct runfile file;
    bool is_site; /* a site keeps no second record of a job, unless that completes the first */
    bool has_read;
    void *known; /* a tsearch() tree of the stored and added runs, by id */
    struct repeats repeats;
    size_t added_count;
};

/* Packs a run as an import stores it, with a revision that yields to any that headroom recorded. */
int adder_pack(const struct record *record, struct packed *packed);

/* Both return 1 if the run is new, and 0 if it or another record of its job was there. */
int adder_add(struct run_adder *adder, const struct packed *packed);
int adder_add_record(struct run_adder *adder, const struct record *record);

/* Returns 1 if a run with this id is stored or has been added. */
int adder_has_id(struct run_adder *adder, const char *id);

/* Stores the runs that were added since the last call, in a file of that date. */
int adder_commit(struct run_adder *adder, double published_sec);

/* Drops what was not committed, and leaves the adder as it started. */
void adder_release(struct run_adder *adder);
