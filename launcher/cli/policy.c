#include "policy/policy.h"
#include "cli/commands.h"
#include "os/cleanup.h"
#include "policy/helper_table.h"
#include "text/json.h"
#include <string.h>

struct policy_options {
    const char *path;
    struct policy_subject subject;
    bool json;
};

#define AT(field) offsetof(struct policy_options, field)

static const struct option_spec options[] = {
    {"policy", OPTION_PATH, AT(path), "FILE",
     "read this file and its drop-ins, in place of the installed ones"},
    {"user", OPTION_TEXT, AT(subject.user), "USER",
     "explain for this user (default: you, with your own policy)"},
    {"queue", OPTION_TEXT, AT(subject.queue), "QUEUE", "explain for a job in this queue"},
    {"name", OPTION_TEXT, AT(subject.name), "NAME", "explain for a job of this name"},
    {"json", OPTION_FLAG, AT(json), NULL, "explain in JSON"},
    {0},
};

static void read_rules(const struct policy_options *settings, struct policy_file *book) {
    struct error error;
    if (settings->path) {
        if (!(book->has_site_policy = policy_file_read(book, settings->path, TRUST_ANY)))
            policy_file_add_problem(book, settings->path, 0, "no such file");
        return;
    }
    policy_file_read_site(book, &error);
    if (settings->subject.is_caller)
        policy_file_read_user(book);
}

static int report_problems(const struct policy_file *book) {
    for (size_t i = 0; i < book->problem_count; i++)
        message_print("%s", book->problems[i].text);
    if (book->problem_count == POLICY_FILE_MAX_PROBLEMS)
        message_print("there may be more: only the first %d problems are shown", POLICY_FILE_MAX_PROBLEMS);
    return book->problem_count ? EXIT_FAILED : EXIT_OK;
}

static int check(struct policy_file *book) {
    table_check_names(book);
    if (book->problem_count == 0)
        printf("The policy is sound: %zu setting%s.\n", book->count, book->count == 1 ? "" : "s");
    return report_problems(book);
}

static void print_setting(const char *key, const struct setting *setting) {
    const struct rule *rule = setting->rule;
    char line[1024] = "";
    TEXT_ADD(line, "%-15s = %-12s ; ", key, setting->text);
    if (rule)
        TEXT_ADD(line, "%s:%d [%s%s%s]", rule->file, rule->line, section_names[rule->section],
                 *rule->subject ? " " : "", rule->subject);
    printf("%s%s\n", text_make_printable(line), rule ? "" : "default");
}

static json_t *setting_to_json(const struct setting *setting) {
    const struct rule *rule = setting->rule;
    return json_pack("{s:o, s:o?, s:o?}", "value", json_text(setting->text), "file",
                     rule ? json_text(rule->file) : NULL, "line", rule ? json_integer(rule->line) : NULL);
}

static int explain(const struct policy_options *settings, const struct policy_file *book) {
    AUTO_JSON json_t *object = json_object();
    struct policy policy;
    policy_resolve(book, &settings->subject, &policy);
    for (int key = 0; key < POLICY_KEY_COUNT; key++) {
        if (settings->json)
            json_object_set_new(object, policy_keys[key].name, setting_to_json(&policy.of[key]));
        else
            print_setting(policy_keys[key].name, &policy.of[key]);
    }
    if (settings->json)
        json_print_line(stdout, json_incref(object));
    return report_problems(book);
}

static int policy_main(int argc, char **argv) {
    CLEANUP(policy_file_destroy) struct policy_file book = {0};
    struct policy_options settings = {0};
    char **operands = options_parse(&command_policy, argc, argv, &settings);
    bool checks = *operands && strcmp(*operands, "check") == 0;
    if (!*operands || (!checks && strcmp(*operands, "explain") != 0) ||
        (operands[1] && (operands[2] || settings.path)))
        return options_refuse(&command_policy, "say check or explain, and name at most one file");
    settings.path = operands[1] ? operands[1] : settings.path;
    settings.subject.is_caller = !settings.subject.user;
    read_rules(&settings, &book);
    return checks ? check(&book) : explain(&settings, &book);
}

const struct command command_policy = {"policy", "check|explain [FILE]",
                                       "Check the policy, or show which line sets each value", options,
                                       policy_main};
