#include "watch/remarks.h"

#include "text/units.h"
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Less cache than this is not worth a word. */
#define NOTABLE_CACHE_BYTES (16 * MIB)

void line_add(struct line *line, const char *format, ...) {
    size_t length = strlen(line->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line->text + length, sizeof line->text - length, format, arguments);
    va_end(arguments);
}

static struct phrase amount_format(enum hr_resource resource, double amount) {
    struct phrase phrase;
    if (resource != HR_CPU)
        return resource == HR_MEMORY ? size_format(amount) : duration_format(amount);
    snprintf(phrase.text, sizeof phrase.text, "%.3g", amount);
    return phrase;
}

static void add_cause(struct line *line, const struct hr_change *change, double now_sec) {
    struct phrase expected = amount_format(change->resource, change->expected);
    if (change->cause == HR_CAUSE_THROTTLED)
        line_add(line, "throttled, with time left to gain");
    else if (change->cause == HR_CAUSE_UNUSED)
        line_add(line, "only %s is expected", expected.text);
    else if (change->resource == HR_TIME)
        line_add(line,
                 change->cause == HR_CAUSE_NEIGHBOURS ? "similar runs take %s"
                                                      : "still running, and may take %s",
                 expected.text);
    else if (change->cause == HR_CAUSE_NEED)
        line_add(line, "need reached %s", expected.text);
    else
        line_add(line,
                 change->cause == HR_CAUSE_NEIGHBOURS ? "similar runs reach %s" : "its growth leads to %s",
                 expected.text);
    if (change->resource == HR_MEMORY && change->action == HR_RAISE && change->cause != HR_CAUSE_NEED &&
        change->at_sec > now_sec)
        line_add(line, " within %s", duration_format(change->at_sec - now_sec).text);
}

static void add_warning(struct line *line, const struct hr_change *change, const char *source, double now_sec,
                        enum request_syntax syntax) {
    bool is_memory = change->resource == HR_MEMORY;
    double left_sec = (is_memory ? change->at_sec : change->from) - now_sec;
    line_add(line, "likely to %s (%.0f%%): ", is_memory ? "run out of memory" : "run out of time",
             fmin(100 * change->chance, 99));
    add_cause(line, change, now_sec);
    line_add(line, ", against the %s of %s", amount_format(change->resource, change->from).text, source);
    line_add(line, left_sec > 0.05 ? "; about %s left" : "; no time left", duration_format(left_sec).text);
    struct hr_request enough = {is_memory ? (uint64_t)change->to : 0, is_memory ? 0 : change->to};
    line_add(line, ". Checkpoint now, or rerun with %s", request_format(syntax, &enough).text);
}

struct line line_for_change(const struct hr_change *change, const char *source, double now_sec,
                            enum request_syntax syntax) {
    static const char *const nouns[] = {[HR_MEMORY] = "memory", [HR_TIME] = "time", [HR_CPU] = "CPUs"};
    struct line line = {""};
    struct phrase from = amount_format(change->resource, change->from);
    if (change->action == HR_WARN) {
        add_warning(&line, change, source, now_sec, syntax);
    } else if (change->action == HR_WITHDRAW) {
        line_add(&line, "%s warning withdrawn: now unlikely (%.0f%%) to pass %s", nouns[change->resource],
                 100 * change->chance, from.text);
    } else {
        const char *verb = change->action == HR_LOWER    ? "lowered"
                           : change->resource == HR_TIME ? "extended"
                                                         : "raised";
        line_add(&line, "%s %s %s -> %s (", nouns[change->resource], verb, from.text,
                 amount_format(change->resource, change->to).text);
        add_cause(&line, change, now_sec);
        line_add(&line, ")");
    }
    return line;
}

struct line line_for_usage(const struct record *record) {
    const struct hr_run *run = &record->run;
    struct line line = {""};
    line_add(&line, "peak %s%s", record->peak_is_estimate ? "about " : "",
             size_format((double)run->peak_bytes).text);
    if (record->cache_peak_bytes >= NOTABLE_CACHE_BYTES) {
        line_add(&line, " (+%s cache", size_format((double)record->cache_peak_bytes).text);
        if (record->kernel_peak_bytes > run->peak_bytes * 1.25)
            line_add(&line, ", which the kernel's peak of %s includes",
                     size_format((double)record->kernel_peak_bytes).text);
        line_add(&line, ")");
    }
    if (run->runtime_sec > 0)
        line_add(&line, ", %.1f cores", run->cpu_sec / run->runtime_sec);
    if (record->stopped_sec + record->held_sec >= 1)
        line_add(&line, ", plus %s stopped or held",
                 duration_format(record->stopped_sec + record->held_sec).text);
    return line;
}
