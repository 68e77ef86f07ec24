#include "import/import.h"

#include "history/pack.h"
#include "os/cleanup.h"
#include <errno.h>
#include <headroom/identity.h>
#include <stdarg.h>
#include <string.h>

int import_skip(struct import *import, const char *example, const char *format, ...) {
    struct import_skip skip = {.first_line = lines_number(import->lines)};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(skip.cause, sizeof skip.cause, format, arguments);
    va_end(arguments);
    size_t i = 0;
    while (i < import->cause_count && i < IMPORT_MAX_CAUSES - 1 &&
           strcmp(import->skips[i].cause, skip.cause) != 0)
        i++;
    if (i == import->cause_count) {
        snprintf(skip.example, sizeof skip.example, "%s", example ? example : "");
        if (i == IMPORT_MAX_CAUSES - 1)
            snprintf(skip.cause, sizeof skip.cause, "other causes");
        import->skips[import->cause_count++] = skip;
    }
    import->skips[i].count++;
    return 0;
}

int import_emit(struct import *import, const struct record *record) {
    struct record amended = *record;
    struct hr_job *job = &amended.run.job;
    struct hr_identity identity;
    record_recognise(&amended, &identity);
    job->name = import->name ? import->name : job->name;
    job->user = import->user ? import->user : job->user;
    job->node = import->node ? import->node : job->node;
    AUTO_FREE char *command = record->run.job.command ? hr_mask_line(record->run.job.command) : NULL;
    if (record->run.job.command && !(job->command = command))
        return error_errno(import->error, -ENOMEM, "cannot read %s", lines_path(import->lines));
    return import->visit(&amended, import->context);
}
