#include "cli/commands.h"
#include "job/launch.h"
#include "job/probe/gpus.h"
#include "policy/helper_protocol.h"
#include "slurm/submit/guard.h"
#include "text/message.h"
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_overview(FILE *stream) {
    fputs("Usage: headroom COMMAND [OPTION]...\n\n"
          "Learns how much memory and time your jobs need, tells you what to ask for, and warns before a "
          "limit.\n"
          "Start with 'headroom show JOB' for a past Slurm job, or 'headroom run -- COMMAND'.\n\n",
          stream);
    for (size_t i = 0; commands[i]; i++)
        fprintf(stream, "  %-12s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n'headroom COMMAND --help' lists a command's options.\n", stream);
}

/* Whether a word is a command's name with letters swapped, or with one or two added, left out or changed. */
static bool is_slip_for(const char *word, const char *name) {
    int counts[UCHAR_MAX + 1] = {0}, differences = 0;
    for (const char *at = word; *at; at++)
        counts[(unsigned char)*at]++;
    for (const char *at = name; *at; at++)
        counts[(unsigned char)*at]--;
    for (size_t i = 0; i <= UCHAR_MAX; i++)
        differences += abs(counts[i]);
    return *word == *name && differences <= 2;
}

static int refuse_unknown(const char *word) {
    const char *meant = strcmp(word, "seff") == 0 ? "show" : strcmp(word, "sbatch") == 0 ? "submit" : NULL;
    for (size_t i = 0; commands[i] && !meant; i++)
        meant = is_slip_for(word, commands[i]->name) ? commands[i]->name : NULL;
    if (meant)
        message_print("unknown command \"%s\": did you mean 'headroom %s'?", word, meant);
    else if (isdigit((unsigned char)*word))
        message_print("unknown command \"%s\": for that job, use 'headroom show %s'", word, word);
    else if (*word == '-')
        message_print("the command comes before %s: 'headroom --help' lists the commands", word);
    else
        message_print("unknown command \"%s\": to run it as a job, use 'headroom run -- %s'", word, word);
    return EXIT_USAGE;
}

static int dispatch(int argc, char **argv) {
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "help") == 0 && argc == 3) {
        argv[1] = argv[2];
        argv[2] = "--help";
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "help") == 0) {
        print_overview(stdout);
        return EXIT_OK;
    }
    if (strcmp(argv[1], HELPER_STAGE) == 0)
        helper_client_finish();
    if (strcmp(argv[1], GUARD_STAGE) == 0)
        guard_run(argv + 2);
    if (strcmp(argv[1], GPU_WATCHER_STAGE) == 0)
        gpu_watcher_main();
    if (strcmp(argv[1], "--version") == 0) {
        puts("headroom " HEADROOM_VERSION);
        return EXIT_OK;
    }
    for (size_t i = 0; commands[i]; i++)
        if (strcmp(argv[1], commands[i]->name) == 0)
            return commands[i]->main(argc - 1, argv + 1);
    return refuse_unknown(argv[1]);
}

int main(int argc, char **argv) {
    int status = dispatch(argc, argv);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_OK) {
        message_print("cannot write the output: %s", strerror(errno));
        return EXIT_FAILED;
    }
    return status;
}
