#include "cli/commands.h"
#include "cli/selection.h"
#include "estimate/past_job.h"
#include "history/trace.h"
#include "job/describe.h"
#include "os/cleanup.h"
#include "report/chart.h"
#include "show/story.h"
#include "slurm/submit/accounting.h"
#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

/* How long the advice waits for the user's other jobs to be read from sacct. The reading goes on after that.
 */
#define ACCOUNTING_WAIT_MSEC 10000

struct show_options {
    bool json;
    const char *site;
};

static const struct option_spec options[] = {
    {"json", OPTION_FLAG, offsetof(struct show_options, json), NULL,
     "write the run, or a job's latest, in the trace format"},
    {"site", OPTION_PATH, offsetof(struct show_options, site), "FOLDER",
     "read a site's history in place of your own"},
    {0},
};

static int advise(const struct story *story, const char *site, const struct terminal *terminal) {
    const struct job_attempt *latest = story_latest(story, FROM_SACCT_STEPS);
    AUTO_FREE const struct hr_run **runs = calloc(story->count, sizeof(struct hr_run *));
    struct labelled_line line = {terminal};
    if (!latest || !runs)
        return runs ? 0 : -ENOMEM;
    struct past_job job = {&latest->record.run,
                           latest->asked,
                           runs,
                           .is_stored = story->is_in_history && !site,
                           .is_slurms = latest->sources & FROM_SACCT_ROW,
                           site};
    for (size_t i = 0; i < story->count; i++)
        if (story->attempts[i].sources > FROM_SACCT_ROW)
            runs[job.run_count++] = &story->attempts[i].record.run;
    if (latest->commands > 1)
        line_add_if(&line, true,
                    "the job ran %zu commands under 'headroom run', which 'headroom predict SCRIPT' adds up",
                    latest->commands);
    else if (story->task_count > 1 && strchr(latest->task, '+'))
        line_add_text(&line, "each part of this job has its own request: try 'headroom show %s'",
                      latest->task);
    else
        return past_job_advise(&job, &line);
    line_print(&line, "Next time");
    return 0;
}

static int print_run(const struct record *record, void *context) {
    const struct show_options *settings = context;
    struct terminal terminal = terminal_detect();
    if (settings->json)
        return trace_write(stdout, record);
    details_print(record, &terminal);
    return 0;
}

static int show_run(struct history *history, const char *id, const struct show_options *settings,
                    struct error *error) {
    return history_each(history, &(struct history_filter){.id = id, .with_events = true}, print_run,
                        (void *)settings, error);
}

/* Takes "123_4" from "123_4.batch" or "slurm-123_4.out", and "70" from PBS's "70.head". It is empty if the
 * word is no job's id. */
static struct phrase job_id_in(const char *word) {
    struct phrase job = {""};
    word += fnmatch("slurm-[0-9]*.out", word, 0) == 0 ? strlen("slurm-") : 0;
    size_t length = strspn(word, "0123456789") ? strspn(word, "0123456789_+[]") : 0;
    if (length < 64 && (!word[length] || word[length] == '.'))
        TEXT_ADD(job.text, "%.*s", (int)length, word);
    return job;
}

static int explain_unknown(const char *job, int result, const struct error *sacct, struct error *error) {
    const char *reason =
        result == 0 ? "Slurm's accounting has no such job. 'sacct' lists your jobs of today, and 'headroom "
                      "history' your runs"
        : result == -ENOENT
            ? "there is no sacct here to ask. For a Slurm job, try a login node of its cluster"
        : strstr(sacct->text, "disabled")
            ? "this cluster keeps no accounting. To have a job measured, send it with 'headroom submit'"
            : sacct->text;
    return error_set(error, -ENOENT, "no run has the id \"%s\" in the history, and %s", job, reason);
}

static int show_story(struct history *history, const struct story *story, const struct show_options *settings,
                      struct error *error) {
    struct terminal terminal = terminal_detect();
    const struct job_attempt *latest = story_latest(story, FROM_SACCT_STEPS);
    if (settings->json && !latest)
        return error_set(error, -ENOENT, "job %s has no run to write yet", story->job);
    if (settings->json)
        return latest->sources & FROM_HISTORY ? show_run(history, latest->record.run.job.id, settings, error)
                                              : trace_write(stdout, &latest->record);
    story_print(story, &terminal);
    fflush(stdout);
    if (advise(story, settings->site, &terminal) < 0)
        return error_errno(error, -ENOMEM, "cannot make a forecast");
    if (!latest || !latest->is_watched || story->task_count > 1)
        return 0;
    putchar('\n');
    return show_run(history, latest->record.run.job.id, settings, error);
}

/* For a job of the caller's, this also adds their other jobs to their history, as `submit` does. That is done
 * by a forked process, so it must come before this one has opened the history's database. */
static int ask_sacct(struct story *story, const struct show_options *settings, struct error *error) {
    char user[64];
    int result = story_ask_sacct(story, error);
    const struct job_attempt *latest = story_latest(story, FROM_SACCT_STEPS);
    description_find_user(user, sizeof user);
    if (latest && !settings->site && !settings->json && text_is(latest->record.run.job.user, user))
        accounting_refresh(true, ACCOUNTING_WAIT_MSEC);
    return result;
}

/* A run's whole id comes first, then a scheduler's id for a job, and then the start of a run's id. */
static int show(struct history **opened, const char *word, const struct show_options *settings,
                struct error *error) {
    struct phrase job = job_id_in(word);
    CLEANUP(story_release) struct story story = {*job.text ? job.text : text_is(word, "last") ? NULL : word};
    AUTO_FREE char *id = NULL;
    struct error sacct;
    int asked = *job.text ? ask_sacct(&story, settings, &sacct) : 0;
    const struct history_filter filter = story_filter(&story);
    int result = settings->site ? history_open_site_part(opened, settings->site, &filter, NULL, NULL, error)
                                : history_open_whole(opened, NULL, error);
    if (result == 0 && *job.text)
        result = history_each(*opened, &filter, story_add_run, &story, error);
    if (result < 0 && (story.count == 0 || settings->site))
        return result;
    if (result < 0)
        message_print("%s", error->text);
    else if ((result = history_resolve(*opened, word, &id, error)) == 0 &&
             (story.count == 0 || strcmp(id, word) == 0))
        return show_run(*opened, id, settings, error);
    if (story.count == 0 && result == -ENOENT && !*job.text && access(word, F_OK) == 0)
        return error_set(
            error, result,
            "show takes a job's number, and %s is a file. For a job script, use 'headroom predict %s'", word,
            word);
    if (story.count == 0)
        return *job.text && result == -ENOENT ? explain_unknown(job.text, asked, &sacct, error) : result;
    story_finish(&story);
    if (story.attempts->sources & FROM_SACCT_ROW && isdigit((unsigned char)*word) && strchr(word, '.'))
        message_print(
            "%s is a step, and it is the job that asks for memory and time, so this is all of job %s", word,
            job.text);
    return show_story(*opened, &story, settings, error);
}

static int show_main(int argc, char **argv) {
    struct show_options settings = {0};
    char **words = options_parse(&command_show, argc, argv, &settings);
    if (!words[0] || words[1])
        return options_refuse(
            &command_show, "give one job's number, as squeue or sacct lists it, or a run's id, or \"last\"");
    CLEANUP(history_release) struct history *history = NULL;
    struct error error;
    int result = show(&history, words[0], &settings, &error);
    return selection_conclude(history, result, &error);
}

const struct command command_show = {
    .name = "show",
    .operands = "JOB|RUN|last",
    .summary = "Tell what a job asked for and used, and what to ask for next time",
    .options = options,
    .main = show_main,
};
