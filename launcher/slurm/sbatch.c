/* Describes a partition, and submits, lists and cancels the jobs of `batch --slurm`. */
#include "slurm/slurm.h"

#include "os/cleanup.h"
#include "os/clock.h"
#include "scheduler/notation.h"
#include "text/options.h"
#include "text/units.h"
#include <errno.h>
#include <math.h>
#include <string.h>
#include <time.h>

int slurm_describe(const char *partition, struct hr_cluster *cluster, size_t *count, struct error *error) {
    AUTO_FREE char *output = NULL;
    int result = slurm_ask(SLURM_NODE_KINDS, "", "", INFINITY, &output, error);
    double most_nodes = 0;
    for (char *rest = output, *line; result == 0 && (line = strsep(&rest, "\n"));) {
        double nodes = strtod(line, &line), cpus = strtod(line, &line), mib = strtod(line, &line);
        char limit[32], name[128];
        if (nodes <= most_nodes || sscanf(line, "%31s %127s", limit, name) != 2)
            continue;
        bool is_default = name[strlen(name) - 1] == '*';
        name[strlen(name) - is_default] = '\0';
        if (partition ? strcmp(name, partition) != 0 : !is_default)
            continue;
        *count = (size_t)(most_nodes = nodes);
        double limit_sec = notation_clock_sec(limit);
        *cluster =
            (struct hr_cluster){{mib * MIB, cpus}, limit_sec > 0 ? limit_sec : INFINITY, cluster->nodes};
    }
    if (result == 0 && most_nodes == 0)
        return partition ? error_set(error, -EINVAL, "Slurm has no partition \"%s\"", partition)
                         : error_set(error, -EINVAL, "Slurm has no default partition: give --partition");
    return result;
}

/* The user's options come first, so that they cannot change what the block relies on. */
static int sbatch(const struct slurm_target *target, const struct hr_request *request,
                  const char *const *last, char **output, struct error *error) {
    CLEANUP(argv_release) struct argv argv = {0};
    argv_add(&argv, "sbatch");
    for (size_t i = 0; i < target->option_count; i++)
        argv_add(&argv, "%s", target->options[i]);
    argv_add_all(&argv,
                 (const char *[]){"--nodes=1", "--ntasks=1", "--no-requeue", "--output=/dev/null", NULL});
    argv_add(&argv, "--cpus-per-task=%.0f", request->cpus);
    argv_add(&argv, "--mem=%.0fM", ceil((double)request->memory_bytes / MIB));
    argv_add(&argv, "--time=%.0f", ceil(request->time_sec / 60));
    if (target->partition)
        argv_add(&argv, "--partition=%s", target->partition);
    argv_add_all(&argv, last);
    return argv.out_of_memory ? error_errno(error, -ENOMEM, "cannot run sbatch")
                              : slurm_run((const char *const *)argv.words, output, error);
}

int slurm_submit(const struct slurm_target *target, const char *name, const struct hr_request *request,
                 const char *line, struct error *error) {
    return sbatch(target, request, (const char *[]){"--job-name", name, "--wrap", line, NULL}, NULL, error);
}

double slurm_expected_wait_sec(const struct slurm_target *target, const struct hr_request *request) {
    AUTO_FREE char *output = NULL;
    struct error ignored;
    struct tm start = {.tm_isdst = -1};
    if (sbatch(target, request, (const char *[]){"--test-only", "--wrap", "true", NULL}, &output, &ignored) <
        0)
        return 0;
    const char *said = output ? strstr(output, "to start at ") : NULL;
    return said && strptime(said, "to start at %Y-%m-%dT%H:%M:%S", &start)
               ? fmax((double)mktime(&start) - clock_epoch_sec(), 0)
               : 0;
}

int slurm_list(slurm_visitor *visit, void *context, struct error *error) {
    AUTO_FREE char *output = NULL;
    char user[32];
    TEXT_SET(user, "%u", getuid());
    int result = slurm_ask(SLURM_OWN_JOBS, "", user, INFINITY, &output, error);
    for (char *rest = output, *line; result == 0 && (line = strsep(&rest, "\n"));) {
        const char *state = strsep(&line, " ");
        if (line)
            visit(line, strcmp(state, "PD") != 0, context);
    }
    return result;
}

int slurm_cancel(const char *name, struct error *error) {
    char user[32];
    snprintf(user, sizeof user, "--user=%u", getuid());
    return slurm_run((const char *[]){"scancel", user, "--name", name, NULL}, NULL, error);
}
