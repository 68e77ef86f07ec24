#include "cli/batch_options.h"

#include "batch/cluster.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>

#define AT(field) offsetof(struct cluster_options, field)

const struct option_spec cluster_option_table[] = {
    {"partition", OPTION_TEXT, AT(partition), "NAME", "Slurm's partition (default: its default)"},
    {"nodes", OPTION_COUNT, AT(nodes), "N", "spread the tasks over this many nodes at a time"},
    {"node-cpus", OPTION_NUMBER, AT(node_cpus), "N", "the most CPUs for one block (default: a node's)"},
    {"node-memory", OPTION_SIZE, AT(node_bytes), "SIZE", "the most memory for one block (default: a node's)"},
    {"queue-limit", OPTION_DURATION, AT(limit_sec), "DURATION",
     "the longest block (default: the partition's limit)"},
    {0},
};

int cluster_options_settle(const struct cluster_options *options, const struct pool_budget *here,
                           struct hr_cluster *cluster, struct error *error) {
    if (options->nodes > CLUSTER_MAX_BLOCKS)
        return error_set(error, -EINVAL, "--nodes is at most %d", CLUSTER_MAX_BLOCKS);
    if (options->limit_sec > 0 && options->limit_sec < 60)
        return error_set(error, -EINVAL, "--queue-limit is at least 1m, since Slurm counts in minutes");
    *cluster = (struct hr_cluster){.limit_sec = INFINITY, .nodes = options->nodes ? options->nodes : 1};
    bool is_whole = options->node_bytes > 0 && options->node_cpus > 0 && options->limit_sec > 0;
    int result = is_whole ? 0 : slurm_describe(options->partition, cluster, error);
    if (result < 0 && (!here || options->partition))
        return result;
    if (result < 0)
        cluster->node = (struct hr_amount){(double)here->memory_bytes, here->cpus};
    cluster->node.bytes = options->node_bytes > 0 ? (double)options->node_bytes : cluster->node.bytes;
    cluster->node.cpus = options->node_cpus > 0 ? options->node_cpus : cluster->node.cpus;
    cluster->limit_sec = options->limit_sec > 0 ? 60 * floor(options->limit_sec / 60) : cluster->limit_sec;
    return 0;
}

int batch_site_read(struct batch_site *site, uint64_t pool_bytes, struct error *error) {

    struct cgroup_place roots, place = {0};
    struct policy policy;
    int result = rulebook_read_site(&site->rulebook, error);
    if (result < 0)
        return result;

    rulebook_read_user(&site->rulebook);
    policy_resolve(&site->rulebook, &(struct policy_subject){.is_caller = true}, &policy);
    hierarchy_find_roots(&roots);
    hierarchy_locate(&roots, getpid(), &place);
    struct allocation allocation;
    scheduler_detect(&allocation);
    budget_find(&site->budget, pool_bytes, &policy, &allocation, &place);
    site->history = *policy.of[POLICY_SITE_HISTORY].text ? policy.of[POLICY_SITE_HISTORY].text : NULL;
    return 0;
}

void batch_site_release(struct batch_site *site) {
    rulebook_destroy(&site->rulebook);
}

const char *batch_options_settle(const struct command *command, struct job_options *options, char **operands,
                                 struct task_defaults *defaults) {
    struct error error;
    if (job_options_settle(options, &error) < 0)
        exit(options_refuse(command, "%s", error.text));
    if (operands[0] && operands[1])
        exit(options_refuse(command, "give one file of tasks"));
    if (!operands[0] && isatty(STDIN_FILENO))
        exit(options_refuse(command, "give a file of tasks, or pipe them in"));
    *defaults = (struct task_defaults){options->orders.limits, options->orders.hints};
    return operands[0] ? operands[0] : "-";
}

__attribute__((format(printf, 2, 3))) static int add(struct option_words *words, const char *format, ...) {
    va_list arguments;
    char *word;
    va_start(arguments, format);
    int length = vasprintf(&word, format, arguments);
    va_end(arguments);
    if (length < 0)
        return -ENOMEM;
    words->words[words->count++] = word;
    return 0;
}

static int add_paths(struct option_words *words, const char *name, const struct word_list *paths) {
    int result = 0;
    for (size_t i = 0; result == 0 && i < paths->count; i++)
        result = add(words, "--%s=%s", name, paths->words[i]);
    return result;
}

static int add_option(struct option_words *words, const struct option_spec *spec, const void *field) {
    const char *name = spec->name;
    switch (spec->type) {
    case OPTION_FLAG:
        return *(const bool *)field ? add(words, "--%s", name) : 0;
    case OPTION_PATHS:
        return add_paths(words, name, field);
    case OPTION_SIZE:
        return *(const uint64_t *)field ? add(words, "--%s=%" PRIu64 "B", name, *(const uint64_t *)field) : 0;
    case OPTION_DURATION:
    case OPTION_NUMBER:
        return *(const double *)field > 0 ? add(words, "--%s=%f%s", name, *(const double *)field,
                                                spec->type == OPTION_DURATION ? "s" : "")
                                          : 0;
    case OPTION_COUNT:
        return *(const unsigned *)field ? add(words, "--%s=%u", name, *(const unsigned *)field) : 0;
    case OPTION_CHOICE:
        return *(const int *)field ? add(words, "--%s=%s", name, spec->choices[*(const int *)field]) : 0;
    default:
        return *(const char *const *)field ? add(words, "--%s=%s", name, *(const char *const *)field) : 0;
    }
}

int option_words_create(struct option_words *words, const struct job_options *options, uint64_t pool_bytes) {
    struct option_spec specs[OPTIONS_MAX];
    size_t count = options_flatten(&(struct command){.options = job_option_table}, specs);
    int result = pool_bytes ? add(words, "--pool-memory=%" PRIu64 "B", pool_bytes) : 0;
    for (size_t i = 0; result == 0 && i < count; i++)
        result = add_option(words, &specs[i], (const char *)options + specs[i].offset);
    return result;
}

void option_words_release(struct option_words *words) {
    while (words->count > 0)
        free(words->words[--words->count]);
}
