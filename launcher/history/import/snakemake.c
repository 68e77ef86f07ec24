/* Snakemake's benchmark files: a row for each repeat of one job that succeeded, with sizes in MiB. */
#include "history/import/formats.h"
#include "os/cleanup.h"
#include "text/hash.h"
#include "text/units.h"
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static const struct column columns[] = {{"s"},
                                        {"h:m:s"},
                                        {"max_rss"},
                                        {"max_vms"},
                                        {"max_uss"},
                                        {"max_pss"},
                                        {"io_in"},
                                        {"io_out"},
                                        {"mean_load"},
                                        {"cpu_time"},
                                        {"rule_name", "name"},
                                        {"threads", "cpus"},
                                        {"resources"},
                                        {"input_size_mb"},
                                        {0}};

/* Only an extended benchmark names its rule. "benchmarks/sort.benchmark.txt" gives "sort". */
static void name_from_path(const char *path, char *name, size_t size) {
    static const char *const endings[] = {".gz",    ".txt",       ".tsv",       ".csv",
                                          ".jsonl", ".benchmark", "_benchmark", ".bench"};
    snprintf(name, size, "%s", basename(path));
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        size_t length = strlen(name), ending = strlen(endings[i]);
        if (length > ending && strcasecmp(name + length - ending, endings[i]) == 0)
            name[length - ending] = '\0';
    }
}

/* The sum of the numbers in a Python or JSON dictionary: of all, or of those with this key. */
static double dictionary_sum(const char *text, const char *key) {
    double sum = 0;
    size_t length = key ? strlen(key) : 0;
    for (const char *at = text; at && (at = strchr(at, ':')); at++) {
        const char *name = at - 1 - length;
        if ((size_t)(at - text) > length + 1 && strchr("'\"", at[-1]) &&
            (!key || (strchr("'\"", name[-1]) && strncmp(name, key, length) == 0)))
            sum += fmin(fmax(strtod(at + 1, NULL), 0), 0x1p39);
    }
    return sum;
}

/* The columns of an extended benchmark. */
static void read_request(const struct row *row, struct hr_job *job) {
    const char *resources = row_text(row, "resources");
    double binary = dictionary_sum(resources, "mem_mib") * MIB;
    job->requested_bytes = node_share(binary > 0 ? binary : dictionary_sum(resources, "mem_mb") * 1e6, 1);
    job->requested_sec = dictionary_sum(resources, "runtime") * 60;
    job->input_bytes = node_share(dictionary_sum(row_text(row, "input_size_mb"), NULL) * MIB, 1);
    job_set_count(job, "gpus",
                  fmax(dictionary_sum(resources, "gpu"), dictionary_sum(resources, "nvidia_gpu")));
    job_set_count(job, "tasks", dictionary_sum(resources, "tasks"));
}

static struct record read_figures(struct row *row) {
    struct record record = {.run.job = row_job(row)};
    struct hr_run *run = &record.run;
    run->runtime_sec = row_duration(row, row_either(row, "s", "h:m:s"), 1);
    run_set_start(run, 0, 0, row->import);
    run->peak_bytes = (uint64_t)row_size(row, "max_rss", MIB);
    run->cpu_sec = row_text(row, "cpu_time") ? row_number(row, "cpu_time")
                                             : row_number(row, "mean_load") / 100 * run->runtime_sec;
    record.read_bytes = (uint64_t)row_size(row, "io_in", MIB);
    record.written_bytes = (uint64_t)row_size(row, "io_out", MIB);
    read_request(row, &run->job);
    return record;
}

static int read_row(struct row *row) {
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

const struct row_format snakemake_format = {
    .title = "Snakemake benchmark",
    .columns = columns,
    .required = {{"s", "h:m:s", .alternatives = "h:m:s"}},
    .how_to_export = "give the file as the rule's 'benchmark:' directive wrote it",
    .read_row = read_row,
};
