/* The report as one HTML page that loads nothing and runs no script. It shows no command line. */
#pragma once

#include "history/history.h"
#include "report/summary.h"
#include <stdio.h>

struct page {
    FILE *out;
    struct history *history; /* for the curves of the runs that it draws */
    const struct summary *summary;
    size_t most_rows;
    const char *run_id; /* the one run to draw; NULL for the latest of a few jobs */
    struct error *error;
};

int page_print(const struct page *page);
