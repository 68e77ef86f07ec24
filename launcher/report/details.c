/* One run as text: its facts, its chart, and every decision with its reason. */
#include "history/masking.h"
#include "history/record.h"
#include "report/chart.h"
#include "scheduler/notation.h"
#include <math.h>
#include <string.h>
#include <sys/param.h>

#define HOST_WIDTH 16
#define BAR_WIDTH 20

static void add_size(struct labelled_line *line, const char *format, uint64_t bytes) {
    line_add_if(line, bytes > 0, format, size_format((double)bytes).text);
}

static void add_duration(struct labelled_line *line, const char *format, double seconds) {
    line_add_if(line, seconds >= 0.005, format, duration_format(seconds).text);
}

static void add_limit(struct labelled_line *line, const char *format, double seconds) {
    line_add_if(line, seconds > 0, format, limit_format(seconds).text);
}

static void add_amount(struct labelled_line *line, const char *format, enum hr_resource resource,
                       double amount) {
    line_add_if(line, amount > 0, format, amount_format(resource, amount).text);
}

static void print_job(const struct record *record, struct labelled_line *line) {
    const struct hr_job *job = &record->run.job;
    line_add_text(line, "%s", job->id);
    line_add_text(line, "%s", job->name);
    line_print(line, "Run");
    line_add_text(line, "%s", record->run.job.command);
    line_print(line, "Command");
    line_add_text(line, "%s", outcome_name(record));
    line_add_if(line, record->run.status == HR_LOST, "with no word of its end");
    line_add_if(line, record->has_exit_code, "exit status %d", record->exit_code);
    line_add_if(line, record->exit_signal > 0, "signal %d", record->exit_signal);
    line_print(line, "Outcome");
    line_add_text(line, "%s", date_format(job->start_sec).text);
    line_add_text(line, "by %s", job->user);
    line_add_text(line, "in %s", job->folder);
    add_duration(line, "after %s in the queue", job->has_submit ? job->start_sec - job->submit_sec : 0);
    line_print(line, "Started");
}

/* Other lines give some of a job's attributes, and digests would tell a person nothing. */
static bool is_listed(const struct hr_attribute *attribute) {
    return !notation_is_listed(
               "job_id try owner_memory owner_walltime script_hash script_shape unvaried outputs",
               attribute->key) &&
           strcmp(attribute->key, SCRIPT_OPTIONS) != 0;
}

static void print_place(const struct record *record, struct labelled_line *line) {
    const struct hr_run *run = &record->run;
    line_add_text(line, "%s", run->host);
    line_add_if(line, run->node_count > 1, "the fullest of %u nodes", run->node_count);
    line_add_if(line, run->missing_count > 0, "%u of them not recorded", run->missing_count);
    line_add_text(line, "node type %s", run->job.node);
    line_add_text(line, "%s", record->placement ? record->placement : record->mode);
    line_add_text(line, "job %s", scheduler_id(record));
    line_add_text(line, "attempt %s", attempt_format(record).text);
    line_add_text(line, "queue %s", run->job.queue);
    line_print(line, "Where");
    for (const struct hr_attribute *at = run->job.extra; at < run->job.extra + run->job.extra_count; at++) {
        const char *noun = hr_attribute_find(at->key) ? hr_attribute_find(at->key)->noun : at->key;
        line_add_if(line, is_listed(at) && at->text, "%s %s", noun, at->text);
        line_add_if(line, is_listed(at) && !at->text, "%s %g", noun, at->number);
    }
    line_print(line, "With");
}

static void print_use(const struct record *record, struct labelled_line *line) {
    const struct hr_run *run = &record->run;
    line_add_text(line, "%s", duration_format(run->runtime_sec).text);
    add_duration(line, "plus %s stopped", record->stopped_sec);
    add_duration(line, "plus %s held", record->held_sec);
    add_limit(line, "you asked for %s", hr_job_number(&run->job, HR_ATTR_OWNER_TIME));
    add_limit(line, "requested %s", outcome_stated_sec(record, run->job.requested_sec));
    /* A submitted job's limit is its request. */
    add_limit(
        line, "limit %s",
        text_is(record->placement, "submitted") ? 0 : outcome_stated_sec(record, record->limits.ceiling_sec));
    line_print(line, "Time");
    line_add_if(line, run->peak_bytes > 0, "peak %s", peak_format(record).text);
    add_size(line, "cache %s", run->cache_peak_bytes);
    add_size(line,
             run->is_stalled          ? "stalled for want of about %s of cache"
             : run->reuse_is_measured ? "reused cache %s"
                                      : "reused cache at most %s",
             (uint64_t)run->reused_bytes);
    add_size(line, "kernel's peak %s", record->kernel_peak_bytes);
    add_size(line, "you asked for %s", (uint64_t)hr_job_number(&run->job, HR_ATTR_OWNER_MEMORY));
    add_size(line, "requested %s", (uint64_t)outcome_requested_bytes(record));
    add_size(line, "limit %s", record->limits.ceiling_bytes);
    line_print(line, "Memory");
    line_add_if(line, hr_run_use(run, HR_CPU) > 0 && run->cpu_sec > 0, "%.1f cores used",
                hr_run_use(run, HR_CPU));
    line_add_if(line, run->job.cpus > 0, "%g %s", run->job.cpus,
                outcome_requested_cpus(record) > 0 ? "allotted" : "available");
    line_add_if(line, record->scheduler_job && outcome_idle_cpus(run) > 0, "%g idle", outcome_idle_cpus(run));
    line_add_if(line, record->limits.ceiling_cpus > 0, "limit %g", record->limits.ceiling_cpus);
    line_print(line, "CPU");
    for (enum hr_resource resource = HR_FIRST_FURTHER; resource < HR_RESOURCE_COUNT; resource++) {
        if (resource == HR_GPU)
            line_add_text(line, "%s", gpu_use_format(record).text);
        else if (resource != HR_GPU_TIME)
            add_amount(line, "peak %s", resource, hr_run_use(run, resource));
        add_amount(line, "requested %s", resource, hr_limits_request(&record->limits, resource));
        add_amount(line, "limit %s", resource, hr_limits_ceiling(&record->limits, resource));
        add_amount(line, "forecast up to %s", resource,
                   hr_forecast_range(&record->progress.forecast, resource).p90);
        line_print(line, resource_title(resource).text);
    }
    add_size(line, "input %s", run->job.input_bytes);
    add_size(line, "read %s", record->read_bytes);
    add_size(line, "written %s", record->written_bytes);
    line_print(line, "Data");
}

static void print_forecast(const struct record *record, struct labelled_line *line) {
    struct hr_outlook first =
        record->run.outlook_count > 0 ? record->run.outlooks[0] : (struct hr_outlook){0};
    line_add_if(line, first.peak_p90_bytes > 0, "%s",
                size_range_format(first.peak_p50_bytes, first.peak_p90_bytes).text);
    line_add_if(line, first.runtime_p90_sec > 0, "%s",
                duration_range_format(first.runtime_p50_sec, first.runtime_p90_sec).text);
    line_add_if(line, line->text[0], "as of %s", elapsed_format(first.t_sec).text);
    line_print(line, "Forecast");
    for (size_t i = 0; i < RECORD_MAX_NEIGHBOURS; i++)
        line_add_text(line, "%s", record->neighbours[i]);
    line_print(line, "Matched");
}

static void print_node(const struct hr_part *part, double most_bytes, int host_width,
                       const struct terminal *terminal) {
    fprintf(terminal->out, "%*s", LINE_LABEL_WIDTH, "");
    char host[256];
    snprintf(host, sizeof host, "%s", part->host ? part->host : "?");
    terminal_put_fitted(terminal, text_make_printable(host), host_width, false);
    fprintf(terminal->out, " %9s %5.1f cores %s", size_format(part->use[HR_MEMORY]).text, part->use[HR_CPU],
            terminal_ink(terminal, part->status == HR_OOM ? INK_RED : INK_BLUE));
    for (int i = 0; i < ceil(BAR_WIDTH * part->use[HR_MEMORY] / most_bytes); i++)
        fputs(terminal->unicode ? "█" : "#", terminal->out);
    fprintf(terminal->out, "%s%s%s\n", terminal_ink(terminal, INK_PLAIN),
            part->status == HR_COMPLETED ? "" : " ",
            part->status == HR_COMPLETED ? "" : hr_status_name(part->status));
}

/* The parts are an even spread of the nodes, so their mean is near that of all. */
static void print_nodes(const struct hr_run *run, struct labelled_line *line) {
    double most[HR_FIRST_FURTHER] = {0}, mean[HR_FIRST_FURTHER] = {0};
    int host_width = 1;
    for (const struct hr_part *part = run->parts; part < run->parts + run->part_count; part++) {
        host_width = MAX(host_width, part->host ? (int)strnlen(part->host, HOST_WIDTH) : 0);
        for (enum hr_resource i = 0; i < HR_FIRST_FURTHER; i++) {
            most[i] = fmax(most[i], part->use[i]);
            mean[i] += part->use[i] / (double)run->part_count;
        }
    }
    if (run->part_count < 2 || mean[HR_MEMORY] == 0)
        return;
    line_add_if(line, true, "the fullest needed %.1f times the mean", most[HR_MEMORY] / mean[HR_MEMORY]);
    line_add_if(line, most[HR_CPU] >= 0.1, "the busiest used %.1f times the mean of CPUs",
                most[HR_CPU] / mean[HR_CPU]);
    line_add_if(line, run->part_count + run->missing_count < run->node_count, "%zu of %u shown",
                run->part_count, run->node_count);
    line_print(line, "Nodes");
    for (size_t i = 0; i < run->part_count; i++)
        print_node(&run->parts[i], most[HR_MEMORY], host_width, line->terminal);
}

static struct phrase event_change(const struct event *event) {
    struct phrase change = {""};
    enum hr_resource resource;
    if (event->resource && event->from > 0 && event->to > 0 && !event_is_trouble(event) &&
        hr_resource_parse(event->resource, &resource))
        TEXT_ADD(change.text, "%s %s -> %s", event->resource, amount_format(resource, event->from).text,
                 amount_format(resource, event->to).text);
    return change;
}

/* The kind and the change are left out where the reason states the change itself. */
static struct labelled_line event_describe(const struct event *event) {
    struct labelled_line line = {0}, inputs = {0};
    const char *reason = event->reason ? event->reason : "";
    add_size(&inputs, "need %s", event->need_bytes);
    line_add_if(&inputs, event->chance > 0, "chance %.0f%%", 100 * event->chance);
    line_add_if(&inputs, event->similar_runs > 0 && !text_is(event->kind, "resize"), "%zu similar run%s",
                event->similar_runs, plural_ending((double)event->similar_runs));
    struct phrase change = event_change(event);
    if (!strstr(reason, "->"))
        TEXT_ADD(line.text, "%.40s%s%s%s", event->kind ? event->kind : "event", change.text[0] ? " " : "",
                 change.text, *reason ? ": " : "");
    TEXT_ADD(line.text, inputs.text[0] ? "%s [%s]" : "%s", reason, inputs.text);
    return line;
}

static void print_event(const struct event *event, const struct terminal *terminal) {
    struct labelled_line line = event_describe(event);
    fprintf(terminal->out, "%*s %s%c%s ", LINE_LABEL_WIDTH - 3, elapsed_format(event->t_sec).text,
            terminal_ink(terminal, event_is_trouble(event) ? INK_RED : INK_BOLD), event_letter(event),
            terminal_ink(terminal, INK_PLAIN));
    terminal_put_wrapped(terminal, line.text, LINE_LABEL_WIDTH);
}

void details_print(const struct record *record, const struct terminal *terminal) {
    struct labelled_line line = {terminal};
    print_job(record, &line);
    print_place(record, &line);
    print_use(record, &line);
    print_nodes(&record->run, &line);
    print_forecast(record, &line);
    chart_print(record, terminal);
    if (record->event_count > 0)
        fputc('\n', terminal->out);
    for (size_t i = 0; i < record->event_count; i++)
        print_event(&record->events[i], terminal);
}
