#include "slurm/submit/submit.h"
#include "cli/commands.h"
#include <string.h>

static const struct option_spec options[] = {
    {"dry-run", OPTION_FLAG, 0, NULL, "say what would be asked for and why, and submit nothing"},
    {0},
};

/* The options are the scheduler's own, so they are read as its submit command would read them. */
static int submit_main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "--help") == 0)
        options_parse(&command_submit, argc, argv, &(bool){false});
    return submit_run(argv);
}

const struct command command_submit = {
    "submit",
    "[qsub|bsub|condor_submit] [SBATCH OPTION]... [SCRIPT [ARG]...]",
    "Submit a job in place of sbatch, with a request sized from history",
    options,
    submit_main,
    .takes_command = true,
};
