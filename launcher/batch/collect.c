#include "batch/collect.h"

#include "batch/log.h"
#include "text/units.h"
#include <math.h>
#include <string.h>

#define MAX_CUTS 8

struct collect {
    struct batch *batch;
    struct block *block;
    const struct hr_cluster *cluster;
};

static double number_at(const json_t *entry, const char *key) {
    return json_number_value(json_object_get(entry, key));
}

static struct hr_run run_of(const struct task *task, const json_t *entry) {
    const char *status = json_string_value(json_object_get(entry, "status"));
    struct hr_run run = {task->work.job, HR_LOST, number_at(entry, "runtime"),
                         (uint64_t)fmin(fmax(number_at(entry, "peak_memory"), 0), 0x1p60),
                         number_at(entry, "cpu_seconds")};
    run.job.id = json_string_value(json_object_get(entry, "id"));
    run.job.start_sec = number_at(entry, "start");
    run.job.node = NULL;
    hr_status_parse(status ? status : "", &run.status);
    return run;
}

/* One that had the longest block to itself and was still cut short can never finish. */
static void lengthen(const struct collect *collect, struct task *task, double runtime_sec) {
    double limit_sec = collect->cluster->limit_sec, longest_sec = limit_sec - HR_BLOCK_OVERHEAD_SEC;
    task->least_sec = fmax(task->least_sec, 2 * runtime_sec);
    if (collect->batch->stop_signal || (++task->cuts < MAX_CUTS && runtime_sec < longest_sec))
        return;
    char reason[256];
    if (runtime_sec >= longest_sec)
        snprintf(reason, sizeof reason, "it had not finished after %s, and the queue allows %s",
                 duration_format(runtime_sec).text, duration_format(limit_sec).text);
    else
        snprintf(reason, sizeof reason, "%d blocks have ended without finishing it", MAX_CUTS);
    batch_refuse(collect->batch, task, reason);
}

static void take_entry(json_t *entry, void *context) {
    const struct collect *collect = context;
    struct batch *batch = collect->batch;
    struct task *task = task_list_find(&batch->list, json_string_value(json_object_get(entry, "key")));
    if (!task || task->state != TASK_ACTIVE)
        return;
    struct hr_run run = run_of(task, entry);
    if (run.job.id)
        hr_predictor_learn(batch->forecasts.predictor, &run);
    if (run.status == HR_OOM &&
        hr_task_enlarge(&task->work, (double)run.peak_bytes, collect->cluster->node.bytes))
        json_object_set_new(entry, "finished", json_false());
    int result = log_append(batch->log_fd, entry);
    if (result < 0 && !batch->is_broken)
        console_say(&batch->console, "cannot write the log: %s", strerror(-result));
    batch->is_broken |= result < 0;
    collect->block->has_progress = true;
    if (log_entry_state(entry) != TASK_WAITING)
        task_set_state(&batch->list, task, log_entry_state(entry));
    else if (run.status != HR_OOM)
        lengthen(collect, task, run.runtime_sec);
}

void collect_block(struct batch *batch, struct block *block, const char *folder,
                   const struct hr_cluster *cluster) {
    log_read(block_path(folder, block, "log").text, &block->log_offset, take_entry,
             &(struct collect){batch, block, cluster});
}
