/* A command as a table, from which parsing, help and shell completions all follow. */
#pragma once

#include "text/options.h"

/* The exit statuses of every command but `run`, which ends as its job does. */
enum { EXIT_OK = 0, EXIT_FAILED = 1, EXIT_USAGE = 2 };

struct command {
    const char *name;
    const char *operands; /* as help shows them, such as "FILE..." */
    const char *summary;
    const struct option_spec *options;
    int (*main)(int argc, char **argv); /* argv[0] is the command's name */
    bool takes_command;                 /* options end at the first operand, which starts a command line */
    int usage_status;                   /* EXIT_USAGE if 0 */
};

/* Fills `settings` and returns the operands, which end with NULL. Exits after --help or a usage error. */
char **options_parse(const struct command *command, int argc, char **argv, void *settings);

/* Prints a usage error that the tables cannot see, and returns the status to exit with. */
int options_refuse(const struct command *command, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Prints the error if `result` is negative, and returns the status to exit with. */
int command_conclude(int result, const struct error *error);
