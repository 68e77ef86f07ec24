/* Tells a user with no root what `submit` can do on this cluster. It submits nothing. */
#include "slurm/submit/submit.h"

#include "os/cleanup.h"
#include "scheduler/notation.h"
#include "slurm/slurm.h"
#include "text/json.h"
#include <stdarg.h>

#define ANSWER_SEC 8.0

/* These folders are usually a machine's own. */
#define LOCAL_PATHS "/tmp/* /var/tmp/* /dev/shm/* /run/*"

__attribute__((format(printf, 2, 3))) static void add_line(json_t *lines, const char *format, ...) {
    char text[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    json_array_append_new(lines, json_text(text_make_printable(text)));
}

static void examine_lowering(json_t *lines, const struct slurm_site *site) {
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++) {
        const char *obstacle = site->obstacles.of[i], *noun = hr_resource_describe(i)->noun;
        if (*obstacle)
            add_line(lines, "%s is never lowered here, and you get advice on it instead: %s", noun, obstacle);
        else
            add_line(lines, "%s can be lowered for a job with --requeue", noun);
    }
}

static void examine_watching(json_t *lines, const struct slurm_site *site) {
    AUTO_FREE char *path = realpath("/proc/self/exe", NULL);
    if (site->against_watching) {
        add_line(lines, "jobs will not be watched or lowered, since %s", site->against_watching);
        return;
    }
    add_line(
        lines, "a #!/bin/bash script will be watched, if the nodes can run %s%s", path ? path : "headroom",
        path && notation_is_listed(LOCAL_PATHS, path) ? ". They probably cannot: move it to your home folder"
                                                      : "");
    examine_lowering(lines, site);
}

static void examine_accounting(json_t *lines) {
    AUTO_FREE char *answer = NULL;
    struct error error;
    char user[32];
    TEXT_SET(user, "%u", getuid());
    if (slurm_ask(SLURM_OWN_RECORD, user, "1", ANSWER_SEC, &answer, &error) == 0)
        add_line(lines, "sacct answers, so there is advice from your past jobs");
    else
        add_line(lines, "only the jobs that headroom watches will be learnt from: %s", error.text);
}

/* A machine may have sbatch installed and no cluster to submit to. */
void submit_examine(json_t *findings) {
    char path[PATH_MAX];
    struct slurm_site site = {0};
    struct error error;
    if (!submit_command_find("sbatch", 0, path))
        return;
    int result = slurm_site_read_settings(&site, &error);
    if (result < 0 && !slurm_config_path())
        return;
    json_t *lines = json_array();
    add_line(lines, "'headroom submit' works without root, and passes jobs to %s", path);
    if (result < 0)
        add_line(lines, "jobs will go as written, since Slurm's settings cannot be read: %s", error.text);
    else
        examine_watching(lines, &site);
    examine_accounting(lines);
    json_object_set_new(findings, "submit", lines);
}
