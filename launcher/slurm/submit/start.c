/* How a submitted job comes to start below headroom, although Slurm gets its owner's own script. bash runs
 * the file that BASH_ENV names before it runs a script. `submit` sets that variable, and on the node the
 * guard takes the place of that bash and starts the script anew, in the environment that it would have had.
 */
#include "slurm/submit/guard.h"

#include "os/cleanup.h"
#include "os/environment.h"
#include "scheduler/notation.h"
#include "slurm/obstacles.h"
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>

/* These variables of the owner's travel under this prefix. Slurm sets SLURM_RESTART_COUNT only for a job that
 * has been requeued, so one that was inherited from another job would pass for this job's. */
#define SAVED_PREFIX "HEADROOM_SAVED_"
#define SAVED_VARIABLES "BASH_ENV=* SLURM_RESTART_COUNT=*"

/* With other options bash would not read BASH_ENV, would print it, or would run the owner's profile twice. */
#define SAFE_FLAGS "-aefhuxBCET"
#define SAFE_SHELL_OPTIONS                                                                         \
    "allexport braceexpand emacs errexit errtrace functrace hashall histexpand history ignoreeof " \
    "interactive-comments monitor noclobber noglob nolog notify nounset physical pipefail vi xtrace"

/* bash expands BASH_ENV, and reads the file that results. That file is a pipe which a child holds open, so a
 * node needs no folder in common with the submitting host. Any other bash with this environment, such as the
 * site's TaskProlog, gets the owner's BASH_ENV. */
static const char bash_env[] =
    "$({ { read -rd '' word; while read -rd '' word && [[ $word == -* ]]; do :; done; } </proc/self/cmdline\n"
    "if [[ $word == */slurm_script ]]; then\n"
    "  exec 3< <(printf %s \"$" START_VARIABLE "\")\n"
    "  read -rt 600 <> <(:) >/dev/null &\n"
    "  echo \"/proc/$!/fd/3\"\n"
    "else printf %s \"${" SAVED_PREFIX "BASH_ENV-}\"; fi; } 2>/dev/null)";

static bool is_plain_bash(const char *text) {
    char line[256], words[4][sizeof line] = {""};
    TEXT_SET(line, "%.*s", (int)MIN(strcspn(text, "\n"), sizeof line - 1), text);
    int count = sscanf(line, "#!%255s %255s %255s", words[0], words[1], words[2]);
    if (count == 2 && strcmp(basename(words[0]), "env") == 0)
        return strcmp(words[1], "bash") == 0;
    return count < 3 && strcmp(basename(words[0]), "bash") == 0 && !words[1][strspn(words[1], SAFE_FLAGS)];
}

static bool has_safe_shell_options(void) {
    AUTO_FREE char *options = strdup(environment_text("SHELLOPTS"));
    for (char *rest = options, *option; (option = strsep(&rest, ":"));)
        if (*option && !notation_is_listed(SAFE_SHELL_OPTIONS, option))
            return false;
    return options && !getenv("POSIXLY_CORRECT") && !getenv("POSIX_PEDANTIC") && !getenv("BASH_XTRACEFD");
}

static bool exports_all(const struct submission *submission) {
    const char *list = submission_option(submission, "export");
    return !list || (notation_is_listed("[Aa][Ll][Ll] [Aa][Ll][Ll],*", list) && !strstr(list, "BASH") &&
                     !strstr(list, "SHELLOPTS") && !strstr(list, "POSIX"));
}

struct error start_obstacle(const struct submission *submission) {
    struct phrase unknown = obstacles_unknown_start(submission);
    struct error reason = {""};
    if (submission->is_wrapped || !is_plain_bash(submission->text))
        TEXT_SET(reason.text, "only a script that starts with a plain #!/bin/bash can be watched");
    else if (*unknown.text)
        TEXT_SET(reason.text, "a job cannot be watched with %s", unknown.text);
    else if (!exports_all(submission))
        TEXT_SET(reason.text, "a job can be watched only with --export=ALL");
    else if (!has_safe_shell_options())
        TEXT_SET(reason.text, "a job cannot be watched with the options for bash in this environment");
    return reason;
}

/* Without headroom nothing would retry the job, so it goes back to its owner's request before it begins.
 * Slurm kills all of a job once its first process has ended, so that one must outlast the SIGTERM. */
static void put_fallback_requeue(FILE *out, const struct start_plan *plan) {
    const struct tries *tries = &plan->tries;
    size_t count = MAX(tries->of[HR_MEMORY].count, tries->of[HR_TIME].count);
    if (count < 2)
        return;
    fprintf(out, "if ((${SLURM_RESTART_COUNT:-0} < %zu)); then\n  trap '' TERM\n", count - 1);
    script_text_put_quoted(out, "  (job=$SLURM_JOB_ID PATH=", plan->commands);
    fputs(":$PATH\n"
          "  [[ ${SLURM_ARRAY_JOB_ID-} != \"$job\" ]] || job+=_$SLURM_ARRAY_TASK_ID\n"
          "  scontrol requeue \"$job\" || exit 0\n"
          "  scontrol update JobId=\"$job\"",
          out);
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++)
        if (tries->of[i].count > 1)
            fprintf(out, " %s", tries_setting(tries, i, tries_owner(tries, i)).text);
    fputs(" || scontrol uhold \"$job\"; exit 1) >/dev/null || exit\n  trap - TERM\nfi\n", out);
}

/* bash changes its environment, so the guard is sent the one that bash was given. The braces keep all this
 * out of the trace of `bash -x`. On a node without headroom, bash goes on to the script. */
static void put_commands(FILE *out, const struct start_plan *plan) {
    script_text_put_quoted(out, "{\nheadroom_program=", plan->headroom);
    fputs(" headroom_holder=${BASH_SOURCE#/proc/}\n"
          "kill -9 \"${headroom_holder%%/*}\"\n"
          "mapfile -d '' headroom_words </proc/self/cmdline &&\n"
          "  mapfile -d '' headroom_variables </proc/self/environ &&\n"
          "  \"$headroom_program\" " GUARD_STAGE " >/dev/null &&\n",
          out);
    fprintf(out, "  exec \"$headroom_program\" " GUARD_STAGE " '%s' %.0f", tries_format(&plan->tries, 0).text,
            plan->time_sec);
    script_text_put_quoted(out, " ", plan->commands);
    script_text_put_quoted(out, " ", plan->name);
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++)
        script_text_put_quoted(out, " ", plan->reasons[i]);
    fputs(" <(printf '%s\\0' \"${headroom_variables[@]}\") \"${headroom_words[@]}\" 2>&8\n", out);
    put_fallback_requeue(out, plan);
    fputs("unset headroom_{program,holder,words,variables} " START_VARIABLE " BASH_ENV\n"
          "for headroom_saved in ${!" SAVED_PREFIX "@}; do\n"
          "  [[ -v ${headroom_saved#" SAVED_PREFIX "} ]] ||\n"
          "    export \"${headroom_saved#" SAVED_PREFIX "}=${!headroom_saved}\"\n"
          "  unset \"$headroom_saved\"\n"
          "done\n"
          "unset headroom_saved\n"
          "[[ ! -r ${BASH_ENV-} ]] || . \"$BASH_ENV\" 2>&8\n"
          "} 8>&2 2>/dev/null\n",
          out);
}

void start_prepare(struct argv *environment, const struct start_plan *plan) {
    AUTO_FREE char *commands = NULL;
    size_t size;
    FILE *out = open_memstream(&commands, &size);
    if (out)
        put_commands(out, plan);
    environment->out_of_memory = !out || fclose(out) != 0;
    for (char **entry = environ; *entry; entry++)
        argv_add(environment, "%s%s", notation_is_listed(SAVED_VARIABLES, *entry) ? SAVED_PREFIX : "",
                 *entry);
    argv_add(environment, "BASH_ENV=%s", bash_env);
    argv_add(environment, START_VARIABLE "=%s", commands ? commands : "");
}

/* The text stays in use as the environment. */
static bool load_environment(const char *path) {
    size_t length;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    static char *text;
    if (!(text = script_text_read_exact(fd, &length)))
        return false;
    clearenv();
    for (char *entry = text; entry < text + length; entry += strlen(entry) + 1)
        if (!notation_is_listed("BASH_ENV=* " START_VARIABLE "=*", entry))
            putenv(entry);
    return true;
}

void start_restore_variables(void) {
    static const char *const names[] = {SAVED_PREFIX "BASH_ENV", SAVED_PREFIX "SLURM_RESTART_COUNT"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = getenv(names[i]);
        if (value)
            setenv(names[i] + strlen(SAVED_PREFIX), value, false);
        unsetenv(names[i]);
    }
}

char **start_resume(char **words, struct start_plan *plan) {
    enum { TRIES, TIME, COMMANDS, NAME, REASONS, VARIABLES = REASONS + TRIED_RESOURCES, BASH };
    char **script = words;
    while (*script && (script <= words + BASH || fnmatch("*/slurm_script", *script, 0) != 0))
        script++;
    if (!*script)
        return NULL;
    tries_parse(&plan->tries, words[TRIES]);
    plan->time_sec = notation_amount(words[TIME]);
    TEXT_SET(plan->commands, "%s", words[COMMANDS]);
    TEXT_SET(plan->name, "%s", words[NAME]);
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++)
        plan->reasons[i] = words[REASONS + i];
    if (!load_environment(words[VARIABLES])) {
        unsetenv("BASH_ENV");
        unsetenv(START_VARIABLE);
    }
    return script;
}
