#include "cli/commands.h"
#include "cli/selection.h"
#include "history/trace.h"
#include "os/cleanup.h"
#include "report/chart.h"
#include <ctype.h>
#include <errno.h>
#include <string.h>

#define NAMED_RUNS 4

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

/* The records of one scheduler's job: its tries, an array's tasks, or the commands in it. */
struct job_runs {
    size_t count;
    char *latest;
    char others[256];
};

static int note_run(const struct record *record, void *context) {
    struct job_runs *runs = context;
    if (runs->count++ > 0 && runs->count <= NAMED_RUNS + 1)
        TEXT_ADD(runs->others, "%s%s", runs->count > 2 ? ", " : "", runs->latest);
    free(runs->latest);
    return (runs->latest = strdup(record->run.job.id)) ? 0 : -ENOMEM;
}

/* A whole id comes first, then a scheduler's number for a job, and then the start of an id. */
static int find_run(struct history *history, const char *word, char **id, struct error *error) {
    struct job_runs runs = {0};
    struct error other;
    int result = history_resolve(history, word, id, error);
    if (!isdigit((unsigned char)*word) || (result == 0 && strcmp(*id, word) == 0))
        return result;
    if (history_each(history, &(struct history_filter){.job_id = word}, note_run, &runs, &other) < 0 ||
        runs.count == 0) {
        free(runs.latest);
        return result;
    }
    if (runs.count > 1)
        message_print("job %s has %zu runs, and this is the latest. Before it: %s%s", word, runs.count,
                      runs.others, runs.count > NAMED_RUNS + 1 ? ", ..." : "");
    free(*id);
    *id = runs.latest;
    return 0;
}

static int show_main(int argc, char **argv) {
    struct show_options settings = {0};
    char **words = options_parse(&command_show, argc, argv, &settings);
    if (!words[0] || words[1])
        return options_refuse(&command_show,
                              "give one id, the start of one, a scheduler's job id, or \"last\"");
    CLEANUP(history_release) struct history *history = NULL;
    AUTO_FREE char *id = NULL;
    struct error error;
    const struct history_filter near = {.job_id = strcmp(words[0], "last") == 0 ? NULL : words[0]};
    int result = settings.site ? history_open_site_part(&history, settings.site, &near, NULL, NULL, &error)
                               : history_open_whole(&history, NULL, &error);
    if (result == 0)
        result = find_run(history, words[0], &id, &error);
    if (result == 0)
        result = history_each(history, &(struct history_filter){.id = id, .with_events = true}, print_run,
                              &settings, &error);
    return selection_conclude(history, result, &error);
}

const struct command command_show = {
    .name = "show",
    .operands = "ID|JOB|last",
    .summary = "Draw one run, with every decision and its reason",
    .options = options,
    .main = show_main,
};
