#include "report/account.h"

#include "os/cleanup.h"
#include "report/chart.h"
#include "report/outcome.h"
#include "report/timeline.h"
#include <stdarg.h>
#include <string.h>
#include <time.h>

#define LABEL_WIDTH 10

struct phrase date_format(double epoch_sec) {
    struct phrase date = {"?"};
    struct tm parts;
    if (localtime_r(&(time_t){(time_t)epoch_sec}, &parts))
        strftime(date.text, sizeof date.text, "%Y-%m-%d %H:%M", &parts);
    return date;
}

static struct phrase event_change(const struct event *event) {
    struct phrase change = {""};
    if (!event->resource || event->from <= 0 || event->to <= 0 || event_is_trouble(event))
        return change;
    for (enum hr_resource resource = HR_MEMORY; resource <= HR_CPU; resource++)
        if (strcmp(event->resource, hr_resource_describe(resource)->name) == 0)
            TEXT_ADD(change.text, "%s %s -> %s", event->resource, amount_format(resource, event->from).text,
                     amount_format(resource, event->to).text);
    return change;
}

enum ink status_ink(enum hr_status status) {
    return status == HR_COMPLETED                        ? INK_PLAIN
           : status == HR_RUNNING                        ? INK_GREEN
           : status == HR_CANCELLED || status == HR_LOST ? INK_YELLOW
                                                         : INK_RED;
}

struct phrase peak_format(const struct record *record) {
    struct phrase peak = {"-"};
    enum hr_status status = record->run.status;
    bool cut_short = status != HR_COMPLETED && status != HR_FAILED && status != HR_RUNNING;
    if (record->run.peak_bytes > 0)
        snprintf(peak.text, sizeof peak.text, "%s%s",
                 cut_short                  ? ">"
                 : record->peak_is_estimate ? "~"
                                            : "",
                 size_format((double)record->run.peak_bytes).text);
    return peak;
}

/* A line of clauses with commas between. */
struct sentence {
    char text[8192];
};

__attribute__((format(printf, 3, 4))) static void add_if(struct sentence *sentence, bool known,
                                                         const char *format, ...) {
    size_t length = strlen(sentence->text);
    if (!known || length + 3 > sizeof sentence->text)
        return;
    char *end = stpcpy(sentence->text + length, length > 0 ? ", " : "");
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(end, sizeof sentence->text - (size_t)(end - sentence->text), format, arguments);
    va_end(arguments);
}

static void add_text(struct sentence *sentence, const char *format, const char *text) {
    add_if(sentence, text != NULL, format, text ? text : "");
}

static void add_size(struct sentence *sentence, const char *format, uint64_t bytes) {
    add_if(sentence, bytes > 0, format, size_format((double)bytes).text);
}

static void add_duration(struct sentence *sentence, const char *format, double seconds) {
    add_if(sentence, seconds >= 0.005, format, duration_format(seconds).text);
}

static void say_run(struct sentence *line, const struct record *record) {
    add_text(line, "%s", record->run.job.id);
    add_text(line, "%s", record->run.job.name);
}

static void say_command(struct sentence *line, const struct record *record) {
    add_text(line, "%s", record->command);
}

static void say_outcome(struct sentence *line, const struct record *record) {
    add_text(line, "%s", outcome_name(record));
    add_if(line, record->run.status == HR_LOST, "with no word of its end");
    add_if(line, record->has_exit_code, "exit status %d", record->exit_code);
    add_if(line, record->exit_signal > 0, "signal %d", record->exit_signal);
}

static void say_start(struct sentence *line, const struct record *record) {
    const struct hr_job *job = &record->run.job;
    add_text(line, "%s", date_format(job->start_sec).text);
    add_text(line, "by %s", job->user);
    add_text(line, "in %s", job->folder);
    add_duration(line, "after %s in the queue", job->has_submit ? job->start_sec - job->submit_sec : 0);
}

static void say_place(struct sentence *line, const struct record *record) {
    add_text(line, "%s", record->run.host);
    add_text(line, "node type %s", record->run.job.node);
    add_text(line, "%s", record->placement ? record->placement : record->mode);
    add_text(line, "job %s", record->scheduler_job);
    add_text(line, "queue %s", record->run.job.queue);
}

static void say_time(struct sentence *line, const struct record *record) {
    add_text(line, "%s", duration_format(record->run.runtime_sec).text);
    add_duration(line, "plus %s stopped", record->stopped_sec);
    add_duration(line, "plus %s held", record->held_sec);
    add_duration(line, "requested %s", record->run.job.requested_sec);
    add_duration(line, "ceiling %s", record->limits.ceiling_sec);
}

static void say_memory(struct sentence *line, const struct record *record) {
    add_if(line, record->run.peak_bytes > 0, "peak %s", peak_format(record).text);
    add_size(line, "cache %s", record->cache_peak_bytes);
    add_size(line, "kernel's peak %s", record->kernel_peak_bytes);
    add_size(line, "requested %s", (uint64_t)outcome_requested_bytes(record));
    add_size(line, "ceiling %s", record->limits.ceiling_bytes);
}

static void say_cpu(struct sentence *line, const struct record *record) {
    const struct hr_run *run = &record->run;
    if (run->cpu_sec > 0 && run->runtime_sec > 0)
        add_if(line, true, "%.1f cores used", run->cpu_sec / run->runtime_sec);
    add_if(line, run->job.cpus > 0, "%g allotted", run->job.cpus);
    add_if(line, record->limits.ceiling_cpus > 0, "ceiling %g", record->limits.ceiling_cpus);
}

static void say_data(struct sentence *line, const struct record *record) {
    add_size(line, "input %s", record->run.job.input_bytes);
    add_size(line, "read %s", record->read_bytes);
    add_size(line, "written %s", record->written_bytes);
}

static void say_forecast(struct sentence *line, const struct record *record) {
    struct hr_outlook first =
        record->run.outlook_count > 0 ? record->run.outlooks[0] : (struct hr_outlook){0};
    add_if(line, first.peak_p90_bytes > 0, "%s",
           size_range_format(first.peak_p50_bytes, first.peak_p90_bytes).text);
    add_if(line, first.runtime_p90_sec > 0, "%s",
           duration_range_format(first.runtime_p50_sec, first.runtime_p90_sec).text);
    add_if(line, line->text[0], "as of %s", elapsed_format(first.t_sec).text);
}

static void say_neighbours(struct sentence *line, const struct record *record) {
    for (size_t i = 0; i < RECORD_MAX_NEIGHBOURS; i++)
        add_text(line, "%s", record->neighbours[i]);
}

static void print_facts(const struct record *record, const struct terminal *terminal) {
    static const struct {
        const char *label;
        void (*say)(struct sentence *line, const struct record *record);
    } facts[] = {
        {"Run", say_run},     {"Command", say_command},   {"Outcome", say_outcome},    {"Started", say_start},
        {"Where", say_place}, {"Time", say_time},         {"Memory", say_memory},      {"CPU", say_cpu},
        {"Data", say_data},   {"Forecast", say_forecast}, {"Matched", say_neighbours},
    };
    for (size_t i = 0; i < COUNT_OF(facts); i++) {
        struct sentence line = {""};
        facts[i].say(&line, record);
        if (!line.text[0])
            continue;
        fprintf(terminal->out, "%s%-*s%s", terminal_ink(terminal, INK_BOLD), LABEL_WIDTH, facts[i].label,
                terminal_ink(terminal, INK_PLAIN));
        terminal_put_wrapped(terminal, line.text, LABEL_WIDTH);
    }
}

/* The kind and the change are left out where the reason states the change itself. */
static struct sentence event_describe(const struct event *event) {
    struct sentence line = {""}, inputs = {""};
    const char *reason = event->reason ? event->reason : "";
    add_size(&inputs, "need %s", event->need_bytes);
    add_if(&inputs, event->chance > 0, "chance %.0f%%", 100 * event->chance);
    add_if(&inputs, event->similar_runs > 0, "%zu similar run%s", event->similar_runs,
           event->similar_runs == 1 ? "" : "s");
    struct phrase change = event_change(event);
    if (!strstr(reason, "->"))
        TEXT_ADD(line.text, "%.40s%s%s%s", event->kind ? event->kind : "event", change.text[0] ? " " : "",
                 change.text, *reason ? ": " : "");
    TEXT_ADD(line.text, inputs.text[0] ? "%s [%s]" : "%s", reason, inputs.text);
    return line;
}

static void print_event(const struct event *event, const struct terminal *terminal) {
    struct sentence line = event_describe(event);
    fprintf(terminal->out, "%*s %s%c%s ", LABEL_WIDTH - 3, elapsed_format(event->t_sec).text,
            terminal_ink(terminal, event_is_trouble(event) ? INK_RED : INK_BOLD), event_letter(event),
            terminal_ink(terminal, INK_PLAIN));
    terminal_put_wrapped(terminal, line.text, LABEL_WIDTH);
}

void account_print(const struct record *record, const struct terminal *terminal) {
    print_facts(record, terminal);
    chart_print(record, terminal);
    if (record->event_count > 0)
        fputc('\n', terminal->out);
    for (size_t i = 0; i < record->event_count; i++)
        print_event(&record->events[i], terminal);
}
