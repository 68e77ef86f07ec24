/* JSON values from text and numbers that JSON may not allow as they are. */
#pragma once

#include "os/cleanup.h"
#include <jansson.h>

#define AUTO_JSON CLEANUP(json_decrefp)

/* null for NULL. Bytes that are not UTF-8 become '?'. */
json_t *json_text(const char *text);

/* null unless finite, and a whole number without a fraction. */
json_t *json_number(double number);

/* Writes a value on one line. Takes the reference; NULL gives -ENOMEM. */
int json_print_line(FILE *stream, json_t *value);
