/* The forms of a summary: sentences and titled tables (sections.c) for the terminal and for the HTML page
 * (page.c), and whole figures in plain units for programs (figures.c). */
#pragma once

#include "history/history.h"
#include "report/grid.h"
#include "report/summary.h"
#include <stdio.h>

enum section_kind {
    SECTION_IDLE_USERS,
    SECTION_IDLE_ACCOUNTS,
    SECTION_IDLE_QOS,
    SECTION_SAVINGS,
    SECTION_COSTLIEST,
    SECTION_NAMES,
    SECTION_USERS,
    SECTION_WASTE,
    SECTION_JUMPS,
    SECTION_FORECASTS,
    SECTION_WARNINGS,
    SECTION_COUNT
};

struct section {
    const char *title;
    const char *if_empty; /* NULL to leave it out then */
    struct grid grid;
    size_t left_out; /* rows beyond the limit */
};

struct section section_create(const struct summary *summary, enum section_kind kind, size_t most_rows);
void section_destroy(struct section *section);

struct headline {
    char text[512];
};

/* One sentence on what changing requests saved and cost, or else on what it would have. */
struct headline summary_opening(const struct summary *summary);

/* "120 runs from DATE to DATE: 112 completed, 8 oom" */
struct headline summary_headline(const struct summary *summary);

/* "1,234", or "1.23" for little. */
struct phrase hours_format(double hours);

/* What the totals leave out, a sentence each. Returns how many there are. */
#define SUMMARY_MAX_GAPS (3 + 2 * ALLOCATION_KINDS)
size_t summary_list_gaps(const struct summary *summary, struct headline gaps[SUMMARY_MAX_GAPS]);

void summary_print_text(const struct summary *summary, size_t most_rows, const struct terminal *terminal);

int summary_print_json(const struct summary *summary, FILE *out);

/* One row for each job. */
void summary_print_csv(const struct summary *summary, FILE *out);

/* The text format of Prometheus, for the node exporter's textfile collector. */
void summary_print_prometheus(const struct summary *summary, FILE *out);

struct page {
    FILE *out;
    struct history *history; /* for the curves of the runs that it draws */
    const struct summary *summary;
    size_t most_rows;
    const char *run_id; /* the one run to draw; NULL for the latest of a few jobs */
    struct error *error;
    const char *gain; /* what `replay --cluster` says of these runs; may be NULL */
};

/* The page loads nothing, runs no script and shows no command line. */
int page_print(const struct page *page);
