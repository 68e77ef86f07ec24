#include "batch/forecasts.h"

#include "history/history.h"
#include "text/hash.h"
#include "text/units.h"
#include <errno.h>
#include <inttypes.h>

#define MAX_KINDS 256
#define CAPACITY_RUNS 16384

static struct phrase peak_key(uint64_t command_hash, const struct hr_job *job) {
    struct phrase key;
    snprintf(key.text, sizeof key.text, "%" PRIx64 " %" PRIx64 " %" PRIx64, command_hash,
             hash_text(job->folder), job->input_bytes);
    return key;
}

static int learn(const struct record *record, void *context) {
    struct forecasts *forecasts = context;
    const struct hr_run *run = &record->run;
    if (run->status == HR_COMPLETED && record->run.job.command)
        json_object_set_new(forecasts->peaks, peak_key(hash_text(record->run.job.command), &run->job).text,
                            json_real((double)run->peak_bytes));
    return hr_predictor_learn(forecasts->predictor, run);
}

static bool is_new_kind(uint64_t *seen, size_t *count, const struct hr_job *job) {
    uint64_t kind = hash_text(job->name) * 31 + hash_text(job->arguments);
    for (size_t i = 0; i < *count; i++)
        if (seen[i] == kind)
            return false;
    seen[(*count)++] = kind;
    return true;
}

static int learn_kinds(struct forecasts *forecasts, const struct task_list *list, const char *site_history,
                       struct error *error) {
    CLEANUP(history_release) struct history *history = NULL;
    int result = history_open(&history, error);
    if (result == 0)
        history_use_site(history, site_history);
    uint64_t seen[MAX_KINDS];
    for (size_t i = 0, kinds = 0; result == 0 && i < list->count && kinds < MAX_KINDS; i++) {
        struct hr_job *job = &list->tasks[i].work.job;
        if (list->tasks[i].state == TASK_WAITING && is_new_kind(seen, &kinds, job))
            result = description_look_up(
                NULL, job, history, &(struct earlier_runs){forecasts->predictor, learn, forecasts}, error);
    }
    return result;
}

int forecasts_load(struct forecasts *forecasts, const struct task_list *list, const char *site_history) {
    struct error error;
    *forecasts = (struct forecasts){hr_predictor_create(), json_object()};
    if (!forecasts->predictor || !forecasts->peaks)
        return -ENOMEM;
    hr_predictor_set_capacity(forecasts->predictor, CAPACITY_RUNS);
    if (learn_kinds(forecasts, list, site_history, &error) < 0)
        message_print("%s", error.text);
    return 0;
}

void forecasts_release(struct forecasts *forecasts) {
    hr_predictor_destroy(forecasts->predictor);
    json_decref(forecasts->peaks);
}

bool forecasts_rules_out(const struct forecasts *forecasts, const struct task *task, struct hr_amount room,
                         const char *place, struct error *reason) {
    const struct hr_limits *limits = &task->work.limits;
    double peak_bytes = json_real_value(
        json_object_get(forecasts->peaks, peak_key(task->command_hash, &task->work.job).text));
    if ((double)limits->request_bytes > room.bytes)
        return error_set(reason, -E2BIG, "it asks for %s of memory, but %s has %s",
                         size_format((double)limits->request_bytes).text, place,
                         size_format(room.bytes).text);
    if (limits->request_cpus > room.cpus)
        return error_set(reason, -E2BIG, "it asks for %g CPUs, but %s has %g", limits->request_cpus, place,
                         room.cpus);
    if (peak_bytes > room.bytes && limits->request_bytes == 0)
        return error_set(reason, -E2BIG,
                         "it needed %s of memory last time, but %s has %s (to try anyway, give --memory)",
                         size_format(peak_bytes).text, place, size_format(room.bytes).text);
    return false;
}
