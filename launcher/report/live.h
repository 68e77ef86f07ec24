/* The running jobs as a table, those most at risk first. */
#pragma once

#include "history/history.h"
#include "report/terminal.h"

struct live_view {
    struct history_filter filter;
    const char *site; /* NULL for the user's own jobs */
};

/* Prints at most `most_lines` lines, or all for 0. */
int live_print(const struct live_view *view, const struct terminal *terminal, int most_lines,
               struct error *error);

/* Takes over the terminal, and redraws the table until a key or a signal ends that. */
int live_watch(const struct live_view *view, double interval_sec, struct error *error);
