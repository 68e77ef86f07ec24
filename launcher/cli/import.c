#include "history/import/import.h"
#include "cli/commands.h"
#include "cli/site_writer.h"
#include "history/history.h"
#include "history/site.h"
#include "history/trace.h"
#include "job/describe.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "report/terminal.h"
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#define PROGRESS_EVERY_SEC 0.2

struct import_options {
    const char *name, *user, *node, *cluster, *site;
    bool print;
};

static const struct option_spec options[] = {
    {"name", OPTION_TEXT, offsetof(struct import_options, name), "NAME", "give every run this job name"},
    {"user", OPTION_TEXT, offsetof(struct import_options, user), "USER", "give every run this user"},
    {"node", OPTION_TEXT, offsetof(struct import_options, node), "TYPE", "give every run this node type"},
    {"cluster", OPTION_TEXT, offsetof(struct import_options, cluster), "NAME", "give every run this cluster"},
    {"site", OPTION_PATH, offsetof(struct import_options, site), "FOLDER",
     "add the runs to a site's history in place of your own (root)"},
    {"print", OPTION_FLAG, offsetof(struct import_options, print), NULL,
     "write the runs as a trace, and store nothing"},
    {0},
};

struct file_import {
    struct import import;
    struct history *history; /* with neither this nor a site in `batch`, the runs are printed */
    struct site_batch batch;
    size_t run_count, new_count;
    bool cannot_store;
    double next_progress_sec; /* 0 unless on a terminal */
};

static void show_progress(struct file_import *file) {
    if (file->next_progress_sec == 0 || clock_monotonic_sec() < file->next_progress_sec)
        return;
    file->next_progress_sec = clock_monotonic_sec() + PROGRESS_EVERY_SEC;
    double share = lines_share(file->import.lines);
    fprintf(stderr, share > 0 ? "\r%zu runs read (%.0f%%)" : "\r%zu runs read", file->run_count, 100 * share);
}

static int explain_site(const struct file_import *file, int result, struct error *error) {
    return result < 0 ? error_errno(error, result, "cannot write to the site history in %s",
                                    file->batch.site->folder)
                      : 0;
}

static int store(struct file_import *file, const struct record *record) {
    struct error *error = file->import.error;
    if (file->history)
        return history_add(file->history, record, error);
    if (file->batch.site)
        return explain_site(file, site_batch_add(&file->batch, record), error);
    int result = trace_write(stdout, record);
    return result < 0 ? error_errno(error, result, "cannot write the output") : 0;
}

static int take(const struct record *record, void *context) {
    struct file_import *file = context;
    if (file->batch.site && record->run.status == HR_RUNNING)
        return import_skip(&file->import, NULL, IMPORT_NOT_ENDED);
    int result = store(file, record);
    file->cannot_store = result < 0;
    if (result < 0)
        return result;
    file->run_count++;
    file->new_count += result > 0;
    show_progress(file);
    return 0;
}

static void print_counts(const struct file_import *file, const char *path) {
    const struct import *import = &file->import;
    const char *format = import->format ? import->format : "empty";
    bool is_stored = file->history || file->batch.site;
    size_t count = is_stored ? file->new_count + file->batch.new_count : file->run_count,
           known = file->run_count - count;
    message_print(known > 0 ? "%s (%s): %s %zu run%s, %zu already there" : "%s (%s): %s %zu run%s", path,
                  format, is_stored ? "added" : "read", count, count == 1 ? "" : "s", known);
    for (const struct import_skip *skip = import->skips; skip < import->skips + import->cause_count; skip++)
        message_print(
            skip->example[0] ? "  %s %zu row%s: %s (%sline %zu: \"%s\")" : "  %s %zu row%s: %s (%sline %zu)",
            skip->is_figure ? "left a figure out of" : "skipped", skip->count, skip->count == 1 ? "" : "s",
            skip->cause, skip->count == 1 ? "" : "first on ", skip->first_line, skip->example);
}

static bool flush(struct file_import *file) {
    struct error error;
    int dropped = file->history ? history_flush(file->history, &error)
                                : explain_site(file, site_batch_flush(&file->batch), &error);
    if (dropped < 0)
        message_print("%s", error.text);
    else if (dropped > 0)
        message_print(
            "dropped the %d runs that cost least to learn: raise HEADROOM_HISTORY_RUNS to keep more",
            dropped);
    file->cannot_store |= dropped < 0;
    return dropped >= 0;
}

/* A timer's import may well find only jobs that are waiting or running. */
static bool has_only_unfinished(const struct import *import) {
    for (size_t i = 0; i < import->cause_count; i++)
        if (strcmp(import->skips[i].cause, IMPORT_NOT_ENDED) != 0 &&
            strcmp(import->skips[i].cause, IMPORT_NEVER_STARTED) != 0)
            return false;
    return true;
}

static bool import_file(struct file_import *file, const char *path) {
    struct import *import = &file->import;
    CLEANUP(lines_close) struct lines *lines = NULL;
    struct stat status;
    import->written_sec =
        stat(path, &status) == 0 && S_ISREG(status.st_mode) ? (double)status.st_mtime : clock_epoch_sec();
    int result = lines_open(&lines, path, import->error);
    import->lines = lines;
    if (result == 0 && file->batch.site)
        result = site_open_writable(file->batch.site, import->error);
    if (result == 0)
        result = import_read(import);
    if (file->next_progress_sec > 0)
        fputs("\r\033[K", stderr);
    bool stored = !file->cannot_store && flush(file);
    site_batch_release(&file->batch);
    if (file->batch.site)
        site_close(file->batch.site);
    if (stored && (result == 0 || file->run_count > 0))
        print_counts(file, lines_path(lines));
    if (result < 0)
        message_print("%s", import->error->text);
    return stored && result == 0 &&
           (file->run_count > 0 || import->cause_count == 0 ||
            (file->batch.site && has_only_unfinished(import)));
}

static int import_main(int argc, char **argv) {
    struct import_options settings = {0};
    char **paths = options_parse(&command_import, argc, argv, &settings);
    if (!*paths && !settings.site)
        return options_refuse(&command_import, "name a file, or - for stdin");
    if (settings.site && settings.print)
        return options_refuse(&command_import, "--print stores nothing, so it takes no --site");
    CLEANUP(site_writer_release) struct site_writer writer = {0};
    CLEANUP(history_release) struct history *history = NULL;
    struct error error;
    signal(SIGXFSZ, SIG_IGN);
    if (settings.site && site_writer_check_account(settings.site, &error) < 0)
        return command_conclude(-EPERM, &error);
    int result = settings.print  ? 0
                 : settings.site ? site_writer_begin(&writer, settings.site, &error)
                                 : history_open_writable(&history, &error);
    if (result < 0)
        return command_conclude(result, &error);
    char user[64];
    description_find_user(user, sizeof user);
    int status = EXIT_OK;
    for (struct file_import file = {0}; *paths && !file.cannot_store; paths++) {
        file = (struct file_import){.history = history, .batch.site = settings.site ? &writer.site : NULL};
        file.import = (struct import){
            NULL, take, &file, &error, settings.name, settings.user, settings.node, settings.cluster, user};
        if (terminal_is_capable(STDERR_FILENO) && !(settings.print && isatty(STDOUT_FILENO)))
            file.next_progress_sec = clock_monotonic_sec();
        if (!import_file(&file, *paths))
            status = EXIT_FAILED;
    }
    result = settings.site ? site_writer_finish(&writer, &error) : 0;
    return result < 0 ? command_conclude(result, &error) : status;
}

const struct command command_import = {
    .name = "import",
    .operands = "FILE...",
    .summary = "Add runs from a trace, a batch system's accounting, Nextflow or Snakemake",
    .options = options,
    .main = import_main,
};
