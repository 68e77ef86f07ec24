/* Reads what sites already have: sacct output, Nextflow traces, Snakemake benchmarks, PBS accounting logs,
 * the Standard Workload Format, and headroom's own traces. The format is told from the content. */
#pragma once

#include "history/record.h"
#include "text/lines.h"

#define IMPORT_MAX_CAUSES 32

struct import_skip {
    char cause[96];
    size_t count;
    size_t first_line;
    char example[48]; /* the value at fault on that line, if there is one */
};

/* One file's import. The caller fills in the first group. */
struct import {
    struct lines *lines;
    record_visitor *visit;
    void *context;
    struct error *error;
    const char *name, *user, *node; /* in place of what the file says */
    const char *own_user;           /* for formats that name none */
    double written_sec;             /* when the file was written, for formats without dates */

    const char *format;
    double origin_sec; /* from which an SWF log counts its times */
    struct import_skip skips[IMPORT_MAX_CAUSES];
    size_t cause_count;
};

/* Visits each job. A row that cannot be used is counted by its cause; an error ends the file. */
int import_read(struct import *import);

/* The rest is for the formats. Both return what a row's reader should. */
int import_skip(struct import *import, const char *example, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
int import_emit(struct import *import, const struct record *record);

bool pbs_is_record(const char *line);
int pbs_read_line(struct import *import, char *line);

bool swf_is_record(const char *line);
void swf_read_header(struct import *import, const char *line);
int swf_read_line(struct import *import, char *line);
