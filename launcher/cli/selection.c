#include "cli/selection.h"

#include "os/cleanup.h"
#include "os/clock.h"

static const char *const statuses[] = {"",          "completed", "failed", "oom", "timeout",
                                       "cancelled", "running",   "lost",   NULL};

const struct option_spec selection_options[] = {
    {"name", OPTION_TEXT, offsetof(struct run_selection, name), "PATTERN", "only jobs of this name"},
    {"user", OPTION_TEXT, offsetof(struct run_selection, user), "PATTERN", "only this user's runs"},
    {"status", OPTION_CHOICE, offsetof(struct run_selection, status), "STATUS", "only these",
     .choices = statuses},
    {"since", OPTION_DURATION, offsetof(struct run_selection, since_sec), "DURATION",
     "only runs started within this time"},
    {"older-than", OPTION_DURATION, offsetof(struct run_selection, older_sec), "DURATION",
     "only runs started longer ago"},
    {0},
};

const struct option_spec reading_options[] = {
    {.type = OPTION_GROUP, .group = selection_options},
    {"site", OPTION_PATH, offsetof(struct run_selection, site), "FOLDER",
     "read a site's history in place of your own"},
    {0},
};

struct history_filter selection_filter(const struct run_selection *selection) {
    double now_sec = clock_epoch_sec();
    return (struct history_filter){
        .name = selection->name,
        .user = selection->user,
        .status = selection->status ? statuses[selection->status] : NULL,
        .since_sec = selection->since_sec > 0 ? now_sec - selection->since_sec : 0,
        .before_sec = selection->older_sec > 0 ? now_sec - selection->older_sec : 0,
    };
}

int selection_conclude(const struct history *history, int result, const struct error *error) {
    struct error note;
    fflush(stdout);
    if (result >= 0 && history_has_gaps(history, &note))
        message_print("%s", note.text);
    return command_conclude(result, error);
}

int selection_visit(const struct run_selection *selection, const struct history_filter *filter,
                    record_visitor *visit, void *context) {
    CLEANUP(history_release) struct history *history = NULL;
    struct error error;
    int result = history_open_whole(&history, selection->site, &error);
    if (result == 0)
        result = history_each(history, filter, visit, context, &error);
    return selection_conclude(history, result, &error);
}
