#include "cli/batch_options.h"

#include <errno.h>
#include <math.h>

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
    int result = is_whole ? 0 : slurm_describe(options->partition, cluster, &(size_t){0}, error);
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
    struct cgroup_place place;
    struct policy policy;
    int result = policy_load(&site->policy_file, NULL, &policy, error);
    if (result < 0)
        return result;

    hierarchy_find(getpid(), &place);
    struct allocation allocation;
    scheduler_detect(&allocation);
    pool_find_budget(&site->budget, pool_bytes, &policy, &allocation, &place);
    site->history = policy_site_history(&policy);
    return 0;
}

void batch_site_release(struct batch_site *site) {
    policy_file_destroy(&site->policy_file);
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
    *defaults = (struct task_defaults){options->config.limits, options->config.hints, options->shell};
    return operands[0] ? operands[0] : "-";
}

static void add_option_words(struct argv *argv, const struct option_spec *spec, const void *field) {
    const char *name = spec->name;
    const struct word_list *list = field;
    if (spec->type == OPTION_FLAG && *(const bool *)field)
        argv_add(argv, "--%s", name);
    else if (spec->type == OPTION_SIZE && *(const uint64_t *)field)
        argv_add(argv, "--%s=%" PRIu64 "B", name, *(const uint64_t *)field);
    else if ((spec->type == OPTION_DURATION || spec->type == OPTION_NUMBER) && *(const double *)field > 0)
        argv_add(argv, "--%s=%f%s", name, *(const double *)field, spec->type == OPTION_DURATION ? "s" : "");
    else if (spec->type == OPTION_COUNT && *(const unsigned *)field)
        argv_add(argv, "--%s=%u", name, *(const unsigned *)field);
    else if (spec->type == OPTION_CHOICE && *(const int *)field)
        argv_add(argv, "--%s=%s", name, spec->choices[*(const int *)field]);
    else if ((spec->type == OPTION_TEXT || spec->type == OPTION_PATH) && *(const char *const *)field)
        argv_add(argv, "--%s=%s", name, *(const char *const *)field);
    for (size_t i = 0; (spec->type == OPTION_PATHS || spec->type == OPTION_TEXTS) && i < list->count; i++)
        argv_add(argv, "--%s=%s", name, list->words[i]);
}

void batch_options_to_words(struct argv *argv, const struct job_options *options, uint64_t pool_bytes) {
    struct option_spec specs[OPTIONS_MAX];
    size_t count = options_flatten(job_option_table, specs);
    if (pool_bytes)
        argv_add(argv, "--pool-memory=%" PRIu64 "B", pool_bytes);
    for (size_t i = 0; i < count; i++)
        add_option_words(argv, &specs[i], (const char *)options + specs[i].offset);
}
