/* What a job's runs show of its need: the request that would do, a recent jump, and what its peak follows. */
#include "report/summary.h"

#include "os/array.h"
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define RECENT_RUNS 256
#define REQUEST_MARGIN 1.2

/* A job that is measured at less may still need this much to start its shell and its programs. */
#define LEAST_REQUEST_BYTES (64 * MIB)

/* A job's need has jumped if, among its latest runs, all since some date are a fifth above all of several
 * before, and their median is up by half. A single run must double the highest before it. */
#define JUMP_RUNS 24
#define JUMP_LEAST_EARLIER_RUNS 5
#define JUMP_LEAST_BYTES (16 * MIB)
#define JUMP_RATIO 1.5
#define JUMP_RATIO_OF_ONE_RUN 2.0

/* A driver needs this many runs, this much spread in logarithms, and to explain this share of the variance.
 */
#define LEAST_DRIVEN_RUNS 5
#define LEAST_SPREAD 0.02
#define LEAST_EXPLAINED 0.35
#define RUNTIME_DISCOUNT 0.7

static int by_start(const void *left, const void *right) {
    return ORDER(((const struct recent_run *)left)->start_sec, ((const struct recent_run *)right)->start_sec);
}

struct parameter_search {
    struct group *job;
    struct recent_run *run;
};

static void add_parameter(const struct hr_attribute *parameter, void *context) {
    const struct parameter_search *search = context;
    struct group *job = search->job;
    if (parameter->text || (!job->parameters && !(job->parameters = calloc(DRIVER_COUNT - DRIVER_PARAMETER,
                                                                           sizeof *job->parameters))))
        return;
    for (size_t i = 0; i < DRIVER_COUNT - DRIVER_PARAMETER; i++) {
        if (!*job->parameters[i])
            TEXT_ADD(job->parameters[i], "%s", parameter->key);
        if (strcmp(job->parameters[i], parameter->key) == 0) {
            search->run->drivers[DRIVER_PARAMETER + i] = (float)fmin(parameter->number, 0x1p60);
            return;
        }
    }
}

/* Runs come in any order. When the list is full its oldest quarter is dropped, as are any older runs after
 * that. */
static int add_recent(struct group *job, const struct record *record, bool with_parameters) {
    const struct hr_run *run = &record->run;
    const char *number = run->job.name ? strpbrk(run->job.name, "0123456789") : NULL;
    if (job->recent_count == RECENT_RUNS) {
        size_t dropped = RECENT_RUNS / 4;
        qsort(job->recent, job->recent_count, sizeof *job->recent, by_start);
        memmove(job->recent, job->recent + dropped, (job->recent_count -= dropped) * sizeof *job->recent);
        job->recent_since_sec = job->recent->start_sec;
    }
    if (run->job.start_sec < job->recent_since_sec)
        return 0;
    if (!ARRAY_GROW(job->recent, job->recent_count))
        return -ENOMEM;
    struct recent_run *recent = &job->recent[job->recent_count++];
    *recent = (struct recent_run){run->job.start_sec,
                                  (float)run->peak_bytes,
                                  (float)outcome_requested_bytes(record),
                                  {(float)run->job.input_bytes, (float)run->job.cpus,
                                   number ? (float)strtoul(number, NULL, 10) : 0, (float)run->runtime_sec}};
    return with_parameters
               ? hr_job_parameters(&run->job, add_parameter, &(struct parameter_search){job, recent})
               : 0;
}

int group_note_run(struct group *job, const struct record *record, bool with_parameters) {
    const struct hr_run *run = &record->run;
    bool is_last = run->job.start_sec >= job->last_sec;
    const struct hr_request asked = outcome_asked(record);
    if (asked.memory_bytes > 0 && (is_last || job->last_request.memory_bytes == 0))
        job->last_request.memory_bytes = asked.memory_bytes;
    if (is_last) {
        job->last_sec = run->job.start_sec;
        job->last_request.time_sec = asked.time_sec;
        job->last_request.cpus = outcome_requested_cpus(record);
    }
    job->longest_sec = fmax(job->longest_sec, run->runtime_sec);
    job->most_cores = fmax(job->most_cores, hr_run_use(run, HR_CPU));
    if (run->curve_count > 2 && run->job.start_sec >= job->drawable_sec) {
        free(job->drawable_id);
        job->drawable_sec = run->job.start_sec;
        if (!(job->drawable_id = strdup(run->job.id)))
            return -ENOMEM;
    }
    if (run->peak_bytes == 0 || (!run_is_measured_whole(run) && run->status != HR_OOM) ||
        outcome_is_eviction(record))
        return 0;
    return add_recent(job, record, with_parameters);
}

static double median_of(const struct recent_run *runs, size_t count, bool of_input) {
    double sorted[JUMP_RUNS];
    for (size_t i = 0; i < count; i++)
        sorted[i] = of_input ? runs[i].drivers[DRIVER_INPUT] : runs[i].peak_bytes;
    qsort(sorted, count, sizeof *sorted, compare_doubles);
    return (sorted[(count - 1) / 2] + sorted[count / 2]) / 2;
}

/* Every later run must be above every earlier one, so a job that merely varies does not count. */
static bool steps_up_at(const struct recent_run *runs, size_t count, size_t split) {
    double ratio = count - split == 1 ? JUMP_RATIO_OF_ONE_RUN : REQUEST_MARGIN;
    for (size_t later = split; later < count; later++)
        for (size_t earlier = 0; earlier < split; earlier++)
            if (runs[later].peak_bytes < ratio * runs[earlier].peak_bytes)
                return false;
    return true;
}

static struct jump find_jump(const struct recent_run *runs, size_t count) {
    for (size_t split = JUMP_LEAST_EARLIER_RUNS; split < count; split++) {
        if (!steps_up_at(runs, count, split))
            continue;
        size_t later = count - split;
        double before = median_of(runs, split, false), after = median_of(runs + split, later, false);
        if (after < JUMP_RATIO * before || after - before < JUMP_LEAST_BYTES)
            continue;
        double input_before = median_of(runs, split, true),
               input_after = median_of(runs + split, later, true);
        return (struct jump){later, runs[split].start_sec, before, after,
                             input_before > 0 && input_after > 0 ? input_after / input_before : NAN};
    }
    return (struct jump){0};
}

void group_finish(struct group *job) {
    size_t count = MIN(job->recent_count, JUMP_RUNS);
    if (count == 0)
        return;
    qsort(job->recent, job->recent_count, sizeof *job->recent, by_start);
    job->jump = find_jump(job->recent + job->recent_count - count, count);
}

static double covering_bytes(const struct group *job) {
    return fmax(size_round_up(REQUEST_MARGIN * job->usage.wanted_bytes), LEAST_REQUEST_BYTES);
}

double group_enough_bytes(const struct group *job) {
    /* After an OOM the true peak is not known. */
    bool wasteful =
        job->usage.totals[HR_OOM] == 0 && usage_unused_byte_sec(&job->usage) > 0 &&
        (double)job->last_request.memory_bytes > fmax(2 * job->usage.wanted_bytes, LEAST_REQUEST_BYTES);
    return wasteful ? covering_bytes(job) : 0;
}

struct hr_request group_request(const struct group *job) {
    const double *totals = job->usage.totals;
    bool knows_peak = totals[HR_COMPLETED] > 0 && totals[HR_OOM] == 0 && job->usage.peak_bytes > 0;
    double time_sec =
        totals[HR_COMPLETED] > 0 && totals[HR_TIMEOUT] == 0 ? REQUEST_MARGIN * job->longest_sec : 0;
    double step_sec = time_sec > 2 * HOUR_SEC ? HOUR_SEC : time_sec > 600 ? 600 : 60;
    double bytes = knows_peak ? covering_bytes(job) : 0;
    /* The margin is no reason to raise a request that has always been enough. */
    if ((double)job->last_request.memory_bytes >= job->usage.wanted_bytes)
        bytes = fmin(bytes, (double)job->last_request.memory_bytes);
    time_sec = ceil(time_sec / step_sec) * step_sec;
    if (job->last_request.time_sec >= job->longest_sec)
        time_sec = fmin(time_sec, job->last_request.time_sec);
    return (struct hr_request){(uint64_t)fmin(bytes, 0x1p60), time_sec,
                               totals[HR_COMPLETED] > 0 ? fmin(ceil(job->most_cores), job->last_request.cpus)
                                                        : 0};
}

/* The share of the variance of the peaks that a power of the driver explains, less what chance would. */
static double explained_share(const struct group *job, enum driver driver) {
    double count = 0, x = 0, y = 0, xx = 0, xy = 0, yy = 0;
    for (const struct recent_run *run = job->recent; run < job->recent + job->recent_count; run++) {
        if (!(run->drivers[driver] > 0))
            continue;
        double across = logf(run->drivers[driver]), up = logf(run->peak_bytes);
        count++, x += across, y += up, xx += across * across, xy += across * up, yy += up * up;
    }
    double spread_x = count * xx - x * x, spread_y = count * yy - y * y, together = count * xy - x * y;
    bool varies = fmin(spread_x, spread_y) > LEAST_SPREAD * LEAST_SPREAD * count * count;
    return count >= LEAST_DRIVEN_RUNS && 2 * count >= (double)job->recent_count && varies
               ? together * together / spread_x / spread_y - 2 / count
               : 0;
}

/* The run time is known only afterwards, so it counts for less. */
enum driver group_driver(const struct group *job) {
    enum driver best = DRIVER_COUNT;
    double most = LEAST_EXPLAINED;
    for (enum driver driver = 0; driver < DRIVER_COUNT; driver++) {
        double share = explained_share(job, driver) * (driver == DRIVER_RUNTIME ? RUNTIME_DISCOUNT : 1);
        best = share > most ? driver : best;
        most = fmax(most, share);
    }
    return best;
}
