/* What contrib/slurm/cli_filter.lua runs, as the user. Each line of the answer is a key and a value: an
 * option to set, or a `note` for the user. The last is "end", so that an answer that was cut short changes
 * nothing. */
#include "cli/commands.h"
#include "estimate/resize.h"
#include "os/cleanup.h"
#include "scheduler/requeue.h"
#include "submit/start.h"
#include "text/syslog.h"
#include <errno.h>
#include <signal.h>
#include <string.h>

/* The filter stops waiting long before, and leaves this process behind. */
#define MOST_SEC 60

static const struct option_spec options[] = {{0}};

static bool has_rule(const struct policy_file *config, bool for_account) {
    for (size_t i = 0; i < config->count; i++)
        if (config->rules[i].key == POLICY_RESIZE &&
            (!for_account || config->rules[i].section == SECTION_ACCOUNT))
            return true;
    return false;
}

static void put(const char *key, const char *format, const char *text) {
    char line[1024];
    TEXT_SET(line, format, text);
    printf("%s %s\n", key, text_make_printable(line));
}

/* The owner's request goes with the job wherever it can be given back, so that a limit may be lowered later
 * too. */
static void apply(struct resize *resize, const struct hr_job *job) {
    struct tries owner = {resize->tries.basis};
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++) {
        if (resize->tries.of[i].count > 1)
            owner.of[i] = resize->tries.of[i];
        if (!resize->is_changed[i])
            continue;
        struct phrase option = tries_option(&resize->tries, i, resize->tries.of[i].amounts[0]);
        *strchr(option.text, '=') = ' ';
        puts(option.text + strlen("--"));
        put("note", "%s", resize->reasons[i]);
    }
    if (tries_are_any(&owner))
        put("note", "%s",
            "the job gets what you asked for if it needs it, at worst by running again from the start, as "
            "its --requeue allows");
    else if (*resize->advice)
        put("note", "%s", resize->advice);
    if (!resize->is_changed[HR_TIME] && job->requested_sec > 0 && resize_may_lower_time(resize))
        owner.of[HR_TIME].amounts[owner.of[HR_TIME].count++] = job->requested_sec;
    if (tries_are_any(&owner))
        put("comment", TRIES_COMMENT "%s", tries_format(&owner, TRIES_MAX).text);
}

static void answer(struct resize *resize, const struct hr_job *job, enum resize_mode mode) {
    struct request_text changed = resize_options(resize);
    if (*changed.text)
        syslog_send(false, "resize = %s: job %s of %s asks for %s and %s; %s would do",
                    policy_keys[POLICY_RESIZE].choices[mode], job->name, job->user,
                    size_format((double)job->requested_bytes).text, duration_format(job->requested_sec).text,
                    changed.text);
    if (mode == RESIZE_APPLY)
        apply(resize, job);
    else if (mode == RESIZE_ADVISE && *changed.text)
        put("note", "by similar runs, this job should ask for %s", changed.text);
}

/* The hooks know a job by its name alone. */
static int filter(const struct submission *submission, struct policy_file *config, struct error *error) {
    CLEANUP(description_destroy) struct description description = {0};
    struct resize resize = {submission, .by_hooks = true};
    struct hr_job *job = &description.job;
    struct policy policy;
    struct phrase account;
    int result =
        description_of_name(&description, (struct description_hints){submission->directives.name}, error);
    if (result < 0 || (result = slurm_site_ask_limits(&resize.site, &submission->directives, error)) < 0)
        return result;
    resize_describe(submission, job);
    job->queue = resize.site.partition;
    if (!*submission->directives.account && has_rule(config, true)) {
        account = requeue_default_account(job->user);
        hr_job_set(job, &(struct hr_attribute){"account", account.text});
    }
    struct policy_subject subject = policy_subject_of(job, true);
    policy_resolve(config, &subject, &policy);
    enum resize_mode mode = (enum resize_mode)policy.of[POLICY_RESIZE].number;
    resize.most_factor = policy.of[POLICY_RESIZE_FACTOR].number;
    resize.is_advice = mode != RESIZE_APPLY;
    if (mode != RESIZE_OFF && (result = resize_decide(&resize, job, &policy, error)) == 0)
        answer(&resize, job, mode);
    return result;
}

static bool is_left_alone(const struct submission *submission) {
    const char *comment = submission_option(submission, "comment");
    return resize_is_declined(submission) || submission->component_count > 1 ||
           submission_option(submission, "clusters") || (comment && strstr(comment, TRIES_COMMENT)) ||
           getenv(START_VARIABLE);
}

static int filter_main(int argc, char **argv) {
    CLEANUP(policy_file_destroy) struct policy_file config = {0};
    CLEANUP(submission_clear) struct submission submission = {0};
    struct error error;
    if (argc == 2 && strcmp(argv[1], "--help") == 0)
        options_parse(&command_filter, argc, argv, NULL);
    alarm(MOST_SEC);
    argv[0] = "sbatch";
    int result = policy_file_read_site(&config, &error);
    if (result == 0 && has_rule(&config, false)) {
        policy_file_read_user(&config);
        result = submission_read(&submission, &scheduler_slurm, argv, NULL, &error);
        if (result == 0 && !is_left_alone(&submission))
            result = filter(&submission, &config, &error);
    }
    if (result == 0)
        puts("end");
    return command_conclude(result, &error);
}

const struct command command_filter = {
    "filter",
    "[SBATCH OPTION]... [SCRIPT]",
    "Say what the site's cli_filter does with a job's request",
    options,
    filter_main,
    .takes_command = true,
};
