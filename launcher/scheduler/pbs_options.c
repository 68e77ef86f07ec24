/* The options of qsub in OpenPBS, PBS Professional and Torque. */
#include "scheduler/pbs_options.h"

#include "os/cleanup.h"
#include "scheduler/notation.h"
#include "scheduler/submission.h"
#include "text/values.h"
#include <ctype.h>
#include <math.h>
#include <string.h>

#define PLACEMENT "host vnode arch opsys feature software nice partition"

static const char *read_memory(struct directives *directives, void *field, const char *text) {
    bool in_words = isdigit((unsigned char)*text) && tolower((unsigned char)text[strlen(text) - 1]) == 'w';
    double bytes = (double)notation_size(text, false);
    if (!in_words && !value_size(text, 1, &bytes))
        return "an amount of memory, such as 4gb";
    directive_set_memory(directives, field, bytes);
    directives->form.options[HR_MEMORY] = NULL;
    return NULL;
}

/* Some sites limit address space in place of memory. */
static const char *read_address_space(struct directives *directives, void *field, const char *text) {
    if (directives->has_memory && !directives->form.options[HR_MEMORY])
        return NULL;
    const char *wanted = read_memory(directives, field, text);
    directives->form.options[HR_MEMORY] = field == &directives->job_bytes ? "-l vmem=%s" : "-l pvmem=%s";
    return wanted;
}

static const struct directive chunk_keys[] = {
    {"ncpus ppn", directive_count, DIRECTIVE(asked.cpus)},
    {"mpiprocs", directive_count, DIRECTIVE(asked.tasks)},
    {"ngpus gpus", directive_count, DIRECTIVE(asked.gpus)},
    {"mem", read_memory, DIRECTIVE(memory_bytes[MEMORY_PER_NODE])},
    {"ompthreads " PLACEMENT},
    {0},
};

/* "[COUNT:]KEY=VALUE:...". Torque may give a host's name for the count, and properties that nodes must have.
 */
static const char *read_chunk(struct directives *directives, struct directives *chunk, char *text) {
    const char *wanted = NULL;
    *chunk = (struct directives){directives->scheduler, directives->notes, .asked = {.nodes = 1, .cpus = 1}};
    if (isdigit((unsigned char)*text) || *text == '$')
        wanted = directive_apply(chunk, &(struct directive){"", directive_count, DIRECTIVE(asked.nodes)},
                                 strsep(&text, ":"));
    for (char *pair; !wanted && (pair = strsep(&text, ":"));)
        wanted = strchr(pair, '=') ? directive_apply_pair(chunk, chunk_keys, pair) : NULL;
    memcpy(directives->bad_value, chunk->bad_value, sizeof chunk->bad_value);
    return wanted;
}

/* A chunk is taken for a node. Memory is that of the largest kind, and CPUs are those of the first. */
static const char *read_chunks(struct directives *directives, void *field, const char *text) {
    struct directive_counts *asked = &directives->asked;
    bool is_select = field == directives->form.chunks;
    AUTO_FREE char *copy = strdup(text);
    const char *wanted = copy ? NULL : "readable for lack of memory";
    double most_bytes = 0, first_bytes = 0;
    TEXT_SET(directives->form.chunks, "%s=%s", is_select ? "select" : "nodes", text);
    *asked = (struct directive_counts){0};
    for (char *rest = copy, *kind; !wanted && (kind = strsep(&rest, "+"));) {
        struct directives chunk;
        wanted = read_chunk(directives, &chunk, kind);
        most_bytes = fmax(most_bytes, chunk.memory_bytes[MEMORY_PER_NODE]);
        if (kind == copy) {
            asked->node_cpus = chunk.asked.cpus;
            asked->node_tasks = is_select ? fmax(chunk.asked.tasks, 1) : 0;
            first_bytes = most_bytes;
        }
        asked->nodes += chunk.asked.nodes;
        asked->cpus += chunk.asked.nodes * chunk.asked.cpus;
        asked->gpus += chunk.asked.nodes * chunk.asked.gpus;
        asked->tasks += chunk.asked.nodes * fmax(chunk.asked.tasks, 1);
    }
    if (!is_select)
        asked->tasks = notation_slots(asked->nodes, asked->cpus, 0).tasks;
    if (most_bytes > 0)
        directive_set_memory(directives, &directives->memory_bytes[MEMORY_PER_NODE], most_bytes);
    if (most_bytes > first_bytes)
        directives_note(directives,
                        "a later kind of chunk has the most memory, but advice changes the first");
    return wanted;
}

static const char *read_placement(struct directives *directives, void *field, const char *text) {
    (void)field;
    directives->is_packed = strcasestr(text, "pack");
    directives->is_exclusive = strcasestr(text, "excl") || strcasestr(text, "singlejob");
    return NULL;
}

static const struct directive resources[] = {
    {"walltime", directive_time, DIRECTIVE(time_sec)},
    {"mem", read_memory, DIRECTIVE(job_bytes)},
    {"pmem", read_memory, DIRECTIVE(memory_bytes[MEMORY_PER_CPU])},
    {"vmem", read_address_space, DIRECTIVE(job_bytes)},
    {"pvmem", read_address_space, DIRECTIVE(memory_bytes[MEMORY_PER_CPU])},
    {"select", read_chunks, DIRECTIVE(form.chunks)},
    {"nodes", read_chunks, DIRECTIVE(asked)},
    {"ncpus", directive_count, DIRECTIVE(asked.cpus)},
    {"procs", directive_count, DIRECTIVE(asked.tasks)},
    {"ngpus gpus", directive_count, DIRECTIVE(asked.gpus)},
    {"qos", directive_name, DIRECTIVE(qos)},
    {"place naccesspolicy", read_placement},
    {"nodect " PLACEMENT},
    {0},
};

const char *pbs_read_resources(struct directives *directives, void *field, const char *text) {
    AUTO_FREE char *copy = strdup(text);
    const char *wanted = copy ? NULL : "readable for lack of memory";
    (void)field;
    for (char *rest = copy, *pair; !wanted && (pair = strsep(&rest, ","));)
        wanted = directive_apply_pair(directives, resources, pair);
    return wanted;
}

/* Moab takes requests of its own in "x=". */
static const char *read_attributes(struct directives *directives, void *field, const char *text) {
    return strncmp(text, "x=", 2) == 0 ? directive_unread(directives, field, text) : NULL;
}

static const struct directive options[] = {
    {",N:", directive_name, DIRECTIVE(name)},
    {",q:", directive_name, DIRECTIVE(queue)},
    {",A:", directive_name, DIRECTIVE(account)},
    {",l:", pbs_read_resources},
    {",n", directive_flag, DIRECTIVE(is_exclusive)},
    {",W:", read_attributes},
    {",L:", directive_unread},
    {",a: ,b: ,c: ,C: ,d: ,D: ,e: ,f ,F: ,h ,I ,j: ,J: ,k: ,K: ,m: ,M: ,o: ,p: ,P: ,r: ,R: ,S: ,t: ,T: ,u: "
     ",v: "
     ",V ,w: ,x ,X ,z version"},
    {0},
};

/* Packed chunks share one node, and advice is still for one chunk. */
static int finish(struct submission *submission, struct error *error) {
    struct directives *directives = &submission->directives;
    struct directive_counts *asked = &directives->asked;
    (void)error;
    if (directives->is_packed && asked->nodes > 1) {
        directives->memory_bytes[MEMORY_PER_NODE] *= asked->nodes;
        directives->form.tasks = asked->nodes;
        directives->form.memory_scale = 1 / asked->nodes;
        *asked =
            (struct directive_counts){1, .tasks = asked->tasks, .cpus = asked->cpus, .gpus = asked->gpus};
        directives_settle(directives);
    }
    if (!asked->nodes && asked->tasks > 0)
        directives->form.options[HR_CPU] = "-l procs=%s";
    return 0;
}

const struct submit_command pbs_submit_command = {
    "qsub",
    "#PBS",
    options,
    .stdin_name = "STDIN",
    .marker_option = "C",
    .marker_variable = "PBS_DPREFIX",
    .joins_lines = true,
    .allows_stray_words = true,
    .finish = finish,
};
