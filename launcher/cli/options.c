#include "cli/options.h"

#include "text/units.h"
#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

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

size_t options_flatten(const struct command *command, struct option_spec flat[OPTIONS_MAX]) {
    return flatten(command->options, 0, flat, 0);
}

static struct phrase choices_list(const struct option_spec *spec) {
    struct phrase list = {""};
    for (const char *const *choice = spec->choices; *choice; choice++)
        TEXT_ADD(list.text, "%s%s", !*list.text ? "" : choice[1] ? ", " : " or ", *choice);
    return list;
}

static void print_help(const struct command *command, const struct option_spec *specs, size_t count) {
    printf("Usage: headroom %s%s %s\n\n%s.\n%s", command->name, count ? " [OPTION]..." : "",
           command->operands ? command->operands : "", command->summary, count ? "\n" : "");
    for (const struct option_spec *spec = specs; spec < specs + count; spec++) {
        char form[64];
        snprintf(form, sizeof form, "--%s %s", spec->name, spec->value_name ? spec->value_name : "");
        printf(spec->letter ? "  -%c, " : "      ", spec->letter);
        printf("%-22s %s", form, spec->help);
        if (spec->type == OPTION_CHOICE)
            printf(" (%s)", choices_list(spec).text);
        putchar('\n');
    }
}

static int parse_choice(const struct option_spec *spec, const char *text, int *index, struct error *error) {
    for (int i = 0; *text && spec->choices[i]; i++) {
        if (strcasecmp(text, spec->choices[i]) == 0) {
            *index = i;
            return 0;
        }
    }
    return error_set(error, -EINVAL, "\"%s\" is not one of %s", text, choices_list(spec).text);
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
    case OPTION_PATHS:
        return add_word(field, text, error);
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

int options_refuse(const struct command *command, const char *format, ...) {
    char text[768];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    message_print("%s (see 'headroom %s --help')", text, command->name);
    return command->usage_status ? command->usage_status : EXIT_USAGE;
}

int command_conclude(int result, const struct error *error) {
    if (result < 0)
        message_print("%s", error->text);
    return result < 0 ? EXIT_FAILED : EXIT_OK;
}

struct getopt_tables {
    struct option longs[OPTIONS_MAX + 2];
    char letters[2 * OPTIONS_MAX + 4];
};

static void build_tables(const struct command *command, const struct option_spec *specs, size_t count,
                         struct getopt_tables *tables) {
    char *letter = stpcpy(tables->letters, command->takes_command ? "+:h" : ":h");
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

char **options_parse(const struct command *command, int argc, char **argv, void *settings) {
    struct option_spec specs[OPTIONS_MAX];
    struct getopt_tables tables = {0};
    size_t count = options_flatten(command, specs);
    build_tables(command, specs, count, &tables);
    optind = 0;
    for (int code, matched = -1;
         (code = getopt_long(argc, argv, tables.letters, tables.longs, &matched)) != -1; matched = -1) {
        if (code == 'h') {
            print_help(command, specs, count);
            exit(EXIT_OK);
        }
        size_t i = 0;
        while (i < count && tables.longs[i].val != code)
            i++;
        if (i == count)
            exit(options_refuse(command, code == ':' ? "%s needs a value" : "unknown option %s",
                                argv[optind - 1]));
        if (matched >= 0 && is_abbreviated(argv, &specs[i]))
            exit(options_refuse(command, "write --%s in full", specs[i].name));
        struct error error;
        if (store(&specs[i], optarg, (char *)settings + specs[i].offset, &error) < 0)
            exit(options_refuse(command, "--%s: %s", specs[i].name, error.text));
    }
    return argv + optind;
}
