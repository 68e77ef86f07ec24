#include "cli/options.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static void print_help(const struct command *command) {
    struct option_spec specs[OPTIONS_MAX];
    size_t count = options_flatten(command->options, specs);
    printf("Usage: headroom %s%s %s\n\n%s.\n%s", command->name, count ? " [OPTION]..." : "",
           command->operands ? command->operands : "", command->summary, count ? "\n" : "");
    for (const struct option_spec *spec = specs; spec < specs + count; spec++) {
        char form[64];
        snprintf(form, sizeof form, "--%s %s", spec->name, spec->value_name ? spec->value_name : "");
        printf(spec->letter ? "  -%c, " : "      ", spec->letter);
        printf("%-22s %s", form, spec->help);
        if (spec->type == OPTION_CHOICE)
            printf(" (%s)", options_list_choices(spec).text);
        putchar('\n');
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

char **options_parse(const struct command *command, int argc, char **argv, void *settings) {
    struct error error;
    char **operands = argv + argc;
    int result = options_read(command->options, command->takes_command, argv, settings, &operands, &error);
    if (result == OPTIONS_WANT_HELP)
        print_help(command);
    if (result != 0)
        exit(result < 0 ? options_refuse(command, "%s", error.text) : EXIT_OK);
    return operands;
}
