/* The keys of a policy, with their values and defaults, and the files that set them. Each setting is kept
 * with its section, file and line, and so is every problem that was found. */
#include "policy/policy.h"

#include "os/array.h"
#include "os/cleanup.h"
#include "os/environment.h"
#include "text/options.h"
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <ini.h>
#include <libgen.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#define POLICY_FILE_MAX_RULES 100000

#define MAX_NUMBER 4000000 /* the kernel's own limit on pids is just above */

static const char *const levels[] = {"observe", "warn", "adapt", NULL};
static const char *const oom_responses[] = {"continue", "kill", NULL};
static const char *const overrun_responses[] = {"extend", "warn", "kill", NULL};
static const char *const resize_modes[] = {"apply", "advise", "shadow", "off", NULL};
static const char *const switches[] = {"no", "yes", NULL};

#define OF_USER .reach = REACH_USER, .site_only = true
#define OF_SITE .reach = REACH_SITE, .site_only = true

const struct policy_key_spec policy_keys[POLICY_KEY_COUNT] = {
    [POLICY_MAX_MEMORY] = {"max_memory", TYPE_SIZE, "unlimited", MIB},
    [POLICY_MAX_SWAP] = {"max_swap", TYPE_SIZE, "0"},
    [POLICY_MAX_CPUS] = {"max_cpus", TYPE_NUMBER, "unlimited", 0.01},
    [POLICY_MAX_PIDS] = {"max_pids", TYPE_COUNT, "unlimited", 1},
    [POLICY_MAX_TIME] = {"max_time", TYPE_DURATION, "unlimited", 1},
    [POLICY_MAX_GROWTH] = {"max_growth", TYPE_NUMBER, "unlimited", 1},
    [POLICY_USER_MAX_MEMORY] = {"user_max_memory", TYPE_SIZE, "unlimited", MIB, OF_USER},
    [POLICY_USER_MAX_SWAP] = {"user_max_swap", TYPE_SIZE, "0", OF_USER},
    [POLICY_USER_MAX_CPUS] = {"user_max_cpus", TYPE_NUMBER, "unlimited", 0.01, OF_USER},
    [POLICY_USER_MAX_PIDS] = {"user_max_pids", TYPE_COUNT, "unlimited", 1, OF_USER},
    [POLICY_USER_MAX_JOBS] = {"user_max_jobs", TYPE_COUNT, "256", 1, OF_USER},
    [POLICY_ACTION] = {"action", TYPE_CHOICE, "adapt", .choices = levels},
    [POLICY_ON_OOM] = {"on_oom", TYPE_CHOICE, "kill", .choices = oom_responses},
    [POLICY_ON_OVERRUN] = {"on_overrun", TYPE_CHOICE, "extend", .choices = overrun_responses},
    [POLICY_NOTIFY] = {"notify", TYPE_TEXT, ""},
    [POLICY_SYSLOG] = {"syslog", TYPE_CHOICE, "yes", .choices = switches},
    [POLICY_SECCOMP] = {"seccomp", TYPE_PROFILES, "none"},
    [POLICY_SECCOMP_DENY] = {"seccomp_deny", TYPE_CALLS, "", .site_only = true},
    [POLICY_HELPER] = {"helper", TYPE_CHOICE, "yes", .choices = switches, OF_USER},
    [POLICY_HELPER_CGROUPS] = {"helper_cgroups", TYPE_PATHS, "/ /user.slice/user-*.slice/session-*.scope",
                               OF_USER},
    [POLICY_POOL_MEMORY] = {"pool_memory", TYPE_SIZE, "unlimited", MIB, .reach = REACH_SITE},
    [POLICY_POOL_CPUS] = {"pool_cpus", TYPE_NUMBER, "unlimited", 0.01, .reach = REACH_SITE},
    [POLICY_SITE_HISTORY] = {"site_history", TYPE_PATHS, "", OF_SITE},
    [POLICY_RESCUE_MEMORY] = {"rescue_memory", TYPE_SIZE, "0", .site_only = true},
    [POLICY_RESCUE_TIME] = {"rescue_time", TYPE_DURATION, "0", .site_only = true},
    [POLICY_RESIZE] = {"resize", TYPE_CHOICE, "off", .choices = resize_modes, .site_only = true},
    [POLICY_RESIZE_FACTOR] = {"resize_factor", TYPE_NUMBER, "16", 1, OF_SITE},
    [POLICY_SITE_READERS] = {"site_readers", TYPE_NAME, "", OF_SITE},
    [POLICY_SITE_SHARING] = {"site_sharing", TYPE_CHOICE, "no", .choices = switches, OF_SITE},
};

/* A key may be written in any letter case, and with '-' for '_'. */
static int policy_key_find(const char *name, enum policy_key *key, struct error *error) {
    char plain[32] = "";
    for (size_t i = 0; name[i] && i + 1 < sizeof plain; i++)
        plain[i] = (char)(name[i] == '-' ? '_' : tolower((unsigned char)name[i]));
    for (*key = 0; *key < POLICY_KEY_COUNT; ++*key)
        if (strcmp(plain, policy_keys[*key].name) == 0)
            return 0;
    return error_set(error, -EINVAL, "unknown key \"%s\": 'headroom policy explain' lists the keys", name);
}

/* A shell line keeps its '#', and any quotes that are not simply around the whole of it. */
static void trim_value(char *text, bool is_shell_line) {
    size_t length = strcspn(text, is_shell_line ? "" : "#");
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    bool quoted = length >= 2 && strchr("\"'", text[0]) && strchr(text + 1, text[0]) == text + length - 1;
    length -= quoted ? 2 : 0;
    memmove(text, text + quoted, length);
    text[length] = '\0';
}

static int parse_choice(const struct policy_key_spec *spec, const char *text, double *number,
                        struct error *error) {
    static const char *const other_switches[] = {"false", "true", "off", "on", "0", "1"};
    for (size_t i = 0; spec->choices == switches && i < COUNT_OF(other_switches); i++)
        if (strcasecmp(text, other_switches[i]) == 0)
            text = switches[i % 2];
    for (int i = 0; spec->choices[i]; i++) {
        *number = i;
        if (strcasecmp(text, spec->choices[i]) == 0)
            return 0;
    }
    return error_set(error, -EINVAL, "\"%s\" is not %s", text,
                     options_list_choices(&(struct option_spec){.choices = spec->choices}).text);
}

static int parse_amount(enum policy_type type, const char *text, double *number, struct error *error) {
    if (strcasecmp(text, "unlimited") == 0) {
        *number = INFINITY;
        return 0;
    }
    if (type == TYPE_DURATION)
        return duration_parse(text, number, error);
    if (type == TYPE_SIZE) {
        uint64_t bytes = 0;
        int result = size_parse(text, &bytes, error);
        *number = (double)bytes;
        return result;
    }
    char *end;
    *number = strtod(text, &end);
    if (end == text || *end || !(*number <= MAX_NUMBER) || (type == TYPE_COUNT && *number != floor(*number)))
        return error_set(error, -EINVAL, "\"%s\" is not a %snumber up to %d, or \"unlimited\"", text,
                         type == TYPE_COUNT ? "whole " : "", MAX_NUMBER);
    return 0;
}

static int check_paths(const char *text, struct error *error) {
    for (const char *at = text; *(at += strspn(at, " \t,")); at += strcspn(at, " \t,"))
        if (*at != '/')
            return error_set(error, -EINVAL, "\"%.*s\" must start with /", (int)strcspn(at, " \t,"), at);
    return 0;
}

static int parse_value(const struct policy_key_spec *spec, const char *text, double *number,
                       struct error *error) {
    unsigned profiles = 0;
    int result;
    switch (spec->type) {
    case TYPE_CHOICE:
        return parse_choice(spec, text, number, error);
    case TYPE_PROFILES:
        result = seccomp_filter_parse_profiles(text, &profiles, error);
        *number = profiles;
        return result;
    case TYPE_CALLS:
        return seccomp_filter_check_calls(text, error);
    case TYPE_PATHS:
        return check_paths(text, error);
    default:
        result = parse_amount(spec->type, text, number, error);
        return result == 0 && *number < spec->least
                   ? error_set(error, -ERANGE, "\"%s\" is too small; for no limit write \"unlimited\"", text)
                   : result;
    }
}

int policy_value_parse(enum policy_key key, char *text, double *number, struct error *error) {
    const struct policy_key_spec *spec = &policy_keys[key];
    struct error cause;
    *number = 0;
    trim_value(text, spec->type == TYPE_TEXT);
    if (spec->type == TYPE_TEXT || spec->type == TYPE_NAME)
        return 0;
    return parse_value(spec, text, number, &cause) < 0
               ? error_set(error, -EINVAL, "%s: %s", spec->name, cause.text)
               : 0;
}

#define MAX_FILE_BYTES (8 << 20)
#define MAX_SECTION_LENGTH 48 /* inih silently cuts a longer one short */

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

/* Gives inih the next line, and counts it. Indentation is taken off, since inih would read an indented key as
 * more of the value above. */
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
