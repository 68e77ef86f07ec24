/* The counters in a job's output, each followed as the loop that it may count, and the numbers in its command
 * or output that may be their totals: "--epochs 40", "nsteps = 5000", "Found 300 files". */
#pragma once

#include "output/scanner.h"
#include <headroom/output.h>

#define MAX_TOTALS 96

struct named_total {
    struct number_name name;
    double value;
    double t_sec; /* when it was first printed; -1 for an argument */
};

struct named_totals {
    struct named_total all[MAX_TOTALS];
    size_t count;
};

/* Takes the numbers in the job's command, and in its script. */
void hr_totals_add_job(struct named_totals *totals, const struct hr_job *job);

/* A count that needs a total. */
struct total_query {
    struct number_name label, unit;
    double value, first_sec;
    uint32_t learnt_key; /* the name that earlier runs found their total under; 0 for none */
};

struct found_total {
    double value;  /* 0 if there is none, or if two are equally likely */
    bool is_guess; /* it is only the one argument that could be the total */
};

struct found_total hr_totals_find(const struct named_totals *totals, const struct total_query *query);

/* The key of the total that a count has ended at, to within one stride; 0 if there is none. */
uint32_t hr_totals_find_reached(const struct named_totals *totals, const struct total_query *query,
                                double stride);

#define MAX_LOOPS 48
#define MAX_LOOP_POINTS 20

/* A lap is one rise of the counter. An inner loop has many, and the whole job's loop has one. */
struct loop {
    uint64_t id;
    uint32_t key; /* the same in every run of the program, whatever the total */
    enum number_form form;
    struct number_name label, unit;
    double total;               /* as printed beside it; else 0 */
    double first_sec, seen_sec; /* in any lap */
    unsigned earlier_laps;
    unsigned stream; /* which it was last seen in */

    /* The rest is of the present lap. */
    double start_value, start_sec;
    double previous_value, stride; /* the stride is the least rise */
    double longest_gap_sec;
    unsigned rises, falls;
    struct hr_point points[MAX_LOOP_POINTS]; /* when it got to each value; both rise */
    size_t count;
};

struct loops {
    struct scanner scanners[HR_MAX_STREAMS];
    struct named_totals totals;
    struct loop all[MAX_LOOPS];
    size_t count;
};

/* For free(). NULL if memory runs out. */
struct loops *hr_loops_create(void);
void hr_loops_read(struct loops *loops, const struct hr_output *output);

static inline struct hr_point loop_latest(const struct loop *loop) {
    return loop->points[loop->count - 1];
}

/* A number that wanders up and down counts nothing. */
bool hr_loop_is_noise(const struct loop *loop);

/* What a loop's pace says of its end. */
struct loop_pace {
    double per_sec;
    double unevenness; /* how far the pace has changed, in logarithms */
};

/* Going by the first `count` points, at least 2. */
struct loop_pace hr_loop_pace(const struct loop *loop, size_t count);
