#include "batch/batch.h"
#include "cli/commands.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include <string.h>
#include <sys/stat.h>

#define AT(field) offsetof(struct batch_settings, field)

static const struct option_spec options[] = {
    {"pool-memory", OPTION_SIZE, AT(pool_bytes), "SIZE", "the memory that the tasks share"},
    {"jobs", OPTION_COUNT, AT(jobs), "N", "run this many at once, if memory allows (default: by forecast)",
     'j'},
    {"log", OPTION_PATH, AT(log_path), "FILE", "where outcomes are logged (default: FILE.headroom-log)"},
    {"resume", OPTION_FLAG, AT(resumes), NULL, "skip the tasks that the log shows as finished"},
    {"retry-failed", OPTION_FLAG, AT(retries_failed), NULL, "resume, and run the failed tasks again too"},
    {"quiet", OPTION_FLAG, AT(is_quiet), NULL, "no progress bar and no closing line", 'q'},
    {.type = OPTION_GROUP, .offset = AT(job), .group = job_option_table},
    {"slurm", OPTION_FLAG, AT(uses_slurm), NULL, "run the tasks in Slurm allocations"},
    {.type = OPTION_GROUP, .group = cluster_option_table},
    {"sbatch", OPTION_PATHS, AT(sbatch), "OPTION", "pass this on to sbatch; may be repeated"},
    {"block", OPTION_PATH, AT(block), "NAME",
     "run one allocation's tasks, from the files that --slurm wrote"},
    {"runner", OPTION_TEXT, AT(runner), "SETUP", "run the tasks of the batch that started this process"},
    {0},
};

static const char *find_conflict(const struct batch_settings *given) {
    if (!given->log_path && (given->resumes || given->uses_slurm))
        return "with tasks from a pipe, --resume and --slurm need --log FILE";
    if (given->uses_slurm && (given->pool_bytes || given->jobs))
        return "with --slurm, use --node-memory and --nodes in place of --pool-memory and --jobs";
    if (!given->uses_slurm && (given->partition || given->nodes || given->node_cpus > 0 ||
                               given->node_bytes || given->limit_sec > 0 || given->sbatch.count))
        return "the options for a cluster need --slurm";
    return NULL;
}

static void print_summary(const struct batch *batch, double elapsed_sec) {
    const size_t *in_state = batch->list.in_state;
    size_t done = in_state[TASK_COMPLETED], left = in_state[TASK_WAITING] + in_state[TASK_ACTIVE];
    char line[256] = "";
    TEXT_ADD(line, "%zu task%s done", done, done == 1 ? "" : "s");
    if (batch->done_before > 0)
        TEXT_ADD(line, " (%zu of them earlier)", batch->done_before);
    TEXT_ADD(line, " in %s", duration_format(elapsed_sec).text);
    if (in_state[TASK_FAILED] > 0)
        TEXT_ADD(line, ", %zu failed", in_state[TASK_FAILED]);
    if (left > 0)
        TEXT_ADD(line, ", %zu left%s", left, batch->log_fd >= 0 ? ": go on with --resume" : "");
    message_print("%s", line);
}

static int run_batch(const struct batch_settings *settings) {
    CLEANUP(batch_release) struct batch batch = {settings, .log_fd = -1};
    struct error error;
    double began_at = clock_monotonic_sec();
    bool has_failed = batch_load(&batch, false, &error) < 0 || batch_run(&batch, &error) < 0;
    if (has_failed)
        message_print("%s", error.text);
    else if (!settings->is_quiet)
        print_summary(&batch, clock_monotonic_sec() - began_at);
    if (batch.stop_signal)
        signals_die_by(batch.stop_signal);
    return has_failed || batch.is_broken || batch.list.in_state[TASK_COMPLETED] < batch.list.count
               ? EXIT_FAILED
               : EXIT_OK;
}

/* A block gets all the arguments of the batch that submitted it, and takes only the tasks' options. */
static int run_block(const struct batch_settings *outer) {
    char path[PATH_MAX], log_path[PATH_MAX];
    snprintf(path, sizeof path, "%s.tasks", outer->block);
    snprintf(log_path, sizeof log_path, "%s.log", outer->block);
    return run_batch(&(struct batch_settings){outer->job, path, outer->words, .log_path = log_path,
                                              .needs_log = true, .is_quiet = true, .block = outer->block});
}

/* A log goes beside a file of tasks, but not beside stdin or the pipe of a shell's <(...). */
static bool is_file(const char *path) {
    struct stat status;
    return strcmp(path, "-") != 0 && strcmp(path, "/dev/stdin") != 0 &&
           (stat(path, &status) < 0 || S_ISREG(status.st_mode));
}

static int batch_main(int argc, char **argv) {
    struct batch_settings settings = {.words = argv + 1};
    struct error error;
    char log_path[PATH_MAX];
    descriptors_reserve_standard();
    if (batch_settings_settle(&settings, options_parse(&command_batch, argc, argv, &settings), &error) < 0)
        return options_refuse(&command_batch, "%s", error.text);
    if (settings.runner)
        return runner_main(settings.runner, &settings.job.config);
    if (settings.block)
        return run_block(&settings);
    settings.resumes |= settings.retries_failed;
    settings.needs_log = settings.log_path || settings.resumes || settings.uses_slurm;
    snprintf(log_path, sizeof log_path, "%s.headroom-log", settings.path);
    if (!settings.log_path && is_file(settings.path))
        settings.log_path = log_path;
    const char *conflict = find_conflict(&settings);
    return conflict ? options_refuse(&command_batch, "%s", conflict) : run_batch(&settings);
}

const struct command command_batch = {
    "batch", "[FILE]",   "Run a file of shell lines, as many at once as their forecasts allow",
    options, batch_main,
};
