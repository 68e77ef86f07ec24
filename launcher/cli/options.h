/* Commands and their options as tables. Parsing, help and shell completions all follow from them. */
#pragma once

#include "text/message.h"

#include <stdbool.h>
#include <stddef.h>

/* The exit statuses of every command but `run`, which ends as its job does. */
enum { EXIT_OK = 0, EXIT_FAILED = 1, EXIT_USAGE = 2 };

/* Each type names the C type of the field that the option fills. Amounts must be above zero. */
enum option_type {
    OPTION_END,
    OPTION_FLAG,     /* bool */
    OPTION_TEXT,     /* const char * */
    OPTION_PATH,     /* const char * */
    OPTION_PATHS,    /* struct word_list; may be repeated */
    OPTION_SIZE,     /* uint64_t */
    OPTION_DURATION, /* double */
    OPTION_NUMBER,   /* double */
    OPTION_COUNT,    /* unsigned */
    OPTION_CHOICE,   /* an enum: the index into `choices` */
    OPTION_GROUP,    /* a structure, filled by the table `group` */
};

#define WORD_LIST_MAX 256

struct word_list {
    const char *words[WORD_LIST_MAX];
    size_t count;
};

/* A table ends with {0}. */
struct option_spec {
    const char *name;
    enum option_type type;
    size_t offset;
    const char *value_name;
    const char *help;
    char letter;
    const char *const *choices; /* ends with NULL */
    const struct option_spec *group;
};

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

#define OPTIONS_MAX 64

/* Lists a command's options with groups opened out. Returns how many. */
size_t options_flatten(const struct command *command, struct option_spec flat[OPTIONS_MAX]);
