#include "cli/commands.h"
#include "os/cleanup.h"
#include "replay/series.h"
#include "replay/tally.h"
#include <string.h>

struct settings {
    bool forecasts, no_matching;
};

static const struct option_spec options[] = {
    {"forecasts", OPTION_FLAG, offsetof(struct settings, forecasts),
     .help = "print each job's grants and forecasts as JSON, in place of the summary"},
    {"no-matching", OPTION_FLAG, offsetof(struct settings, no_matching),
     .help = "do not compare curves, to see what that adds"},
    {0},
};

static int print_job(const struct replayed *job, void *context) {
    (void)context;
    return series_write(stdout, job);
}

static int count_job(const struct replayed *job, void *tally) {
    tally_add(tally, job);
    return 0;
}

static int replay_main(int argc, char **argv) {
    struct settings settings = {0};
    char **operands = options_parse(&command_replay, argc, argv, &settings);
    if (!operands[0] || operands[1])
        return options_refuse(&command_replay, "give one trace, such as the output of 'headroom export'");
    CLEANUP(workload_clear) struct workload workload = {0};
    struct error error;
    if (workload_read(&workload, operands[0], &error) < 0) {
        message_print("%s", error.text);
        return EXIT_FAILED;
    }
    struct tally tally = {0};
    struct replay_plan plan = {.on_end = settings.forecasts ? print_job : count_job,
                               .context = &tally,
                               .forget_curves = settings.no_matching};
    int result = replay_run(&workload, &plan);
    if (result < 0) {
        message_print("cannot finish the replay: %s", strerror(-result));
        return EXIT_FAILED;
    }
    if (!settings.forecasts)
        tally_print(stdout, &tally);
    return EXIT_OK;
}

const struct command command_replay = {
    .name = "replay",
    .operands = "TRACE",
    .summary = "run a trace of past jobs through the predictor, and say how it would have done",
    .options = options,
    .main = replay_main,
};
