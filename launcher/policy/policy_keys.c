#include "policy/policy_keys.h"

#include "os/cleanup.h"
#include "policy/seccomp_filter.h"
#include "text/options.h"
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <string.h>
#include <strings.h>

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

int policy_key_find(const char *name, enum policy_key *key, struct error *error) {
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
