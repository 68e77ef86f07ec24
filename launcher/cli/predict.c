#include "cli/commands.h"
#include "estimate/estimate.h"
#include "job/describe.h"
#include "slurm/submit/submit.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_CPUS = 1000000 };

#define AT(field) offsetof(struct predict_options, field)

static const struct option_spec options[] = {
    {"cpus", OPTION_TEXT, AT(cpus), "N,...", "the CPU counts to compare"},
    {"nodes", OPTION_TEXT, AT(nodes), "N,...", "the counts of nodes to compare"},
    {"node", OPTION_TEXT, AT(types), "TYPE,...", "the node types to compare"},
    {"memory", OPTION_SIZE, AT(memory_bytes), "SIZE", "give the chance of staying within this much memory"},
    {"time", OPTION_DURATION, AT(time_sec), "DURATION", "give the chance of finishing within this time"},
    {"name", OPTION_TEXT, AT(name), "NAME", "the job's name, in place of the one worked out"},
    {"input", OPTION_PATHS, AT(inputs), "PATH",
     "a file or folder that the job reads, in place of those worked out"},
    {"param", OPTION_TEXTS, AT(parameters), "NAME=VALUE", "as given to run; may be repeated"},
    {"input-size", OPTION_SIZE, AT(input_bytes), "SIZE", "the size of an input that does not exist yet"},
    {"syntax", OPTION_CHOICE, AT(syntax), "SYSTEM", "whose words to write the request in",
     .choices = request_syntax_names},
    {"explain", OPTION_FLAG, AT(explain), .help = "say what matters, and list the runs behind the forecast"},
    {"json", OPTION_FLAG, AT(json), .help = "print a list with one object for each allocation"},
    {0},
};

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static bool parse_counts(struct counts *counts, const char *text, bool is_whole) {
    for (char *end; text; text = *end ? end + 1 : NULL) {
        double count = strtod(text, &end);
        if (!(count >= 0.01 && count <= MAX_CPUS) || (is_whole && count != floor(count)) ||
            (*end && *end != ',') || counts->count == MAX_LISTED)
            return false;
        if (!bsearch(&count, counts->all, counts->count, sizeof count, by_value))
            counts->all[counts->count++] = count;
        qsort(counts->all, counts->count, sizeof count, by_value);
    }
    return true;
}

static bool parse_types(struct choices *choices, const char *text) {
    if (text &&
        snprintf(choices->type_text, sizeof choices->type_text, "%s", text) >= (int)sizeof choices->type_text)
        return false;
    for (char *rest = text ? choices->type_text : NULL, *node; (node = strsep(&rest, ","));) {
        node += strspn(node, " ");
        if (!*node || choices->type_count == MAX_LISTED)
            return false;
        choices->types[choices->type_count++] = node;
    }
    return true;
}

static int predict_main(int argc, char **argv) {
    struct predict_options settings = {.syntax = (enum request_syntax)SYNTAX_NOT_CHOSEN};
    struct choices choices = {0};
    char **operands = options_parse(&command_predict, argc, argv, &settings);
    if (!operands[0] && !settings.name)
        return options_refuse(&command_predict, "give a command, a job script or --name");
    if (!parse_counts(&choices.cpus, settings.cpus, false))
        return options_refuse(&command_predict, "--cpus takes up to %d counts, such as 1,2,4,8, not \"%s\"",
                              MAX_LISTED, settings.cpus);
    if (!parse_counts(&choices.nodes, settings.nodes, true))
        return options_refuse(
            &command_predict,
            "--nodes takes up to %d whole counts, such as 1,2,4,8, not \"%s\" (--node takes types)",
            MAX_LISTED, settings.nodes);
    if (!parse_types(&choices, settings.types))
        return options_refuse(&command_predict,
                              "--node takes up to %d node types with commas between them, not \"%s\"",
                              MAX_LISTED, settings.types);
    if (operands[0] && strpbrk(operands[0], "./") && access(operands[0], F_OK) < 0 &&
        !submit_command_find(operands[0], 0, (char[PATH_MAX]){""}))
        settings.missing_file = operands[0];
    struct error error;
    if (description_check_parameters(&settings.parameters, &error) < 0)
        return options_refuse(&command_predict, "%s", error.text);
    return command_conclude(
        predict_print(&settings, &choices, operands[0] ? operands : (char *[]){"", NULL}, &error), &error);
}

const struct command command_predict = {
    .name = "predict",
    .operands = "[--] COMMAND [ARG]... | SCRIPT",
    .summary = "Forecast a job's run time and memory before it runs, and compare allocations",
    .options = options,
    .main = predict_main,
    .takes_command = true,
};
