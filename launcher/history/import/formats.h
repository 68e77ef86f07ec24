/* What the readers of the formats share. */
#pragma once

#include "history/import/import.h"
#include "text/units.h"
#include <stddef.h>

/* formats.c */

/* Masks a run, and passes it to the import's visitor. */
int import_emit(struct import *import, const struct record *record);
int import_fail_for_memory(struct import *import);

/* Counts a figure that was left out of a job which is kept. */
void import_drop_figure(struct import *import, size_t line, const char *cause);

/* Gives a reader the line `first`, unless that is NULL, and then each line that is left. */
int import_each_line(struct import *import, char *first, int (*read_line)(void *reader, char *line),
                     void *reader);

/* The formats with a job on each line and no header. */
bool pbs_is_record(const char *line);
int pbs_read_line(void *import, char *line);

bool grid_engine_is_record(const char *line);
int grid_engine_read_line(void *import, char *line);

bool lsf_is_record(const char *line);
int lsf_read_line(void *import, char *line);

bool swf_is_record(const char *line);
void swf_read_header(struct import *import, const char *line);
int swf_read_line(void *import, char *line);

/* row.c */

#define ROW_MAX_COLUMNS 72

/* A column that a format knows. A list of them ends with {0}. */
struct column {
    const char *name;
    const char *attribute; /* the key of the attribute that it gives as it stands, if any */
    /* Where a table does not quote, free text may hold the separator. Then `fits` tells whether a
     * cell could belong to this column. */
    bool is_free_text;
    bool (*fits)(const char *cell);
};

struct row {
    struct import *import;
    const struct column *columns;
    const char *cells[ROW_MAX_COLUMNS]; /* in the order of `columns`; NULL where the file has none */
    const char *bad_column, *expected;  /* the first that could not be read */
    struct hr_attribute extra[HR_ATTRIBUTE_COUNT];
};

/* A format whose columns have names, in a header or beside each value. */
struct row_format {
    const char *title;
    const struct column *columns;
    /* Up to three things that a row must have. Each is met by its first column, its second, or its last two
     * together. */
    struct required_column {
        const char *first, *second, *pair[2];
        const char *alternatives; /* in words */
    } required[3];
    const char *how_to_export;
    int (*read_row)(struct row *row);
    void (*lose_row)(struct import *import,
                     const char *line);   /* optional: told of a line that makes no row */
    int (*finish)(struct import *import); /* optional */
};

extern const struct row_format sacct_format, nextflow_format, snakemake_format, condor_format, qacct_format;

/* The column of that name in any letter case and with any spaces or underscores, or -1. */
int column_find(const struct column *columns, const char *name);

/* Lists the required columns that the row has no cell for, and returns how many there are. */
size_t row_missing(const struct row *row, const struct row_format *format, char *list, size_t size);

void row_set(struct row *row, const char *column, const char *cell);
const char *row_cell(const struct row *row, const char *column);

/* The same, but NULL also for "-", "Unknown" and the like. */
const char *row_text(const struct row *row, const char *column);

/* The first of two columns if it has a value, and else the second. */
const char *row_either(const struct row *row, const char *first, const char *second);

/* These give 0 for a blank or missing cell, and for an unreadable one, which they note in the row. */
double row_number(struct row *row, const char *column);
double row_size(struct row *row, const char *column, double bare_bytes);
double row_duration(struct row *row, const char *column, double bare_sec);
struct moment row_moment(struct row *row, const char *column);
double row_count(struct row *row, const char *column); /* "2K" is 2048 */
void row_reject(struct row *row, const char *column, const char *expected);

/* A job with the attributes that the columns give. It borrows from the row. */
struct hr_job row_job(struct row *row);

/* Counts the row as skipped for its first unreadable cell. */
int row_skip_unreadable(const struct row *row);

/* logged_job.c */

/* Counts are the whole job's, and 0 where the log does not say. Memory in `record` is the fullest node's. */
struct logged_job {
    struct record record;  /* with its scheduler_job, and no id */
    const char *scheduler; /* starts the id */
    const char *job_id;    /* as the job itself knows it, if that is not scheduler_job */
    const char *comment;   /* may name a workflow's rule */
    bool has_day; /* job numbers come round again, so the id ends with `day`, or else with the start */
    char day[24];
    double nodes, tasks, gpus, earlier_tries;
    bool may_run_again;
    bool has_gpu_use;
    double gpu_bytes, busy_gpus; /* on the fullest device, and the mean number of devices at work */
    size_t line;                 /* where its record began, if that is not the current line */
};

int logged_job_emit(struct import *import, struct logged_job *job);

bool cpu_time_is_possible(const struct hr_run *run, double cpu_sec);

/* Sets a count, unless it is 0. */
void job_set_count(struct hr_job *job, const char *key, double count);

/* Where a row has no start, it goes by the end, else by the submit time, else by when the file was written.
 */
void run_set_start(struct hr_run *run, double start_sec, double end_sec, const struct import *import);

/* `code` is as a shell gives it: 128 + the signal for a job that a signal ended. */
void record_set_exit(struct record *record, double code, bool by_signal);

/* For a job that was killed for no stated cause: a timeout or an OOM if it had reached that limit. */
enum hr_status status_at_limits(const struct hr_run *run, enum hr_status otherwise);

/* The hosts of a job, which logs list with each host's CPUs together. */
struct host_tally {
    const char *last;
    size_t last_length;
    double hosts, cpus, last_cpus, most_cpus;
};

void host_tally_add(struct host_tally *tally, const char *host, size_t length, double cpus);

/* A job's total, as the share that falls to one node. */
uint64_t node_share(double bytes, double share);

/* table.c */

/* Returns 1 if `header` is no known header, else the result of reading the rest of the file. */
int table_read(struct import *import, char *header);

/* keyed.c */

/* Both return 1 if the line starts no known format, else the result of reading the file from there. */
int keyed_read_objects(struct import *import, char *line);
int keyed_read_blocks(struct import *import, char *line);

/* sacct_json.c */

/* Returns 1 if the line is not near the start of such a document, else the result of reading from there. */
int sacct_json_read(struct import *import, char *line);

/* sacct_resources.c */

double sacct_count_cpus(struct row *row);

/* From a job's own row: its CPUs, nodes, tasks, GPUs and memory request. */
void sacct_read_allocation(struct row *row, struct logged_job *job);

/* From a job's row or a step's: raises the job's peaks, and returns the seconds that GPUs were at work. */
double sacct_read_use(struct row *row, struct logged_job *job);
