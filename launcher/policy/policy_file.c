#include "policy/policy_file.h"

#include "os/array.h"
#include "os/cleanup.h"
#include "os/environment.h"
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <ini.h>
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#define MAX_FILE_BYTES (8 << 20)
#define MAX_SECTION_LENGTH 48 /* inih cuts a longer one short without a word */

const char *const section_names[SECTION_COUNT] = {"defaults", "group", "user", "account",
                                                  "qos",      "queue", "name"};

struct policy_reader {
    struct policy_file *config;
    FILE *stream;
    const char *path;
    int line;
    bool only_tightens;
};

void policy_file_add_problem(struct policy_file *config, const char *file, int line, const char *format,
                             ...) {
    if (config->problem_count == POLICY_FILE_MAX_PROBLEMS)
        return;
    struct error what;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what.text, sizeof what.text, format, arguments);
    va_end(arguments);
    struct error *problem = &config->problems[config->problem_count++];
    if (line > 0)
        error_set(problem, 0, "%s:%d: %s", file, line, what.text);
    else
        error_set(problem, 0, "%s: %s", file, what.text);
}

/* Counts lines for inih, and unindents them, since it would take an indented key for more of the value above.
 */
static char *next_line(char *line, int size, void *context) {
    struct policy_reader *reader = context;
    AUTO_FREE char *text = NULL;
    size_t capacity = 0;
    ssize_t length = getline(&text, &capacity, reader->stream);
    if (length < 0)
        return NULL;
    reader->line++;
    if (strlen(text) != (size_t)length) {
        policy_file_add_problem(reader->config, reader->path, reader->line,
                                "not UTF-8 text: save the file as UTF-8");
        return NULL;
    }
    const char *return_at = strchr(text, '\r');
    if (return_at && return_at[strspn(return_at, "\r\n")] != '\0') {
        policy_file_add_problem(reader->config, reader->path, reader->line,
                                "lines end in CR alone: save it with LF");
        return NULL;
    }
    const char *start = text + strspn(text, " \t");
    line[0] = '\0';
    if (*start == '[' && strcspn(start + 1, "]\n") > MAX_SECTION_LENGTH)
        policy_file_add_problem(reader->config, reader->path, reader->line,
                                "a section name may have %d characters", MAX_SECTION_LENGTH);
    if (strlen(start) < (size_t)size - 1)
        snprintf(line, (size_t)size, "%s", start);
    else if (*start != '#' && *start != ';')
        policy_file_add_problem(reader->config, reader->path, reader->line, "a line may have %d characters",
                                size - 3);
    return line;
}

static int parse_section(const char *text, struct rule *rule, struct error *error) {
    text += strspn(text, " \t");
    size_t length = strcspn(text, " \t:");
    const char *subject = text + length + strspn(text + length, " \t:\"");
    size_t subject_length = strlen(subject);
    while (subject_length > 0 && strchr(" \t\"", subject[subject_length - 1]))
        subject_length--;
    for (rule->section = 0; rule->section < SECTION_COUNT; rule->section++) {
        const char *name = section_names[rule->section];
        bool fits = length == 0 || (length == strlen(name) && strncasecmp(text, name, length) == 0);
        if (fits && (subject_length == 0) == (rule->section == SECTION_DEFAULTS)) {
            rule->subject = strndup(subject, subject_length);
            return 0;
        }
    }
    return error_set(error, -EINVAL,
                     "[%s] is not [defaults], [group NAME], [user NAME], [account PATTERN], [qos PATTERN], "
                     "[queue PATTERN] or [name PATTERN]",
                     text);
}

static void rule_destroy(struct rule *rule) {
    free(rule->subject);
    free(rule->text);
    free(rule->file);
}

static int parse_rule(const char *section, const char *key, const char *value, struct rule *rule,
                      struct error *error) {
    if (parse_section(section, rule, error) < 0 || policy_key_find(key, &rule->key, error) < 0)
        return -EINVAL;
    const struct policy_key_spec *spec = &policy_keys[rule->key];
    rule->text = strdup(value);
    if (!rule->subject || !rule->text || !rule->file)
        return error_errno(error, -ENOMEM, "cannot keep the setting");
    if (spec->site_only && rule->only_tightens)
        return error_set(error, -EPERM, "only the site's policy can set %s", spec->name);
    if (spec->reach == REACH_SITE && rule->section != SECTION_DEFAULTS)
        return error_set(error, -EINVAL, "%s belongs in [defaults]", spec->name);
    if (spec->reach == REACH_USER && rule->section > SECTION_USER)
        return error_set(error, -EINVAL, "%s belongs in [defaults], [group] or [user]", spec->name);
    return policy_value_parse(rule->key, rule->text, &rule->number, error);
}

static int append_rule(struct policy_file *config, const struct rule *rule, struct error *error) {
    if (config->count == POLICY_FILE_MAX_RULES)
        return error_set(error, -E2BIG, "a policy may have %d settings", POLICY_FILE_MAX_RULES);
    if (!ARRAY_GROW(config->rules, config->count))
        return error_errno(error, -ENOMEM, "cannot keep the setting");
    config->rules[config->count++] = *rule;
    return 0;
}

static int take_setting(void *context, const char *section, const char *key, const char *value) {
    struct policy_reader *reader = context;
    struct rule rule = {
        .file = strdup(reader->path), .line = reader->line, .only_tightens = reader->only_tightens};
    struct error error;
    if (parse_rule(section, key, value, &rule, &error) < 0 ||
        append_rule(reader->config, &rule, &error) < 0) {
        policy_file_add_problem(reader->config, reader->path, reader->line, "%s", error.text);
        rule_destroy(&rule);
    }
    return 1;
}

static bool only_root_can_write(const struct stat *status) {
    return status->st_uid == 0 && !(status->st_mode & (S_IWGRP | S_IWOTH));
}

static const char *find_fault(int fd, const char *path, enum policy_file_trust trust) {
    struct stat file, folder;
    char parent[PATH_MAX];
    snprintf(parent, sizeof parent, "%s", path);
    if (fd < 0 || fstat(fd, &file) < 0 || stat(dirname(parent), &folder) < 0)
        return strerror(errno);
    if (!S_ISREG(file.st_mode) || file.st_size > MAX_FILE_BYTES)
        return "must be a regular file of at most 8 MiB";
    if (trust == TRUST_ROOT && !(only_root_can_write(&file) && only_root_can_write(&folder)))
        return "it and its folder must belong to root, and be writable by no one else";
    return NULL;
}

static bool read_file(struct policy_file *config, const char *path, enum policy_file_trust trust) {
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    /* A home that cannot be entered, as after su, holds no policy of this user's. */
    if (fd < 0 && (errno == ENOENT || errno == ENOTDIR || (errno == EACCES && trust == TRUST_TIGHTEN)))
        return false;
    const char *fault = find_fault(fd, path, trust);
    AUTO_FCLOSE FILE *stream = fault ? NULL : fdopen(fd, "r");
    if (!stream) {
        policy_file_add_problem(config, path, 0, "%s", fault ? fault : strerror(errno));
        return true;
    }
    fd_take(&fd);
    struct policy_reader reader = {config, stream, path, 0, trust == TRUST_TIGHTEN};
    int bad_line = ini_parse_stream(next_line, &reader, take_setting, &reader);
    if (bad_line != 0 || !feof(stream))
        policy_file_add_problem(config, path, bad_line, "expected [SECTION] or KEY = VALUE");
    return true;
}

bool policy_file_read(struct policy_file *config, const char *path, enum policy_file_trust trust) {
    bool found = read_file(config, path, trust);
    const char *suffix = strrchr(path, '.');
    if (!suffix || strcmp(suffix, ".conf") != 0)
        return found;
    char pattern[PATH_MAX];
    glob_t drop_ins;
    snprintf(pattern, sizeof pattern, "%.*s.d/*.conf", (int)(suffix - path), path);
    int result = glob(pattern, GLOB_ERR, NULL, &drop_ins);
    if (result != 0 && result != GLOB_NOMATCH && errno != ENOENT && trust != TRUST_TIGHTEN)
        policy_file_add_problem(config, pattern, 0, "%s", strerror(errno));
    for (size_t i = 0; result == 0 && i < drop_ins.gl_pathc; i++)
        found |= read_file(config, drop_ins.gl_pathv[i], trust);
    globfree(&drop_ins);
    return found;
}

int policy_file_read_site(struct policy_file *config, struct error *error) {
    config->has_site_policy = policy_file_read(config, SITE_POLICY_PATH, TRUST_ROOT);
    size_t problems = config->problem_count;
    if (problems == 0)
        return 0;
    for (size_t i = 0; i < config->count; i++)
        config->rules[i].only_tightens = true;
    if (read_file(config, LAST_GOOD_POLICY_PATH, TRUST_ROOT) && config->problem_count == problems)
        return 0;
    return error_set(error, -EINVAL, "the site's policy is broken, and no good copy is kept: %s",
                     config->problems[0].text);
}

void policy_file_read_user(struct policy_file *config) {
    const char *folder = environment_text("XDG_CONFIG_HOME"), *home = getenv("HOME");
    char path[PATH_MAX];
    if (*folder == '/')
        snprintf(path, sizeof path, "%s/headroom/policy.conf", folder);
    else if (home)
        snprintf(path, sizeof path, "%s/.config/headroom/policy.conf", home);
    else
        return;
    policy_file_read(config, path, TRUST_TIGHTEN);
}

void policy_file_destroy(struct policy_file *config) {
    for (size_t i = 0; i < config->count; i++)
        rule_destroy(&config->rules[i]);
    free(config->rules);
    config->rules = NULL;
    config->count = 0;
}
