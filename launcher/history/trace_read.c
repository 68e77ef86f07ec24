/* Reads the trace format. */
#include "history/fields.h"
#include "history/trace.h"
#include "text/json.h"
#include <errno.h>
#include <math.h>
#include <string.h>

/* Once it is parsed, an empty object takes eighty times its size. */
#define MAX_CONTAINERS 100000

/* The curve, the events, the outlooks, the parts, the output, and the points of each series. */
#define MAX_LISTS (5 + HR_MAX_SERIES)

#define NO_STATUS "\"status\" is not completed, failed, oom, timeout, cancelled, running or lost"

/* One line on its way to being a record, which borrows its strings from the JSON. Reading goes on after a
 * fault, and only the first fault is reported. */
struct trace_line {
    struct lines *lines;
    struct error *error;
    int result;
    struct record record;
    struct hr_series series[HR_MAX_SERIES];
    struct hr_attribute attributes[RECORD_MAX_ATTRIBUTES];
    void *blocks[MAX_LISTS];
    size_t block_count;
};

static void trace_line_release(struct trace_line *reader) {
    while (reader->block_count > 0)
        free(reader->blocks[--reader->block_count]);
}

#define REFUSE(reader, ...) \
    ((reader)->result =     \
         (reader)->result ? (reader)->result : lines_refuse((reader)->lines, (reader)->error, __VA_ARGS__))

/* Gives NULL, and sets the count to 0, if there are no items or the line already has a fault. */
static void *allocate(struct trace_line *reader, size_t *count, size_t size) {
    void *items = *count > 0 && reader->result == 0 ? calloc(*count, size) : NULL;
    if (items)
        return reader->blocks[reader->block_count++] = items;
    if (*count > 0 && reader->result == 0)
        reader->result = error_errno(reader->error, -ENOMEM, "cannot read %s", lines_path(reader->lines));
    *count = 0;
    return NULL;
}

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

static void read_field(struct trace_line *reader, json_t *object, const struct field *field, void *owner) {
    json_t *value = member(object, field->key);
    if (!value)
        return;
    if (field->type < FIELD_REAL) {
        value = json_is_integer(value) ? integer_to_text(object, field->key, value) : value;
        if (!json_is_string(value))
            REFUSE(reader, "\"%s\" is not a string", field->key);
        else if (!field_set_text(field, owner, json_string_value(value)))
            REFUSE(reader, NO_STATUS);
    } else if (field->type == FIELD_FLAG ? !json_is_boolean(value) : !is_amount(value)) {
        REFUSE(reader, "\"%s\" is not %s", field->key,
               field->type == FIELD_FLAG ? "true or false" : "a number from 0 to 2^60");
    } else {
        field_set_number(field, owner, json_is_true(value) ? 1 : json_number_value(value));
    }
}

static void read_object(struct trace_line *reader, json_t *object, const struct field *fields, void *owner) {
    for (; object && fields->key; fields++)
        read_field(reader, object, fields, owner);
}

static json_t *list_member(struct trace_line *reader, const json_t *object, const char *key) {
    json_t *list = member(object, key);
    if (list && !json_is_array(list))
        REFUSE(reader, "\"%s\" is not a list", key);
    return list;
}

static void *read_list(struct trace_line *reader, json_t *object, const char *key, const struct field *fields,
                       size_t size, size_t *count) {
    json_t *list = list_member(reader, object, key);
    *count = json_array_size(list);
    char *items = allocate(reader, count, size);
    for (size_t i = 0; i < *count; i++) {
        if (!json_is_object(json_array_get(list, i)))
            REFUSE(reader, "\"%s\" is not a list of objects", key);
        read_object(reader, json_array_get(list, i), fields, items + i * size);
    }
    return items;
}

static double number_at(const json_t *list, size_t index) {
    return json_number_value(json_array_get(list, index));
}

/* Checks and returns a list of numbers that must be as long as the object's "t". */
static const json_t *numbers(struct trace_line *reader, const json_t *object, const char *key,
                             bool optional) {
    const json_t *list = member(object, key);
    size_t count = json_array_size(member(object, "t"));
    if (list ? !json_is_array(list) || json_array_size(list) != count : !optional && count > 0)
        REFUSE(reader, "\"%s\" is not a list as long as \"t\" (%zu)", key, count);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *value = json_array_get(list, i);
        if (!is_amount(value) && !(optional && json_is_null(value)))
            REFUSE(reader, "\"%s\"[%zu] is not a number from 0 to 2^60", key, i);
        if (i > 0 && strcmp(key, "t") == 0 && number_at(list, i) < number_at(list, i - 1))
            REFUSE(reader, "\"t\"[%zu] goes back in time", i);
    }
    return list;
}

static void read_curve(struct trace_line *reader, const json_t *object, struct hr_run *run) {
    const json_t *t = numbers(reader, object, "t", false), *memory = numbers(reader, object, "memory", false);
    const json_t *cpu = numbers(reader, object, "cpu", true), *read = numbers(reader, object, "read", true);
    run->curve_count = json_array_size(t);
    struct hr_sample *curve = allocate(reader, &run->curve_count, sizeof *curve);
    for (size_t i = 0; i < run->curve_count; i++)
        curve[i] =
            (struct hr_sample){.t_sec = number_at(t, i),
                               .need_bytes = (uint64_t)number_at(memory, i),
                               .cpu_cores = json_is_number(json_array_get(cpu, i)) ? number_at(cpu, i) : NAN,
                               .read_bytes = (uint64_t)number_at(read, i)};
    run->curve = curve;
}

/* A resource that this version does not know is skipped, like an unknown key. */
static void read_series(struct trace_line *reader, const json_t *object, struct hr_run *run) {
    const json_t *device = member(object, "device");
    const char *name = json_string_value(member(object, "resource"));
    struct hr_series series = {0};
    if (!name || (device && (!is_amount(device) || json_number_value(device) > INT32_MAX)))
        REFUSE(reader, "a series needs the name of a \"resource\", and any \"device\" is a number");
    if (run->series_count == HR_MAX_SERIES)
        REFUSE(reader, "a run has at most %d series", HR_MAX_SERIES);
    if (reader->result < 0 || !hr_resource_parse(name, &series.resource))
        return;
    const json_t *t = numbers(reader, object, "t", false), *use = numbers(reader, object, "use", false);
    series.count = json_array_size(t);
    struct hr_point *points = allocate(reader, &series.count, sizeof *points);
    for (size_t i = 0; i < series.count; i++)
        points[i] = (struct hr_point){number_at(t, i), number_at(use, i)};
    series.points = points;
    series.device = (uint32_t)json_number_value(device);
    reader->series[run->series_count++] = series;
}

static void read_attribute(struct trace_line *reader, json_t *object, const char *key,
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
        REFUSE(reader, "a run has at most %d further attributes", RECORD_MAX_ATTRIBUTES);
    /* A trace may have its own use for a key such as "tasks", which is then ignored like any unknown one. */
    if (result != 0 && !(row && row > hr_attribute_describe(HR_ATTR_ACCOUNT)))
        REFUSE(reader, "the attribute \"%s\" has a value of the wrong type", key);
}

/* Reads the attributes and the resources beyond memory, time and CPUs. */
static void read_further(struct trace_line *reader, json_t *object) {
    json_t *unlisted = member(object, "attributes"), *resources = member(object, "resources");
    for (size_t i = HR_ATTR_COMMAND + 1; i < HR_ATTRIBUTE_COUNT; i++)
        read_attribute(reader, object, hr_attribute_describe(i)->key, hr_attribute_describe(i)->key);
    for (void *at = json_object_iter(unlisted); at && reader->result == 0;
         at = json_object_iter_next(unlisted, at))
        read_attribute(reader, unlisted, json_object_iter_key(at), parameter_key(json_object_iter_key(at)));
    for (enum hr_resource resource = HR_FIRST_FURTHER; resource < HR_RESOURCE_COUNT; resource++) {
        struct resource_figures figures = {0};
        read_object(reader, member(resources, hr_resource_describe(resource)->name), resource_fields,
                    &figures);
        record_set_figures(&reader->record, resource, &figures);
    }
    const json_t *series = list_member(reader, object, "series");
    for (size_t i = 0; i < json_array_size(series); i++)
        read_series(reader, json_array_get(series, i), &reader->record.run);
}

static void read_output(struct trace_line *reader, const json_t *list, struct record *record) {
    record->output_count = json_array_size(list);
    struct hr_output *pieces = allocate(reader, &record->output_count, sizeof *pieces);
    for (size_t i = 0; i < record->output_count; i++) {
        const json_t *piece = json_array_get(list, i), *text = json_array_get(piece, 1);
        if (!is_amount(json_array_get(piece, 0)) || !json_is_string(text))
            REFUSE(reader, "\"output\"[%zu] is not a time and a string", i);
        pieces[i] = (struct hr_output){fmax(number_at(piece, 0), i ? pieces[i - 1].t_sec : 0),
                                       json_string_value(text), json_string_length(text)};
    }
    record->output = pieces;
}

static void read_required(struct trace_line *reader, const json_t *object) {
    static const char *const keys[] = {"id", "start", "runtime", "status"};
    if (!json_is_object(object))
        REFUSE(reader, "not a JSON object: a trace has one object a line");
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (!member(object, keys[i]))
            REFUSE(reader, "\"%s\" is missing", keys[i]);
    const char *status = json_string_value(member(object, "status"));
    if (!status || !hr_status_parse(status, &reader->record.run.status))
        REFUSE(reader, NO_STATUS);
}

static void read_record(struct trace_line *reader, json_t *object) {
    struct record *record = &reader->record;
    struct hr_run *run = &record->run;
    *run = (struct hr_run){.job = {.extra = reader->attributes, .extra_capacity = RECORD_MAX_ATTRIBUTES},
                           .series = reader->series};
    read_required(reader, object);
    read_object(reader, object, record_fields, record);
    read_object(reader, member(object, "progress"), progress_fields, &record->progress);
    read_curve(reader, object, run);
    read_further(reader, object);
    if (record->part.count > 0 && record->part.index >= record->part.count)
        REFUSE(reader, "\"part\" counts from 0, and must be less than \"part_count\"");
    run->parts = read_list(reader, object, "parts", part_fields, sizeof *run->parts, &run->part_count);
    read_output(reader, list_member(reader, object, "output"), record);
    record->events =
        read_list(reader, object, "events", event_fields, sizeof *record->events, &record->event_count);
    run->outlooks =
        read_list(reader, object, "outlooks", outlook_fields, sizeof *run->outlooks, &run->outlook_count);
    run->job.has_submit = member(object, "submit") != NULL;
    record->has_exit_code = member(object, "exit_code") != NULL;
    for (size_t i = 0; i < RECORD_MAX_NEIGHBOURS; i++)
        record->neighbours[i] = json_string_value(json_array_get(member(object, "neighbours"), i));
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
    read_record(&reader, object);
    return reader.result < 0 ? reader.result : visit(&reader.record, context);
}

int trace_read(const char *path, record_visitor *visit, void *context, struct error *error) {
    CLEANUP(lines_close) struct lines *lines = NULL;
    int result = lines_open(&lines, path, error);
    for (char *line; result >= 0 && (result = lines_next(lines, &line, error)) > 0;)
        result = trace_read_line(lines, line, visit, context, error);
    return result;
}
