#include "job/describe_script.h"

#include "job/probe/script_file.h"
#include "os/cleanup.h"
#include "text/task_name.h"
#include <errno.h>
#include <string.h>

/* A script with arguments is told what to do by them. One without is edited instead, so its commands count.
 * The names that sbatch gives to a script with no file tell nothing. */
int description_of_script(struct description *description, struct description_hints hints,
                          char *const *arguments, struct error *error) {
    CLEANUP(argv_release) struct argv argv = {0};
    bool by_commands = !*arguments && script_is_for_a_shell(hints.script, NULL);
    bool is_named = strcmp(hints.name, "wrap") != 0 && strcmp(hints.name, "sbatch") != 0;
    argv_add(&argv, "%s", hints.name);
    argv_add_all(&argv, (const char *const *)arguments);
    if (argv.out_of_memory)
        return error_errno(error, -ENOMEM, "cannot recognise the job");
    hints.name = is_named || !by_commands ? hints.name : NULL;
    hints.ignore_stdin = true;
    return description_create(description, by_commands ? NULL : argv.words, &hints, error);
}

struct error description_submitted_name(const struct submission *submission) {
    struct error name, task;
    const char *comment = submission_option(submission, "comment");
    TEXT_SET(name.text, "%s", task_name(submission->directives.name, comment, task.text, sizeof task.text));
    return name;
}

int description_of_submission(struct description *description, const struct submission *submission,
                              struct description_hints hints, char *const *arguments, struct error *error) {
    AUTO_FREE char *wrapped = NULL;
    struct error name = description_submitted_name(submission);
    if (submission->is_wrapped && asprintf(&wrapped, "#!/bin/sh\n%s\n", submission->text) < 0)
        return error_errno(error, -ENOMEM, "cannot read the job's command");
    hints.name = hints.name ? hints.name : name.text;
    hints.script = wrapped ? wrapped : submission->text;
    return description_of_script(description, hints, arguments, error);
}
