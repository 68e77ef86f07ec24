#include "cli/commands.h"
#include "job/helper_client.h"
#include "job/probe/gpu_watcher.h"
#include "policy/helper_protocol.h"
#include "submit/guard.h"
#include "submit/start.h"
#include "text/message.h"
#include <errno.h>
#include <stdio.h>
#include <string.h>

static void print_overview(FILE *stream) {
    fputs("Usage: headroom COMMAND [OPTION]...\n\n"
          "Runs a job in its own cgroup, forecasts its memory and run time, and acts before a limit is "
          "hit.\n\n",
          stream);
    for (size_t i = 0; commands[i]; i++)
        fprintf(stream, "  %-12s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n'headroom COMMAND --help' lists a command's options.\n", stream);
}

static int dispatch(int argc, char **argv) {
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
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
    message_print("unknown command \"%s\": to run it as a job, use 'headroom run -- %s'", argv[1], argv[1]);
    return EXIT_USAGE;
}

int main(int argc, char **argv) {
    int status = dispatch(argc, argv);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_OK) {
        message_print("cannot write the output: %s", strerror(errno));
        return EXIT_FAILED;
    }
    return status;
}
