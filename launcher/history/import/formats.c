/* Tells a file's format from its first lines, has that format read it, and counts the rows that are skipped.
 */
#include "history/import/formats.h"
#include "history/pack.h"
#include "history/trace.h"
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
static int next_line(struct import *import, char **line) {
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

int import_each_line(struct import *import, char *first, int (*read_line)(void *reader, char *line),
                     void *reader) {
    int result = first ? 1 : next_line(import, &first);
    for (char *line = first; result > 0 && (result = read_line(reader, line)) >= 0;)
        result = next_line(import, &line);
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

/* Titles, a pasted command and SWF's comments may come before the first line that tells the format. */
#define MAX_PREAMBLE_LINES 1000

struct trace_import {
    struct import *import;
    bool was_visited;
};

static int emit_traced(const struct record *record, void *context) {
    struct trace_import *trace = context;
    trace->was_visited = true;
    return import_emit(trace->import, record);
}

/* A bad line of a trace is skipped like a bad row. But a program wrote it, so it also makes the import fail
 * at the end. */
static int read_json(struct import *import, char *line) {
    const char *start = line + strspn(line, " \t");
    /* A lone brace starts indented JSON, which may be condor_history's. */
    if ((*start != '{' && !(*start == '[' && strstr(line, "{\""))) || !start[strspn(start, "{ \t")])
        return 1;
    import->format = "trace";
    struct error first = {""};
    int result;
    bool is_certain = false;
    do {
        if (!is_certain && (result = keyed_read_objects(import, line)) != 1)
            return result;
        struct trace_import trace = {import};
        result = trace_read_line(import->lines, line, emit_traced, &trace, import->error);
        if (result < 0 && (trace.was_visited || result != -EINVAL))
            return result;
        is_certain |= trace.was_visited;
        if (result < 0) {
            const char *cause = strstr(import->error->text + strnlen(lines_path(import->lines), 256), ": ");
            import_skip(import, NULL, "%.*s", cause ? (int)strcspn(cause + 2, ":") : 0,
                        cause ? cause + 2 : "");
            first = *first.text ? first : *import->error;
        }
    } while ((result = next_line(import, &line)) > 0);
    return result == 0 && *first.text ? error_set(import->error, -EINVAL, "%s", first.text) : result;
}

/* Reads the formats that have one record on each line, and no header. */
static int read_positional(struct import *import, char *line) {
    static const struct {
        const char *title;
        bool (*is_record)(const char *line);
        int (*read_line)(void *import, char *line);
    } formats[] = {
        {"PBS accounting log", pbs_is_record, pbs_read_line},
        {"Grid Engine accounting file", grid_engine_is_record, grid_engine_read_line},
        {"LSF accounting log", lsf_is_record, lsf_read_line},
        {"SWF log", swf_is_record, swf_read_line},
    };
    size_t i = 0;
    while (i < COUNT_OF(formats) && !formats[i].is_record(line))
        i++;
    if (i == COUNT_OF(formats))
        return 1;
    import->format = formats[i].title;
    return import_each_line(import, line, formats[i].read_line, import);
}

static int read_table(struct import *import, char *line) {
    return line[strspn(line, " \t")] == ';' && strchr(line, ':') ? 1 : table_read(import, line);
}

static int read_file(struct import *import) {
    /* Each returns 1 if the line starts no format of its own, else the result of reading from there. */
    static int (*const readers[])(struct import *, char *) = {sacct_json_read, read_json, read_positional,
                                                              keyed_read_blocks, read_table};
    size_t count = 0, brace_line = 0;
    int result = 1;
    for (char *line; count < MAX_PREAMBLE_LINES && (result = next_line(import, &line)) > 0; count++) {
        for (size_t i = 0; i < COUNT_OF(readers); i++)
            if ((result = readers[i](import, line)) <= 0)
                return result;
        swf_read_header(import, line);
        if (!brace_line && line[strspn(line, " \t")] == '{')
            brace_line = lines_number(import->lines);
    }
    if (result < 0 || count == 0)
        return result;
    if (brace_line)
        return error_set(import->error, -EINVAL, "%s:%zu: not one JSON object on one line",
                         lines_path(import->lines), brace_line);
    return error_set(
        import->error, -EINVAL,
        "%s is no trace and no log of PBS, Grid Engine (for qacct, add -j), LSF, HTCondor (add -long) "
        "or SWF, and has no header line of sacct (leave out --noheader), a Nextflow trace or a "
        "Snakemake benchmark",
        lines_path(import->lines));
}

int import_read(struct import *import) {
    lines_accept_damage(import->lines);
    int result = read_file(import);
    free(import->recent_jobs);
    free(import->slurm_job);
    import->recent_jobs = NULL;
    import->slurm_job = NULL;
    return result;
}

int import_read_text(struct import *import, const char *text) {
    int result = lines_open_text(&import->lines, "sacct's answer", text, import->error);
    if (result == 0)
        result = import_read(import);
    lines_close(&import->lines);
    return result;
}
