#include "job/script_options.h"

#include "os/cleanup.h"
#include <errno.h>
#include <string.h>

#define MARKER "HEADROOM"
#define AT(field) offsetof(struct script_options, field)

static const struct option_spec table[] = {
    {"input", OPTION_PATHS, AT(inputs), "PATH"},
    {"param", OPTION_TEXTS, AT(parameters), "NAME=VALUE"},
    {"on-warning", OPTION_TEXT, AT(warning_command), "COMMAND"},
    {0},
};

/* The marker may be in any letter case. */
static void capitalise_markers(char *text) {
    for (char *line = text; line; line = strchr(line, '\n')) {
        line += strspn(line, "\n \t");
        char *word = line + strspn(line, "# \t");
        if (*line == '#' && strncasecmp(word, MARKER, strlen(MARKER)) == 0)
            memcpy(word, MARKER, strlen(MARKER));
    }
}

static int read_words(struct script_options *options, struct error *error) {
    struct error cause = {"it takes only --input, --param and --on-warning"};
    char **operands;
    /* The options point into these words, so only the list of them is copied. */
    AUTO_FREE char **argv = calloc(options->words.count + 2, sizeof *argv);
    if (!argv)
        return error_errno(error, -ENOMEM, "cannot read %s", options->words.path);
    argv[0] = "#" MARKER;
    memcpy(argv + 1, options->words.words, options->words.count * sizeof *argv);
    if (options_read(table, true, argv, options, &operands, &cause) != 0 || *operands ||
        description_check_parameters(&options->parameters, &cause) < 0)
        return error_set(error, -EINVAL, "the #" MARKER " lines of %s are ignored: %s", options->words.path,
                         cause.text);
    return 0;
}

int script_options_read(struct script_options *options, const char *text, const char *path,
                        struct error *error) {
    static const struct submit_command syntax = {.reads_whole_script = true, .is_marker_loose = true};
    AUTO_FREE char *copy = text && strcasestr(text, MARKER) ? strdup(text) : NULL;
    if (!copy)
        return 0;
    struct directive_notes notes = {.count = 0};
    capitalise_markers(copy);
    options->words.path = path;
    int result = script_words_find(&options->words, &syntax, copy, "#" MARKER,
                                   &(struct directives){.notes = &notes}, error);
    if (result == 0 && options->words.count > 0)
        result = read_words(options, error);
    if (result < 0)
        *options = (struct script_options){.words = options->words};
    return result;
}

void script_options_release(struct script_options *options) {
    script_words_release(&options->words);
}

struct description_hints script_options_apply(const struct script_options *options,
                                              struct description_hints hints) {
    if (hints.input_count == 0) {
        hints.inputs = options->inputs.words;
        hints.input_count = options->inputs.count;
    }
    if (!hints.parameters || hints.parameters->count == 0)
        hints.parameters = &options->parameters;
    return hints;
}
