/* Plain data about jobs: what is known before one starts, what is sampled while it runs, and how it ended.
 *
 * Quantities are bytes, seconds and cores. Unless a field says otherwise, 0 or NULL means "not known".
 * These structures own nothing: whoever fills one keeps its strings and arrays alive. */
#ifndef HEADROOM_RUN_H
#define HEADROOM_RUN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum hr_status { HR_COMPLETED, HR_FAILED, HR_OOM, HR_TIMEOUT, HR_CANCELLED, HR_RUNNING, HR_LOST };

/* What is known of a job before it starts. */
struct hr_job {
    const char *id;
    const char *user;
    const char *name;      /* the program and its subcommand or script, or the name the user gave */
    const char *arguments; /* the arguments, with paths and numbers abstracted */
    const char *folder;
    const char *label; /* the scheduler's name for the enclosing job */
    const char *node;  /* the node's type, not its host name */
    const char *queue;
    bool has_submit;
    double submit_sec; /* since the epoch, like start_sec */
    double start_sec;
    double cpus;
    uint64_t input_bytes;
    uint64_t requested_bytes;
    double requested_sec;
};

struct hr_sample {
    double t_sec;        /* since the start, less any time spent stopped or held */
    uint64_t need_bytes; /* the highest need since the sample before */
    double cpu_cores;    /* the mean since the sample before; NAN when not known */
    uint64_t read_bytes; /* read so far, from files and pipes */
};

/* What was forecast and granted at one moment of a run. A run keeps a few, to calibrate and to draw. */
struct hr_outlook {
    double t_sec;
    uint64_t grant_bytes;
    double peak_p50_bytes, peak_p90_bytes;
    double runtime_p50_sec, runtime_p90_sec;
};

/* A job and what became of it. Only a completed run says how much the job needs; the others say "at least".
 */
struct hr_run {
    struct hr_job job;
    enum hr_status status;
    double runtime_sec; /* less any time spent stopped or held */
    uint64_t peak_bytes;
    double cpu_sec;
    const struct hr_sample *curve;
    size_t curve_count;
    const struct hr_outlook *outlooks;
    size_t outlook_count;
};

/* Points a job's strings at copies in `storage`, unless that is NULL. Returns the size that they take. */
size_t hr_job_copy_strings(struct hr_job *job, char *storage);

/* The word for a status in the trace format, and the way back; false for an unknown word. */
const char *hr_status_name(enum hr_status status);
bool hr_status_parse(const char *word, enum hr_status *status);

#endif
