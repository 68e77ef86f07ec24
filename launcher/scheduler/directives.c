/* What the options of a submit command ask for, and the readers of their values. */
#include "scheduler/submission.h"

#include "os/cleanup.h"
#include <math.h>
#include <stdarg.h>
#include <string.h>

#define MOST_COUNT 100000000
#define MOST_SEC 1e11

void directives_note(struct directives *directives, const char *format, ...) {
    struct directive_notes *notes = directives->notes;
    if (!notes || notes->count++ >= DIRECTIVE_MAX_NOTES)
        return;
    char *line = notes->lines[notes->count - 1];
    va_list arguments;
    va_start(arguments, format);
    char *text = stpcpy(stpcpy(line, notes->place), ": ");
    vsnprintf(text, sizeof *notes->lines - (size_t)(text - line), format, arguments);
    va_end(arguments);
}

const char *directive_unread(struct directives *directives, void *field, const char *text) {
    const char *option = directives->notes ? directives->notes->option : "";
    (void)field;
    directives_note(directives, "\"%s%s%.80s\" is not understood, so the forecast leaves it out", option,
                    *option && *text ? " " : "", text);
    return NULL;
}

const char *directive_name(struct directives *directives, void *name, const char *text) {
    (void)directives;
    snprintf(name, DIRECTIVE_NAME_SIZE, "%s", text);
    return NULL;
}

const char *directive_flag(struct directives *directives, void *flag, const char *text) {
    (void)directives;
    *(bool *)flag = !*text || strchr("yYtT1", *text);
    return NULL;
}

const char *directive_count(struct directives *directives, void *count, const char *text) {
    char *end;
    long number = strtol(text, &end, 10);
    (void)directives;
    *(double *)count = (double)number;
    return end > text && !*end && number >= 0 && number <= MOST_COUNT ? NULL : "a count, such as 4";
}

const char *directive_time(struct directives *directives, void *seconds, const char *text) {
    static const double units_sec[] = {1, 60, 3600, 86400};
    size_t colons = 0;
    double sum_sec = 0;
    for (const char *at = text; *at; at++)
        colons += *at == ':';
    bool is_valid = strpbrk(text, "0123456789") && !text[strspn(text, "0123456789:.")] && colons < 4;
    for (const char *at = text - 1; is_valid && at && colons < 4; at = strchr(at + 1, ':'))
        sum_sec += strtod(at + 1, NULL) * units_sec[colons--];
    *(double *)seconds = round(sum_sec);
    directives->has_time = true;
    return (is_valid && sum_sec < MOST_SEC) || strcasecmp(text, "infinity") == 0
               ? NULL
               : "a time limit, such as 1:30:00";
}

void directive_set_memory(struct directives *directives, double *field, double bytes) {
    memset(directives->memory_bytes, 0, sizeof directives->memory_bytes);
    directives->job_bytes = 0;
    directives->has_memory = true;
    *field = bytes;
}

const char *directive_apply(struct directives *directives, const struct directive *row, const char *text) {
    TEXT_SET(directives->bad_value, "%s", text);
    return row->read ? row->read(directives, (char *)directives + row->offset, text) : NULL;
}

const struct directive *directive_find_key(const struct directive *rows, const char *pair) {
    size_t length = strcspn(pair, "= ");
    for (; rows->names; rows++)
        for (const char *at = rows->names; *at; at += strcspn(at, " "), at += *at == ' ')
            if (strcspn(at, " ") == length && strncasecmp(at, pair, length) == 0)
                return rows;
    return NULL;
}

const char *directive_apply_pair(struct directives *directives, const struct directive *rows,
                                 const char *pair) {
    pair += strspn(pair, " ");
    const char *value = pair + strcspn(pair, "= ");
    const struct directive *row = directive_find_key(rows, pair);
    if (row)
        return directive_apply(directives, row, value + strspn(value, "= "));
    return *pair ? directive_unread(directives, NULL, pair) : NULL;
}

static double either(double given, double otherwise) {
    return given > 0 ? given : otherwise;
}

static double share(double total, double each) {
    return each > 0 ? ceil(total / each) : 0;
}

/* The nodes stay unknown where the scheduler is free to spread the job. */
static void settle_tasks(const struct directive_counts *asked, struct job_shape *job,
                         struct job_shape *node) {
    double node_gpus = either(asked->node_gpus, asked->socket_gpus * asked->sockets);
    double node_tasks = either(asked->node_tasks, asked->socket_tasks * asked->sockets);
    job->nodes = either(either(asked->nodes, asked->named_nodes),
                        either(share(asked->tasks, node_tasks), share(asked->gpus, node_gpus)));
    if (asked->tasks > 0 && !asked->gpus)
        job->nodes = fmin(job->nodes, asked->tasks);
    double nodes = fmax(job->nodes, 1);
    job->gpus = either(asked->gpus, nodes * node_gpus);
    job->tasks = either(either(asked->tasks, nodes * node_tasks),
                        either(job->gpus * asked->gpu_tasks, share(asked->gpus, asked->task_gpus)));
    job->tasks = either(job->tasks, asked->cpus > 0 ? 0 : nodes);
    job->gpus = either(job->gpus, either(job->tasks * asked->task_gpus, share(job->tasks, asked->gpu_tasks)));
    job->nodes = either(job->nodes, job->tasks == 1 || asked->cpus == 1);
    node->gpus = ceil(job->gpus / nodes);
    node->tasks = fmin(either(node_tasks, ceil(job->tasks / nodes)), fmax(job->tasks - nodes + 1, 0));
}

void directives_settle(struct directives *directives) {
    const struct directive_counts *asked = &directives->asked;
    struct job_shape *job = &directives->shape, *node = &directives->node;
    settle_tasks(asked, job, node);
    double nodes = fmax(job->nodes, 1), each = fmax(asked->task_cpus, 1);
    node->cpus = fmax(fmax(directives->overcommits ? each : each * node->tasks, asked->node_cpus),
                      asked->gpu_cpus * node->gpus);
    job->cpus = fmax(fmax(each * (directives->overcommits ? nodes : job->tasks), nodes * asked->node_cpus),
                     asked->gpu_cpus * job->gpus);
    job->cpus = either(asked->cpus, job->cpus);
    node->cpus = asked->cpus > 0 && !asked->node_cpus ? ceil(job->cpus / nodes) : node->cpus;
    job->task_cpus = either(asked->task_cpus, job->tasks > 0 ? fmax(floor(job->cpus / job->tasks), 1) : 0);
    if (directives->soft_time_sec > 0)
        directives->time_sec = fmin(either(directives->time_sec, INFINITY), directives->soft_time_sec);
    if (directives->job_bytes > 0)
        directives->form.memory_scale = nodes;
}

struct hr_request directives_request(const struct directives *directives) {
    const double *each = directives->memory_bytes;
    const struct job_shape *node = &directives->node;
    double bytes = each[MEMORY_PER_NODE] + node->cpus * each[MEMORY_PER_CPU] +
                   node->gpus * each[MEMORY_PER_GPU] +
                   directives->job_bytes / fmax(directives->shape.nodes, 1);
    return (struct hr_request){fmin(fmax(bytes, directives->limit_bytes), 0x1p62), directives->time_sec,
                               node->cpus};
}

struct request_form directives_form(const struct directives *directives) {
    struct request_form form = directives->form;
    form.syntax = directives->scheduler->syntax;
    form.cpus = directives->node.cpus;
    form.gpus = directives->node.gpus;
    for (enum memory_basis basis = 0; basis < MEMORY_BASIS_COUNT && !directives->limit_bytes; basis++)
        if (directives->memory_bytes[basis] > 0)
            form.basis = basis;
    return form;
}

static struct phrase count_format(double count, const char *noun) {
    struct phrase phrase;
    TEXT_SET(phrase.text, "%.10g %s%s", count, noun, count == 1 ? "" : "s");
    return phrase;
}

struct request_text directives_describe(const struct directives *directives,
                                        const struct hr_request *request) {
    const struct job_shape *job = &directives->shape;
    struct request_text line;
    bool is_by_cpu = directives->memory_bytes[MEMORY_PER_CPU] > 0;
    double bytes = either((double)request->memory_bytes, directives->memory_bytes[MEMORY_PER_CPU]);
    TEXT_SET(line.text, "%s, %s%s and %s",
             request->cpus > 0 ? count_format(request->cpus, "CPU").text : "a whole node",
             bytes > 0                ? size_format(bytes).text
             : directives->has_memory ? "all of the node's memory"
                                      : "the default memory",
             is_by_cpu && !request->memory_bytes ? " for each CPU" : "",
             request->time_sec > 0  ? duration_format(request->time_sec).text
             : directives->has_time ? "no time limit"
                                    : "the default time");
    if (directives->node.gpus > 0)
        TEXT_ADD(line.text, ", with %s%s", count_format(directives->node.gpus, "GPU").text,
                 job->nodes > 1 ? "," : "");
    if (job->nodes > 1)
        TEXT_ADD(line.text, " on each of %.10g nodes", job->nodes);
    if (directives->is_exclusive && request->cpus > 0)
        TEXT_ADD(line.text, job->nodes > 1 ? ", as whole nodes" : ", on a whole node");
    if (job->tasks > 1)
        TEXT_ADD(line.text, " (%.10g tasks%s%s%s)", job->tasks, job->task_cpus > 0 ? " of " : "",
                 job->task_cpus > 0 ? count_format(job->task_cpus, "CPU").text : "",
                 job->nodes > 0 ? "" : ", on any number of nodes");
    return line;
}
