/* The plain fields of a record and of its parts, as tables. The trace format and the stored format both
 * follow from them, so a new field is one new row. */
#pragma once

#include <stddef.h>

/* Each type names the C type of the field. The numbers are part of the stored format. */
enum field_type {
    FIELD_TEXT = 0,  /* const char * */
    FIELD_REAL = 1,  /* double */
    FIELD_BYTES = 2, /* uint64_t */
    FIELD_COUNT = 3, /* size_t */
    FIELD_INT = 4,   /* int */
    FIELD_FLAG = 5,  /* bool */
};

/* How the trace format writes a field that is 0 or NULL. */
enum field_blank {
    BLANK_OMITTED,
    BLANK_NULL,
    BLANK_ZERO,
    BLANK_MEASURED, /* as 0 for a run that headroom watched, else omitted */
};

/* A table ends with {0}. A row's position is its tag in the stored format, so rows are only ever appended. */
struct field {
    const char *key;
    enum field_type type;
    size_t offset;
    enum field_blank blank;
};

extern const struct field record_fields[], progress_fields[], event_fields[], outlook_fields[];

/* No time, size or count in a record is larger. */
#define FIELD_MAX_NUMBER 0x1p62

/* A field of any type but text, as a number. One that is not finite reads as 0. */
double field_get_number(const struct field *field, const void *owner);
void field_set_number(const struct field *field, void *owner, double number);

const char *field_get_text(const struct field *field, const void *owner);
void field_set_text(const struct field *field, void *owner, const char *text);
