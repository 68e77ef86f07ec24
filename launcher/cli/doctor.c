#include "doctor/doctor.h"
#include "cli/commands.h"
#include "slurm/submit/submit.h"
#include "text/json.h"

struct doctor_options {
    bool json;
};

static const struct option_spec options[] = {
    {"json", OPTION_FLAG, offsetof(struct doctor_options, json), NULL, "print the findings as JSON"},
    {0},
};

static void print_list(const json_t *findings, const char *topic, const char *title, const char *if_empty) {
    const json_t *list = json_object_get(findings, topic);
    for (size_t i = 0; i < json_array_size(list); i++)
        printf("%-14s%s\n", i == 0 ? title : "", json_string_value(json_array_get(list, i)));
    if (json_array_size(list) == 0 && if_empty)
        printf("%-14s%s\n", title, if_empty);
}

static void print_findings(const json_t *findings) {
    const char *fix = json_string_value(json_object_get(findings, "fix"));
    print_list(findings, "submit", "Submit:", NULL);
    printf("%-14s%s (%s)\n", "Mode:", json_string_value(json_object_get(findings, "mode")),
           json_string_value(json_object_get(findings, "placement")));
    print_list(findings, "why", "Why:", NULL);
    print_list(findings, "not_enforced", "Not enforced:", "nothing; every limit is kept by the kernel");
    print_list(findings, "notes", "Notes:", NULL);
    if (fix)
        printf("%-14s%s\n", "To fix it:", fix);
    print_list(findings, SITE_CHECKS, "Site:", NULL);
    print_list(findings, SITE_PROBLEMS,
               "Problems:", json_object_get(findings, SITE_PROBLEMS) ? "none" : NULL);
}

static int doctor_main(int argc, char **argv) {
    struct doctor_options settings = {0};
    struct error error;
    if (*options_parse(&command_doctor, argc, argv, &settings))
        return options_refuse(&command_doctor, "doctor takes no operand");
    AUTO_JSON json_t *findings = doctor_examine(&error);
    if (!findings)
        return command_conclude(-1, &error);
    submit_examine(findings);
    if (settings.json)
        json_print_line(stdout, json_incref(findings));
    else
        print_findings(findings);
    return EXIT_OK;
}

const struct command command_doctor = {
    "doctor", NULL, "Say where your jobs would run, what is not enforced or set up, and how to fix it",
    options, doctor_main};
