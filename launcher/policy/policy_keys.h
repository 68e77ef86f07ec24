/* The keys of a policy: their names, values and defaults, and what it means to tighten each. */
#pragma once

#include "text/message.h"
#include <stdbool.h>

enum policy_key {
    POLICY_MAX_MEMORY,
    POLICY_MAX_SWAP,
    POLICY_MAX_CPUS,
    POLICY_MAX_PIDS,
    POLICY_MAX_TIME,
    POLICY_MAX_GROWTH,
    POLICY_USER_MAX_MEMORY,
    POLICY_USER_MAX_SWAP,
    POLICY_USER_MAX_CPUS,
    POLICY_USER_MAX_PIDS,
    POLICY_USER_MAX_JOBS,
    POLICY_ACTION,
    POLICY_ON_OOM,
    POLICY_ON_OVERRUN,
    POLICY_NOTIFY,
    POLICY_SYSLOG,
    POLICY_SECCOMP,
    POLICY_SECCOMP_DENY,
    POLICY_HELPER,
    POLICY_HELPER_CGROUPS,
    POLICY_POOL_MEMORY,
    POLICY_POOL_CPUS,
    POLICY_SITE_HISTORY,
    POLICY_RESCUE_MEMORY,
    POLICY_RESCUE_TIME,
    POLICY_RESIZE,
    POLICY_RESIZE_FACTOR,
    POLICY_SITE_READERS,
    POLICY_SITE_SHARING,
    POLICY_KEY_COUNT,
};

/* The values of the keys that are choices, each from loosest to tightest. */
enum action_level { ACTION_OBSERVE, ACTION_WARN, ACTION_ADAPT };
enum oom_response { OOM_CONTINUE, OOM_KILL };
enum overrun_response { OVERRUN_EXTEND, OVERRUN_WARN, OVERRUN_KILL };
enum resize_mode { RESIZE_APPLY, RESIZE_ADVISE, RESIZE_SHADOW, RESIZE_OFF };

enum policy_type {
    TYPE_SIZE, /* this and the next three are INFINITY for "unlimited" */
    TYPE_DURATION,
    TYPE_NUMBER,
    TYPE_COUNT,
    TYPE_CHOICE,   /* an index; yes is 1 and no is 0 */
    TYPE_PROFILES, /* a set of enum seccomp_profile bits */
    TYPE_CALLS,
    TYPE_PATHS,
    TYPE_NAME,
    TYPE_TEXT, /* a shell line */
};

/* The narrowest kind of section that may hold a key. */
enum policy_reach { REACH_JOB, REACH_USER, REACH_SITE };

struct policy_key_spec {
    const char *name;
    enum policy_type type;
    const char *fallback; /* the default, as it would be written */
    double least;
    const char *const *choices;
    enum policy_reach reach;
    bool site_only;
};

extern const struct policy_key_spec policy_keys[POLICY_KEY_COUNT];

/* Any letter case, and '-' for '_'. */
int policy_key_find(const char *name, enum policy_key *key, struct error *error);

/* Trims a comment or quotes off `text` in place. */
int policy_value_parse(enum policy_key key, char *text, double *number, struct error *error);
