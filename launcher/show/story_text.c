/* The words in which `headroom show` tells a job's story. */
#include "history/record.h"
#include "os/array.h"
#include "os/cleanup.h"
#include "show/story.h"
#include "text/units.h"
#include <math.h>
#include <string.h>

/* A task stands out if it used this many times the median, and more than the least that is worth a line. */
#define OUTLIER_RATIO 2
#define LEAST_OUTLIER_BYTES (64 * MIB)
#define LEAST_OUTLIER_SEC 60
#define MOST_OUTLIERS 10

static bool has_started(const struct job_attempt *attempt) {
    return attempt->record.run.job.start_sec > 0;
}

static const char *ending_of(const struct job_attempt *attempt) {
    static const char *const states[][2] = {{"PENDING", "waiting in the queue"},
                                            {"SUSPENDED", "suspended"},
                                            {"REQUEUED", "requeued"},
                                            {"PREEMPTED", "preempted"},
                                            {"NODE_FAIL", "lost its node"},
                                            {"DEADLINE", "missed its deadline"}};
    static const char *const statuses[] = {
        [HR_COMPLETED] = "completed",     [HR_FAILED] = "failed",       [HR_OOM] = "ran out of memory",
        [HR_TIMEOUT] = "ran out of time", [HR_CANCELLED] = "cancelled", [HR_RUNNING] = "running",
        [HR_LOST] = "ended unseen"};
    enum hr_status status = attempt->record.run.status;
    bool met_limit = has_started(attempt) && (status == HR_OOM || status == HR_TIMEOUT);
    for (size_t i = 0; i < COUNT_OF(states) && !met_limit; i++)
        if (strcmp(attempt->state, states[i][0]) == 0)
            return states[i][1];
    return has_started(attempt) ? statuses[status] : "cancelled before it started";
}

static void add_ending(struct labelled_line *line, const struct job_attempt *attempt) {
    const struct record *record = &attempt->record;
    line_add_text(line, "%s", ending_of(attempt));
    if (has_started(attempt) && record->run.runtime_sec > 0)
        TEXT_ADD(line->text, " %s %s", record->run.status == HR_RUNNING ? "for" : "after",
                 duration_format(record->run.runtime_sec).text);
    if (record->run.status != HR_FAILED)
        return;
    line_add_if(line, record->has_exit_code, "exit status %d%s", record->exit_code,
                record->exit_code == 127 ? " (usually a command that was not found)" : "");
    line_add_if(line, record->exit_signal > 0, "killed by SIG%s", signal_name(record->exit_signal));
}

static void add_attempt(struct labelled_line *line, const struct job_attempt *attempt) {
    add_ending(line, attempt);
    line_add_if(line, attempt->record.run.peak_bytes > 0, "peak %s", peak_format(&attempt->record).text);
    line_add_if(line, *amounts_format(&attempt->reserved).text, "with %s",
                amounts_format(&attempt->reserved).text);
    TEXT_ADD(line->text, "%s", attempt->changes);
}

static void print_heading(const struct story *story, struct labelled_line *line) {
    const struct job_attempt *last = &story->attempts[story->count - 1];
    const struct hr_job *job =
        &(story_latest(story, FROM_SACCT_ROW) ? story_latest(story, FROM_SACCT_ROW) : last)->record.run.job;
    line_add_text(line, "%s", story->task_count > 1 ? story->job.text : last->task);
    line_add_text(line, "%s", job->label ? job->label : job->name);
    line_add_text(line, "by %s", job->user);
    line_add_text(line, "in queue %s", job->queue);
    if (story->task_count == 1 && job->start_sec > 0)
        line_add_text(line, "started %s", date_format(job->start_sec).text);
    line_print(line, "Job");
}

static bool is_changed(const struct job_attempt *attempt) {
    return attempt->reserved.memory_bytes != attempt->asked.memory_bytes ||
           attempt->reserved.time_sec != attempt->asked.time_sec;
}

/* For an attempt whose record has no reason of its own. */
static const char *usual_reason(const struct job_attempt *attempt) {
    if (attempt->is_booked)
        return "the site reserves what similar runs needed, and adds to it as the job grows. Your limits "
               "stay what you asked for";
    if (!is_changed(attempt))
        return attempt->is_submitted
                   ? "your request was left alone: 'headroom submit --dry-run SCRIPT' gives the reason"
                   : NULL;
    bool is_raised = attempt->reserved.memory_bytes > attempt->asked.memory_bytes ||
                     attempt->reserved.time_sec > attempt->asked.time_sec;
    return is_raised ? "similar runs needed more than you asked for"
                     : "similar runs needed less than you asked for, and the job may be requeued with more";
}

/* Of an array, it gives the first task whose request was changed. */
static void print_request(const struct story *story, struct labelled_line *line) {
    const struct job_attempt *first = NULL;
    for (const struct job_attempt *at = story->attempts; at < story->attempts + story->count && !first; at++)
        first = is_changed(at) ? at : NULL;
    const struct job_attempt *shown = first ? first
                                      : story_latest(story, FROM_SACCT_ROW)
                                          ? story_latest(story, FROM_SACCT_ROW)
                                          : story->attempts;
    double nodes = run_node_count(&shown->record.run),
           gpus = hr_job_number(&shown->record.run.job, HR_ATTR_GPUS);
    line_add_text(line, "%s", amounts_format(&shown->asked).text);
    line_add_if(line, gpus > 0, "%g GPU%s", gpus, plural_ending(gpus));
    line_add_if(line, nodes > 1, "on %g nodes (the memory is for each)", nodes);
    line_print(line, "Asked for");
    if (first)
        line_add_text(
            line, "%s",
            amounts_format(&(struct hr_request){first->reserved.memory_bytes, first->reserved.time_sec})
                .text);
    line_add_if(line, first && story->task_count > 1, "for %s", shown->task);
    line_print(line, shown->is_booked ? "Booked" : "Tried");
    line_add_text(line, "%s", *shown->why ? shown->why : usual_reason(shown));
    line_print(line, "Why");
}

static void add_share(struct labelled_line *line, double used, double asked) {
    if (used > 0 && asked > 0)
        TEXT_ADD(line->text, " (%s)", percent_format(used / asked).text);
}

static void print_use(const struct job_attempt *attempt, struct labelled_line *line) {
    const struct hr_run *run = &attempt->record.run;
    line_add_if(line, run->peak_bytes > 0, "%s of memory", peak_format(&attempt->record).text);
    add_share(line, (double)run->peak_bytes, (double)attempt->asked.memory_bytes);
    line_add_if(line, run->reused_bytes >= MIB, "%s%s of reused file cache",
                run->reuse_is_measured ? "" : "at most ", size_format(run->reused_bytes).text);
    line_add_if(line, run->runtime_sec > 0, "%s", duration_format(run->runtime_sec).text);
    add_share(line, run->runtime_sec, attempt->asked.time_sec);
    line_add_if(line, run->cpu_sec > 0 && run->runtime_sec > 0,
                hr_run_use(run, HR_CPU) < 0.05 ? "under 0.1 CPUs" : "%.1f CPUs", hr_run_use(run, HR_CPU));
    add_share(line, run->cpu_sec, run->job.cpus * run->runtime_sec);
    line_add_text(line, "%s", gpu_use_format(&attempt->record).text);
    line_print(line, "Used");
}

static void print_one_task(const struct story *story, struct labelled_line *line) {
    add_ending(line, &story->attempts[story->count - 1]);
    line_add_if(line, story->count > 1, "on attempt %zu", story->count);
    line_print(line, "Outcome");
    print_request(story, line);
    if (story_latest(story, FROM_SACCT_ROW))
        print_use(story_latest(story, FROM_SACCT_ROW), line);
    for (size_t i = 0; i < story->count && (story->count > 1 || *story->attempts->changes); i++) {
        struct phrase label = {""};
        TEXT_ADD(label.text, "Attempt %zu", i + 1);
        add_attempt(line, &story->attempts[i]);
        line_print(line, label.text);
    }
}

/* sacct lists the tasks that have not started as one, such as "123_[5-9]". */
static void print_endings(const struct story *story, struct labelled_line *line) {
    AUTO_JSON json_t *counts = json_object();
    const struct job_attempt *end = story->attempts + story->count;
    const char *ending;
    json_t *count;
    for (const struct job_attempt *at = story->attempts; at < end; at++)
        if (at->is_final && !strchr(at->task, '['))
            json_object_set_new(counts, ending_of(at),
                                json_integer(json_integer_value(json_object_get(counts, ending_of(at))) + 1));
    json_object_foreach (counts, ending, count)
        line_add_if(line, true, "%lld %s", (long long)json_integer_value(count), ending);
    for (const struct job_attempt *at = story->attempts; at < end; at++)
        line_add_if(line, strchr(at->task, '['), "%s %s", at->task, ending_of(at));
    line_print(line, "Tasks");
    size_t repeats = story->count - story->task_count;
    line_add_if(line, repeats > 0, "%zu time%s in all", repeats, plural_ending((double)repeats));
    line_print(line, "Requeued");
}

/* Prints how the completed tasks' use is spread, and returns the lower of its middle values, or 0. */
static double print_spread(const struct story *story, enum hr_resource resource, struct labelled_line *line) {
    AUTO_FREE double *uses = calloc(story->count, sizeof *uses);
    size_t count = 0;
    for (const struct job_attempt *at = story->attempts; uses && at < story->attempts + story->count; at++)
        if (at->record.run.status == HR_COMPLETED && hr_run_use(&at->record.run, resource) > 0)
            uses[count++] = round(10 * hr_run_use(&at->record.run, resource)) / 10;
    if (count == 0)
        return 0;
    qsort(uses, count, sizeof *uses, compare_doubles);
    double median = (uses[(count - 1) / 2] + uses[count / 2]) / 2;
    bool differs =
        strcmp(amount_format(resource, uses[0]).text, amount_format(resource, uses[count - 1]).text) != 0;
    line_add_if(line, true,
                differs       ? "%s to %s, median %s"
                : uses[0] > 0 ? "%s in each"
                              : "under 0.1 in each",
                amount_format(resource, uses[0]).text, amount_format(resource, uses[count - 1]).text,
                amount_format(resource, median).text);
    line_add_if(line, differs && count >= 10, "nine in ten within %s",
                amount_format(resource, uses[(9 * count - 1) / 10]).text);
    line_print(line, resource_title(resource).text);
    return uses[(count - 1) / 2];
}

static bool stands_out(const struct job_attempt *attempt, const double *medians) {
    const struct hr_run *run = &attempt->record.run;
    if (run->status != HR_COMPLETED)
        return run->status != HR_RUNNING && run->status != HR_CANCELLED;
    return (double)run->peak_bytes > fmax(OUTLIER_RATIO * medians[HR_MEMORY], LEAST_OUTLIER_BYTES) ||
           run->runtime_sec > fmax(OUTLIER_RATIO * medians[HR_TIME], LEAST_OUTLIER_SEC);
}

static void print_array(const struct story *story, struct labelled_line *line) {
    static const enum hr_resource spread[] = {HR_MEMORY, HR_TIME, HR_CPU, HR_GPU_MEMORY};
    double medians[HR_RESOURCE_COUNT];
    size_t outliers = 0;
    print_endings(story, line);
    print_request(story, line);
    for (size_t i = 0; i < COUNT_OF(spread); i++)
        medians[spread[i]] = print_spread(story, spread[i], line);
    for (const struct job_attempt *at = story->attempts; at < story->attempts + story->count; at++) {
        if (!stands_out(at, medians) || outliers++ >= MOST_OUTLIERS)
            continue;
        line_add_text(line, "%s", at->task);
        add_attempt(line, at);
        line_print(line, outliers == 1 ? "Outliers" : "");
    }
    line_add_if(line, outliers > MOST_OUTLIERS, "and %zu more", outliers - MOST_OUTLIERS);
    line_print(line, "");
}

static const char *caveat_of(const struct job_attempt *attempt) {
    if (!attempt || attempt->is_watched)
        return NULL;
    if (attempt->record.run.status == HR_RUNNING)
        return "headroom is not watching this job, so its memory and CPU use are known only once it has "
               "ended";
    if (attempt->record.run.peak_bytes == 0)
        return "the accounting has no memory figure: the job was too brief, or the site does not record "
               "memory";
    return attempt->record.run.runtime_sec < 60 && attempt->record.run.status == HR_COMPLETED
               ? "schedulers sample memory about every 30 s, so a job this brief may have needed far more"
               : "these figures are the scheduler's, which can miss a brief peak of memory and may count "
                 "file cache";
}

void story_print(const struct story *story, const struct terminal *terminal) {
    struct labelled_line line = {terminal};
    print_heading(story, &line);
    if (story->task_count > 1)
        print_array(story, &line);
    else
        print_one_task(story, &line);
    line_add_text(&line, "%s", caveat_of(story_latest(story, FROM_SACCT_ROW)));
    line_print(&line, "Note");
}
