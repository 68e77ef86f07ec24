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
    {"account", OPTION_TEXT, AT(subject.account), "ACCOUNT", "explain for a job of this account"},
    {"qos", OPTION_TEXT, AT(subject.qos), "QOS", "explain for a job with this QOS"},
    {"queue", OPTION_TEXT, AT(subject.queue), "QUEUE", "explain for a job in this queue"},
    {"name", OPTION_TEXT, AT(subject.name), "NAME", "explain for a job of this name"},
    {"json", OPTION_FLAG, AT(json), NULL, "explain in JSON"},
    {0},
};

static void read_rules(const struct policy_options *settings, struct policy_file *config) {
    struct error error;
    if (settings->path) {
        if (!(config->has_site_policy = policy_file_read(config, settings->path, TRUST_ANY)))
            policy_file_add_problem(config, settings->path, 0, "no such file");
        return;
    }
    policy_file_read_site(config, &error);
    if (settings->subject.is_caller)
        policy_file_read_user(config);
}

static int report_problems(const struct policy_file *config) {
    for (size_t i = 0; i < config->problem_count; i++)
        message_print("%s", config->problems[i].text);
    if (config->problem_count == POLICY_FILE_MAX_PROBLEMS)
        message_print("there may be more: only the first %d problems are shown", POLICY_FILE_MAX_PROBLEMS);
    return config->problem_count ? EXIT_FAILED : EXIT_OK;
}

/* Such a line is not an error, since it may still lower what a queue, a group or a user is given. */
static void note_raising_names(const struct policy_file *config) {
    struct policy defaults;
    policy_resolve(config, &(struct policy_subject){0}, &defaults);
    for (const struct rule *rule = config->rules; rule && rule < config->rules + config->count; rule++)
        if (rule->section == SECTION_NAME && policy_keys[rule->key].type <= TYPE_COUNT &&
            rule->number > defaults.of[rule->key].number)
            message_print("%s:%d: a [name] section cannot raise %s above %s, since users name their own jobs",
                          rule->file, rule->line, policy_keys[rule->key].name, defaults.of[rule->key].text);
}

static int check(struct policy_file *config) {
    table_check_names(config);
    note_raising_names(config);
    if (config->problem_count == 0)
        printf("The policy is sound: %zu setting%s.\n", config->count, config->count == 1 ? "" : "s");
    return report_problems(config);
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

static int explain(const struct policy_options *settings, const struct policy_file *config) {
    AUTO_JSON json_t *object = json_object();
    struct policy policy;
    policy_resolve(config, &settings->subject, &policy);
    for (int key = 0; key < POLICY_KEY_COUNT; key++) {
        if (settings->json)
            json_object_set_new(object, policy_keys[key].name, setting_to_json(&policy.of[key]));
        else
            print_setting(policy_keys[key].name, &policy.of[key]);
    }
    if (settings->json)
        json_print_line(stdout, json_incref(object));
    return report_problems(config);
}

static int policy_main(int argc, char **argv) {
    CLEANUP(policy_file_destroy) struct policy_file config = {0};
    struct policy_options settings = {0};
    char **operands = options_parse(&command_policy, argc, argv, &settings);
    bool checks = *operands && strcmp(*operands, "check") == 0;
    if (!*operands || (!checks && strcmp(*operands, "explain") != 0) ||
        (operands[1] && (operands[2] || settings.path)))
        return options_refuse(&command_policy, "say check or explain, and name at most one file");
    settings.path = operands[1] ? operands[1] : settings.path;
    settings.subject.is_caller = !settings.subject.user;
    read_rules(&settings, &config);
    return checks ? check(&config) : explain(&settings, &config);
}

const struct command command_policy = {"policy", "check|explain [FILE]",
                                       "Check the policy, or show which line sets each value", options,
                                       policy_main};
