#include "replay/replay.h"
#include "cli/commands.h"
#include "os/cleanup.h"
#include <errno.h>
#include <string.h>

struct replay_options {
    bool forecasts, requests, no_matching;
    const char *policy, *cluster;
};

struct replay_results {
    int (*write_job)(FILE *stream, const struct replayed *job); /* NULL for the summary */
    struct replay_totals totals;
    struct trial *trial;     /* NULL without a policy */
    struct cluster_log *log; /* NULL without a cluster */
};

static const struct option_spec options[] = {
    {"forecasts", OPTION_FLAG, offsetof(struct replay_options, forecasts),
     .help = "print each job's grants and forecasts as JSON, in place of the summary"},
    {"requests", OPTION_FLAG, offsetof(struct replay_options, requests),
     .help = "print each job's booking and the requests that submit would have tried as JSON, in place of "
             "the summary"},
    {"cluster", OPTION_TEXT, offsetof(struct replay_options, cluster), "NODES,CORES,MEMORY",
     "say what such a cluster would gain by booking, in place of the summary"},
    {"policy", OPTION_PATH, offsetof(struct replay_options, policy), "FILE",
     "say what this site policy would have done"},
    {"no-matching", OPTION_FLAG, offsetof(struct replay_options, no_matching),
     .help = "do not compare curves, to see what that adds"},
    {0},
};

static struct replay_limits limits_of(const struct hr_job *job, void *context) {
    return trial_limits(((struct replay_results *)context)->trial, job);
}

static int on_end(const struct replayed *job, void *context) {
    struct replay_results *results = context;
    totals_add(&results->totals, job);
    if (results->trial)
        trial_add(results->trial, job);
    if (results->log)
        return cluster_log_add(results->log, job);
    return results->write_job ? results->write_job(stdout, job) : 0;
}

static int replay(const struct workload *workload, const struct replay_options *settings, struct trial *trial,
                  struct cluster_log *log) {
    struct replay_results results = {settings->forecasts  ? replay_write_forecasts
                                     : settings->requests ? replay_write_requests
                                                          : NULL,
                                     .trial = trial, .log = log};
    struct replay_plan plan = {
        trial ? limits_of : NULL, on_end, &results, !settings->forecasts && !log, settings->requests || log,
        settings->no_matching};
    int result = replay_run(workload, &plan);
    if (result == 0 && log)
        result = cluster_print(stdout, log);
    if (result < 0) {
        message_print("cannot finish the replay: %s", strerror(-result));
        return EXIT_FAILED;
    }
    if (!results.write_job && !log)
        totals_print(stdout, &results.totals);
    if (!results.write_job && trial)
        trial_print(stdout, trial);
    return EXIT_OK;
}

static int replay_main(int argc, char **argv) {
    struct replay_options settings = {0};
    char **operands = options_parse(&command_replay, argc, argv, &settings);
    if (!operands[0] || operands[1])
        return options_refuse(&command_replay, "give one trace, such as the output of 'headroom export'");
    if (settings.forecasts && settings.requests)
        return options_refuse(&command_replay, "give --forecasts or --requests, not both");
    if (settings.cluster && (settings.forecasts || settings.requests || settings.policy))
        return options_refuse(&command_replay, "--cluster takes no --forecasts, --requests or --policy");
    CLEANUP(cluster_log_release) struct cluster_log log = {0};
    struct error error;
    if (settings.cluster && cluster_parse(settings.cluster, &log.shape, &error) < 0)
        return options_refuse(&command_replay, "--cluster: %s", error.text);
    CLEANUP(trial_close) struct trial trial = {0};
    if (settings.policy && trial_open(&trial, settings.policy) < 0)
        return EXIT_FAILED;
    CLEANUP(workload_clear) struct workload workload = {0};
    int result = workload_read(&workload, operands[0], &error);
    if (result < 0)
        return command_conclude(result, &error);
    return replay(&workload, &settings, settings.policy ? &trial : NULL, settings.cluster ? &log : NULL);
}

const struct command command_replay = {
    .name = "replay",
    .operands = "TRACE",
    .summary = "Run a trace of past jobs through the predictor, and say how it would have done",
    .options = options,
    .main = replay_main,
};
