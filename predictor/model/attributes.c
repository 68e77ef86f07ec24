/* The table of attributes, and the only code that knows which field holds which attribute. */
#include "model/numbers.h"
#include <errno.h>
#include <headroom/attributes.h>
#include <string.h>

#define ROW(constant, ...) {__VA_ARGS__},
static const struct hr_attribute_row rows[] = {HR_ATTRIBUTES(ROW)};

/* In the table's order. The unit gives the type: a string, a uint64_t for bytes, and else a double. */
#define AT(field) offsetof(struct hr_job, field)
static const size_t offsets[] = {AT(id),
                                 AT(user),
                                 AT(name),
                                 AT(arguments),
                                 AT(folder),
                                 AT(label),
                                 AT(node),
                                 AT(queue),
                                 AT(submit_sec),
                                 AT(start_sec),
                                 AT(cpus),
                                 AT(input_bytes),
                                 AT(requested_bytes),
                                 AT(requested_sec),
                                 AT(command)};
enum { FIELD_COUNT = sizeof offsets / sizeof *offsets };

const struct hr_attribute_row *hr_attribute_describe(enum hr_attribute_index index) {
    return (unsigned)index < HR_ATTRIBUTE_COUNT ? &rows[index] : NULL;
}

/* Most keys that are looked up are those of `extra`, which are in the last rows. */
const struct hr_attribute_row *hr_attribute_find(const char *key) {
    for (size_t i = HR_ATTRIBUTE_COUNT; i-- > 0;)
        if (rows[i].key[0] == key[0] && rows[i].key[1] == key[1] && strcmp(rows[i].key, key) == 0)
            return &rows[i];
    return NULL;
}

static bool get_field(const struct hr_job *job, size_t index, struct hr_attribute *attribute) {
    const void *field = (const char *)job + offsets[index];
    *attribute = (struct hr_attribute){rows[index].key};
    if (rows[index].unit == HR_UNIT_TEXT)
        attribute->text = *(const char *const *)field;
    else if (rows[index].unit == HR_UNIT_BYTES)
        attribute->number = *(const uint64_t *)field;
    else
        attribute->number = *(const double *)field;
    return index == HR_ATTR_SUBMIT ? job->has_submit : attribute->text || attribute->number != 0;
}

static void set_field(struct hr_job *job, size_t index, const struct hr_attribute *attribute) {
    void *field = (char *)job + offsets[index];
    if (rows[index].unit == HR_UNIT_TEXT)
        *(const char **)field = attribute->text;
    else if (rows[index].unit == HR_UNIT_BYTES)
        *(uint64_t *)field = bytes_of(attribute->number);
    else
        *(double *)field = attribute->number;
    job->has_submit |= index == HR_ATTR_SUBMIT;
}

/* `extra_count` if the key is not there. */
static size_t find_extra(const struct hr_job *job, const char *key) {
    size_t at = 0;
    while (at < job->extra_count && (job->extra[at].key[0] != key[0] || strcmp(job->extra[at].key, key) != 0))
        at++;
    return at;
}

bool hr_job_next(const struct hr_job *job, size_t *cursor, struct hr_attribute *attribute) {
    while (*cursor < FIELD_COUNT)
        if (get_field(job, (*cursor)++, attribute))
            return true;
    if (*cursor - FIELD_COUNT >= job->extra_count)
        return false;
    *attribute = job->extra[(*cursor)++ - FIELD_COUNT];
    return true;
}

static bool get(const struct hr_job *job, const struct hr_attribute_row *row, const char *key,
                struct hr_attribute *attribute) {
    if (row && row - rows < FIELD_COUNT)
        return get_field(job, row - rows, attribute);
    size_t at = find_extra(job, key);
    *attribute = at < job->extra_count ? job->extra[at] : (struct hr_attribute){key};
    return at < job->extra_count;
}

bool hr_job_get(const struct hr_job *job, const char *key, struct hr_attribute *attribute) {
    return get(job, hr_attribute_find(key), key, attribute);
}

double hr_job_number(const struct hr_job *job, enum hr_attribute_index index) {
    struct hr_attribute attribute;
    return get(job, &rows[index], rows[index].key, &attribute) ? attribute.number : 0;
}

const char *hr_job_text(const struct hr_job *job, enum hr_attribute_index index) {
    struct hr_attribute attribute;
    return get(job, &rows[index], rows[index].key, &attribute) ? attribute.text : NULL;
}

int hr_job_set(struct hr_job *job, const struct hr_attribute *attribute) {
    const struct hr_attribute_row *row = hr_attribute_find(attribute->key);
    if (row && (row->unit == HR_UNIT_TEXT) != (attribute->text != NULL))
        return -EINVAL;
    if (row && row - rows < FIELD_COUNT) {
        set_field(job, row - rows, attribute);
        return 0;
    }
    size_t at = find_extra(job, attribute->key);
    if (at == job->extra_count && at >= job->extra_capacity)
        return -ENOSPC;
    job->extra_count += at == job->extra_count;
    job->extra[at] = *attribute;
    return 0;
}

/* Returns how much of the storage is used afterwards. */
static size_t copy_string(const char **string, char *storage, size_t used) {
    size_t size = *string ? strlen(*string) + 1 : 0;
    if (storage && size)
        *string = memcpy(storage + used, *string, size);
    return used + size;
}

size_t hr_job_copy_strings(struct hr_job *job, char *storage) {
    size_t alignment = _Alignof(struct hr_attribute), array_size = job->extra_count * sizeof *job->extra;
    size_t used = array_size ? array_size + alignment : 0;
    if (storage) {
        job->extra =
            array_size ? memcpy(storage + -(uintptr_t)storage % alignment, job->extra, array_size) : NULL;
        job->extra_capacity = job->extra_count;
    }
    for (size_t i = 0; i < FIELD_COUNT; i++)
        if (rows[i].unit == HR_UNIT_TEXT)
            used = copy_string((const char **)((char *)job + offsets[i]), storage, used);
    for (size_t i = 0; i < job->extra_count; i++) {
        used = copy_string(&job->extra[i].key, storage, used);
        used = copy_string(&job->extra[i].text, storage, used);
    }
    return used;
}
