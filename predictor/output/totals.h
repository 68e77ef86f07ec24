/* Numbers in a job's command or output that may be the total of a count: "--epochs 40", "nsteps = 5000",
 * "Found 300 files". */
#pragma once

#include "output/scanner.h"
#include <headroom/run.h>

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
void hr_totals_add_printed(struct named_totals *totals, const struct printed_number *number);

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
