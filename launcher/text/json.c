#include "text/json.h"

#include "text/message.h"
#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

json_t *json_text(const char *text) {
    if (!text)
        return json_null();
    json_t *value = json_string(text);
    if (value)
        return value;
    AUTO_FREE char *copy = strdup(text);
    return copy ? json_string(text_make_printable(copy)) : NULL;
}

json_t *json_number(double number) {
    if (!isfinite(number))
        return json_null();
    bool whole = number == floor(number) && fabs(number) < 0x1p63;
    return whole ? json_integer((json_int_t)number) : json_real(number);
}

json_t *json_parse_line(char *line, json_error_t *cause) {
    json_t *value = json_loads(line, 0, cause);
    bool is_misencoded = !value && json_error_code(cause) == json_error_invalid_utf8;
    return is_misencoded ? json_loads(text_make_printable(line), 0, cause) : value;
}

int json_print_line(FILE *stream, json_t *value) {
    AUTO_FREE char *text = json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(value);
    if (!text)
        return -ENOMEM;
    return fputs(text, stream) < 0 || fputc('\n', stream) < 0 ? -errno : 0;
}
