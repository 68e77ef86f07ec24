/* Writes a report's tables as text, JSON, CSV or Prometheus's text format. */
#include "report/report.h"

#include "os/draft.h"
#include "os/folder.h"
#include "text/json.h"
#include <csv.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

static void print_text(const struct report_output *report) {
    const struct summary *summary = report->summary;
    struct terminal terminal = terminal_detect();
    struct headline gaps[SUMMARY_MAX_GAPS];
    if (report->out != stdout)
        terminal = (struct terminal){.out = report->out, .unicode = terminal.unicode};
    if (summary->total.totals[TOTAL_RUNS] > 0)
        terminal_put_wrapped(&terminal, summary_opening(summary).text, 0);
    terminal_put_wrapped(&terminal, summary_headline(summary).text, 0);
    for (size_t i = 0, count = summary_list_gaps(summary, gaps); i < count; i++)
        terminal_put_wrapped(&terminal, gaps[i].text, 0);
    for (enum table_number number = 0; number < TABLE_COUNT; number++) {
        const struct report_table table = table_open(summary, number);
        CLEANUP(section_release) struct section section;
        if (!section_fill(&section, &table, report->most_rows))
            continue;
        fprintf(terminal.out, "\n%s", terminal_ink(&terminal, INK_MAGENTA));
        terminal_put_wrapped(&terminal, table.title, 0);
        fputs(terminal_ink(&terminal, INK_PLAIN), terminal.out);
        if (section.grid.cell_count > 0)
            grid_print(&section.grid, &terminal);
        else
            terminal_put_wrapped(&terminal, table.if_empty, 0);
        if (section.left_out > 0)
            fprintf(terminal.out, "and %zu more\n", section.left_out);
    }
}

/* Programs get hours as whole seconds. */
static void put_number(FILE *out, const struct table_cell *cell, const char *if_unknown) {
    double number = cell->form >= CELL_HOURS ? round(cell->value) : cell->value;
    if (number == floor(number) && fabs(number) < 0x1p63)
        fprintf(out, "%lld", (long long)number);
    else
        fprintf(out, isfinite(number) ? "%.15g" : if_unknown, number);
}

/* JSON and Prometheus quote alike, since a report's texts are printable UTF-8 by now. */
static void put_quoted(FILE *out, const char *text) {
    putc_unlocked('"', out);
    for (; *text; putc_unlocked(*text++, out))
        if (*text == '"' || *text == '\\')
            putc_unlocked('\\', out);
    putc_unlocked('"', out);
}

/* Rows are printed one by one. A site has millions of figures, and as a tree of JSON values they would take
 * ten times the memory of the summary. */
static void put_json_row(FILE *out, const struct table_row *row) {
    const char *joint = "{";
    for (const struct table_cell *cell = row->cells; cell < row->cells + row->count; cell++) {
        if (!cell->key)
            continue;
        fprintf(out, "%s\"%s\":", joint, cell->key);
        joint = ",";
        if (cell->form > CELL_TEXT)
            put_number(out, cell, "null");
        else if (*cell->text)
            put_quoted(out, cell->text);
        else
            fputs("null", out);
    }
    fputc('}', out);
}

static void put_json_table(FILE *out, const struct summary *summary, enum table_number number) {
    const struct report_table table = table_open(summary, number);
    struct table_row row;
    bool is_object = number == TABLE_SAVINGS || number == TABLE_WARNINGS;
    if (!table.key)
        return;
    fprintf(out, ",\"%s\":%c", table.key, is_object ? '{' : '[');
    for (size_t index = 0, rows = 0; table_next(&table, &index, &row); rows++) {
        fprintf(out, is_object ? "%s\"%s\":" : "%s", rows > 0 ? "," : "", row.key);
        put_json_row(out, &row);
    }
    if (number == TABLE_SAVINGS)
        fprintf(out, summary->sampled_runs ? ",\"sampled_runs\":%zu" : ",\"sampled_runs\":null",
                summary->sampled_runs);
    fputc(is_object ? '}' : ']', out);
}

static void print_json(const struct report_output *report) {
    struct headline gaps[SUMMARY_MAX_GAPS];
    struct table_row total = {0};
    table_fill_usage(&report->summary->total, &total);
    fputs("{\"total\":", report->out);
    put_json_row(report->out, &total);
    for (enum table_number number = 0; number < TABLE_COUNT; number++)
        put_json_table(report->out, report->summary, number);
    fputs(",\"missing\":[", report->out);
    for (size_t i = 0, count = summary_list_gaps(report->summary, gaps); i < count; i++) {
        fputs(i > 0 ? "," : "", report->out);
        put_quoted(report->out, text_make_printable(gaps[i].text));
    }
    fputs("]}\n", report->out);
}

/* A spreadsheet would run a cell that starts like a formula, unless an apostrophe comes first. */
static void put_csv_text(FILE *out, const char *text) {
    char cell[1100];
    char first = text[strspn(text, " ")];
    int length = snprintf(cell, sizeof cell, "%s%s", first && strchr("=+-@", first) ? "'" : "", text);
    csv_fwrite(out, cell, (size_t)length);
}

static void print_csv(const struct report_output *report) {
    const struct report_table table = table_open(report->summary, TABLE_JOBS);
    struct table_row row = {0};
    table_fill_job(&(struct group){0}, &row);
    for (size_t i = 0; i < row.count; i++)
        fprintf(report->out, "%s%c", row.cells[i].key, i + 1 < row.count ? ',' : '\n');
    for (size_t index = 0; table_next(&table, &index, &row);) {
        for (size_t i = 0; i < row.count; i++) {
            if (row.cells[i].form <= CELL_TEXT)
                put_csv_text(report->out, row.cells[i].text);
            else
                put_number(report->out, &row.cells[i], "");
            fputc(i + 1 < row.count ? ',' : '\n', report->out);
        }
    }
}

/* All are gauges, since forgetting runs lowers them. */
static void put_family(FILE *out, const char *prefix, const char *key, const char *help) {
    fprintf(out, "# HELP headroom_%s%s %s.\n# TYPE headroom_%s%s gauge\n", prefix, key, help, prefix, key);
}

/* The row's texts are its labels. */
static void put_sample(FILE *out, const char *prefix, const struct table_row *row,
                       const struct table_cell *figure) {
    const char *joint = "{";
    if (isnan(figure->value))
        return;
    fprintf(out, "headroom_%s%s", prefix, figure->key);
    for (const struct table_cell *cell = row->cells; cell < row->cells + row->count; cell++) {
        if (cell->form > CELL_TEXT || !cell->key)
            continue;
        fprintf(out, "%s%s=", joint, cell->key);
        put_quoted(out, cell->text);
        joint = ",";
    }
    fputs("} ", out);
    put_number(out, figure, "+Inf");
    fputc('\n', out);
}

/* Each figure that has a description is a metric, and a metric's samples must come together. */
static void put_metrics(const struct report_output *report, enum table_number number, const char *prefix) {
    const struct report_table table = table_open(report->summary, number);
    struct table_row first = {0}, row;
    table_next(&table, &(size_t){0}, &first);
    for (size_t i = 0; i < first.count; i++) {
        if (first.cells[i].form <= CELL_TEXT || !first.cells[i].text)
            continue;
        put_family(report->out, prefix, first.cells[i].key, first.cells[i].text);
        for (size_t index = 0; table_next(&table, &index, &row);)
            put_sample(report->out, prefix, &row, &row.cells[i]);
    }
}

static void print_prometheus(const struct report_output *report) {
    const struct report_table jumps = table_open(report->summary, TABLE_JUMPS),
                              warnings = table_open(report->summary, TABLE_WARNINGS);
    struct table_row row;
    put_metrics(report, TABLE_JOBS, "");
    put_metrics(report, TABLE_ACCOUNTS, "account_");
    put_metrics(report, TABLE_FORECASTS, "forecast_");
    put_family(report->out, "", "jump_ratio", "Peak memory after a recent jump, over that before it");
    for (size_t index = 0; table_next(&jumps, &index, &row);) {
        const struct jump *jump = &jumps.groups->items[index - 1]->jump;
        put_sample(report->out, "", &row,
                   &(struct table_cell){"jump_ratio", .value = jump->after_bytes / jump->before_bytes});
    }
    put_family(report->out, "", "warnings", "Runs by how their warning, or the lack of one, turned out");
    for (size_t index = 0; table_next(&warnings, &index, &row);)
        for (const struct table_cell *cell = row.cells + 1; cell < row.cells + row.count; cell++)
            fprintf(report->out, "headroom_warnings{resource=\"%s\",outcome=\"%s\"} %.0f\n", row.key,
                    cell->key, cell->value);
}

/* Errors of the stream are left for whoever closes it. */
static int print_to(struct report_output *report, FILE *out) {
    static void (*const printers[])(const struct report_output *) = {[REPORT_TEXT] = print_text,
                                                                     [REPORT_JSON] = print_json,
                                                                     [REPORT_CSV] = print_csv,
                                                                     [REPORT_PROMETHEUS] = print_prometheus};
    report->out = out;
    if (report->format == REPORT_HTML)
        return page_print(report);
    printers[report->format](report);
    return 0;
}

static int write_in_place(struct report_output *report, const char *path) {
    AUTO_FCLOSE FILE *stream = fopen(path, "we");
    int result = stream ? print_to(report, stream) : 0;
    return result == 0 && (!stream || fflush(stream) != 0 || ferror(stream))
               ? error_errno(report->error, -errno, "cannot write %s", path)
               : result;
}

static mode_t default_mode(void) {
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

/* `headroom report job.sh` is easily typed for a report on that job, and must not destroy the script. */
static bool holds_other_text(const char *path) {
    char start[1024] = "";
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return read(fd, start, sizeof start - 1) > 0 &&
           fnmatch("*[0-9] run* from [0-9]*-*:* to [0-9]*", start, 0) != 0 &&
           fnmatch("No runs have ended.*", start, 0) != 0;
}

/* A collector or a web server may read the file at any moment, so a plain file is replaced whole. */
int report_write(struct report_output *report, const char *path) {
    struct stat old;
    if (!path)
        return print_to(report, stdout);
    if (report->format == REPORT_TEXT && stat(path, &old) == 0 && S_ISREG(old.st_mode) &&
        holds_other_text(path))
        return error_set(
            report->error, -EEXIST,
            "%s is not a report, so it was not replaced. To report on one kind of job, use --name", path);
    bool exists = lstat(path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode))
        return write_in_place(report, path);
    char folder[PATH_MAX];
    const char *name = basename(path);
    snprintf(folder, sizeof folder, "%.*s.", (int)(name - path), path);
    AUTO_CLOSE int folder_fd = folder_open(AT_FDCWD, folder);
    if (folder_fd < 0)
        return error_errno(report->error, -errno, "cannot write %s", path);
    CLEANUP(draft_release) struct draft draft = {0};
    int result = draft_begin(&draft, folder_fd, exists ? old.st_mode & 0777 : default_mode());
    if (result < 0)
        return error_errno(report->error, result, "cannot write %s", path);
    if ((result = print_to(report, draft.stream)) == 0 && (result = draft_commit(&draft, name)) < 0)
        error_errno(report->error, result, "cannot write %s", path);
    return result;
}
