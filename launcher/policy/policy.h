/* The policy: its keys, its files, the values that apply to one job, and the system-call filters that it can
 * ask for. */
#pragma once

#include "os/cgroup_controls.h"
#include "text/message.h"
#include <headroom/attributes.h>
#include <stdbool.h>

/* policy_file.c */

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

/* Trims a comment or quotes off `text` in place. */
int policy_value_parse(enum policy_key key, char *text, double *number, struct error *error);

#define SITE_POLICY_PATH HEADROOM_POLICY_DIR "/policy.conf"
#define LAST_GOOD_POLICY_PATH HEADROOM_STATE_DIR "/policy.conf"
#define SITE_RUNTIME_FOLDER "/run/headroom"
#define SITE_POOL_FOLDER SITE_RUNTIME_FOLDER "/pool"
#define POLICY_FILE_MAX_PROBLEMS 20

/* In the order in which they apply. */
enum policy_section_kind {
    SECTION_DEFAULTS,
    SECTION_GROUP,
    SECTION_USER,
    SECTION_ACCOUNT,
    SECTION_QOS,
    SECTION_QUEUE,
    SECTION_NAME,
    SECTION_COUNT
};

extern const char *const section_names[SECTION_COUNT];

struct rule {
    enum policy_section_kind section;
    char *subject; /* a group or user name, or else a pattern */
    enum policy_key key;
    double number;
    char *text; /* the value as written */
    char *file;
    int line;
    bool only_tightens;
};

struct policy_file {
    struct rule *rules;
    size_t count;
    struct error problems[POLICY_FILE_MAX_PROBLEMS]; /* "FILE:LINE: what is wrong" */
    size_t problem_count;
    bool has_site_policy;
};

enum policy_file_trust {
    TRUST_ANY,     /* a file to check or try out */
    TRUST_ROOT,    /* only root may be able to change it */
    TRUST_TIGHTEN, /* a user's own, which cannot loosen what came before */
};

/* Adds PATH and then PATH's drop-ins (for policy.conf, the .conf files in policy.d). Returns whether any file
 * was there. */
bool policy_file_read(struct policy_file *config, const char *path, enum policy_file_trust trust);

/* Adds the site's policy. If that has problems, the last good one applies, tightened by the lines that are
 * sound; with no last good one this fails, since running without the policy would widen its limits. */
int policy_file_read_site(struct policy_file *config, struct error *error);

/* Adds the calling user's own policy. */
void policy_file_read_user(struct policy_file *config);

void policy_file_add_problem(struct policy_file *config, const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

void policy_file_destroy(struct policy_file *config);

/* policy.c */

/* NULL matches no section, except that `is_caller` stands for this process's own user and groups. */
struct policy_subject {
    bool is_caller;
    const char *user;
    const char *queue;
    const char *name;
    const char *account, *qos;
};

/* The job may be NULL, and must outlive the result. */
struct policy_subject policy_subject_of(const struct hr_job *job, bool is_caller);

struct setting {
    double number;
    const char *text;
    const struct rule *rule; /* NULL for the default */
};

/* It points into the policy file, which must outlive it. */
struct policy {
    struct setting of[POLICY_KEY_COUNT];
};

void policy_resolve(const struct policy_file *config, const struct policy_subject *subject,
                    struct policy *policy);

/* Reads the site's policy and the caller's own into `config`, and resolves them for a job of the caller's.
 * The job may be NULL. */
int policy_load(struct policy_file *config, const struct hr_job *job, struct policy *policy,
                struct error *error);

/* The folder of the site's history, or NULL if it keeps none. */
const char *policy_site_history(const struct policy *policy);

/* The four ceilings that start at POLICY_MAX_MEMORY or POLICY_USER_MAX_MEMORY, in a cgroup's units.
 * Swap is limited along with memory, or where a line says so. */
void policy_bounds(const struct policy *policy, enum policy_key first, uint64_t bounds[BOUND_COUNT]);

/* A number in the unit of the control that enforces it. */
uint64_t policy_bound(enum control control, double number);

/* seccomp_filter.c */

enum seccomp_profile {
    PROFILE_CONTAIN = 1, /* no escape from the job, and no administration of the kernel */
    PROFILE_OFFLINE = 2, /* the same, and no network */
    PROFILE_SITE = 4,    /* the calls that the site's policy lists */
};

/* A list of "none", "contain", "offline" and "site". */
int seccomp_filter_parse_profiles(const char *text, unsigned *profiles, struct error *error);

/* Checks that a list holds only the names of system calls. */
int seccomp_filter_check_calls(const char *calls, struct error *error);

/* Confines the calling process and all that it starts, for good. With no profile it does nothing. */
int seccomp_filter_self(unsigned profiles, const char *site_calls);
