#include "submit/wrapper.h"

#include "os/cleanup.h"
#include "scheduler/script_text.h"
#include <string.h>
#include <sys/param.h>

#define FIRST_LINE "# headroom submit added the lines from here, and they remove themselves."
#define LAST_LINE "# headroom submit added the lines up to here."

/* Unlike dash, bash passes on exported functions such as `module`. With -p it reads no BASH_ENV either. */
#define SHELL_LINE "#!/bin/bash -p"

bool wrapper_is_in(const char *text) {
    return strstr(text, FIRST_LINE) || strstr(text, LAST_LINE);
}

/* sbatch refuses the first three itself. */
const char *wrapper_obstacle(const char *text, size_t length) {
    if (strncmp(text, "#!", 2) != 0 || strlen(text) != length || strstr(text, "\r\n"))
        return "it is no plain script";
    if (wrapper_is_in(text))
        return "it is a copy that headroom made";
    if (strstr(text, "Command=") || strstr(text, "batch_script") ||
        (strstr(text, "scontrol") && strstr(text, "Command")))
        return "it asks Slurm for its own path or text";
    return NULL;
}

/* Without headroom nothing would retry the job, so it goes back to its owner's request before it begins.
 * Slurm kills all of a job once its first process has ended, so that one must outlast the SIGTERM. */
static void put_fallback_requeue(FILE *out, const struct tries *tries) {
    size_t count = MAX(tries->of[HR_MEMORY].count, tries->of[HR_TIME].count);
    if (count < 2)
        return;
    fprintf(out,
            "  if [ \"${SLURM_RESTART_COUNT:-0}\" -lt %zu ]; then\n"
            "    trap '' TERM\n"
            "    (PATH=$PATH:$headroom_commands job=$SLURM_JOB_ID\n"
            "    [ \"$SLURM_ARRAY_JOB_ID\" != \"$job\" ] || job=${job}_$SLURM_ARRAY_TASK_ID\n"
            "    scontrol requeuehold \"$job\" || exit 0\n"
            "    scontrol update JobId=\"$job\"",
            count - 1);
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++)
        if (tries->of[i].count > 1)
            fprintf(out, " %s", tries_setting(tries, i, tries_owner(tries, i)).text);
    fputs(" && scontrol release \"$job\"; exit 1) || exit\n    trap - TERM\n  fi\n", out);
}

/* The shell reads all that is in braces before it runs any of it. Slurm's copy belongs to the job's owner. */
static void put_block(FILE *out, const char *first_line, size_t own_lines, const struct wrapper_paths *paths,
                      const struct tries *tries) {
    script_text_put_quoted(out, FIRST_LINE "\n{\n  headroom_program=", paths->headroom);
    script_text_put_quoted(out, " headroom_commands=", paths->commands);
    script_text_put_quoted(out, " headroom_script=$0\n  headroom_text=$(printf '%s\\n' ", first_line);
    fprintf(out,
            "\n    LC_ALL=C command -p sed '1,%zud; /^" FIRST_LINE "$/,/^" LAST_LINE "$/d' \"$0\"; echo .)\n"
            "  command -p chmod u+w \"$0\" 2>/dev/null ||\n"
            "    { headroom_script=$(command -p mktemp) && command -p chmod u+x \"$headroom_script\"; }\n"
            "  printf %%s \"${headroom_text%%.}\" >\"$headroom_script\" || exit\n"
            "  \"$headroom_program\" " GUARD_STAGE " >/dev/null 2>&1 &&\n"
            "    exec \"$headroom_program\" " GUARD_STAGE
            " '%s' \"$headroom_commands\" \"$headroom_script\" \"$@\"\n",
            own_lines, tries_format(tries, 0).text);
    put_fallback_requeue(out, tries);
    fputs("  exec \"$headroom_script\" \"$@\"\n}\n" LAST_LINE "\n", out);
}

/* sbatch reads directives up to the first command. */
static const char *end_of_header(const char *text) {
    for (const char *end; (end = strchr(text, '\n')) && strchr("#\n", text[strspn(text, " \t")]);)
        text = end + 1;
    return text;
}

static char *finish(FILE *out, char **text) {
    if (fclose(out) == 0)
        return *text;
    free(*text);
    return NULL;
}

char *wrapper_for_script(const char *text, const char *name, const struct wrapper_paths *paths,
                         const struct tries *tries) {
    const char *header = strchr(text, '\n'), *body = header ? end_of_header(++header) : NULL;
    AUTO_FREE char *first_line = strndup(text, strcspn(text, "\n"));
    char *wrapper = NULL;
    size_t size;
    FILE *out = first_line && body && body[strspn(body, " \t")] != '#' && !strchr(name, '\n')
                    ? open_memstream(&wrapper, &size)
                    : NULL;
    if (!out)
        return NULL;
    fprintf(out, "%s\n#SBATCH --job-name=\"", access("/bin/bash", X_OK) == 0 ? SHELL_LINE : "#!/bin/sh");
    for (; *name; name++)
        fprintf(out, "%s%c", strchr("\\\"'#", *name) ? "\\" : "", *name);
    fprintf(out, "\"\n%.*s", (int)(body - header), header);
    put_block(out, first_line, 2, paths, tries);
    fputs(body, out);
    return finish(out, &wrapper);
}

char *wrapper_for_command(const char *command, const struct wrapper_paths *paths, const struct tries *tries) {
    char *wrapper = NULL;
    size_t size;
    FILE *out = open_memstream(&wrapper, &size);
    if (!out)
        return NULL;
    put_block(out, "#!/bin/sh", 1, paths, tries);
    fputs(command, out);
    return finish(out, &wrapper);
}
