/* Plain data about jobs: what is known before one starts, what is sampled while it runs, and how it ended.
 *
 * Quantities are bytes, seconds and cores. Unless a field says otherwise, 0 or NULL means "not known".
 * These structures own nothing: whoever fills one keeps its strings and arrays alive. */
#ifndef HEADROOM_RUN_H
#define HEADROOM_RUN_H

#include <headroom/resources.h>
#include <stddef.h>

HR_BEGIN_DECLS

enum hr_status { HR_COMPLETED, HR_FAILED, HR_OOM, HR_TIMEOUT, HR_CANCELLED, HR_RUNNING, HR_LOST };

struct hr_attribute;

/* What is known of a job before it starts. attributes.h reads and sets all of it by key. */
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
    struct hr_attribute *extra; /* the attributes that have no field above */
    uint32_t extra_count, extra_capacity;
    const char *command; /* shell-quoted, with secrets left out. The job's parameters are read from it. */
};

/* Memory and CPU use at one moment. Every other resource has a series. */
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

/* The highest use since the point before, in the resource's unit. */
struct hr_point {
    double t_sec, value;
};

/* The use of one resource over a run. Where only the peak is known, it has one point. */
struct hr_series {
    enum hr_resource resource;
    uint32_t device; /* tells apart several of one resource, such as GPUs; else 0 */
    const struct hr_point *points;
    size_t count;
};

/* One node's share of a run. */
struct hr_part {
    const char *host;
    enum hr_status status;
    double use[HR_RESOURCE_COUNT]; /* as hr_run_use gives it */
};

#define HR_COUNTER_MARKS 3

/* The printed counter that spanned the most of a run, as hashes and numbers. All zero for none. */
struct hr_counter {
    uint32_t key;
    uint32_t total_key; /* of the argument or printed setting at whose value it ended; 0 for none */
    float last, total;
    float start_sec;
    float end_sec[HR_COUNTER_MARKS]; /* by its pace at an eighth, a half and the whole of its way */
};

/* The most that a run from a tracker or a merge holds. */
#define HR_MAX_SAMPLES 96
#define HR_MAX_SERIES 32
#define HR_MAX_POINTS 32
#define HR_MAX_PARTS 32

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
    const struct hr_series *series;
    size_t series_count;
    const char *host; /* where it was measured; for a merged run, the fullest node */
    /* Only for a merged run. Of many parts it keeps an even spread, from the fullest to the emptiest. */
    const struct hr_part *parts;
    size_t part_count;
    uint32_t node_count;
    uint32_t missing_count; /* nodes with no part; with any, the run is only a lower bound */
    struct hr_counter counter;
    /* Page cache, which is no part of the peak. */
    uint64_t cache_peak_bytes; /* the most that was charged to the job */
    float reused_bytes;        /* what it read more than once, whoever was charged for it */
    bool reuse_is_measured;    /* otherwise `reused_bytes` is the most that it can have been */
    bool is_stalled;           /* it was slowed for want of cache, so the run says only "at least" */
};

double hr_series_peak(const struct hr_series *series);

/* The run time, the mean number of cores, or the peak of any other resource on its fullest device. */
double hr_run_use(const struct hr_run *run, enum hr_resource resource);

/* Makes one run of `count` runs, each measured on one of the job's `node_count` nodes. Resources combine as
 * the table says, and running out of memory on any node is the job's status. The result is one block for
 * free(), and borrows its strings and outlooks from the inputs. NULL if memory runs out or `count` is 0. */
struct hr_run *hr_run_merge(const struct hr_run *nodes, size_t count, size_t node_count);

#define HR_MAX_THINNED 256

/* Copies a curve, shortened if need be to `most` samples, and never more than HR_MAX_THINNED. It keeps its
 * peak, its steps, its CPU time and its end, and is densest at the start. Returns how many were written. */
size_t hr_curve_thin(const struct hr_sample *curve, size_t count, struct hr_sample *thinned, size_t most);

/* The same for a series that is shortened in place, to at least 2 points. */
size_t hr_points_thin(struct hr_point *points, size_t count, size_t most);

/* Points a job's strings and its `extra` array at copies in `storage`, unless that is NULL. Returns the size
 * that they take. */
size_t hr_job_copy_strings(struct hr_job *job, char *storage);

/* The word for a status in the trace format, and the way back; false for an unknown word. */
const char *hr_status_name(enum hr_status status);
bool hr_status_parse(const char *word, enum hr_status *status);

HR_END_DECLS

#endif
