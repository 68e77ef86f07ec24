#include "estimate/nextflow_config.h"
#include "estimate/sizing.h"
#include "os/clock.h"
#include "text/json.h"
#include "text/units.h"
#include <errno.h>
#include <math.h>
#include <string.h>

/* Pipelines often retry a killed task with more, and the config takes the place of that. */
enum { OWN_RETRIES = 2 };

/* A selector is a regular expression, in which these stand for themselves. */
static const char NAME_CHARACTERS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_:";

static bool is_task(const struct hr_job *job) {
    return job->name && *job->name && !job->name[strspn(job->name, NAME_CHARACTERS)] &&
           ((job->id && strncmp(job->id, "nextflow-", strlen("nextflow-")) == 0) ||
            (job->command && strstr(job->command, ".command.sh")));
}

static double number_in(const json_t *process, const char *key) {
    return json_number_value(json_object_get(process, key));
}

/* Keeps the largest memory and time that each process has asked for, its failures and its latest user. */
static int add_task(const struct record *record, void *processes) {
    const struct hr_job *job = &record->run.job;
    if (!is_task(job))
        return 0;
    struct hr_request owner = hr_job_owner_request(job);
    const json_t *known = json_object_get(processes, job->name);
    json_t *process = json_pack(
        "{sf sf sf so}", "memory", fmax((double)owner.memory_bytes, number_in(known, "memory")), "time",
        fmax(owner.time_sec, number_in(known, "time")), "failed",
        number_in(known, "failed") + (record->run.status == HR_FAILED), "user", json_text(job->user));
    return json_object_set_new(processes, job->name, process) < 0 ? -ENOMEM : 0;
}

/* After `count` tries comes the owner's request, and then its multiples. */
static void write_directive(FILE *stream, enum hr_resource resource, const struct hr_tries *tries,
                            double owner, size_t count) {
    const char *unit = resource == HR_TIME ? "m" : "MB";
    double size = resource == HR_TIME ? 60 : MIB;
    if (tries->count == 0)
        return;
    double last = ceil(fmax(owner, tries->amounts[tries->count - 1]) / size);
    fprintf(stream, "        %s = { ", hr_resource_describe(resource)->name);
    for (size_t i = 0; i < count; i++)
        fprintf(stream, "task.attempt == %zu ? %.0f.%s : ", i + 1,
                i < tries->count ? ceil(tries->amounts[i] / size) : last, unit);
    fprintf(stream, "%.0f.%s * (task.attempt - %zu) }\n", last, unit, count);
}

static void write_process(FILE *stream, const struct hr_job *job, struct sizing *sizing) {
    /* Nextflow enforces a time limit even on one machine, so none is added. */
    if (job->requested_sec == 0)
        sizing->tries[HR_TIME].count = 0;
    const struct hr_tries *memory = &sizing->tries[HR_MEMORY], *time = &sizing->tries[HR_TIME];
    size_t count = memory->count > time->count ? memory->count : time->count;
    fprintf(stream, "\n    // %s: %s\n", job->name, sizing->reasons[HR_MEMORY]);
    if (job->requested_sec > 0)
        fprintf(stream, "    // %s: %s\n", job->name, sizing->reasons[HR_TIME]);
    if (count == 0)
        return;
    fprintf(stream, "    withName: '%s' {\n", job->name);
    write_directive(stream, HR_MEMORY, memory, (double)job->requested_bytes, count);
    write_directive(stream, HR_TIME, time, job->requested_sec, count);
    fprintf(stream,
            "        errorStrategy = { task.attempt <= %zu || (task.attempt <= %zu && task.exitStatus in "
            "((130..145) "
            "+ 104)) ? 'retry' : 'finish' }\n        maxRetries = %zu\n    }\n",
            count, count + OWN_RETRIES, count + OWN_RETRIES);
}

int nextflow_config_write(FILE *stream, struct history *history, const char *pattern, struct error *error) {
    AUTO_JSON json_t *processes = json_object();
    error_errno(error, -ENOMEM, "cannot list the processes");
    int result = processes ? history_each(history, &(struct history_filter){.name = pattern}, add_task,
                                          processes, error)
                           : -ENOMEM;
    if (result < 0)
        return result;
    if (json_object_size(processes) == 0)
        return error_set(
            error, -ENOENT,
            "history has no Nextflow tasks%s: run the pipeline with headroom.config, or import its trace",
            pattern ? " of that name" : "");
    fputs("// Written by 'headroom requests --nextflow'. Use it with 'nextflow run -c'.\n"
          "// A process below loses its own errorStrategy: remove any whose errors are to be ignored.\n"
          "process {",
          stream);
    const char *name;
    json_t *process;
    json_object_foreach (processes, name, process) {
        if (number_in(process, "failed") > 0) {
            fprintf(stream,
                    "\n    // %s: left alone: it has failed before, so its own errorStrategy may matter\n",
                    name);
            continue;
        }
        struct sizing sizing;
        struct hr_job job = {.user = json_string_value(json_object_get(process, "user")),
                             name,
                             .start_sec = clock_epoch_sec(),
                             .requested_bytes = (uint64_t)number_in(process, "memory"),
                             number_in(process, "time")};
        if ((result = sizing_of_task(&sizing, history, &job, error)) < 0)
            return result;
        write_process(stream, &job, &sizing);
    }
    fputs("}\n", stream);
    return 0;
}
