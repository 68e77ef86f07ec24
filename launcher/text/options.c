#include "text/options.h"

#include "os/array.h"
#include "os/clock.h"
#include "text/units.h"
#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_AMOUNT 1e9
#define FIRST_LONG_CODE 256

static size_t flatten(const struct option_spec *table, size_t base, struct option_spec *flat, size_t count) {
    for (; table && table->type != OPTION_END && count < OPTIONS_MAX; table++) {
        if (table->type == OPTION_GROUP) {
            count = flatten(table->group, base + table->offset, flat, count);
        } else {
            flat[count] = *table;
            flat[count++].offset += base;
        }
    }
    return count;
}

size_t options_flatten(const struct option_spec *table, struct option_spec flat[OPTIONS_MAX]) {
    return flatten(table, 0, flat, 0);
}

struct phrase options_list_choices(const struct option_spec *spec) {
    struct phrase list = {""};
    for (const char *const *choice = spec->choices; *choice; choice++)
        TEXT_ADD(list.text, "%s%s", !*list.text ? "" : choice[1] ? ", " : " or ", *choice);
    return list;
}

static int parse_choice(const struct option_spec *spec, const char *text, int *index, struct error *error) {
    for (int i = 0; *text && spec->choices[i]; i++) {
        if (strcasecmp(text, spec->choices[i]) == 0) {
            *index = i;
            return 0;
        }
    }
    return error_set(error, -EINVAL, "\"%s\" is not one of %s", text, options_list_choices(spec).text);
}

static int parse_amount(enum option_type type, const char *text, void *field, struct error *error) {
    char *end;
    double number = strtod(text, &end);
    bool whole = type == OPTION_COUNT;
    if (*end || !(number > 0 && number <= MAX_AMOUNT) || (whole && number != floor(number)))
        return error_set(error, -EINVAL, "\"%s\" is not a %snumber above 0 and up to %.0f", text,
                         whole ? "whole " : "", MAX_AMOUNT);
    if (whole)
        *(unsigned *)field = (unsigned)number;
    else
        *(double *)field = number;
    return 0;
}

/* "2024-03" is the first of that month. */
static int parse_moment(const char *text, double *epoch_sec, struct error *error) {
    struct phrase date = {""};
    struct moment moment;
    double ago_sec;
    bool is_date = strspn(text, "0123456789") == 4 && text[4] && strchr("-/", text[4]);
    TEXT_ADD(date.text, is_date && strlen(text) == strlen("2024-03") ? "%s-01" : "%s", text);
    if (is_date && value_moment(date.text, &moment))
        *epoch_sec = moment.epoch_sec;
    else if (!is_date && duration_parse(text, &ago_sec, error) == 0 && ago_sec > 0)
        *epoch_sec = clock_epoch_sec() - ago_sec;
    else
        return error_set(
            error, -EINVAL,
            "\"%s\" is neither a date like 2024-03-01 or 2024-03-01T09:30, nor a time ago like 30d", text);
    return 0;
}

static int add_word(struct word_list *list, const char *word, struct error *error) {
    if (list->count == WORD_LIST_MAX)
        return error_set(error, -E2BIG, "may be given at most %d times", WORD_LIST_MAX);
    list->words[list->count++] = word;
    return 0;
}

static int store(const struct option_spec *spec, const char *text, void *field, struct error *error) {
    switch (spec->type) {
    case OPTION_FLAG:
        *(bool *)field = true;
        return 0;
    case OPTION_TEXTS:
    case OPTION_PATHS:
        return add_word(field, text, error);
    case OPTION_MOMENT:
        return parse_moment(text, field, error);
    case OPTION_SIZE:
        if (size_parse(text, field, error) < 0)
            return -EINVAL;
        return *(uint64_t *)field > 0 ? 0 : error_set(error, -EINVAL, "must be more than 0");
    case OPTION_DURATION:
        if (duration_parse(text, field, error) < 0)
            return -EINVAL;
        return *(double *)field > 0 ? 0 : error_set(error, -EINVAL, "must be more than 0");
    case OPTION_NUMBER:
    case OPTION_COUNT:
        return parse_amount(spec->type, text, field, error);
    case OPTION_CHOICE:
        return parse_choice(spec, text, field, error);
    default:
        *(const char **)field = text;
        return 0;
    }
}

struct getopt_tables {
    struct option longs[OPTIONS_MAX + 2];
    char letters[2 * OPTIONS_MAX + 4];
};

static void build_tables(bool takes_command, const struct option_spec *specs, size_t count,
                         struct getopt_tables *tables) {
    char *letter = stpcpy(tables->letters, takes_command ? "+:h" : ":h");
    for (size_t i = 0; i < count; i++) {
        bool has_value = specs[i].type != OPTION_FLAG;
        int code = specs[i].letter ? specs[i].letter : FIRST_LONG_CODE + (int)i;
        tables->longs[i] = (struct option){specs[i].name, has_value, NULL, code};
        if (specs[i].letter)
            letter += sprintf(letter, has_value ? "%c:" : "%c", specs[i].letter);
    }
    tables->longs[count] = (struct option){"help", no_argument, NULL, 'h'};
}

/* getopt takes any unique prefix, but a script that relied on one would break when an option is added. */
static bool is_abbreviated(char **argv, const struct option_spec *spec) {
    const char *word = argv[optind - (optarg && optarg == argv[optind - 1] ? 2 : 1)];
    return strcspn(word + 2, "=") != strlen(spec->name);
}

int options_read(const struct option_spec *table, bool takes_command, char **argv, void *settings,
                 char ***operands, struct error *error) {
    struct option_spec specs[OPTIONS_MAX];
    struct getopt_tables tables = {0};
    size_t count = options_flatten(table, specs);
    int argc = 0;
    while (argv[argc])
        argc++;
    build_tables(takes_command, specs, count, &tables);
    optind = 0;
    for (int code, matched = -1;
         (code = getopt_long(argc, argv, tables.letters, tables.longs, &matched)) != -1; matched = -1) {
        if (code == 'h')
            return OPTIONS_WANT_HELP;
        size_t i = 0;
        while (i < count && tables.longs[i].val != code)
            i++;
        /* Within a word of several letters, optind has not yet moved on. */
        if (code == '?' && optopt > 0 && optopt < FIRST_LONG_CODE && !strchr(tables.letters, optopt))
            return error_set(error, -EINVAL, "unknown option -%c", optopt);
        if (i == count)
            return error_set(error, -EINVAL, code == ':' ? "%s needs a value" : "unknown option %s",
                             argv[optind - 1]);
        if (matched >= 0 && is_abbreviated(argv, &specs[i]))
            return error_set(error, -EINVAL, "write --%s in full", specs[i].name);
        struct error cause;
        if (store(&specs[i], optarg, (char *)settings + specs[i].offset, &cause) < 0)
            return error_set(error, -EINVAL, "--%s: %s", specs[i].name, cause.text);
    }
    *operands = argv + optind;
    return 0;
}

void argv_add(struct argv *argv, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    argv->out_of_memory = argv->out_of_memory || !ARRAY_GROW(argv->words, argv->count + 1) ||
                          vasprintf(&argv->words[argv->count], format, arguments) < 0;
    va_end(arguments);
    if (!argv->out_of_memory)
        argv->words[++argv->count] = NULL;
}

void argv_add_all(struct argv *argv, const char *const *words) {
    for (; words && *words; words++)
        argv_add(argv, "%s", *words);
}

void argv_release(struct argv *argv) {
    while (argv->count > 0)
        free(argv->words[--argv->count]);
    free(argv->words);
    *argv = (struct argv){0};
}
