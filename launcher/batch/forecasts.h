/* What history says of a batch's tasks. */
#pragma once

#include "batch/tasks.h"
#include "text/json.h"

struct forecasts {
    struct hr_predictor *predictor;
    json_t *peaks; /* of the latest completed run of each exact command, folder and input size */
};

/* Without a history the predictor starts empty, and one line says so. Fails only for lack of memory. */
int forecasts_load(struct forecasts *forecasts, const struct task_list *list, const char *site_history);
void forecasts_release(struct forecasts *forecasts);

/* Whether a task can never run in `room`, which the reason calls `place`. It goes by the task's requests and
 * by earlier runs of exactly the same command, never by a forecast from other commands. */
bool forecasts_rules_out(const struct forecasts *forecasts, const struct task *task, struct hr_amount room,
                         const char *place, struct error *reason);
