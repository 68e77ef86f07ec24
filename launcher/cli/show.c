#include "cli/commands.h"
#include "cli/selection.h"
#include "estimate/past_job.h"
#include "history/trace.h"
#include "job/describe.h"
#include "os/cleanup.h"
#include "report/chart.h"
#include "show/story.h"
#include "slurm/submit/submit.h"
#include <errno.h>
#include <string.h>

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
    if (story->task_count == 1 && story->count > 1 &&
        story->attempts[story->count - 1].record.run.status == HR_RUNNING)
        line_add_text(&line, "%s", "ask again once this attempt has ended, and shown what the job needs");
    else if (latest->commands > 1)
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

static int show_story(struct history *history, const struct story *story, const struct show_options *settings,
                      struct error *error) {
    struct terminal terminal = terminal_detect();
    const struct job_attempt *latest = story_latest(story, FROM_SACCT_STEPS);
    if (settings->json && !latest)
        return error_set(error, -ENOENT, "job %s has no run to write yet", story->job.text);
    if (settings->json)
        return latest->sources & FROM_HISTORY ? show_run(history, latest->record.run.job.id, settings, error)
                                              : trace_write(stdout, &latest->record);
    if (story->names_step && story->attempts->sources & FROM_SACCT_ROW)
        message_print(
            "%s is a step, and it is the job that asks for memory and time, so this is all of job %s",
            story->word, story->job.text);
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
static void learn_other_jobs(const struct story *story) {
    char user[64];
    const struct job_attempt *latest = story_latest(story, FROM_SACCT_STEPS);
    description_find_user(user, sizeof user);
    if (latest && text_is(latest->record.run.job.user, user))
        accounting_refresh(true, ACCOUNTING_WAIT_MSEC);
}

static int show(struct history **history, const char *word, const struct show_options *settings,
                struct error *error) {
    CLEANUP(story_release) struct story story = {word};
    AUTO_FREE char *run_id = NULL;
    story_ask_sacct(&story);
    if (!settings->site && !settings->json)
        learn_other_jobs(&story);
    int result = story_read_history(&story, history, settings->site, &run_id, error);
    return result < 0 ? result
           : run_id   ? show_run(*history, run_id, settings, error)
                      : show_story(*history, &story, settings, error);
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
