#include "cli/commands.h"
#include "cli/selection.h"
#include "history/trace.h"
#include "os/cleanup.h"
#include "report/chart.h"

struct show_options {
    bool json;
    const char *site;
};

static const struct option_spec options[] = {
    {"json", OPTION_FLAG, offsetof(struct show_options, json), NULL, "write the run in the trace format"},
    {"site", OPTION_PATH, offsetof(struct show_options, site), "FOLDER",
     "read a site's history in place of your own"},
    {0},
};

static int print_run(const struct record *record, void *context) {
    const struct show_options *settings = context;
    if (settings->json)
        return trace_write(stdout, record);
    struct terminal terminal = terminal_detect();
    details_print(record, &terminal);
    return 0;
}

static int show_main(int argc, char **argv) {
    struct show_options settings = {0};
    char **words = options_parse(&command_show, argc, argv, &settings);
    if (!words[0] || words[1])
        return options_refuse(&command_show, "give one id, the start of one, or \"last\"");
    CLEANUP(history_release) struct history *history = NULL;
    AUTO_FREE char *id = NULL;
    struct error error;
    int result = history_open_whole(&history, settings.site, &error);
    if (result == 0)
        result = history_resolve(history, words[0], &id, &error);
    if (result == 0)
        result = history_each(history, &(struct history_filter){.id = id, .with_events = true}, print_run,
                              &settings, &error);
    return selection_conclude(history, result, &error);
}

const struct command command_show = {
    .name = "show",
    .operands = "ID|last",
    .summary = "Draw one run, with every decision and its reason",
    .options = options,
    .main = show_main,
};
