#include "cli/commands.h"
#include "cli/selection.h"
#include "report/live.h"
#include <unistd.h>

struct top_options {
    struct run_selection selection;
    double interval_sec;
    bool once;
};

static const struct option_spec options[] = {
    {.type = OPTION_GROUP, .offset = offsetof(struct top_options, selection), .group = reading_options},
    {"interval", OPTION_DURATION, offsetof(struct top_options, interval_sec), "DURATION",
     "time between updates (default: 1s, or 5s for a site)"},
    {"once", OPTION_FLAG, offsetof(struct top_options, once), NULL, "print the table once, as into a pipe"},
    {0},
};

static int top_main(int argc, char **argv) {
    struct top_options settings = {0};
    if (*options_parse(&command_top, argc, argv, &settings))
        return options_refuse(
            &command_top, "top lists all running jobs. Narrow it with --name, or use 'headroom show JOB'");
    const struct live_view view = {selection_filter(&settings.selection), settings.selection.site};
    struct terminal terminal = terminal_detect();
    struct error error;
    if (settings.once || !terminal_is_capable(STDOUT_FILENO))
        return command_conclude(live_print(&view, &terminal, 0, &error), &error);
    double interval_sec = settings.interval_sec > 0 ? settings.interval_sec : view.site ? 5 : 1;
    return command_conclude(live_watch(&view, interval_sec, &error), &error);
}

const struct command command_top = {
    .name = "top",
    .summary = "Watch the running jobs: their memory, when they will end, and their risk",
    .options = options,
    .main = top_main,
};
