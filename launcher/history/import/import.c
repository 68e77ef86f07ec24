#include "history/import/import.h"

#include "history/pack.h"
#include "os/cleanup.h"
#include <errno.h>
#include <headroom/identity.h>
#include <stdarg.h>
#include <string.h>

#define NO_BREAK_SPACE "\xc2\xa0"

static void count(struct import *import, struct import_skip *skip) {
    size_t i = 0;
    while (i < import->cause_count && i < IMPORT_MAX_CAUSES - 1 &&
           strcmp(import->skips[i].cause, skip->cause) != 0)
        i++;
    if (i == import->cause_count) {
        if (i == IMPORT_MAX_CAUSES - 1)
            *skip = (struct import_skip){"other causes", .first_line = skip->first_line};
        import->skips[import->cause_count++] = *skip;
    }
    import->skips[i].count++;
}

int import_skip(struct import *import, const char *example, const char *format, ...) {
    struct import_skip skip = {.first_line = lines_number(import->lines)};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(skip.cause, sizeof skip.cause, format, arguments);
    va_end(arguments);
    snprintf(skip.example, sizeof skip.example, "%s", example ? example : "");
    count(import, &skip);
    return 0;
}

void import_drop_figure(struct import *import, size_t line, const char *cause) {
    struct import_skip skip = {.is_figure = true, .first_line = line};
    snprintf(skip.cause, sizeof skip.cause, "%s", cause);
    count(import, &skip);
}

/* Text copied from a web page has no-break spaces for spaces. */
int import_next_line(struct import *import, char **line) {
    int result = lines_next(import->lines, line, import->error);
    char *to = result > 0 && **line != '{' ? strstr(*line, NO_BREAK_SPACE) : NULL;
    for (const char *from = to; from && (*to = *from); to++, from++) {
        if (strncmp(from, NO_BREAK_SPACE, 2) == 0) {
            *to = ' ';
            from++;
        }
    }
    return result;
}

int import_fail_for_memory(struct import *import) {
    return error_errno(import->error, -ENOMEM, "cannot read %s", lines_path(import->lines));
}

int import_emit(struct import *import, const struct record *record) {
    struct record amended = *record;
    struct hr_job *job = &amended.run.job;
    struct hr_identity identity;
    struct masked_record masked;
    record_recognise(&amended, &identity);
    job->name = import->name ? import->name : job->name;
    job->user = import->user ? import->user : job->user;
    job->node = import->node ? import->node : job->node;
    if (import->cluster)
        hr_job_set(job, &(struct hr_attribute){"cluster", import->cluster});
    if (record_mask(&amended, &masked) < 0)
        return import_fail_for_memory(import);
    return import->visit(&amended, import->context);
}
