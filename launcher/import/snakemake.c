/* Snakemake's benchmark files: a row for each repeat of one job that succeeded, with sizes in MiB. */
#include "import/table.h"
#include "os/cleanup.h"
#include "text/hash.h"
#include "text/units.h"
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const struct column columns[] = {
    {"s"},     {"h:m:s"},  {"max_rss"},   {"max_vms"},  {"max_uss"},           {"max_pss"},
    {"io_in"}, {"io_out"}, {"mean_load"}, {"cpu_time"}, {"rule_name", "name"}, {"threads", "cpus"},
    {0}};

/* Only an extended benchmark names its rule. "benchmarks/sort.benchmark.txt" gives "sort". */
static void name_from_path(const char *path, char *name, size_t size) {
    static const char *const endings[] = {".gz",        ".txt",       ".tsv",  ".csv",
                                          ".benchmark", "_benchmark", ".bench"};
    snprintf(name, size, "%s", basename(path));
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        size_t length = strlen(name), ending = strlen(endings[i]);
        if (length > ending && strcasecmp(name + length - ending, endings[i]) == 0)
            name[length - ending] = '\0';
    }
}

static struct record read_figures(struct row *row) {
    struct record record = {.run.job = row_job(row)};
    struct hr_run *run = &record.run;
    run->runtime_sec = row_duration(row, row_either(row, "s", "h:m:s"), 1);
    run->job.start_sec = row->import->written_sec - run->runtime_sec;
    run->peak_bytes = (uint64_t)row_size(row, "max_rss", MIB);
    run->cpu_sec = row_text(row, "cpu_time") ? row_number(row, "cpu_time")
                                             : row_number(row, "mean_load") / 100 * run->runtime_sec;
    record.read_bytes = (uint64_t)row_size(row, "io_in", MIB);
    record.written_bytes = (uint64_t)row_size(row, "io_out", MIB);
    return record;
}

static int read_row(struct row *row, void *state) {
    (void)state;
    char id[32], name[256], key[512];
    struct record record = read_figures(row);
    if (row->bad_column)
        return row_skip_unreadable(row);
    if (!row_text(row, "s") && !row_text(row, "h:m:s"))
        return import_skip(row->import, NULL, "the job has no run time");
    name_from_path(lines_path(row->import->lines), name, sizeof name);
    record.run.job.name = record.run.job.name ? record.run.job.name : name;
    snprintf(key, sizeof key, "%.4f %" PRIu64 " %s", record.run.runtime_sec, record.run.peak_bytes,
             row->import->name ? row->import->name : record.run.job.name);
    snprintf(id, sizeof id, "snakemake-%016" PRIx64, hash_text(key));
    record.run.job.id = id;
    return import_emit(row->import, &record);
}

const struct table_format snakemake_format = {
    .title = "Snakemake benchmark",
    .columns = columns,
    .required = {{"s", "h:m:s", .alternatives = "h:m:s"}},
    .how_to_export = "give the file as the rule's 'benchmark:' directive wrote it",
    .read_row = read_row,
};
