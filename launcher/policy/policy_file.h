/* Policy files as read: every setting with its section, file and line, and every problem found. */
#pragma once

#include "policy/policy_keys.h"

#define SITE_POLICY_PATH HEADROOM_POLICY_DIR "/policy.conf"
#define LAST_GOOD_POLICY_PATH HEADROOM_STATE_DIR "/policy.conf"
#define SITE_RUNTIME_FOLDER "/run/headroom"
#define SITE_POOL_FOLDER SITE_RUNTIME_FOLDER "/pool"

#define POLICY_FILE_MAX_RULES 100000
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
