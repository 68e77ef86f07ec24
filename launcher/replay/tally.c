#include "replay/tally.h"
#include "text/units.h"
#include <math.h>

/* What a job would otherwise have to itself is its request, or else its ceiling. */
static void add_memory(struct tally *tally, const struct replayed *job) {
    const struct hr_sample *curve = job->run->curve;
    const struct hr_limits *limits = &job->effective.limits;
    double reserved_bytes = limits->request_bytes ? limits->request_bytes : limits->ceiling_bytes;
    for (size_t i = 0; i < job->sampled; i++) {
        double seconds = fmax(curve[i].t_sec - (i ? curve[i - 1].t_sec : 0), 0);
        double grant_bytes = job->effective.adapts ? job->steps[i].grant_bytes : reserved_bytes;
        double granted = fmax(grant_bytes, curve[i].need_bytes) * seconds;
        tally->holds += job->effective.adapts && curve[i].need_bytes > grant_bytes;
        tally->used += curve[i].need_bytes * seconds;
        tally->granted += granted;
        tally->reserved += reserved_bytes * seconds;
        tally->granted_of_reserved += reserved_bytes ? granted : 0;
    }
}

/* When the job reached its memory ceiling; negative if it did not. */
static double memory_passed_sec(const struct replayed *job) {
    const struct hr_run *run = job->run;
    for (size_t i = 0; i < run->curve_count; i++)
        if (run->curve[i].need_bytes > job->effective.limits.ceiling_bytes)
            return run->curve[i].t_sec;
    return run->status == HR_OOM || run->peak_bytes > job->effective.limits.ceiling_bytes ? run->runtime_sec
                                                                                          : -1;
}

static double time_passed_sec(const struct replayed *job) {
    bool passed = job->run->status == HR_TIMEOUT || job->run->runtime_sec > job->effective.limits.ceiling_sec;
    return passed ? fmin(job->run->runtime_sec, job->effective.limits.ceiling_sec) : -1;
}

static void add_warning(struct warning_tally *tally, const struct hr_run *run, double warned_sec,
                        double passed_sec) {
    tally->limited++;
    tally->passed += passed_sec >= 0;
    if (warned_sec < 0)
        return;
    if (passed_sec < 0) {
        *(run->status == HR_COMPLETED ? &tally->wrong : &tally->open) += 1;
    } else if (warned_sec < passed_sec) {
        tally->right++;
        tally->early += warned_sec <= passed_sec / 2;
        tally->lead_sec += passed_sec - warned_sec;
    }
}

static void add_accuracy(struct accuracy_tally *tally, double truth, double p50, double p90) {
    if (truth <= 0 || p50 <= 0)
        return;
    tally->judged++;
    tally->covered += truth <= p90;
    tally->within_quarter += fabs(p50 - truth) <= truth / 4;
}

void tally_add(struct tally *tally, const struct replayed *job) {
    const struct hr_run *run = job->run;
    tally->jobs++;
    tally->with_curves += run->curve_count > 0;
    tally->recognised += job->similar_runs > 0;
    add_memory(tally, job);
    if (job->effective.limits.ceiling_bytes &&
        (job->fate == FATE_AS_RECORDED || job->fate == FATE_OUT_OF_MEMORY))
        add_warning(&tally->memory, run, job->memory_warning_sec, memory_passed_sec(job));
    if (job->effective.limits.ceiling_sec > 0 && job->fate != FATE_OUT_OF_MEMORY)
        add_warning(&tally->time, run, job->time_warning_sec, time_passed_sec(job));
    if (run->status == HR_COMPLETED && job->similar_runs > 0) {
        add_accuracy(&tally->peak, run->peak_bytes, job->steps->peak_p50_bytes, job->steps->peak_p90_bytes);
        add_accuracy(&tally->runtime, run->runtime_sec, job->steps->runtime_p50_sec,
                     job->steps->runtime_p90_sec);
    }
}

static double gibibyte_hours(double byte_seconds) {
    return byte_seconds / GIB / 3600;
}

static void print_memory(FILE *stream, const struct tally *tally) {
    if (tally->with_curves == 0) {
        fputs("\nMemory\n  no job has a curve, so grants cannot be followed\n", stream);
        return;
    }
    fprintf(stream, "\nMemory\n  used      %.2f GiB-hours\n  granted   %.2f GiB-hours\n",
            gibibyte_hours(tally->used), gibibyte_hours(tally->granted));
    if (tally->reserved > 0)
        fprintf(stream, "  saved     %.2f of the %.2f GiB-hours that fixed limits reserve (%.0f%%)\n",
                gibibyte_hours(tally->reserved - tally->granted_of_reserved), gibibyte_hours(tally->reserved),
                100 * (1 - tally->granted_of_reserved / tally->reserved));
    fprintf(stream, "  holds     %zu, or %.1f in 100 jobs\n", tally->holds,
            100.0 * tally->holds / tally->with_curves);
}

static void print_warnings(FILE *stream, const char *title, const struct warning_tally *tally) {
    if (tally->limited == 0) {
        fprintf(stream, "\n%s\n  no job has a limit\n", title);
        return;
    }
    fprintf(stream, "\n%s\n  at limit  %zu of %zu jobs\n  right     %zu", title, tally->passed,
            tally->limited, tally->right);
    if (tally->right)
        fprintf(stream, ", %zu of them by half-way; %s ahead on average", tally->early,
                duration_format(tally->lead_sec / tally->right).text);
    fprintf(stream, "\n  missed    %zu\n  wrong     %zu\n", tally->passed - tally->right, tally->wrong);
    if (tally->open)
        fprintf(stream, "  unknown   %zu, as the job ended early for another reason\n", tally->open);
}

static void print_accuracy(FILE *stream, const char *title, const struct accuracy_tally *tally) {
    if (tally->judged)
        fprintf(stream, "  %-9s p50 within 25%% for %.0f%% of %zu jobs; p90 held for %.0f%%\n", title,
                100.0 * tally->within_quarter / tally->judged, tally->judged,
                100.0 * tally->covered / tally->judged);
}

void tally_print(FILE *stream, const struct tally *tally) {
    fprintf(stream,
            "Jobs\n  replayed  %zu, %zu of them with a curve\n  known     %zu had similar runs before they "
            "started\n",
            tally->jobs, tally->with_curves, tally->recognised);
    print_memory(stream, tally);
    print_warnings(stream, "Memory warnings", &tally->memory);
    print_warnings(stream, "Time warnings", &tally->time);
    if (tally->runtime.judged)
        fputs("\nForecasts before the start\n", stream);
    print_accuracy(stream, "peak", &tally->peak);
    print_accuracy(stream, "run time", &tally->runtime);
}
