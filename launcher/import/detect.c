/* Tells a file's format from its first lines, and has that format read it. */
#include "history/trace.h"
#include "import/table.h"
#include "os/cleanup.h"
#include <errno.h>
#include <string.h>

/* Titles, a pasted command and SWF's comments may come before the first line that tells the format. */
#define MAX_PREAMBLE_LINES 1000

static bool is_trace_line(const char *line) {
    char first = line[strspn(line, " \t")];
    return first == '{' || (first == '[' && strstr(line, "{\""));
}

static int emit_traced(const struct record *record, void *import) {
    return import_emit(import, record);
}

static int read_trace_line(struct import *import, char *line) {
    return trace_read_line(import->lines, line, emit_traced, import, import->error);
}

/* The formats that have no header line. table.c lists the others. */
static const struct line_format {
    const char *title;
    bool (*is_record)(const char *line);
    int (*read_line)(struct import *import, char *line);
} formats[] = {
    {"trace", is_trace_line, read_trace_line},
    {"PBS accounting log", pbs_is_record, pbs_read_line},
    {"SWF log", swf_is_record, swf_read_line},
};

/* Returns 1 if the line starts no known format, else the result of reading the file from there. */
static int read_from(struct import *import, char *line) {
    const struct line_format *format = formats;
    while (format < formats + COUNT_OF(formats) && !format->is_record(line))
        format++;
    if (format == formats + COUNT_OF(formats))
        return line[strspn(line, " \t")] == ';' && strchr(line, ':') ? 1 : table_read(import, line);
    import->format = format->title;
    int result;
    while ((result = format->read_line(import, line)) >= 0 &&
           (result = lines_next(import->lines, &line, import->error)) > 0)
        continue;
    return result;
}

int import_read(struct import *import) {
    size_t count = 0;
    for (char *line; count < MAX_PREAMBLE_LINES; count++) {
        int result = lines_next(import->lines, &line, import->error);
        if (result == 0)
            break;
        if (result < 0 || (result = read_from(import, line)) <= 0)
            return result;
        swf_read_header(import, line);
    }
    if (count == 0)
        return 0;
    return error_set(
        import->error, -EINVAL,
        "%s is no trace, PBS accounting log or SWF log, and has no header line of sacct (leave out "
        "--noheader), a Nextflow trace or a Snakemake benchmark",
        lines_path(import->lines));
}
