/* Writes the trace format. */
#include "history/fields.h"
#include "history/trace.h"
#include "text/json.h"
#include <math.h>

/* jansson's setters take a NULL value or container and fail, so one flag gathers every lack of memory. */
struct trace_output {
    bool measured;
    int failed;
};

static void put(struct trace_output *output, json_t *object, const char *key, json_t *value) {
    output->failed |= json_object_set_new_nocheck(object, key, value);
}

static void append(struct trace_output *output, json_t *list, json_t *value) {
    output->failed |= json_array_append_new(list, value);
}

static void put_field(struct trace_output *output, json_t *object, const struct field *field,
                      const void *owner) {
    const char *text = field_get_text(field, owner);
    double number = field_get_number(field, owner);
    if (text)
        put(output, object, field->key, json_text(text));
    else if (number != 0 || field->blank == BLANK_ZERO ||
             (field->blank == BLANK_MEASURED && output->measured))
        put(output, object, field->key,
            field->type == FIELD_FLAG ? json_boolean(number) : json_number(number));
    else if (field->blank == BLANK_NULL)
        put(output, object, field->key, json_null());
}

static json_t *object_from(struct trace_output *output, const struct field *fields, const void *owner) {
    json_t *object = json_object();
    for (; fields->key; fields++)
        put_field(output, object, fields, owner);
    return object;
}

static json_t *list_from(struct trace_output *output, const struct field *fields, const void *items,
                         size_t count, size_t size) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        append(output, list, object_from(output, fields, (const char *)items + i * size));
    return list;
}

static void put_curve(struct trace_output *output, json_t *object, const struct hr_run *run) {
    json_t *t = json_array(), *memory = json_array(), *cpu = json_array(), *read = json_array();
    bool has_read = false;
    for (size_t i = 0; i < run->curve_count; i++) {
        const struct hr_sample *sample = &run->curve[i];
        append(output, t, json_number(round(sample->t_sec * 1e3) / 1e3));
        append(output, memory, json_number((double)sample->need_bytes));
        append(output, cpu, json_number(round(sample->cpu_cores * 1e3) / 1e3));
        append(output, read, json_number((double)sample->read_bytes));
        has_read |= sample->read_bytes > 0;
    }
    put(output, object, "t", t);
    put(output, object, "memory", memory);
    put(output, object, "cpu", cpu);
    if (has_read)
        put(output, object, "read", read);
    else
        json_decref(read);
}

static json_t *neighbours_from(struct trace_output *output, const struct record *record) {
    json_t *list = json_array();
    for (size_t i = 0; i < RECORD_MAX_NEIGHBOURS && record->neighbours[i]; i++)
        append(output, list, json_text(record->neighbours[i]));
    return list;
}

/* Those that the table lists are keys of the trace itself. */
static void put_attributes(struct trace_output *output, json_t *object, const struct hr_job *job) {
    AUTO_JSON json_t *unlisted = json_object();
    for (size_t i = 0; i < job->extra_count; i++) {
        const struct hr_attribute *attribute = &job->extra[i];
        AUTO_JSON json_t *key = json_text(attribute->key);
        put(output, hr_attribute_find(attribute->key) ? object : unlisted, json_string_value(key),
            attribute->text ? json_text(attribute->text) : json_number(attribute->number));
    }
    if (json_object_size(unlisted) > 0)
        put(output, object, "attributes", json_incref(unlisted));
}

static void put_resources(struct trace_output *output, json_t *object, const struct record *record) {
    AUTO_JSON json_t *resources = json_object();
    struct resource_figures figures;
    for (enum hr_resource resource = HR_FIRST_FURTHER; resource < HR_RESOURCE_COUNT; resource++)
        if (record_get_figures(record, resource, &figures))
            put(output, resources, hr_resource_describe(resource)->name,
                object_from(output, resource_fields, &figures));
    if (json_object_size(resources) > 0)
        put(output, object, "resources", json_incref(resources));
}

static json_t *series_from(struct trace_output *output, const struct hr_run *run) {
    json_t *list = json_array();
    for (size_t i = 0; i < run->series_count; i++) {
        const struct hr_series *series = &run->series[i];
        json_t *t = json_array(), *use = json_array();
        for (size_t j = 0; j < series->count; j++) {
            append(output, t, json_number(round(series->points[j].t_sec * 1e3) / 1e3));
            append(output, use, json_number(field_round(series->points[j].value)));
        }
        append(output, list,
               json_pack("{ss si so so}", "resource", hr_resource_describe(series->resource)->name, "device",
                         (int)series->device, "t", t, "use", use));
    }
    return list;
}

int trace_write(FILE *stream, const struct record *record) {
    const struct hr_run *run = &record->run;
    struct trace_output output = {.measured = record->mode != NULL};
    AUTO_JSON json_t *object = object_from(&output, record_fields, record);
    put(&output, object, "status", json_text(hr_status_name(run->status)));
    put(&output, object, "submit", run->job.has_submit ? json_number(run->job.submit_sec) : json_null());
    if (record->has_exit_code)
        put(&output, object, "exit_code", json_integer(record->exit_code));
    if (run->curve_count > 0 || output.measured)
        put_curve(&output, object, run);
    put_attributes(&output, object, &run->job);
    put_resources(&output, object, record);
    if (run->series_count > 0)
        put(&output, object, "series", series_from(&output, run));
    if (run->part_count > 0)
        put(&output, object, "parts",
            list_from(&output, part_fields, run->parts, run->part_count, sizeof *run->parts));
    if (record->event_count > 0 || output.measured)
        put(&output, object, "events",
            list_from(&output, event_fields, record->events, record->event_count, sizeof *record->events));
    if (run->outlook_count > 0)
        put(&output, object, "outlooks",
            list_from(&output, outlook_fields, run->outlooks, run->outlook_count, sizeof *run->outlooks));
    if (record->neighbours[0])
        put(&output, object, "neighbours", neighbours_from(&output, record));
    if (run->status == HR_RUNNING)
        put(&output, object, "progress", object_from(&output, progress_fields, &record->progress));
    return json_print_line(stream, output.failed ? NULL : json_incref(object));
}
