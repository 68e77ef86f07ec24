/* Writes a request in the dialect of a batch system or a workflow tool. */
#include "scheduler/table.h"

#include <math.h>
#include <string.h>

/* In the order of enum request_syntax, after the schedulers. */
static const struct dialect other_dialects[] = {
    {{"memory = %s", "time = %s.m", "cpus = %s"}, "; ", ".MB", ".GB", CLOCK_MINUTES},
    {{"mem_mb=%s", "runtime=%s", "cpus_per_task=%s"}, ", ", "", NULL, CLOCK_MINUTES, .is_decimal = true},
    {{"--memory %s", "--time %s", "--cpus %s"}, " ", "M", "G", CLOCK_WORDS},
};

static double round_up(double value, double step) {
    return ceil(value / step) * step;
}

/* Rounding adds at most a quarter, past the smallest figures. */
static struct phrase memory_figure(const struct dialect *dialect, double bytes, double most_bytes) {
    double unit_bytes = dialect->is_decimal ? 1e6 : MIB, large = dialect->is_decimal ? 1000 : 1024;
    double count = bytes / unit_bytes;
    count = round_up(count, count <= 100         ? 10
                            : count <= 400       ? 25
                            : count <= 1000      ? 100
                            : count <= 4 * large ? large / 4
                                                 : large);
    if (most_bytes > 0)
        count = fmin(count, fmax(floor(most_bytes / unit_bytes), 1));
    bool is_large = dialect->large_unit && fmod(count, large) == 0;
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%.0f%s", is_large ? count / large : count,
             is_large ? dialect->large_unit : dialect->small_unit);
    return phrase;
}

/* Schedulers count in whole minutes. */
static struct phrase time_figure(enum clock_style style, double seconds, double most_sec) {
    double total = seconds / 60;
    total = round_up(total, total <= 20 ? 1 : total <= 60 ? 5 : total <= 240 ? 10 : total <= 720 ? 30 : 60);
    bool is_cut = most_sec > 0 && 60 * total > most_sec;
    total = is_cut ? fmax(floor(most_sec / 60), 1) : total;
    double hours = floor(total / 60), minutes = fmod(total, 60);
    struct phrase phrase;
    char *text = phrase.text;
    size_t size = sizeof phrase.text;
    if (style == CLOCK_DAYS && hours >= 24)
        snprintf(text, size, "%.0f-%02.0f:%02.0f:00", floor(hours / 24), fmod(hours, 24), minutes);
    else if (style == CLOCK_DAYS || style == CLOCK_HOURS || style == CLOCK_HOURS_MINUTES)
        snprintf(text, size, "%.0f:%02.0f%s", hours, minutes, style == CLOCK_HOURS_MINUTES ? "" : ":00");
    else if (style != CLOCK_WORDS)
        snprintf(text, size, "%.0f", style == CLOCK_SECONDS ? total * 60 : total);
    else if (is_cut && 60 * total != most_sec)
        snprintf(text, size, "%.9gs", most_sec);
    else if (hours > 0)
        snprintf(text, size, minutes > 0 ? "%.0fh%.0fm" : "%.0fh", hours, minutes);
    else
        snprintf(text, size, "%.0fm", minutes);
    return phrase;
}

static struct phrase figure(const struct dialect *dialect, const struct request_form *form, enum hr_unit unit,
                            double amount) {
    struct phrase phrase = {""};
    if (amount > 0 && unit == HR_UNIT_BYTES)
        return memory_figure(dialect, amount, form->most_bytes);
    if (amount > 0 && unit == HR_UNIT_SECONDS)
        return time_figure(dialect->clock, amount, form->most_sec);
    if (amount > 0)
        TEXT_SET(phrase.text, "%.0f", ceil(amount));
    return phrase;
}

/* Divides the request as the job asks: CPUs for each task, and memory for each node, CPU or GPU. */
static struct hr_request divide(struct hr_request request, const struct request_form *form,
                                struct dialect *dialect) {
    const char *whole = dialect->node_chunks, *option = dialect->memory_options[form->basis];
    bool keeps_basis = option && !(whole && strncasecmp(form->chunks, whole, strlen(whole)) == 0);
    double tasks = fmax(form->tasks, 1);
    request.cpus = ceil(request.cpus / tasks);
    const double shares[] = {1, request.cpus > 0 ? request.cpus * tasks : form->cpus, form->gpus};
    double share = fmax(shares[keeps_basis ? form->basis : dialect->usual_basis], 1);
    request.cpus *= fmax(form->cpu_scale, 1);
    share /= form->memory_scale > 0 ? form->memory_scale : 1;
    request.memory_bytes = (uint64_t)ceil((double)request.memory_bytes / share);
    if (keeps_basis)
        dialect->options[HR_MEMORY] = option;
    for (enum hr_resource i = 0; i < HR_RESOURCE_COUNT; i++)
        dialect->options[i] = form->options[i] ? form->options[i] : dialect->options[i];
    return request;
}

struct request_text request_format(const struct request_form *form, const struct hr_request *whole) {
    struct dialect dialect = form->syntax < SCHEDULER_COUNT ? schedulers[form->syntax]->dialect
                                                            : other_dialects[form->syntax - SCHEDULER_COUNT];
    struct hr_request request = divide(*whole, form, &dialect);
    struct phrase figures[HR_RESOURCE_COUNT];
    struct request_text text = {""};
    for (enum hr_resource i = 0; i < HR_RESOURCE_COUNT; i++)
        figures[i] = figure(&dialect, form, hr_resource_describe(i)->unit, hr_request_get(&request, i));
    if (dialect.adjust)
        dialect.adjust(form, figures, &text);
    for (enum hr_resource i = 0; i < HR_RESOURCE_COUNT; i++)
        if (dialect.options[i] && *figures[i].text) {
            TEXT_ADD(text.text, "%s", *text.text ? dialect.separator : "");
            TEXT_ADD(text.text, dialect.options[i], figures[i].text);
        }
    return text;
}

struct request_text request_caveat(const struct request_form *form, const struct hr_request *request) {
    struct request_text caveat = {""};
    if (form->syntax >= SCHEDULER_COUNT || !(schedulers[form->syntax]->topics & TOPIC_SITE_LIMIT) ||
        request->time_sec == 0)
        return caveat;
    if (form->most_sec == 0)
        TEXT_ADD(caveat.text, ". It may need %s, and the partition's MaxTime is not known",
                 duration_format(request->time_sec).text);
    else if (request->time_sec > form->most_sec)
        TEXT_ADD(caveat.text, ". It may need %s, but the site's limit (MaxTime or MaxWall) is %s",
                 duration_format(request->time_sec).text, duration_format(form->most_sec).text);
    return caveat;
}
