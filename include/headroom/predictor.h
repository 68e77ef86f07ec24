/* Forecasts and decisions. A predictor holds runs; a tracker follows one job among them.
 *
 * The library does no I/O and reads no clock, environment or global, so the same calls give the same answers.
 * Functions that can fail return 0 or a negative errno, or NULL when memory runs out. */
#ifndef HEADROOM_PREDICTOR_H
#define HEADROOM_PREDICTOR_H

#include <headroom/run.h>

HR_BEGIN_DECLS

struct hr_predictor;
struct hr_tracker;

/* A request may be raised up to its ceiling. 0 means none. */
struct hr_limits {
    uint64_t request_bytes, ceiling_bytes;
    double request_sec, ceiling_sec;
    double request_cpus, ceiling_cpus;
    double further_requests[HR_MAX_FURTHER], further_ceilings[HR_MAX_FURTHER];
};

/* All zero when there is nothing to go on. */
struct hr_range {
    double p10, p50, p90;
};

/* The chance of passing a limit and, should it be passed, the run time at which that is expected. */
struct hr_risk {
    double chance;
    double at_sec;
};

/* Ways in which a job lies outside the similar runs, so that its forecast is an extrapolation. */
enum hr_beyond {
    HR_BEYOND_INPUT = 1,
    HR_BEYOND_CPUS = 2,
    HR_BEYOND_NODE = 4,
    HR_BEYOND_PARAMETER = 8,
    HR_BEYOND_NODE_COUNT = 16
};

/* The user of a run that comes from someone else without their name. */
#define HR_OTHER_USER "(another user)"

struct hr_forecast {
    size_t similar_runs; /* earlier or running jobs of the same kind behind the forecast */
    struct hr_range peak_bytes;
    struct hr_range runtime_sec; /* the whole run, not the rest of it */
    struct hr_range cpu_cores;
    struct hr_risk memory_risk, time_risk; /* against the ceilings */
    unsigned beyond;                       /* a set of enum hr_beyond */
    size_t completed_runs;                 /* of the similar runs; the rest are only lower bounds */
    bool knows_parallel_share;             /* their CPU time shows what other CPU counts would do */
    struct hr_range further_peaks[HR_MAX_FURTHER];
    struct hr_risk further_risks[HR_MAX_FURTHER];
    double progress_count, progress_total; /* where the job says that it is (output.h); 0 if it does not */
    size_t shared_runs;                    /* of the similar runs, those whose user is HR_OTHER_USER */
    double cache_room_bytes; /* what a request adds to the peak for the page cache that the job reuses */
};

/* What the job is entitled to now. Memory is never 0; time and CPUs are 0 where none was requested. */
struct hr_grant {
    uint64_t memory_bytes;
    double time_sec;
    double cpus;
    double further[HR_MAX_FURTHER];
};

enum hr_action { HR_RAISE, HR_LOWER, HR_WARN, HR_WITHDRAW };

enum hr_cause {
    HR_CAUSE_NEED,       /* the job's own use came near the grant */
    HR_CAUSE_NEIGHBOURS, /* similar runs went on to need it */
    HR_CAUSE_TREND,      /* the job's own growth leads there */
    HR_CAUSE_UNUSED,
    HR_CAUSE_THROTTLED,
    HR_CAUSE_PROGRESS, /* the pace of a counter that the job prints leads there */
};

/* One change of a grant, or one warning. Figures are in the resource's unit. A warning of HR_GPU is of idle
 * devices: `from` were requested, and only `to` have worked in the last `at_sec`. */
struct hr_change {
    enum hr_action action;
    enum hr_resource resource;
    enum hr_cause cause;
    double from, to; /* for a warning, `from` is the ceiling and `to` a request that would be enough */
    double expected; /* the use that led to the change */
    double at_sec;   /* the run time at which that use, or the ceiling, is expected; 0 when not known */
    double chance;
};

/* A change of grant and a warning for each resource. */
#define HR_MAX_CHANGES (2 * HR_RESOURCE_COUNT)

struct hr_decision {
    struct hr_grant grant;
    struct hr_change changes[HR_MAX_CHANGES];
    size_t change_count;
};

/* What the kernel reports beside a sample. */
struct hr_pressure {
    bool held;              /* the job met its memory grant since the sample before */
    double throttled_share; /* of the CPU periods since the sample before, 0 to 1 */
};

/* A run behind a forecast. The id lasts until the predictor next learns. */
struct hr_neighbour {
    const char *id;
    double weight; /* the weights sum to 1 */
};

/* Something that the runs of a job's kind show to matter for one resource. */
struct hr_effect {
    enum hr_resource resource;
    char name[64]; /* of a parameter, or "input size", "CPUs" or "node type" */
    bool is_category;
    double exponent; /* near the job, use goes as a number to this power */
    double factor;   /* the most that another value seen would change the use by */
};

/* What to ask for next time. */
struct hr_request {
    uint64_t memory_bytes;
    double time_sec;
    double cpus;
    double further[HR_MAX_FURTHER];
};

/* These read and set the structures above by resource, in its unit. */
double hr_limits_request(const struct hr_limits *limits, enum hr_resource resource);
double hr_limits_ceiling(const struct hr_limits *limits, enum hr_resource resource);
void hr_limits_set_request(struct hr_limits *limits, enum hr_resource resource, double amount);
void hr_limits_set_ceiling(struct hr_limits *limits, enum hr_resource resource, double amount);
double hr_grant_get(const struct hr_grant *grant, enum hr_resource resource);
void hr_grant_set(struct hr_grant *grant, enum hr_resource resource, double amount);
double hr_request_get(const struct hr_request *request, enum hr_resource resource);
void hr_request_set(struct hr_request *request, enum hr_resource resource, double amount);

/* The range is of what hr_run_use will give. CPUs have no risk. */
struct hr_range hr_forecast_range(const struct hr_forecast *forecast, enum hr_resource resource);
struct hr_risk hr_forecast_risk(const struct hr_forecast *forecast, enum hr_resource resource);
void hr_forecast_set(struct hr_forecast *forecast, enum hr_resource resource, struct hr_range range,
                     struct hr_risk risk);

/* A predictor holds 512 runs unless told otherwise. Past that it forgets those that it learnt first. */
struct hr_predictor *hr_predictor_create(void);
void hr_predictor_set_capacity(struct hr_predictor *predictor, size_t runs);
void hr_predictor_destroy(struct hr_predictor *predictor);

/* Copies an ended or still-running run, replacing any with the same id. Open trackers take it into account.
 */
int hr_predictor_learn(struct hr_predictor *predictor, const struct hr_run *run);

/* Starts following a job. The predictor must outlive the tracker. */
struct hr_tracker *hr_tracker_create(struct hr_predictor *predictor, const struct hr_job *job,
                                     const struct hr_limits *limits);
void hr_tracker_destroy(struct hr_tracker *tracker);

/* For a ceiling that moves while the job runs, such as an extended deadline. */
void hr_tracker_set_limits(struct hr_tracker *tracker, const struct hr_limits *limits);

/* For files that prove to be no inputs: takes the job's input size, and its values for the tracker's numeric
 * parameters. Those that it lacks are dropped. */
void hr_tracker_set_inputs(struct hr_tracker *tracker, const struct hr_job *job);

/* Samples come in order of time, at any spacing. Memory stays bounded however many there are. */
void hr_tracker_observe(struct hr_tracker *tracker, const struct hr_sample *sample);

/* Adds a point to the series of a resource and device, at the time of the latest sample. A further resource
 * is forecast and warned of for its fullest device. Returns 0, -EINVAL, -ENOMEM, or -ENOSPC past
 * HR_MAX_SERIES. */
int hr_tracker_observe_use(struct hr_tracker *tracker, enum hr_resource resource, uint32_t device,
                           double value);

/* Both work before the first sample too. The grant starts at the request, where there is one. */
void hr_tracker_forecast(struct hr_tracker *tracker, struct hr_forecast *forecast);
void hr_tracker_decide(struct hr_tracker *tracker, const struct hr_forecast *forecast,
                       const struct hr_pressure *pressure, struct hr_decision *decision);

/* The use that the job stays within with this chance, between 0 and 1. The ranges and risks of a forecast
 * come from the same distribution. 0 when there is nothing to go on, and for CPUs. */
double hr_tracker_quantile(struct hr_tracker *tracker, enum hr_resource resource, double chance);

/* The runs behind the latest forecast, nearest first. Returns how many were written. */
size_t hr_tracker_neighbours(const struct hr_tracker *tracker, struct hr_neighbour *neighbours, size_t most);

/* What mattered in the latest forecast. Returns how many were written. */
size_t hr_tracker_effects(const struct hr_tracker *tracker, struct hr_effect *effects, size_t most);

/* The job so far, as a running run with its bounded curve, series and outlooks. Valid until the tracker next
 * changes.
 */
void hr_tracker_run(struct hr_tracker *tracker, struct hr_run *run);

/* The request that a forecast calls for. Figures that it says nothing of are 0. */
struct hr_request hr_forecast_advise(const struct hr_forecast *forecast);

HR_END_DECLS

#endif
