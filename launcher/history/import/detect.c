/* Tells a file's format from its first lines, and has that format read it. */
#include "history/import/keyed.h"
#include "history/import/sacct_json.h"
#include "history/import/table.h"
#include "history/trace.h"
#include "os/cleanup.h"
#include <errno.h>
#include <string.h>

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

/* A trace is a program's own output, so a bad line in it is an error as well, once the rest has been read. */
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
    } while ((result = import_next_line(import, &line)) > 0);
    return result == 0 && *first.text ? error_set(import->error, -EINVAL, "%s", first.text) : result;
}

/* The formats with a record a line and no names. */
static int read_positional(struct import *import, char *line) {
    static const struct {
        const char *title;
        bool (*is_record)(const char *line);
        int (*read_line)(struct import *import, char *line);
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
    int result;
    while ((result = formats[i].read_line(import, line)) >= 0 &&
           (result = import_next_line(import, &line)) > 0)
        continue;
    return result;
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
    for (char *line; count < MAX_PREAMBLE_LINES && (result = import_next_line(import, &line)) > 0; count++) {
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
    import->recent_jobs = NULL;
    return result;
}
