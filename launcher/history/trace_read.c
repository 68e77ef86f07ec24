#include "history/fields.h"
#include "history/trace.h"
#include "text/json.h"
#include <errno.h>
#include <math.h>
#include <string.h>

/* Parsed, an empty object takes eighty times its size. */
#define MAX_CONTAINERS 100000

#define NO_STATUS "\"status\" is not completed, failed, oom, timeout, cancelled, running or lost"

/* One line on its way to being a record, which borrows its strings from the JSON. */
struct trace_line {
    struct lines *lines;
    struct error *error;
    struct record record;
    void *curve, *events, *outlooks, *parts, *output, *points[HR_MAX_SERIES];
    struct hr_series series[HR_MAX_SERIES];
    struct hr_attribute attributes[RECORD_MAX_ATTRIBUTES];
};

static void trace_line_release(struct trace_line *reader) {
    free(reader->curve);
    free(reader->events);
    free(reader->outlooks);
    free(reader->parts);
    free(reader->output);
    for (size_t i = 0; i < HR_MAX_SERIES; i++)
        free(reader->points[i]);
}

#define REFUSE(reader, ...) lines_refuse((reader)->lines, (reader)->error, __VA_ARGS__)

static json_t *member(const json_t *object, const char *key) {
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

static bool is_amount(const json_t *value) {
    double number = json_number_value(value);
    return json_is_number(value) && number >= 0 && number <= FIELD_MAX_NUMBER;
}

/* Logs often number their jobs, users and queues. */
static json_t *integer_to_text(json_t *object, const char *key, json_t *value) {
    json_t *text = json_sprintf("%" JSON_INTEGER_FORMAT, json_integer_value(value));
    return json_object_set_new(object, key, text) == 0 ? text : NULL;
}

static int read_field(struct trace_line *reader, json_t *object, const struct field *field, void *owner) {
    json_t *value = member(object, field->key);
    if (!value)
        return 0;
    if (field->type < FIELD_REAL) {
        value = json_is_integer(value) ? integer_to_text(object, field->key, value) : value;
        if (!json_is_string(value))
            return REFUSE(reader, "\"%s\" is not a string", field->key);
        if (!field_set_text(field, owner, json_string_value(value)))
            return REFUSE(reader, NO_STATUS);
    } else if (field->type == FIELD_FLAG) {
        if (!json_is_boolean(value))
            return REFUSE(reader, "\"%s\" is not true or false", field->key);
        field_set_number(field, owner, json_is_true(value));
    } else {
        if (!is_amount(value))
            return REFUSE(reader, "\"%s\" is not a number from 0 to 2^60", field->key);
        field_set_number(field, owner, json_number_value(value));
    }
    return 0;
}

static int read_object(struct trace_line *reader, json_t *object, const struct field *fields, void *owner) {
    int result = 0;
    for (; object && fields->key && result == 0; fields++)
        result = read_field(reader, object, fields, owner);
    return result;
}

static int allocate(struct trace_line *reader, void **items, size_t count, size_t size) {
    *items = count > 0 ? calloc(count, size) : NULL;
    return count == 0 || *items
               ? 0
               : error_errno(reader->error, -ENOMEM, "cannot read %s", lines_path(reader->lines));
}

static int read_list(struct trace_line *reader, json_t *object, const char *key, const struct field *fields,
                     size_t size, void **items, size_t *count) {
    json_t *list = member(object, key);
    if (list && !json_is_array(list))
        return REFUSE(reader, "\"%s\" is not a list", key);
    *count = json_array_size(list);
    int result = allocate(reader, items, *count, size);
    for (size_t i = 0; i < *count && result == 0; i++) {
        json_t *item = json_array_get(list, i);
        result = json_is_object(item) ? read_object(reader, item, fields, (char *)*items + i * size)
                                      : REFUSE(reader, "\"%s\" is not a list of objects", key);
    }
    return result;
}

static int check_numbers(struct trace_line *reader, const json_t *list, const char *key, size_t count,
                         bool optional) {
    if (!list && (optional || count == 0))
        return 0;
    if (!json_is_array(list) || json_array_size(list) != count)
        return REFUSE(reader, "\"%s\" is not a list as long as \"t\" (%zu)", key, count);
    for (size_t i = 0; i < count; i++) {
        const json_t *value = json_array_get(list, i);
        if (!is_amount(value) && !(optional && json_is_null(value)))
            return REFUSE(reader, "\"%s\"[%zu] is not a number from 0 to 2^60", key, i);
        if (i > 0 && strcmp(key, "t") == 0 &&
            json_number_value(value) < json_number_value(json_array_get(list, i - 1)))
            return REFUSE(reader, "\"t\"[%zu] goes back in time", i);
    }
    return 0;
}

static int read_curve(struct trace_line *reader, const json_t *object) {
    const json_t *t = member(object, "t"), *memory = member(object, "memory");
    const json_t *cpu = member(object, "cpu"), *read = member(object, "read");
    size_t count = json_array_size(t);
    if (check_numbers(reader, t, "t", count, false) < 0 ||
        check_numbers(reader, memory, "memory", count, false) < 0 ||
        check_numbers(reader, cpu, "cpu", count, true) < 0 ||
        check_numbers(reader, read, "read", count, true) < 0)
        return -EINVAL;
    int result = allocate(reader, &reader->curve, count, sizeof(struct hr_sample));
    struct hr_sample *curve = reader->curve;
    for (size_t i = 0; i < count && result == 0; i++) {
        const json_t *cores = json_array_get(cpu, i);
        curve[i] = (struct hr_sample){.t_sec = json_number_value(json_array_get(t, i)),
                                      .need_bytes = (uint64_t)json_number_value(json_array_get(memory, i)),
                                      .cpu_cores = json_is_number(cores) ? json_number_value(cores) : NAN,
                                      .read_bytes = (uint64_t)json_number_value(json_array_get(read, i))};
    }
    reader->record.run.curve = curve;
    reader->record.run.curve_count = count;
    return result;
}

/* A resource that this version does not know is skipped, like an unknown key. */
static int read_series(struct trace_line *reader, const json_t *object) {
    const json_t *t = member(object, "t"), *use = member(object, "use"), *device = member(object, "device");
    const char *name = json_string_value(member(object, "resource"));
    size_t count = json_array_size(t), at = reader->record.run.series_count;
    struct hr_series series = {.count = count};
    if (!name || (device && (!is_amount(device) || json_number_value(device) > INT32_MAX)))
        return REFUSE(reader, "a series needs the name of a \"resource\", and any \"device\" is a number");
    if (at == HR_MAX_SERIES)
        return REFUSE(reader, "a run has at most %d series", HR_MAX_SERIES);
    if (!hr_resource_parse(name, &series.resource))
        return 0;
    if (check_numbers(reader, t, "t", count, false) < 0 ||
        check_numbers(reader, use, "use", count, false) < 0)
        return -EINVAL;
    int result = allocate(reader, &reader->points[at], count, sizeof(struct hr_point));
    struct hr_point *points = reader->points[at];
    for (size_t i = 0; i < count && result == 0; i++)
        points[i] = (struct hr_point){json_number_value(json_array_get(t, i)),
                                      json_number_value(json_array_get(use, i))};
    series.points = points;
    series.device = (uint32_t)json_number_value(device);
    reader->series[reader->record.run.series_count++] = series;
    return result;
}

static int read_attribute(struct trace_line *reader, json_t *object, const char *key,
                          const char *stored_key) {
    const struct hr_attribute_row *row = hr_attribute_find(stored_key);
    json_t *value = member(object, key);
    if (row && row->unit == HR_UNIT_TEXT && json_is_integer(value))
        value = integer_to_text(object, key, value);
    struct hr_attribute attribute = {stored_key, json_string_value(value), json_number_value(value)};
    int result = !value                                    ? 0
                 : attribute.text || json_is_number(value) ? hr_job_set(&reader->record.run.job, &attribute)
                                                           : -EINVAL;
    if (result == -ENOSPC)
        return REFUSE(reader, "a run has at most %d further attributes", RECORD_MAX_ATTRIBUTES);
    /* A trace may have its own use for a key such as "tasks", which is then ignored like any unknown one. */
    if (result == 0 || (row && row > hr_attribute_describe(HR_ATTR_ACCOUNT)))
        return 0;
    return REFUSE(reader, "the attribute \"%s\" has a value of the wrong type", key);
}

static int read_further(struct trace_line *reader, json_t *object) {
    json_t *unlisted = member(object, "attributes"), *resources = member(object, "resources"),
           *series = member(object, "series");
    int result = 0;
    for (size_t i = HR_ATTR_COMMAND + 1; i < HR_ATTRIBUTE_COUNT && result == 0; i++)
        result = read_attribute(reader, object, hr_attribute_describe(i)->key, hr_attribute_describe(i)->key);
    for (void *at = json_object_iter(unlisted); at && result == 0; at = json_object_iter_next(unlisted, at))
        result = read_attribute(reader, unlisted, json_object_iter_key(at),
                                parameter_key(json_object_iter_key(at)));
    for (enum hr_resource resource = HR_FIRST_FURTHER; resource < HR_RESOURCE_COUNT && result == 0;
         resource++) {
        struct resource_figures figures = {0};
        result = read_object(reader, member(resources, hr_resource_describe(resource)->name), resource_fields,
                             &figures);
        record_set_figures(&reader->record, resource, &figures);
    }
    if (result == 0 && series && !json_is_array(series))
        return REFUSE(reader, "\"series\" is not a list");
    for (size_t i = 0; i < json_array_size(series) && result == 0; i++)
        result = read_series(reader, json_array_get(series, i));
    if (result == 0 && reader->record.part.count > 0 &&
        reader->record.part.index >= reader->record.part.count)
        return REFUSE(reader, "\"part\" counts from 0, and must be less than \"part_count\"");
    return result < 0 ? result
                      : read_list(reader, object, "parts", part_fields, sizeof(struct hr_part),
                                  &reader->parts, &reader->record.run.part_count);
}

static int read_output(struct trace_line *reader, const json_t *list) {
    if (list && !json_is_array(list))
        return REFUSE(reader, "\"output\" is not a list");
    size_t count = json_array_size(list);
    int result = allocate(reader, &reader->output, count, sizeof(struct hr_output));
    struct hr_output *pieces = reader->output;
    for (size_t i = 0; i < count && result == 0; i++) {
        const json_t *piece = json_array_get(list, i), *t = json_array_get(piece, 0),
                     *text = json_array_get(piece, 1);
        if (!is_amount(t) || !json_is_string(text))
            return REFUSE(reader, "\"output\"[%zu] is not a time and a string", i);
        pieces[i] = (struct hr_output){fmax(json_number_value(t), i ? pieces[i - 1].t_sec : 0),
                                       json_string_value(text), json_string_length(text)};
    }
    reader->record.output = pieces;
    reader->record.output_count = count;
    return result;
}

static int read_required(struct trace_line *reader, const json_t *object) {
    static const char *const keys[] = {"id", "start", "runtime", "status"};
    if (!json_is_object(object))
        return REFUSE(reader, "not a JSON object: a trace has one object a line");
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (!member(object, keys[i]))
            return REFUSE(reader, "\"%s\" is missing", keys[i]);
    const char *status = json_string_value(member(object, "status"));
    return status && hr_status_parse(status, &reader->record.run.status) ? 0 : REFUSE(reader, NO_STATUS);
}

static int read_record(struct trace_line *reader, json_t *object) {
    struct record *record = &reader->record;
    record->run =
        (struct hr_run){.job = {.extra = reader->attributes, .extra_capacity = RECORD_MAX_ATTRIBUTES},
                        .series = reader->series};
    int result = read_required(reader, object);
    if (result == 0)
        result = read_object(reader, object, record_fields, record);
    if (result == 0)
        result = read_object(reader, member(object, "progress"), progress_fields, &record->progress);
    if (result == 0)
        result = read_curve(reader, object);
    if (result == 0)
        result = read_further(reader, object);
    if (result == 0)
        result = read_output(reader, member(object, "output"));
    if (result == 0)
        result = read_list(reader, object, "events", event_fields, sizeof(struct event), &reader->events,
                           &record->event_count);
    if (result == 0)
        result = read_list(reader, object, "outlooks", outlook_fields, sizeof(struct hr_outlook),
                           &reader->outlooks, &record->run.outlook_count);
    record->events = reader->events;
    record->run.parts = reader->parts;
    record->run.outlooks = reader->outlooks;
    record->run.job.has_submit = member(object, "submit") != NULL;
    record->has_exit_code = member(object, "exit_code") != NULL;
    for (size_t i = 0; i < RECORD_MAX_NEIGHBOURS; i++)
        record->neighbours[i] = json_string_value(json_array_get(member(object, "neighbours"), i));
    return result;
}

static bool has_too_many_containers(const char *line) {
    size_t count = 0;
    bool in_string = false;
    for (const char *at = line; count <= MAX_CONTAINERS && (at = strpbrk(at, "{[\"\\")); at++) {
        if (*at == '\\')
            at += at[1] != '\0';
        else if (*at == '"')
            in_string = !in_string;
        else
            count += !in_string;
    }
    return count > MAX_CONTAINERS;
}

int trace_read_line(struct lines *lines, char *line, record_visitor *visit, void *context,
                    struct error *error) {
    json_error_t cause;
    if (has_too_many_containers(line))
        return lines_refuse(lines, error, "a line may hold %d objects and lists", MAX_CONTAINERS);
    AUTO_JSON json_t *object = json_parse_line(line, &cause);
    if (!object)
        return lines_refuse(lines, error, "not one JSON object on one line: %s", cause.text);
    CLEANUP(trace_line_release) struct trace_line reader = {.lines = lines, .error = error};
    int result = read_record(&reader, object);
    return result < 0 ? result : visit(&reader.record, context);
}

int trace_read(const char *path, record_visitor *visit, void *context, struct error *error) {
    CLEANUP(lines_close) struct lines *lines = NULL;
    int result = lines_open(&lines, path, error);
    for (char *line; result >= 0 && (result = lines_next(lines, &line, error)) > 0;)
        result = trace_read_line(lines, line, visit, context, error);
    return result;
}
