/* Shell completions, written from the tables of commands and options so that they cannot fall behind. */
#include "cli/commands.h"
#include <stdio.h>
#include <string.h>

static bool takes_path(const struct option_spec *spec) {
    return spec->type == OPTION_PATH || spec->type == OPTION_PATHS;
}

static void print_choices(const struct option_spec *spec) {
    for (const char *const *choice = spec->choices; choice && *choice; choice++)
        printf("%s ", *choice);
}

/* The words of an operand such as "check|explain [FILE]". */
static void print_operand_words(const struct command *command) {
    const char *operands = command->operands ? command->operands : "";
    size_t length = strspn(operands, "abcdefghijklmnopqrstuvwxyz-|");
    for (size_t i = 0; memchr(operands, '|', length) && i < length; i++)
        putchar(operands[i] == '|' ? ' ' : operands[i]);
}

static void print_bash_command(const struct command *command) {
    struct option_spec specs[OPTIONS_MAX];
    size_t count = options_flatten(command->options, specs);
    printf("    %s)\n      case $previous in\n", command->name);
    for (const struct option_spec *spec = specs; spec < specs + count; spec++) {
        if (spec->type == OPTION_FLAG)
            continue;
        printf("        --%s) words='", spec->name);
        print_choices(spec);
        printf("'%s ;;\n", takes_path(spec) ? "" : "; compopt +o default 2>/dev/null");
    }
    printf("        *) [[ $current == -* ]] && words='");
    for (size_t i = 0; i < count; i++)
        printf("--%s ", specs[i].name);
    printf("--help' || words='");
    print_operand_words(command);
    puts("' ;;\n      esac ;;");
}

static void print_bash(void) {
    puts("# Completions for headroom, from 'headroom completions bash'.\n"
         "_headroom() {\n"
         "  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} words='' i\n"
         "  for ((i = 2; i < COMP_CWORD; i++)); do\n"
         "    [[ ${COMP_WORDS[i]} == -- ]] || continue\n"
         "    if declare -F _command_offset >/dev/null; then _command_offset $((i + 1)); fi\n"
         "    return\n"
         "  done\n"
         "  case $((COMP_CWORD > 1))${COMP_WORDS[1]} in 0*)");
    printf("    words='");
    for (const struct command *const *command = commands; *command; command++)
        printf("%s ", (*command)->name);
    puts("' ;;\n  *) case ${COMP_WORDS[1]} in");
    for (const struct command *const *command = commands; *command; command++)
        print_bash_command(*command);
    puts("  esac ;; esac\n"
         "  mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n"
         "}\n"
         "complete -o default -F _headroom headroom");
}

/* For inside single quotes, where _arguments also gives brackets and colons a meaning. */
static void print_zsh_text(const char *text) {
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\''", stdout);
        else
            printf(strchr("[]:\\", *text) ? "\\%c" : "%c", *text);
    }
}

static void print_zsh_option(const struct option_spec *spec) {
    printf("      '%s--%s%s[", spec->type == OPTION_PATHS || spec->type == OPTION_TEXTS ? "*" : "",
           spec->name, spec->type == OPTION_FLAG ? "" : "=");
    print_zsh_text(spec->help);
    putchar(']');
    if (spec->type != OPTION_FLAG) {
        putchar(':');
        print_zsh_text(spec->value_name ? spec->value_name : "value");
        fputs(takes_path(spec) ? ":_files" : spec->choices ? ":(" : ": ", stdout);
        print_choices(spec);
    }
    puts(spec->choices ? ")' \\" : "' \\");
}

static void print_zsh_command(const struct command *command) {
    struct option_spec specs[OPTIONS_MAX];
    size_t count = options_flatten(command->options, specs);
    printf("  %s)\n    _arguments -S \\\n", command->name);
    for (size_t i = 0; i < count; i++)
        print_zsh_option(&specs[i]);
    if (command->takes_command) {
        puts("      '*::command:_normal' ;;");
        return;
    }
    printf("      '*: :{compadd -- ");
    print_operand_words(command);
    puts(" || _files}' ;;");
}

static void print_zsh(void) {
    puts("#compdef headroom\n# From 'headroom completions zsh'.\nif ((CURRENT == 2)); then\n  local -a "
         "names=(");
    for (const struct command *const *command = commands; *command; command++) {
        printf("    '%s:", (*command)->name);
        print_zsh_text((*command)->summary);
        puts("'");
    }
    puts("  )\n  _describe command names\n  return\nfi\nshift words\n((CURRENT--))\ncase $words[1] in");
    for (const struct command *const *command = commands; *command; command++)
        print_zsh_command(*command);
    puts("esac");
}

static int completions_main(int argc, char **argv) {
    char **operands = options_parse(&command_completions, argc, argv, NULL);
    bool is_bash = *operands && strcmp(*operands, "bash") == 0;
    if (!*operands || operands[1] || (!is_bash && strcmp(*operands, "zsh") != 0))
        return options_refuse(&command_completions, "name one shell: bash or zsh");
    if (is_bash)
        print_bash();
    else
        print_zsh();
    return EXIT_OK;
}

const struct command command_completions = {"completions", "bash|zsh", "Print a shell's completions", NULL,
                                            completions_main};
