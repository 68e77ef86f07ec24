/* What a replay prints: each job's forecasts or requests, or the totals for a site admin. */
#include "replay/replay.h"

#include "report/outcome.h"
#include "text/units.h"
#include <errno.h>
#include <jansson.h>
#include <math.h>

/* Writes the figure at `offset` of every step. There are millions of numbers and most repeat the one before,
 * so a tree of JSON values would take longer to build and print than the replay takes to run. */
static void write_forecasts(FILE *stream, const struct replayed *job, size_t offset, const char *format) {
    char text[64] = "null";
    double shown = 0;
    for (size_t i = 0; i <= job->run->curve_count; i++) {
        /* A job that a policy ended keeps its last grant and has no more forecasts. */
        double next = i <= job->sampled ? *(const double *)((const char *)&job->steps[i] + offset)
                      : offset == offsetof(struct replay_step, grant_bytes) ? shown
                                                                            : 0;
        if (next != shown)
            snprintf(text, sizeof text, next <= 0 ? "null" : format, next);
        shown = next;
        putc_unlocked(i ? ',' : '[', stream);
        fputs_unlocked(text, stream);
    }
    putc_unlocked(']', stream);
}

static void write_resource(FILE *stream, const struct replayed *job, enum hr_resource resource) {
    const struct hr_resource_row *row = hr_resource_describe(resource);
    const char *format = row->unit == HR_UNIT_BYTES ? "%.0f" : "%.7g";
    double warning_sec = job->warning_sec[resource];
    fprintf(stream, ",\"%s_p50\":", quantity_of(resource).key);
    write_forecasts(stream, job, offsetof(struct replay_step, p50[resource]), format);
    fprintf(stream, ",\"%s_p90\":", quantity_of(resource).key);
    write_forecasts(stream, job, offsetof(struct replay_step, p90[resource]), format);
    fprintf(stream, warning_sec < 0 ? ",\"%s_warning_at\":null" : ",\"%s_warning_at\":%.15g", row->name,
            warning_sec);
}

static int begin_job(FILE *stream, const struct replayed *job) {
    json_auto_t *id = json_string(job->run->job.id);
    if (!id)
        return -ENOMEM;
    fputs("{\"id\":", stream);
    json_dumpf(id, stream, JSON_ENCODE_ANY);
    return 0;
}

int replay_write_requests(FILE *stream, const struct replayed *job) {
    static const char *const keys[HR_SIZED_RESOURCES] = {[HR_MEMORY] = "memory", [HR_TIME] = "walltime"};
    if (begin_job(stream, job) < 0)
        return -ENOMEM;
    for (enum hr_resource resource = 0; resource < HR_SIZED_RESOURCES; resource++) {
        fprintf(stream, ",\"%s\":[", keys[resource]);
        for (size_t i = 0; i < job->tries[resource].count; i++)
            fprintf(stream, i ? ",%.0f" : "%.0f", job->tries[resource].amounts[i]);
        putc(']', stream);
    }
    for (enum hr_resource resource = 0; resource < HR_SIZED_RESOURCES; resource++) {
        fprintf(stream, "%s\"%s\":", resource ? "," : ",\"booking\":{", keys[resource]);
        fprintf(stream, job->bookings[resource] > 0 ? "%.0f" : "null", job->bookings[resource]);
    }
    fputs("}}\n", stream);
    return ferror(stream) ? -errno : 0;
}

int replay_write_forecasts(FILE *stream, const struct replayed *job) {
    if (begin_job(stream, job) < 0)
        return -ENOMEM;
    fputs(",\"grant\":", stream);
    write_forecasts(stream, job, offsetof(struct replay_step, grant_bytes), "%.0f");
    for (enum hr_resource resource = 0; resource < HR_RESOURCE_COUNT; resource++)
        if (resource < HR_CPU || (resource >= HR_FIRST_FURTHER && hr_run_use(job->run, resource) > 0))
            write_resource(stream, job, resource);
    fputs("}\n", stream);
    return ferror(stream) ? -errno : 0;
}

/* What a job would otherwise have to itself is its request, or else its ceiling. */
static void add_memory(struct replay_totals *totals, const struct replayed *job) {
    const struct hr_sample *curve = job->run->curve;
    const struct hr_limits *limits = &job->effective.limits;
    double reserved_bytes = limits->request_bytes ? limits->request_bytes : limits->ceiling_bytes;
    for (size_t i = 0; i < job->sampled; i++) {
        double seconds = fmax(curve[i].t_sec - (i ? curve[i - 1].t_sec : 0), 0);
        double grant_bytes = job->effective.adapts ? job->steps[i].grant_bytes : reserved_bytes;
        double granted = fmax(grant_bytes, curve[i].need_bytes) * seconds;
        totals->holds += job->effective.adapts && curve[i].need_bytes > grant_bytes;
        totals->used += curve[i].need_bytes * seconds;
        totals->granted += granted;
        totals->reserved += reserved_bytes * seconds;
        totals->granted_of_reserved += reserved_bytes ? granted : 0;
    }
}

static void add_warning(struct warning_totals *totals, const struct replayed *job,
                        enum hr_resource resource) {
    const struct hr_run *run = job->run;
    double warned_sec = job->warning_sec[resource], passed_sec = replay_passed_sec(job, resource);
    if (resource == HR_CPU || hr_limits_ceiling(&job->effective.limits, resource) <= 0 ||
        (job->ending != ENDED_AS_RECORDED && job->ended_for != resource))
        return;
    if (passed_sec < 0 && resource < HR_CPU && run->status == ceiling_status(resource))
        passed_sec = run->runtime_sec;
    totals->limited++;
    totals->passed += passed_sec >= 0;
    if (warned_sec < 0)
        return;
    if (passed_sec < 0) {
        *(run->status == HR_COMPLETED ? &totals->wrong : &totals->open) += 1;
    } else if (warned_sec < passed_sec) {
        totals->right++;
        totals->early += warned_sec <= passed_sec / 2;
        totals->lead_sec += passed_sec - warned_sec;
    }
}

/* A try that is too small is lost whole: all of the run for memory, and its limit for time. */
static void add_requests(struct request_totals *totals, const struct replayed *job,
                         enum hr_resource resource) {
    const struct hr_run *run = job->run;
    const struct hr_tries *tries = &job->tries[resource];
    struct hr_request asked = hr_job_owner_request(&run->job);
    double owner = hr_request_get(&asked, resource), use = hr_run_use(run, resource);
    double cpus = run->job.cpus > 0 ? run->job.cpus : 1;
    /* Memory is asked for on each node, and held for the whole run. */
    double held =
        resource == HR_TIME ? 1 : run->runtime_sec * fmax(hr_job_number(&run->job, HR_ATTR_NODES), 1);
    totals->raised += tries->reason == HR_TRIES_RAISED;
    totals->spared +=
        tries->reason == HR_TRIES_RAISED && (run->status == ceiling_status(resource) || use > owner);
    if (run->status != HR_COMPLETED || !(use > 0 && use <= owner))
        return;
    /* A try with no room for the cache that the run reused would have stalled. */
    use = fmin(use + (resource == HR_MEMORY && run->reuse_is_measured ? run->reused_bytes : 0), owner);
    size_t failed = 0;
    for (; failed < tries->count && tries->amounts[failed] < use; failed++) {
        totals->reserved += tries->amounts[failed] * held;
        totals->lost_core_sec += cpus * (resource == HR_TIME ? tries->amounts[failed] : run->runtime_sec);
    }
    totals->reserved += (failed < tries->count ? tries->amounts[failed] : owner) * held;
    totals->owners += owner * held;
    totals->work_core_sec += cpus * run->runtime_sec;
    totals->jobs++;
    totals->lowered += tries->reason == HR_TRIES_LOWERED;
    totals->retried += failed > 0;
}

static void add_accuracy(struct accuracy_totals *totals, double actual, double p50, double p90) {
    if (actual <= 0 || p50 <= 0)
        return;
    totals->judged++;
    totals->covered += actual <= p90;
    totals->within_quarter += fabs(p50 - actual) <= actual / 4;
}

static void add_calibration(struct calibration_totals *totals, const struct replayed *job,
                            enum hr_resource resource) {
    double use = hr_run_use(job->run, resource);
    if (job->run->status != HR_COMPLETED || job->run->missing_count || use <= 0 ||
        job->quantiles[resource][0] <= 0)
        return;
    totals->judged++;
    for (size_t i = 0; i < REPLAY_CHANCE_COUNT; i++)
        totals->within[i] += use <= job->quantiles[resource][i];
}

void totals_add(struct replay_totals *totals, const struct replayed *job) {
    const struct hr_run *run = job->run;
    totals->jobs++;
    totals->with_curves += run->curve_count > 0;
    totals->recognised += job->similar_runs > 0;
    add_memory(totals, job);
    for (enum hr_resource resource = 0; resource < HR_SIZED_RESOURCES; resource++) {
        add_requests(&totals->requests[resource], job, resource);
        add_calibration(&totals->calibration[resource], job, resource);
    }
    for (enum hr_resource resource = 0; resource < HR_RESOURCE_COUNT; resource++) {
        add_warning(&totals->warnings[resource], job, resource);
        if (run->status == HR_COMPLETED && !run->missing_count && job->similar_runs > 0 && resource != HR_CPU)
            add_accuracy(&totals->accuracy[resource], hr_run_use(run, resource), job->steps->p50[resource],
                         job->steps->p90[resource]);
    }
}

static double gibibyte_hours(double byte_seconds) {
    return byte_seconds / GIB / 3600;
}

static void print_memory(FILE *stream, const struct replay_totals *totals) {
    if (totals->with_curves == 0) {
        fputs("\nMemory\n  no job has a curve, so grants cannot be followed\n", stream);
        return;
    }
    fprintf(stream, "\nMemory\n  used      %.2f GiB-hours\n  granted   %.2f GiB-hours\n",
            gibibyte_hours(totals->used), gibibyte_hours(totals->granted));
    if (totals->reserved > 0)
        fprintf(stream, "  saved     %.2f of the %.2f GiB-hours that fixed limits reserve (%.0f%%)\n",
                gibibyte_hours(totals->reserved - totals->granted_of_reserved),
                gibibyte_hours(totals->reserved), 100 * (1 - totals->granted_of_reserved / totals->reserved));
    fprintf(stream, "  holds     %zu, or %.1f in 100 jobs\n", totals->holds,
            100.0 * totals->holds / totals->with_curves);
}

static void print_requests(FILE *stream, enum hr_resource resource, const struct request_totals *totals) {
    if (totals->jobs + totals->raised == 0)
        return;
    fprintf(stream, "\n%s requests, had 'headroom submit' set them\n", resource_title(resource).text);
    if (totals->owners > 0) {
        double unit = resource == HR_TIME ? 3600 : 3600.0 * GIB, saved = totals->owners - totals->reserved;
        fprintf(stream, "  lowered   %zu of the %zu jobs that completed within their request\n",
                totals->lowered, totals->jobs);
        fprintf(stream, "  saved     %.2f of the %.2f %shours that their owners asked for (%.0f%%)\n",
                saved / unit, totals->owners / unit, resource == HR_TIME ? "" : "GiB-",
                100 * saved / totals->owners);
        fprintf(stream, "  retried   %zu (%.1f%%)\n", totals->retried,
                100.0 * totals->retried / totals->jobs);
        fprintf(stream, "  lost      at most %.2f of their %.2f core-hours (%.1f%%)\n",
                totals->lost_core_sec / 3600, totals->work_core_sec / 3600,
                100 * totals->lost_core_sec / totals->work_core_sec);
    }
    fprintf(stream, "  raised    %zu, of which %zu had met their owner's limit\n", totals->raised,
            totals->spared);
}

static void print_warnings(FILE *stream, const char *title, const struct warning_totals *totals) {
    if (totals->limited == 0) {
        fprintf(stream, "\n%s warnings\n  no job has a limit\n", title);
        return;
    }
    fprintf(stream, "\n%s warnings\n  at limit  %zu of %zu jobs\n  right     %zu", title, totals->passed,
            totals->limited, totals->right);
    if (totals->right)
        fprintf(stream, ", %zu of them by half-way; %s ahead on average", totals->early,
                duration_format(totals->lead_sec / totals->right).text);
    fprintf(stream, "\n  missed    %zu\n  wrong     %zu\n", totals->passed - totals->right, totals->wrong);
    if (totals->open)
        fprintf(stream, "  unknown   %zu, as the job ended early for another reason\n", totals->open);
}

static void print_accuracy(FILE *stream, const char *title, const struct accuracy_totals *totals) {
    if (totals->judged)
        fprintf(stream, "  %-9s p50 within 25%% for %.0f%% of %zu jobs; p90 held for %.0f%%\n", title,
                100.0 * totals->within_quarter / totals->judged, totals->judged,
                100.0 * totals->covered / totals->judged);
}

static void print_calibration(FILE *stream, const struct calibration_totals totals[HR_SIZED_RESOURCES]) {
    if (totals[HR_TIME].judged == 0)
        return;
    fputs("\nChances before the start, and how often they came true\n", stream);
    for (enum hr_resource resource = 0; resource < HR_SIZED_RESOURCES; resource++) {
        if (totals[resource].judged == 0)
            continue;
        fprintf(stream, "  %-9s", quantity_of(resource).noun);
        for (size_t i = 0; i < REPLAY_CHANCE_COUNT; i++)
            fprintf(stream, "%s %.0f%% for %.0f%%", i ? "," : "", 100 * REPLAY_CHANCES[i],
                    100.0 * totals[resource].within[i] / totals[resource].judged);
        fprintf(stream, " of %zu jobs\n", totals[resource].judged);
    }
}

void totals_print(FILE *stream, const struct replay_totals *totals) {
    fprintf(stream,
            "Jobs\n  replayed  %zu, %zu of them with a curve\n  known     %zu had similar runs before they "
            "started\n",
            totals->jobs, totals->with_curves, totals->recognised);
    print_memory(stream, totals);
    for (enum hr_resource resource = 0; resource < HR_RESOURCE_COUNT; resource++)
        if (resource < HR_CPU || totals->warnings[resource].limited > 0)
            print_warnings(stream, resource_title(resource).text, &totals->warnings[resource]);
    print_calibration(stream, totals->calibration);
    if (totals->accuracy[HR_TIME].judged)
        fputs("\nForecasts before the start\n", stream);
    for (enum hr_resource resource = 0; resource < HR_RESOURCE_COUNT; resource++)
        print_accuracy(stream, quantity_of(resource).noun, &totals->accuracy[resource]);
    for (enum hr_resource resource = 0; resource < HR_SIZED_RESOURCES; resource++)
        print_requests(stream, resource, &totals->requests[resource]);
}
