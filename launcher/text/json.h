/* JSON lines, and values from text and numbers that JSON may not allow as they are. */
#pragma once

#include "os/cleanup.h"
#include <jansson.h>

#define AUTO_JSON CLEANUP(json_decrefp)

/* null for NULL. Bytes that are not UTF-8 become '?'. */
json_t *json_text(const char *text);

/* null unless finite, and a whole number without a fraction. */
json_t *json_number(double number);

/* NULL, with the cause, unless the line is one object or list. Bytes that are not UTF-8 become '?' in it. */
json_t *json_parse_line(char *line, json_error_t *cause);

/* Writes a value on one line. Takes the reference; NULL gives -ENOMEM. */
int json_print_line(FILE *stream, json_t *value);
