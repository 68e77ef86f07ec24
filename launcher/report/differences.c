#include "report/differences.h"

#include "history/masking.h"
#include "text/message.h"
#include <headroom/attributes.h>
#include <math.h>
#include <string.h>

#define MAX_TEXT 200

/* A positional argument goes by its value alone, and neither an input's size nor the digest of a script's
 * options is an argument. */
static void add_parameter(const struct hr_attribute *parameter, void *list) {
    const char *key = parameter->key;
    char number[32], text[MAX_TEXT];
    if (strncmp(key, HR_INPUT_PARAMETER, strlen(HR_INPUT_PARAMETER)) == 0 || strcmp(key, SCRIPT_OPTIONS) == 0)
        return;
    snprintf(number, sizeof number, "%.10g", parameter->number);
    const char *value = parameter->text ? parameter->text : number;
    key = parameter_is_from_file(key) ? strchr(key, ' ') + 1 : key;
    if (strstr(key, "argument "))
        snprintf(text, sizeof text, "%s", value);
    else
        snprintf(text, sizeof text, "%s%s%s", key, !*value ? "" : strchr(key, '-') ? " " : "=", value);
    json_array_append_new(list, json_text(text));
}

/* The empty key counts the runs whose arguments are known. */
static void count(json_t *kind, const char *key) {
    json_object_set_new(kind, key, json_integer(json_integer_value(json_object_get(kind, key)) + 1));
}

void differences_add(struct differences *differences, const struct hr_job *job) {
    if (!differences->rows)
        *differences = (struct differences){json_array(), json_object()};
    json_t *list = json_array();
    hr_job_parameters(job, add_parameter, list);
    if (!job->command && json_array_size(list) == 0) {
        json_decref(list);
        json_array_append_new(differences->rows, json_null());
        return;
    }
    json_t *name = json_text(job->name ? job->name : "");
    if (name && !json_object_get(differences->kinds, json_string_value(name)))
        json_object_set_new(differences->kinds, json_string_value(name), json_object());
    json_t *kind = json_object_get(differences->kinds, json_string_value(name));
    count(kind, "");
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_string_length(json_array_get(list, i)) > 0)
            count(kind, json_string_value(json_array_get(list, i)));
    json_array_append_new(differences->rows, json_pack("[oo]", name, list));
}

/* Returns NULL if nothing tells the row apart. */
static char *format_row(const struct differences *differences, size_t row) {
    const json_t *entry = json_array_get(differences->rows, row), *list = json_array_get(entry, 1);
    const json_t *kind = json_object_get(differences->kinds, json_string_value(json_array_get(entry, 0)));
    char text[MAX_TEXT] = "";
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *parameter = json_string_value(json_array_get(list, i));
        if (json_integer_value(json_object_get(kind, parameter)) <
            json_integer_value(json_object_get(kind, "")))
            TEXT_ADD(text, "%s%s", *text ? " " : "", parameter);
    }
    return *text ? strdup(text) : NULL;
}

void differences_fill(const struct differences *differences, struct grid *grid) {
    for (size_t row = 0; row < grid_row_count(grid); row++) {
        struct grid_cell *cell = &grid->cells[(row + 1) * grid->column_count - 1];
        char *text = format_row(differences, row);
        if (text) {
            free(cell->text);
            cell->text = text_make_printable(text);
        }
    }
}

void differences_release(struct differences *differences) {
    json_decref(differences->rows);
    json_decref(differences->kinds);
}
