/* The runs that a predictor holds, on shelves of bounded length, so that finding a job's candidates costs the
 * same however many there are. */
#pragma once

#include "known.h"
#include "nodes.h"
#include "table.h"
#include <headroom/predictor.h>

/* A run stands on one shelf of each kind, with the latest runs that share these traits. */
enum shelf_kind {
    SHELF_NAME,      /* user and name */
    SHELF_USER,      /* user */
    SHELF_ARGUMENTS, /* user, name and arguments */
    SHELF_REQUEST,   /* user, CPUs and requested time */
    SHELF_INPUT,     /* user and input size */
    SHELF_PROGRAM,   /* name, whoever ran it */
    SHELF_KIND_COUNT,
};

#define STORE_MAX_CANDIDATES 480

struct shelf {
    size_t count, room;
    struct known **runs; /* oldest first */
};

struct hr_predictor {
    struct table by_id, shelves;
    struct known *oldest, *newest; /* in the order learnt */
    size_t count, capacity;
    uint64_t lessons; /* how many times it has learnt */
    uint64_t visits;
    struct node_speeds speeds;
};

struct candidate {
    struct known *run;
    size_t rank; /* how many runs on the shelf where it was found ended later */
};

/* NULL where there is none. */
struct shelf *hr_store_shelf(const struct hr_predictor *predictor, const struct traits *traits,
                             enum shelf_kind kind);

/* Lists each run that shares a shelf with a job once, and returns how many. */
size_t hr_store_candidates(struct hr_predictor *predictor, const struct traits *traits,
                           struct candidate candidates[STORE_MAX_CANDIDATES]);
