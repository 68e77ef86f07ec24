/* Command lines: options as tables with the one reader of them, and commands that are built word by word. */
#pragma once

#include "text/units.h"
#include <stdbool.h>
#include <stddef.h>

/* Each type names the C type of the field that the option fills. Amounts must be above zero. */
enum option_type {
    OPTION_END,
    OPTION_FLAG,     /* bool */
    OPTION_TEXT,     /* const char * */
    OPTION_PATH,     /* const char * */
    OPTION_TEXTS,    /* struct word_list; may be repeated */
    OPTION_PATHS,    /* struct word_list; may be repeated */
    OPTION_SIZE,     /* uint64_t */
    OPTION_DURATION, /* double */
    OPTION_MOMENT,   /* double, since the epoch: a date, or a duration before now */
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

#define OPTIONS_MAX 64
#define OPTIONS_WANT_HELP 1

/* Fills `settings` from the words after argv[0], and points `operands` at the rest, which end with NULL. With
 * `takes_command` the options end at the first operand. Returns 0, OPTIONS_WANT_HELP or -EINVAL. */
int options_read(const struct option_spec *table, bool takes_command, char **argv, void *settings,
                 char ***operands, struct error *error);

/* Lists a table with its groups opened out. Returns how many options there are. */
size_t options_flatten(const struct option_spec *table, struct option_spec flat[OPTIONS_MAX]);

/* "a, b or c" */
struct phrase options_list_choices(const struct option_spec *spec);

/* Starts as {0}. Once it has a word, `words` ends with NULL. */
struct argv {
    char **words;
    size_t count;
    bool out_of_memory; /* a word is missing */
};

void argv_add(struct argv *argv, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* `words` ends with NULL, or is NULL. */
void argv_add_all(struct argv *argv, const char *const *words);
void argv_release(struct argv *argv);
