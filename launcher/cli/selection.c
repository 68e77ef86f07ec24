#include "cli/selection.h"

#include "os/cleanup.h"

#define FEW_RUNS 1000

static const char *const statuses[] = {"",          "completed", "failed", "oom", "timeout",
                                       "cancelled", "running",   "lost",   NULL};

const struct option_spec selection_options[] = {
    {"name", OPTION_TEXT, offsetof(struct run_selection, name), "PATTERN", "only jobs of this name"},
    {"user", OPTION_TEXT, offsetof(struct run_selection, user), "PATTERN", "only this user's runs"},
    {"status", OPTION_CHOICE, offsetof(struct run_selection, status), "STATUS", "only these",
     .choices = statuses},
    {"account", OPTION_TEXT, offsetof(struct run_selection, account), "PATTERN", "only this account's runs"},
    {"qos", OPTION_TEXT, offsetof(struct run_selection, qos), "PATTERN", "only runs of this QOS"},
    {"since", OPTION_MOMENT, offsetof(struct run_selection, since_sec), "WHEN",
     "only runs started from this date on, or within this time"},
    {"until", OPTION_MOMENT, offsetof(struct run_selection, until_sec), "WHEN",
     "only runs started before this date, or longer ago"},
    {"older-than", OPTION_MOMENT, offsetof(struct run_selection, until_sec), "WHEN", "the same as --until"},
    {0},
};

const struct option_spec reading_options[] = {
    {.type = OPTION_GROUP, .group = selection_options},
    {"site", OPTION_PATH, offsetof(struct run_selection, site), "FOLDER",
     "read a site's history in place of your own"},
    {0},
};

struct history_filter selection_filter(const struct run_selection *selection) {
    return (struct history_filter){
        .name = selection->name,
        .user = selection->user,
        .status = selection->status ? statuses[selection->status] : NULL,
        .account = selection->account,
        .qos = selection->qos,
        .since_sec = selection->since_sec,
        .before_sec = selection->until_sec,
    };
}

bool selection_is_narrowed(const struct run_selection *by) {
    return by->name || by->user || by->account || by->qos || by->status || by->since_sec != 0 ||
           by->until_sec != 0;
}

int selection_conclude(const struct history *history, int result, const struct error *error) {
    struct error note;
    fflush(stdout);
    if (result >= 0 && history && history_has_gaps(history, &note))
        message_print("%s", note.text);
    return command_conclude(result, error);
}

int selection_visit(const struct run_selection *selection, const struct history_filter *filter,
                    record_visitor *visit, void *context) {
    CLEANUP(history_release) struct history *history = NULL;
    struct error error;
    int result = selection->site && filter->newest > 0 && filter->newest <= FEW_RUNS
                     ? history_open_site_part(&history, selection->site, filter, NULL, NULL, &error)
                     : history_open_whole(&history, selection->site, &error);
    if (result == 0)
        result = history_each(history, filter, visit, context, &error);
    return selection_conclude(history, result, &error);
}
