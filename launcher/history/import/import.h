/* Reads what sites already have: the accounting logs of batch systems, the traces and benchmarks of workflow
 * tools, and headroom's own traces. The format is told from the content. */
#pragma once

#include "history/record.h"
#include "scheduler/lsf.h"
#include "text/lines.h"

#define IMPORT_MAX_CAUSES 32
#define IMPORT_SPLIT_JOBS 1024

#define IMPORT_NOT_ENDED "the job has not ended"
#define IMPORT_NEVER_STARTED "the job never started"

struct import_skip {
    char cause[96];
    bool is_figure; /* only a figure was left out, and the job was kept */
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
    const char *name, *user, *node, *cluster; /* in place of what the file says */
    const char *own_user;                     /* for formats that name none */
    double written_sec;                       /* when the file was written, for formats without dates */

    const char *format;
    struct {
        double origin_sec, node_count, cpu_count;
    } swf;               /* from an SWF log's header */
    struct lsf_site lsf; /* read once `has_lsf` */
    bool has_lsf;
    double split_jobs[IMPORT_SPLIT_JOBS]; /* Grid Engine jobs whose tasks had records of their own */
    struct slurm_job *slurm_job;          /* see sacct.c */
    struct recent_job *recent_jobs;       /* see logged_job.c */
    struct import_skip skips[IMPORT_MAX_CAUSES];
    size_t cause_count;
};

/* Visits each job. A row that cannot be used is counted by its cause; an error ends the file. */
int import_read(struct import *import);

/* The same for text in memory, with `lines` left unset. */
int import_read_text(struct import *import, const char *text);

/* Counts the current row as skipped. It returns 0, as a row's reader then should. */
int import_skip(struct import *import, const char *example, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
