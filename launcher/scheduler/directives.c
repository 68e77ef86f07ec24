#include "scheduler/directives.h"
#include "estimate/words.h"
#include "text/units.h"
#include "text/values.h"
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum field {
    NAME,
    QOS,
    QUEUE,
    TIME,
    NODE_MEMORY,
    GPU_MEMORY,
    CPU_MEMORY,
    GPUS,
    TASK_CPUS,
    TASKS,
    NODE_TASKS,
    NODES,
    RESOURCES
};

struct directive {
    const char *name;
    char letter;
    enum field field;
};

static const struct directive slurm_options[] = {
    {"job-name", 'J', NAME},
    {"partition", 'p', QUEUE},
    {"qos", 'q', QOS},
    {"time", 't', TIME},
    {"mem", 0, NODE_MEMORY},
    {"mem-per-cpu", 0, CPU_MEMORY},
    {"mem-per-gpu", 0, GPU_MEMORY},
    {"gres", 0, GPUS},
    {"gpus", 'G', GPUS},
    {"gpus-per-node", 0, GPUS},
    {"cpus-per-task", 'c', TASK_CPUS},
    {"ntasks", 'n', TASKS},
    {"ntasks-per-node", 0, NODE_TASKS},
    {"tasks-per-node", 0, NODE_TASKS},
    {"nodes", 'N', NODES},
    {0},
};

static const struct directive pbs_options[] = {
    {NULL, 'N', NAME}, {NULL, 'q', QUEUE}, {NULL, 'l', RESOURCES}, {0}};

static const struct directive pbs_resources[] = {
    {"walltime", 0, TIME},   {"mem", 0, NODE_MEMORY}, {"pmem", 0, CPU_MEMORY},
    {"ncpus", 0, TASK_CPUS}, {"ppn", 0, TASK_CPUS},   {0},
};

/* Slurm reads a bare number as minutes, and "D-H" and "D-H:M" as days first. */
static bool parse_time(const char *text, enum request_syntax syntax, double *seconds) {
    if (strcasecmp(text, "unlimited") == 0 || strcasecmp(text, "infinite") == 0 || strcmp(text, "-1") == 0 ||
        (*text && text[strspn(text, "0:-")] == '\0')) {
        *seconds = 0;
        return true;
    }
    char clock[64];
    const char *colon = strchr(text, ':');
    const char *padding = !strchr(text, '-') ? "" : !colon ? ":00:00" : strchr(colon + 1, ':') ? "" : ":00";
    if (snprintf(clock, sizeof clock, "%s%s", text, padding) >= (int)sizeof clock ||
        !value_duration(clock, syntax == SYNTAX_SLURM ? 60 : 1, seconds))
        return false;
    *seconds = syntax == SYNTAX_SLURM ? 60 * ceil(*seconds / 60) : *seconds;
    return true;
}

/* A range of nodes, such as "2-4", counts as its least. */
static bool parse_count(const char *text, bool may_be_range, double *count) {
    char *end;
    long number = strtol(text, &end, 10);
    *count = (double)number;
    return number > 0 && number <= 100000000 && (*end == '\0' || (may_be_range && *end == '-'));
}

/* "2", "a100:2", or among generic resources "gpu" or "gpu:a100:2". Only the count is of use here. */
static double count_gpus(const char *text) {
    const char *gpu = strstr(text, "gpu"), *start = gpu ? gpu : text, *end = strchrnul(start, ',');
    const char *colon = memrchr(start, ':', (size_t)(end - start));
    return fmin(fmax(strtod(colon ? colon + 1 : start, NULL), 1), 1000);
}

static bool parse_field(struct directives *to, enum request_syntax syntax, enum field field,
                        const char *text) {
    double bare_bytes = syntax == SYNTAX_SLURM ? MIB : 1;
    switch (field) {
    case NAME:
        return snprintf(to->name, sizeof to->name, "%s", text) > 0;
    case QUEUE:
        return snprintf(to->queue, sizeof to->queue, "%s", text) > 0;
    case QOS:
        return snprintf(to->qos, sizeof to->qos, "%s", text) > 0;
    case GPUS:
        to->gpus = count_gpus(text);
        return true;
    case TIME:
        return parse_time(text, syntax, &to->time_sec);
    case NODE_MEMORY:
    case CPU_MEMORY:
    case GPU_MEMORY:
        to->node_bytes = to->cpu_bytes = to->gpu_bytes = 0;
        return value_size(text, bare_bytes,
                          field == NODE_MEMORY  ? &to->node_bytes
                          : field == CPU_MEMORY ? &to->cpu_bytes
                                                : &to->gpu_bytes);
    case TASK_CPUS:
        return parse_count(text, false, &to->task_cpus);
    case TASKS:
        return parse_count(text, false, &to->tasks);
    case NODE_TASKS:
        return parse_count(text, false, &to->node_tasks);
    default:
        return parse_count(text, true, &to->nodes);
    }
}

static int read_field(struct directives *to, enum request_syntax syntax, enum field field, const char *text,
                      struct error *error) {
    if (parse_field(to, syntax, field, text))
        return 0;
    const char *wanted = field <= QUEUE        ? "a name"
                         : field == TIME       ? "a time limit, such as 1:30:00"
                         : field <= CPU_MEMORY ? "an amount of memory, such as 4gb"
                                               : "a count, such as 4";
    return error_set(error, -EINVAL, "\"%.80s\" is not %s", text, wanted);
}

/* Such as "walltime=1:00:00,select=2:ncpus=4:mem=8gb". Of several kinds of chunk, the first runs the script.
 */
static int read_resources(struct directives *to, const char *list, struct error *error) {
    char text[1024], *rest = text, *item;
    snprintf(text, sizeof text, "%s", list);
    while ((item = strsep(&rest, ","))) {
        bool has_parts = strncasecmp(item, "select=", 7) == 0 || strncasecmp(item, "nodes=", 6) == 0;
        if (has_parts)
            snprintf(to->chunks, sizeof to->chunks, "%s", item);
        /* The count of chunks may be left out, as in "select=ncpus=4". */
        item += has_parts ? strcspn(item, "=") + 1 : 0;
        item[strcspn(item, "+")] = '\0';
        for (char *value; (value = strsep(&item, has_parts ? ":" : ""));) {
            const char *key = strsep(&value, "=");
            for (const struct directive *known = pbs_resources; value && known->name; known++)
                if (strcasecmp(key, known->name) == 0 &&
                    read_field(to, SYNTAX_PBS, known->field, value, error) < 0)
                    return -EINVAL;
        }
    }
    return 0;
}

int directives_read(struct directives *directives, enum request_syntax syntax, char *const *words,
                    struct error *error) {
    for (size_t at = 0; words[at]; at++) {
        /* Pasting from a web page or a document turns hyphens into these dashes. */
        if (strncmp(words[at], "\u2013", 3) == 0 || strncmp(words[at], "\u2014", 3) == 0)
            return error_set(error, -EINVAL,
                             "\"%.80s\" starts with a typographic dash: retype it with hyphens", words[at]);
        const struct directive *known = syntax == SYNTAX_SLURM ? slurm_options : pbs_options;
        const char *value = NULL;
        while ((known->name || known->letter) &&
               !(value = script_option(words, &at, known->name, known->letter)))
            known++;
        if (value &&
            (known->field == RESOURCES ? read_resources(directives, value, error)
                                       : read_field(directives, syntax, known->field, value, error)) < 0)
            return -EINVAL;
    }
    return 0;
}

static double count_node_tasks(const struct directives *directives) {
    return fmax(directives->node_tasks ? directives->node_tasks
                                       : ceil(directives->tasks / fmax(directives->nodes, 1)),
                1);
}

struct hr_request directives_request(const struct directives *directives) {
    double cpus = count_node_tasks(directives) * fmax(directives->task_cpus, 1);
    double bytes =
        directives->node_bytes + cpus * directives->cpu_bytes + directives->gpus * directives->gpu_bytes;
    return (struct hr_request){fmin(bytes, 0x1p62), directives->time_sec, cpus};
}

struct request_form directives_form(const struct directives *directives, enum request_syntax syntax) {
    struct request_form form = {syntax,
                                directives->cpu_bytes > 0   ? MEMORY_PER_CPU
                                : directives->gpu_bytes > 0 ? MEMORY_PER_GPU
                                                            : MEMORY_PER_NODE,
                                .gpus = directives->gpus, .tasks = count_node_tasks(directives)};
    memcpy(form.chunks, directives->chunks, sizeof form.chunks);
    return form;
}
