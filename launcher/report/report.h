/* `headroom report`: a summary's sentences (sentences.c) and tables (table.h), written as text or for
 * programs (formats.c), or as an HTML page (page.c). */
#pragma once

#include "history/history.h"
#include "report/table.h"
#include <stdio.h>

struct headline {
    char text[512];
};

/* One sentence on what changing requests saved and cost, or else on what it would have. */
struct headline summary_opening(const struct summary *summary);

/* "120 runs from DATE to DATE: 112 completed, 8 oom" */
struct headline summary_headline(const struct summary *summary);

/* What the totals leave out, a sentence each. Returns how many there are. */
#define SUMMARY_MAX_GAPS (3 + 2 * ALLOCATION_KINDS)
size_t summary_list_gaps(const struct summary *summary, struct headline gaps[SUMMARY_MAX_GAPS]);

enum report_format { REPORT_TEXT, REPORT_HTML, REPORT_JSON, REPORT_CSV, REPORT_PROMETHEUS };

struct report_output {
    const struct summary *summary;
    enum report_format format;
    size_t most_rows;        /* of each table for people */
    struct history *history; /* for the curves of the runs that the page draws */
    const char *run_id;      /* the one run to draw, or NULL for the latest of a few jobs */
    const char *gain;        /* what `replay --cluster` says of these runs, or NULL */
    struct error *error;
    FILE *out; /* set by report_write */
};

/* Writes to stdout if the path is NULL. */
int report_write(struct report_output *report, const char *path);

/* The page loads nothing, runs no script and shows no command line. */
int page_print(const struct report_output *page);
