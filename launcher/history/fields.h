/* The plain fields of a record and of its lists, as tables. The trace format and the stored format both
 * follow from them, so a new field is one new row. */
#pragma once

#include "history/record.h"

/* Each type names the C type of the field. Those before FIELD_REAL are text. */
enum field_type {
    FIELD_TEXT,   /* const char * */
    FIELD_STATUS, /* enum hr_status, as its word */
    FIELD_REAL,   /* double */
    FIELD_ROUGH,  /* double: a forecast of bytes, of which 12 binary digits are kept */
    FIELD_FLOAT,  /* float */
    FIELD_BYTES,  /* uint64_t */
    FIELD_COUNT,  /* size_t */
    FIELD_INT,    /* int or uint32_t */
    FIELD_FLAG,   /* bool */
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

extern const struct field record_fields[], progress_fields[], event_fields[], outlook_fields[], part_fields[],
    resource_fields[];

/* What a record says of one further resource, beside its series. Both formats tag it with the resource's
 * name. */
struct resource_figures {
    double request, ceiling, grant;
    struct hr_range forecast;
    struct hr_risk risk;
};

/* Returns whether the record has any figure for the resource. */
bool record_get_figures(const struct record *record, enum hr_resource resource,
                        struct resource_figures *figures);
void record_set_figures(struct record *record, enum hr_resource resource,
                        const struct resource_figures *figures);

/* A parameter must not pass for an attribute of the table: "nodes" gives "param nodes". */
const char *parameter_key(const char *key);

/* No time, size or count in a record is larger. */
#define FIELD_MAX_NUMBER 0x1p60

/* Keeps fractions to millionths below 10 and to thousandths above, so that every format holds the same value.
 * A number that is not finite gives 0. */
double field_round(double number);

/* A field as a rounded number; 0 for text. */
double field_get_number(const struct field *field, const void *owner);
void field_set_number(const struct field *field, void *owner, double number);

/* NULL for a number. */
const char *field_get_text(const struct field *field, const void *owner);

/* False if the field does not take this text. */
bool field_set_text(const struct field *field, void *owner, const char *text);
