#include "monitor/describe_script.h"

#include "os/cleanup.h"
#include "text/argv.h"
#include <errno.h>
#include <fnmatch.h>
#include <string.h>

static bool is_for_a_shell(const char *text) {
    char line[256];
    TEXT_SET(line, "%.*s ", (int)strcspn(text, "\n"), text);
    return fnmatch("#!*sh *", line, 0) == 0;
}

/* A script with arguments is told what to do by them. One without is edited instead, so its commands count.
 * The names that sbatch gives to a script with no file tell nothing. */
int description_of_script(struct description *description, const char *name, const char *text,
                          char *const *arguments, struct error *error) {
    CLEANUP(argv_release) struct argv argv = {0};
    bool by_commands = !*arguments && is_for_a_shell(text);
    bool is_named = strcmp(name, "wrap") != 0 && strcmp(name, "sbatch") != 0;
    argv_add(&argv, "%s", name);
    argv_add_all(&argv, (const char *const *)arguments);
    if (argv.out_of_memory)
        return error_errno(error, -ENOMEM, "cannot recognise the job");
    struct description_hints hints = {is_named || !by_commands ? name : NULL, .ignore_stdin = true,
                                      .script = text};
    return description_create(description, by_commands ? NULL : argv.words, &hints, error);
}
