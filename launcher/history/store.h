/* What an open history holds. Only the files that implement history.h use this. */
#pragma once

#include "history/home.h"
#include "history/index.h"
#include "history/parts.h"
#include "history/repeats.h"
#include "history/review.h"

struct history {
    struct home home; /* for a site's history, only its path */
    struct index index;
    const char *site;
    int migration_error;               /* why runs are still in an earlier release's database */
    struct review review;              /* of the latest history_candidates */
    size_t damaged_count, newer_count; /* of the runs and files that were skipped */
    struct run_adder adder;
    struct merger parts; /* given to history_add since the last history_flush */
    int evicted_count;   /* since the last history_flush */
};

/* Fills in an error's text. An index that proves damaged is deleted, since it can be made again. */
int store_fail(struct history *history, int code, struct error *error);

/* Opens a site's history with no runs, ready for index_hold. */
int store_open_site(struct history **opened, const char *site, struct error *error);
