#include "cli/commands.h"
#include "cli/selection.h"
#include "history/trace.h"

static int print_run(const struct record *record, void *stream) {
    return trace_write(stream, record);
}

static int export_main(int argc, char **argv) {
    struct run_selection selection = {0};
    if (*options_parse(&command_export, argc, argv, &selection))
        return options_refuse(&command_export, "export writes to stdout, and takes no operand");
    struct history_filter filter = selection_filter(&selection);
    filter.with_events = true;
    return selection_visit(&selection, &filter, print_run, stdout);
}

const struct command command_export = {
    .name = "export",
    .summary = "Write the history as a trace, oldest run first",
    .options = reading_options,
    .main = export_main,
};
