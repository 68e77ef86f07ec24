#include "cli/commands.h"
#include "cli/selection.h"
#include "cli/site_writer.h"
#include "os/cleanup.h"
#include <errno.h>

struct forget_options {
    struct run_selection selection;
    bool all, dry_run;
};

static const struct option_spec options[] = {
    {.type = OPTION_GROUP, .offset = offsetof(struct forget_options, selection), .group = selection_options},
    {"site", OPTION_PATH, offsetof(struct forget_options, selection.site), "FOLDER",
     "delete from a site's history in place of your own (root)"},
    {"all", OPTION_FLAG, offsetof(struct forget_options, all), NULL, "every run that has ended"},
    {"dry-run", OPTION_FLAG, offsetof(struct forget_options, dry_run), NULL, "only count the runs"},
    {0},
};

static int forget(const struct forget_options *settings, char **words) {
    CLEANUP(history_release) struct history *history = NULL;
    CLEANUP(site_writer_release) struct site_writer writer = {0};
    struct error error;
    const char *folder = settings->selection.site;
    bool changes_site = folder && !settings->dry_run;
    struct forgetting forgetting = {selection_filter(&settings->selection), words, settings->all,
                                    settings->dry_run, folder ? &writer.site : NULL};
    if (folder && access(folder, F_OK) < 0)
        return command_conclude(error_errno(&error, -errno, "cannot open the site history in %s", folder),
                                &error);
    int result = changes_site ? site_writer_begin(&writer, folder, &error) : 0;
    if (result == 0)
        result = history_open_whole(&history, folder, &error);
    if (result == 0 && (result = history_forget(history, &forgetting, &error)) >= 0)
        printf("%s %d run%s\n", settings->dry_run ? "would forget" : "forgot", result,
               result == 1 ? "" : "s");
    if (result >= 0)
        result = changes_site ? site_writer_finish(&writer, &error) : 0;
    return selection_conclude(history, result, &error);
}

static int forget_main(int argc, char **argv) {
    struct forget_options settings = {0};
    char **words = options_parse(&command_forget, argc, argv, &settings);
    bool selects = *words || selection_is_narrowed(&settings.selection);
    if (selects == settings.all)
        return options_refuse(&command_forget, "give ids or options that select runs, or else --all");
    return forget(&settings, words);
}

const struct command command_forget = {
    .name = "forget",
    .operands = "[ID]...",
    .summary = "Delete runs from the history",
    .options = options,
    .main = forget_main,
};
