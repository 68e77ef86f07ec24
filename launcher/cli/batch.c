#include "batch/batch.h"
#include "batch/log.h"
#include "batch/runner.h"
#include "cli/batch_options.h"
#include "cli/commands.h"
#include "job/signals.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include "text/units.h"
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#define DEFAULT_MOST_BLOCKS 16

struct batch_options {
    struct job_options job;
    struct cluster_options cluster;
    struct word_list sbatch;
    uint64_t pool_bytes;
    unsigned jobs;
    const char *log_path, *runner;
    bool resumes, retries_failed, is_quiet, uses_slurm, is_block;
};

#define AT(field) offsetof(struct batch_options, field)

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
    {.type = OPTION_GROUP, .offset = AT(cluster), .group = cluster_option_table},
    {"sbatch", OPTION_PATHS, AT(sbatch), "OPTION", "pass this on to sbatch; may be repeated"},
    {"block", OPTION_FLAG, AT(is_block), NULL, "FILE is one allocation's share, as --slurm writes it"},
    {"runner", OPTION_TEXT, AT(runner), "SETUP", "run the tasks of the batch that started this process"},
    {0},
};

static const char *find_conflict(const struct batch_options *settings, bool has_log) {
    const struct cluster_options *cluster = &settings->cluster;
    if (!has_log && (settings->resumes || settings->uses_slurm))
        return "with tasks from a pipe, --resume and --slurm need --log FILE";
    if (settings->uses_slurm && (settings->pool_bytes || settings->jobs))
        return "with --slurm, use --node-memory and --nodes in place of --pool-memory and --jobs";
    if (!settings->uses_slurm && (cluster->partition || cluster->nodes || cluster->node_cpus > 0 ||
                                  cluster->node_bytes || cluster->limit_sec > 0 || settings->sbatch.count))
        return "the options for a cluster need --slurm";
    return NULL;
}

/* A batch goes on without a log that it was not asked for and cannot make. */
static int open_log(struct batch *batch, const struct batch_options *settings, bool is_needed,
                    struct error *error) {
    if (!settings->log_path)
        return 0;
    int fd = log_open(settings->log_path, false, error);
    if (fd == -EWOULDBLOCK && settings->resumes) {
        message_print("%s: waiting for it", error->text);
        fd = log_open(settings->log_path, true, error);
    }
    if (fd < 0 && (is_needed || fd == -EWOULDBLOCK))
        return fd;
    if (fd < 0) {
        message_print("%s; going on without it", error->text);
        return 0;
    }
    batch->log_fd = fd;
    if (settings->resumes)
        return log_restore(settings->log_path, &batch->list, settings->retries_failed, error);
    int result = log_mark_start(fd);
    return result < 0 ? error_errno(error, result, "cannot write the log %s", settings->log_path) : 0;
}

static int run_tasks(struct batch *batch, const struct batch_options *settings, const struct batch_site *site,
                     struct error *error) {
    struct cluster_settings on_slurm = {
        .most_blocks = settings->cluster.nodes ? settings->cluster.nodes : DEFAULT_MOST_BLOCKS,
        .target = {settings->cluster.partition, settings->sbatch.words, settings->sbatch.count},
        .log_path = settings->log_path,
    };
    batch_options_to_words(&batch->options, &settings->job, settings->pool_bytes);
    if (batch->options.out_of_memory || forecasts_load(&batch->forecasts, &batch->list, site->history) < 0)
        return error_errno(error, -ENOMEM, "cannot start the batch");
    int result =
        settings->uses_slurm ? cluster_options_settle(&settings->cluster, NULL, &on_slurm.cluster, error) : 0;
    if (result < 0 || (result = batch_begin(batch, settings->is_quiet, error)) < 0)
        return result;
    result = settings->uses_slurm ? cluster_run(batch, &on_slurm, error)
                                  : local_run(batch, &site->budget, settings->jobs, error);
    console_close(&batch->console);
    return result;
}

static void print_summary(const struct batch *batch, size_t done_before, double elapsed_sec) {
    const size_t *in_state = batch->list.in_state;
    size_t done = in_state[TASK_COMPLETED], left = in_state[TASK_WAITING] + in_state[TASK_ACTIVE];
    char line[256] = "";
    TEXT_ADD(line, "%zu task%s done", done, done == 1 ? "" : "s");
    if (done_before > 0)
        TEXT_ADD(line, " (%zu of them earlier)", done_before);
    TEXT_ADD(line, " in %s", duration_format(elapsed_sec).text);
    if (in_state[TASK_FAILED] > 0)
        TEXT_ADD(line, ", %zu failed", in_state[TASK_FAILED]);
    if (left > 0)
        TEXT_ADD(line, ", %zu left%s", left, batch->log_fd >= 0 ? ": go on with --resume" : "");
    message_print("%s", line);
}

static int run_batch(struct batch_options *settings, const char *path, struct task_defaults *defaults,
                     bool needs_log, int *stop_signal) {
    CLEANUP(batch_release) struct batch batch = {.log_fd = -1};
    CLEANUP(batch_site_release) struct batch_site site = {0};
    struct error error;
    double began_at = clock_monotonic_sec();
    defaults->pool_bytes = settings->pool_bytes;
    int result = batch_site_read(&site, settings->pool_bytes, &error);
    if (result == 0)
        result = task_list_read(&batch.list, path, settings->is_block, defaults, &error);
    if (result == 0)
        result = open_log(&batch, settings, needs_log, &error);
    size_t done_before = batch.list.in_state[TASK_COMPLETED];
    if (result == 0)
        result = run_tasks(&batch, settings, &site, &error);
    if (result < 0)
        message_print("%s", error.text);
    else if (!settings->is_quiet)
        print_summary(&batch, done_before, clock_monotonic_sec() - began_at);
    *stop_signal = batch.stop_signal;
    return result == 0 && !batch.is_broken && batch.list.in_state[TASK_COMPLETED] == batch.list.count
               ? EXIT_OK
               : EXIT_FAILED;
}

/* Not stdin under any name, nor the pipe of a shell's <(...). */
static bool is_file(const char *path) {
    struct stat status;
    return strcmp(path, "-") != 0 && strcmp(path, "/dev/stdin") != 0 &&
           (stat(path, &status) < 0 || S_ISREG(status.st_mode));
}

static int run_runner(struct batch_options *settings) {
    struct error error;
    if (job_options_settle(&settings->job, &error) < 0)
        return options_refuse(&command_batch, "%s", error.text);
    settings->job.config.pool_bytes = settings->pool_bytes;
    return runner_main(settings->runner, &settings->job.config);
}

static int batch_main(int argc, char **argv) {
    struct batch_options settings = {0};
    struct task_defaults defaults;
    char log_path[PATH_MAX];
    descriptors_reserve_standard();
    char **operands = options_parse(&command_batch, argc, argv, &settings);
    if (settings.runner)
        return run_runner(&settings);
    const char *path = batch_options_settle(&command_batch, &settings.job, operands, &defaults);
    settings.resumes |= settings.retries_failed;
    bool needs_log = settings.log_path || settings.resumes || settings.uses_slurm;
    snprintf(log_path, sizeof log_path, "%s.headroom-log", path);
    if (!settings.log_path && is_file(path))
        settings.log_path = log_path;
    const char *conflict = find_conflict(&settings, settings.log_path);
    if (conflict)
        return options_refuse(&command_batch, "%s", conflict);
    int stop_signal = 0, status = run_batch(&settings, path, &defaults, needs_log, &stop_signal);
    if (stop_signal)
        signals_die_by(stop_signal);
    return status;
}

const struct command command_batch = {
    "batch", "[FILE]",   "Run a file of shell lines, as many at once as their forecasts allow",
    options, batch_main,
};
