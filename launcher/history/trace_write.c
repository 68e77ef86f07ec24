#include "history/fields.h"
#include "history/trace.h"
#include "text/json.h"
#include <math.h>

/* jansson's setters take a NULL value or container and fail, so one flag gathers every lack of memory. */
struct writer {
    bool measured;
    int failed;
};

static void put(struct writer *writer, json_t *object, const char *key, json_t *value) {
    writer->failed |= json_object_set_new_nocheck(object, key, value);
}

static void put_field(struct writer *writer, json_t *object, const struct field *field, const void *owner) {
    const char *text = field->type == FIELD_TEXT ? field_get_text(field, owner) : NULL;
    double number = field->type == FIELD_TEXT ? 0 : field_get_number(field, owner);
    if (text)
        put(writer, object, field->key, json_text(text));
    else if (number != 0 || field->blank == BLANK_ZERO ||
             (field->blank == BLANK_MEASURED && writer->measured))
        put(writer, object, field->key,
            field->type == FIELD_FLAG ? json_boolean(number) : json_number(number));
    else if (field->blank == BLANK_NULL)
        put(writer, object, field->key, json_null());
}

static json_t *object_from(struct writer *writer, const struct field *fields, const void *owner) {
    json_t *object = json_object();
    for (; fields->key; fields++)
        put_field(writer, object, fields, owner);
    return object;
}

static json_t *list_from(struct writer *writer, const struct field *fields, const void *items, size_t count,
                         size_t size) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        writer->failed |=
            json_array_append_new(list, object_from(writer, fields, (const char *)items + i * size));
    return list;
}

static void put_curve(struct writer *writer, json_t *object, const struct hr_run *run) {
    json_t *t = json_array(), *memory = json_array(), *cpu = json_array(), *read = json_array();
    bool has_read = false;
    for (size_t i = 0; i < run->curve_count; i++) {
        const struct hr_sample *sample = &run->curve[i];
        writer->failed |= json_array_append_new(t, json_number(round(sample->t_sec * 1e3) / 1e3));
        writer->failed |= json_array_append_new(memory, json_number((double)sample->need_bytes));
        writer->failed |= json_array_append_new(cpu, json_number(round(sample->cpu_cores * 1e3) / 1e3));
        writer->failed |= json_array_append_new(read, json_number((double)sample->read_bytes));
        has_read |= sample->read_bytes > 0;
    }
    put(writer, object, "t", t);
    put(writer, object, "memory", memory);
    put(writer, object, "cpu", cpu);
    if (has_read)
        put(writer, object, "read", read);
    else
        json_decref(read);
}

static json_t *neighbours_from(struct writer *writer, const struct record *record) {
    json_t *list = json_array();
    for (size_t i = 0; i < RECORD_MAX_NEIGHBOURS && record->neighbours[i]; i++)
        writer->failed |= json_array_append_new(list, json_text(record->neighbours[i]));
    return list;
}

int trace_write(FILE *stream, const struct record *record) {
    const struct hr_run *run = &record->run;
    struct writer writer = {.measured = record->mode != NULL};
    AUTO_JSON json_t *object = object_from(&writer, record_fields, record);
    put(&writer, object, "status", json_text(hr_status_name(run->status)));
    put(&writer, object, "submit", run->job.has_submit ? json_number(run->job.submit_sec) : json_null());
    if (record->has_exit_code)
        put(&writer, object, "exit_code", json_integer(record->exit_code));
    if (run->curve_count > 0 || writer.measured)
        put_curve(&writer, object, run);
    if (record->event_count > 0 || writer.measured)
        put(&writer, object, "events",
            list_from(&writer, event_fields, record->events, record->event_count, sizeof *record->events));
    if (run->outlook_count > 0)
        put(&writer, object, "outlooks",
            list_from(&writer, outlook_fields, run->outlooks, run->outlook_count, sizeof *run->outlooks));
    if (record->neighbours[0])
        put(&writer, object, "neighbours", neighbours_from(&writer, record));
    if (run->status == HR_RUNNING)
        put(&writer, object, "progress", object_from(&writer, progress_fields, &record->progress));
    return json_print_line(stream, writer.failed ? NULL : json_incref(object));
}
