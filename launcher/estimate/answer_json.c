#include "estimate/answer.h"
#include "text/json.h"
#include <math.h>

static const char *const verdict_words[] = {[ASSESSMENT_UNKNOWN] = "unknown",
                                            [ASSESSMENT_FITS] = "fits",
                                            [ASSESSMENT_WASTEFUL] = "wasteful",
                                            [ASSESSMENT_DOOMED] = "doomed"};

static json_t *known(double number) {
    return json_number(number > 0 ? number : NAN);
}

static json_t *rounded(double number) {
    return json_number(round(number * 1000) / 1000);
}

static json_t *text_if_any(const char *text) {
    return json_text(*text ? text : NULL);
}

static json_t *extrapolations(unsigned beyond) {
    const char *const words[] = {"input", "cpus", "node", "parameter", "nodes"};
    json_t *list = json_array();
    for (size_t bit = 0; bit < COUNT_OF(words); bit++)
        if (beyond & 1U << bit)
            json_array_append_new(list, json_string(words[bit]));
    return list;
}

static json_t *effects(const struct estimate *estimate) {
    json_t *list = json_array();
    for (const struct hr_effect *at = estimate->effects; at < estimate->effects + estimate->effect_count;
         at++)
        json_array_append_new(list,
                              json_pack("{ss so so so}", "resource", hr_resource_describe(at->resource)->name,
                                        "parameter", json_text(at->name), "exponent",
                                        at->is_category ? json_null() : rounded(at->exponent), "factor",
                                        rounded(at->factor)));
    return list;
}

static json_t *neighbours(const struct estimate *estimate) {
    json_t *list = json_array();
    for (size_t i = 0; i < estimate->neighbour_count; i++) {
        const struct hr_run *run = estimate->neighbours[i].run;
        json_array_append_new(
            list, json_pack("{so so so ss so so so so so}", "id", json_text(run->job.id), "name",
                            json_text(run->job.name), "weight", rounded(estimate->neighbours[i].weight),
                            "status", hr_status_name(run->status), "input_bytes", known(run->job.input_bytes),
                            "cpus", known(run->job.cpus), "node", json_text(run->job.node), "runtime",
                            json_number(run->runtime_sec), "peak_memory", known(run->peak_bytes)));
    }
    return list;
}

static void set_range(json_t *object, const char *name, const struct hr_range *range, double parts) {
    const double values[] = {range->p10, range->p50, range->p90};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        char key[32];
        snprintf(key, sizeof key, "%s_p%zu", name, 10 + 40 * i);
        json_object_set_new(object, key, known(ceil(values[i] * parts) / parts));
    }
}

static json_t *allocation(const struct answer *answer, const struct estimate *estimate) {
    const struct hr_forecast *forecast = &estimate->forecast;
    json_t *object = json_pack("{so so sI sI}", "cpus", json_number(estimate->shape.cpus), "node",
                               json_text(estimate->node), "similar_runs", (json_int_t)forecast->similar_runs,
                               "completed_runs", (json_int_t)forecast->completed_runs);
    json_object_set_new(object, "shared_runs", json_integer((json_int_t)forecast->shared_runs));
    json_object_set_new(object, "nodes", known(estimate->shape.nodes));
    json_object_set_new(object, "tasks", known(estimate->shape.tasks));
    json_object_set_new(object, "cpus_per_task", known(estimate->shape.task_cpus));
    json_object_set_new(object, "idle_cpus", known(estimate->idle_cpus));
    set_range(object, "peak", &forecast->peak_bytes, 1);
    json_object_set_new(object, "cache_room", json_number(round(forecast->cache_room_bytes)));
    set_range(object, "runtime", &forecast->runtime_sec, 1000);
    set_range(object, "cores", &forecast->cpu_cores, 100);
    for (enum hr_resource i = HR_FIRST_FURTHER; i < HR_RESOURCE_COUNT; i++) {
        struct hr_range range = hr_forecast_range(forecast, i);
        if (range.p90 > 0)
            set_range(object, hr_resource_describe(i)->name, &range, 100);
    }
    json_object_set_new(object, "core_hours", known(estimate->shape.cpus * forecast->runtime_sec.p50 / 3600));
    for (enum hr_resource i = 0; i < HR_RESOURCE_COUNT; i++) {
        char key[64];
        TEXT_SET(key, "chance_within_%s", hr_resource_describe(i)->name);
        if (hr_resource_describe(i)->ceiling_ends_job)
            json_object_set_new(object, key, rounded(answer_chance_within(answer, estimate, i)));
    }
    json_object_set_new(object, "extrapolated", extrapolations(forecast->beyond));
    json_object_set_new(object, "last_paying", json_boolean(estimate->last_paying));
    json_object_set_new(object, "verdict", json_string(verdict_words[estimate->verdict.kind]));
    json_object_set_new(object, "reason",
                        text_if_any(forecast->similar_runs == 0 && answer->lookup->news
                                        ? answer->lookup->news
                                        : estimate->verdict.judgement));
    json_object_set_new(object, "request", text_if_any(answer_request(answer, estimate).text));
    json_object_set_new(object, "site_time_limit",
                        known(isinf(answer->form.most_sec) ? 0 : answer->form.most_sec));
    if (answer->script)
        json_object_set_new(object, "script", script_json(answer->script));
    if (answer->explain) {
        json_object_set_new(object, "effects", effects(estimate));
        json_object_set_new(object, "runs", neighbours(estimate));
    }
    return object;
}

int answer_print_json(FILE *stream, const struct answer *answer) {
    json_t *list = json_array();
    for (size_t i = 0; i < answer->count; i++)
        json_array_append_new(list, allocation(answer, &answer->estimates[i]));
    return json_print_line(stream, list);
}
