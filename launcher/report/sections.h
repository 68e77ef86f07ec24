/* A summary as titled tables, the same in the terminal and on the page. */
#pragma once

#include "report/grid.h"
#include "report/summary.h"

enum section_kind {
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
    const char *if_empty;
    struct grid grid;
    size_t left_out; /* rows beyond the limit */
};

struct section section_create(const struct summary *summary, enum section_kind kind, size_t most_rows);
void section_destroy(struct section *section);

/* "120 runs from DATE to DATE: 112 completed, 8 oom" */
struct headline {
    char text[320];
};
struct headline summary_headline(const struct summary *summary);

void summary_print_text(const struct summary *summary, size_t most_rows, const struct terminal *terminal);
