/* The options by which history, export, report and forget pick runs. */
#pragma once

#include "cli/options.h"
#include "history/history.h"

struct run_selection {
    const char *name, *user, *account, *qos;
    int status;                  /* 0 for any */
    double since_sec, until_sec; /* since the epoch; 0 for none */
    const char *site;
};

extern const struct option_spec selection_options[];

/* The same and --site, for commands that only read. */
extern const struct option_spec reading_options[];

struct history_filter selection_filter(const struct run_selection *selection);

bool selection_is_narrowed(const struct run_selection *selection);

/* Opens the history, visits the runs, and prints whatever went wrong. Returns an exit status. */
int selection_visit(const struct run_selection *selection, const struct history_filter *filter,
                    record_visitor *visit, void *context);

/* Prints an error, or a note on runs that were skipped, and returns the exit status for `result`. */
int selection_conclude(const struct history *history, int result, const struct error *error);
