#include "import/import.h"

#include "history/trace.h"
#include "import/table.h"
#include "os/cleanup.h"
#include <errno.h>
#include <headroom/identity.h>
#include <stdarg.h>
#include <string.h>

/* Titles, a pasted command and SWF's comments may come before the first line that tells the format. */
#define MAX_PREAMBLE_LINES 1000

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
    job->name = import->name ? import->name : job->name;
    job->user = import->user ? import->user : job->user;
    job->node = import->node ? import->node : job->node;
    AUTO_FREE char *command = record->command ? hr_mask_line(record->command) : NULL;
    if (record->command && !(amended.command = command))
        return error_errno(import->error, -ENOMEM, "cannot read %s", lines_path(import->lines));
    return import->visit(&amended, import->context);
}

static int emit_traced(const struct record *record, void *import) {
    return import_emit(import, record);
}

/* Returns 1 if the line starts no known format, else the result of reading the file from there. */
static int read_from(struct import *import, char *line, double swf_origin_sec) {
    char first = line[strspn(line, " \t")];
    import->format = first == '{' || (first == '[' && strstr(line, "{\"")) ? "trace"
                     : pbs_is_record(line)                                 ? "PBS accounting log"
                     : swf_is_record(line)                                 ? "SWF log"
                                                                           : NULL;
    if (!import->format)
        return first == ';' && strchr(line, ':') ? 1 : table_read(import, line);
    lines_unread(import->lines);
    return pbs_is_record(line)   ? pbs_read(import)
           : swf_is_record(line) ? swf_read(import, swf_origin_sec)
                                 : trace_read_lines(import->lines, emit_traced, import, import->error);
}

int import_read(struct import *import) {
    double swf_origin_sec = 0;
    size_t count = 0;
    for (char *line; count < MAX_PREAMBLE_LINES; count++) {
        int result = lines_next(import->lines, &line, import->error);
        if (result == 0)
            break;
        if (result < 0 || (result = read_from(import, line, swf_origin_sec)) <= 0)
            return result;
        swf_read_header(line, &swf_origin_sec);
    }
    if (count == 0)
        return 0;
    return error_set(
        import->error, -EINVAL,
        "%s is no trace, PBS accounting log or SWF log, and has no header line of sacct (leave out "
        "--noheader), a Nextflow trace or a Snakemake benchmark",
        lines_path(import->lines));
}
