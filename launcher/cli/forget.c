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

static int count_ended(const struct record *record, void *count) {
    *(int *)count += record->run.status != HR_RUNNING;
    return 0;
}

static int forget_each(struct history *history, struct site *site, const struct forget_options *settings,
                       char **ids, struct error *error) {
    struct history_filter filter = selection_filter(&settings->selection);
    bool wipes = settings->all && !site && !settings->dry_run;
    int total = 0;
    do {
        filter.id = *ids;
        int result = settings->dry_run || wipes ? history_each(history, &filter, count_ended, &total, error)
                                                : history_forget(history, site, &filter, error);
        if (result < 0 || (wipes && (result = history_wipe(history, error)) < 0))
            return result;
        total += result;
    } while (*ids && *++ids);
    printf("%s %d run%s\n", settings->dry_run ? "would forget" : "forgot", total, total == 1 ? "" : "s");
    return 0;
}

static int forget(const struct forget_options *settings, char **words, char **ids) {
    CLEANUP(history_release) struct history *history = NULL;
    CLEANUP(site_writer_release) struct site_writer writer = {0};
    struct error error;
    const char *folder = settings->selection.site;
    int result = folder && access(folder, F_OK) < 0
                     ? error_errno(&error, -errno, "cannot open the site history in %s", folder)
                 : folder && !settings->dry_run ? site_writer_begin(&writer, folder, &error)
                                                : 0;
    if (result == 0)
        result = history_open_whole(&history, folder, &error);
    /* Every id is checked before any run is deleted. */
    for (size_t i = 0; words[i] && result == 0; i++)
        result = history_resolve(history, words[i], &ids[i], &error);
    if (result == 0)
        result = forget_each(history, folder ? &writer.site : NULL, settings, ids, &error);
    if (result == 0 && folder && !settings->dry_run)
        result = site_writer_finish(&writer, &error);
    return selection_conclude(history, result, &error);
}

static int forget_main(int argc, char **argv) {
    struct forget_options settings = {0};
    char **words = options_parse(&command_forget, argc, argv, &settings);
    bool selects = *words || selection_is_narrowed(&settings.selection);
    if (selects == settings.all)
        return options_refuse(&command_forget, "give ids or options that select runs, or else --all");
    AUTO_FREE char **ids = calloc((size_t)argc, sizeof *ids);
    if (!ids) {
        message_print("out of memory");
        return EXIT_FAILED;
    }
    int status = forget(&settings, words, ids);
    for (size_t i = 0; ids[i]; i++)
        free(ids[i]);
    return status;
}

const struct command command_forget = {
    .name = "forget",
    .operands = "[ID]...",
    .summary = "Delete runs from the history",
    .options = options,
    .main = forget_main,
};
