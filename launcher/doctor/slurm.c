/* Checks the hooks and the settings for booking on this node, against what Slurm's controller says. It runs
 * none of the hooks. */
#include "slurm/slurm.h"
#include "doctor/doctor.h"
#include "os/cleanup.h"
#include "os/site_layout.h"
#include "scheduler/notation.h"
#include "slurm/booking_comment.h"
#include <errno.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <math.h>
#include <pwd.h>
#include <stdbool.h>
#include <string.h>

/* A script that calls headroom. */
struct calling_script {
    char path[PATH_MAX];
    char search_path[PATH_MAX]; /* where it looks for programs; empty if it does not say */
    char program[PATH_MAX];     /* headroom, if the script gives its whole path */
};

/* How many of a site's own scripts may lie between Slurm and the one that calls headroom. */
#define MAX_CALL_DEPTH 2

#define WORD_ENDS " \t\n\"';&|()<>="

/* A file's text without its comments, for free(), or NULL. */
static char *script_read_code(const char *path) {
    struct stat status;
    char *text = notation_read_file(path, &status);
    for (char *at = text; at && (at = strchr(at, '#')); at++)
        if (at == text || strchr(" \t\n", at[-1]))
            memset(at, ' ', strcspn(at, "\n"));
    return text;
}

/* The last PATH that is set before `call`. One that holds a variable is not known. */
static void read_search_path(const char *text, const char *call, struct calling_script *caller) {
    *caller->search_path = '\0';
    for (const char *at = text; (at = strstr(at, "PATH")) && at < call; at++) {
        const char *sign = at + strlen("PATH") + strspn(at + strlen("PATH"), " "),
                   *value = sign + strspn(sign, "= \"'");
        if (*sign == '=' && (at == text || strchr(WORD_ENDS, at[-1])) && strchr("/$", *value))
            TEXT_SET(caller->search_path, "%.*s", (int)strcspn(value, WORD_ENDS), value);
    }
    if (strchr(caller->search_path, '$'))
        *caller->search_path = '\0';
}

#define HOOK_CALL "headroom hook "

/* Fills in all of `caller` but its path. */
static bool find_call(const char *text, const char *stage, struct calling_script *caller) {
    for (const char *at = text; at && (at = strstr(at, HOOK_CALL)); at++) {
        const char *start = at, *word = strstr(at, stage);
        if (!word || word > strchrnul(at, '\n') || word[-1] != ' ')
            continue;
        while (start > text && !strchr(WORD_ENDS, start[-1]))
            start--;
        TEXT_SET(caller->program, "%.*s", *start == '/' ? (int)strcspn(start, WORD_ENDS) : 0, start);
        read_search_path(text, at, caller);
        return true;
    }
    return false;
}

/* A site's own script may call ours, by a path, a pattern or a folder. Only paths that look like a hook's are
 * followed, since a prolog also names file systems that are slow to list. */
static bool find_caller(const char *pattern, const char *stage, int depth, struct calling_script *caller) {
    CLEANUP(globfree) glob_t paths = {0};
    glob(pattern, GLOB_MARK, NULL, &paths);
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        const char *path = paths.gl_pathv[i];
        char next[PATH_MAX];
        AUTO_FREE char *text = script_read_code(path);
        TEXT_SET(caller->path, "%s", path);
        TEXT_SET(next, "%s*", path);
        if (find_call(text, stage, caller) ||
            (depth > 0 && path[strlen(path) - 1] == '/' && find_caller(next, stage, depth - 1, caller)))
            return true;
        for (char *rest = text, *word; depth > 0 && (word = strsep(&rest, WORD_ENDS));)
            if (*word == '/' &&
                (strstr(word, "headroom") || strstr(word, "prolog") || strstr(word, "epilog")) &&
                find_caller(word, stage, depth - 1, caller))
                return true;
    }
    return false;
}

/* Whether a script that matches the pattern calls `headroom hook STAGE`, itself or through others. */
static bool script_find_hook(const char *pattern, const char *stage, struct calling_script *caller) {
    return find_caller(pattern, stage, MAX_CALL_DEPTH, caller);
}

#define ANSWER_SEC 8.0

static const struct hook_setting {
    const char *key, *stage;
    bool runs_as_owner;
} hook_settings[] = {{"Prolog", "prolog"}, {"TaskProlog", "task-prolog", true}, {"Epilog", "epilog"}};

struct slurm_check {
    json_t *findings;
    const struct policy_file *config;
    const char *settings; /* from `scontrol show config` */
    const char *folder;   /* of this node's slurm.conf */
};

#define PROBLEM(check, ...) doctor_add((check)->findings, SITE_PROBLEMS, __VA_ARGS__)

static bool setting_has(const struct slurm_check *check, const char *key, const char *word) {
    return strcasestr(notation_line(check->settings, key).text, word);
}

static bool policy_sets(const struct slurm_check *check, enum policy_key key, double least, double most) {
    const struct policy_file *config = check->config;
    for (size_t i = 0; i < config->count; i++)
        if (config->rules[i].key == key && config->rules[i].number >= least &&
            config->rules[i].number <= most)
            return true;
    return false;
}

static bool policy_applies_requests(const struct slurm_check *check) {
    return policy_sets(check, POLICY_RESIZE, RESIZE_APPLY, RESIZE_APPLY);
}

static bool policy_rescues(const struct slurm_check *check, enum policy_key key) {
    return policy_sets(check, key, 1, INFINITY);
}

static bool has_mode(const char *path, mode_t mode) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && (status.st_mode & mode) == mode;
}

/* SlurmUser can change slurm.conf, and so is as good as root. */
static void check_writers(const struct slurm_check *check, const char *path) {
    struct request_text slurm_user = notation_line(check->settings, "SlurmUser");
    const char *id = strchr(slurm_user.text, '(');
    char folder[PATH_MAX];
    TEXT_SET(folder, "%s", path);
    const char *paths[] = {path, dirname(folder)};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct stat status;
        if (stat(paths[i], &status) == 0 &&
            (status.st_mode & (S_IWGRP | S_IWOTH) ||
             (status.st_uid != 0 && status.st_uid != (id ? strtoul(id + 1, NULL, 10) : 0))))
            PROBLEM(check, "others than root can change %s: run 'chown root %s && chmod go-w %s'", path,
                    paths[i], paths[i]);
    }
}

static void check_script(const struct slurm_check *check, const struct hook_setting *hook, const char *path) {
    if (!has_mode(path, hook->runs_as_owner ? S_IROTH | S_IXOTH : S_IXUSR))
        PROBLEM(check, "%s cannot run the %s %s: run 'chmod 755 %s'", hook->runs_as_owner ? "users" : "Slurm",
                hook->key, path, path);
    check_writers(check, path);
}

/* Returns whether the program was found, and then its path. */
static bool check_program(const struct slurm_check *check, const struct calling_script *caller,
                          const char *name, char path[PATH_MAX]) {
    for (const char *at = caller->search_path; *at; at = strchrnul(at, ':'), at += *at == ':') {
        snprintf(path, PATH_MAX, "%.*s/%s", (int)strcspn(at, ":"), at, name);
        if (has_mode(path, S_IXOTH))
            return true;
    }
    if (*caller->search_path)
        PROBLEM(check, "%s finds no %s in %s: install it on this node, or change that script's PATH",
                caller->path, name, caller->search_path);
    return false;
}

static bool check_headroom(const struct slurm_check *check, const struct calling_script *caller,
                           char path[PATH_MAX]) {
    if (!*caller->program)
        return check_program(check, caller, "headroom", path);
    snprintf(path, PATH_MAX, "%s", caller->program);
    if (!has_mode(path, S_IXOTH))
        PROBLEM(check, "%s calls %s, which users cannot run on this node: install it", caller->path, path);
    return has_mode(path, S_IXOTH);
}

/* The prolog looks for headroom-hook in the same two places, and passes its PATH on to it. */
static void check_prolog_programs(const struct slurm_check *check, const struct calling_script *caller,
                                  const char *headroom) {
    AUTO_FREE char *real = realpath(headroom, NULL);
    char path[PATH_MAX];
    TEXT_SET(path, "%s%s", real ? dirname(real) : "", strrchr(HEADROOM_HOOK_PATH, '/'));
    if (has_mode(path, S_IXUSR) || has_mode(HEADROOM_HOOK_PATH, S_IXUSR))
        check_writers(check, has_mode(path, S_IXUSR) ? path : HEADROOM_HOOK_PATH);
    else
        PROBLEM(check, "no job is watched without headroom-hook: install it as %s, or beside %s",
                HEADROOM_HOOK_PATH, headroom);
    check_writers(check, headroom);
    check_program(check, caller, "squeue", path);
    check_program(check, caller, "scontrol", path);
    check_program(check, caller, "sbatch", path);
    check_program(check, caller, "scancel", path);
}

static void check_caller(const struct slurm_check *check, const struct hook_setting *hook,
                         const struct calling_script *caller) {
    char headroom[PATH_MAX] = "";
    doctor_add(check->findings, SITE_CHECKS, "Slurm's %s calls headroom, in %s", hook->key, caller->path);
    bool is_found = check_headroom(check, caller, headroom);
    if (is_found && hook == &hook_settings[0])
        check_prolog_programs(check, caller, headroom);
}

enum hook_state { HOOK_ABSENT, HOOK_UNKNOWN, HOOK_CALLED };

static enum hook_state check_pattern(const struct slurm_check *check, const struct hook_setting *hook,
                                     const char *pattern) {
    CLEANUP(globfree) glob_t paths = {0};
    struct calling_script caller;
    bool is_called = script_find_hook(pattern, hook->stage, &caller), is_direct = false;
    bool is_hidden = glob(pattern, GLOB_ERR, NULL, &paths) == GLOB_ABORTED && errno == EACCES;
    is_hidden |= access(pattern, F_OK) < 0 && errno == EACCES;
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        is_hidden |= access(paths.gl_pathv[i], R_OK) < 0;
        is_direct |= is_called && strcmp(paths.gl_pathv[i], caller.path) == 0;
        if (is_called)
            check_script(check, hook, paths.gl_pathv[i]);
    }
    if (is_called && !is_direct)
        check_script(check, hook, caller.path);
    if (is_called)
        check_caller(check, hook, &caller);
    else if (is_hidden)
        PROBLEM(check, "you cannot read the %s %s: run 'headroom doctor' as root", hook->key, pattern);
    else if (paths.gl_pathc == 0)
        PROBLEM(check, "the %s %s is not on this node: install it, if jobs run here", hook->key, pattern);
    return is_called ? HOOK_CALLED : is_hidden || paths.gl_pathc == 0 ? HOOK_UNKNOWN : HOOK_ABSENT;
}

/* Later releases take several scripts, and print them as Prolog[0], Prolog[1] and so on. */
static enum hook_state check_hook(const struct slurm_check *check, const struct hook_setting *hook) {
    enum hook_state state = HOOK_ABSENT;
    for (int i = -1;; i++) {
        char key[32];
        TEXT_SET(key, i < 0 ? "%s" : "%s[%d]", hook->key, i);
        struct request_text pattern = notation_line(check->settings, key);
        if (i >= 0 && !*pattern.text)
            return state;
        enum hook_state found = *pattern.text == '/' ? check_pattern(check, hook, pattern.text) : HOOK_ABSENT;
        state = found > state ? found : state;
    }
}

static void check_account(const struct slurm_check *check) {
    const struct passwd *account = getpwnam(SITE_ACCOUNT);
    if (!account)
        PROBLEM(check, SITE_NO_ACCOUNT ": " SITE_MAKE_ACCOUNT);
    else if (account->pw_uid == 0)
        PROBLEM(check, "no job is watched while the account headroom has root's id: give it one of its own");
    else
        doctor_add(check->findings, SITE_CHECKS, "the site monitor runs as headroom, user %u",
                   account->pw_uid);
}

/* A node goes by its own cgroup.conf, which the controller need not have. */
static bool limits_memory(const struct slurm_check *check) {
    char path[PATH_MAX];
    TEXT_SET(path, "%s/cgroup.conf", check->folder);
    AUTO_FREE char *own = script_read_code(path);
    const char *value = notation_find(own, "ConstrainRAMSpace");
    value = *value ? value : notation_find(check->settings, "ConstrainRAMSpace");
    return setting_has(check, "TaskPlugin", "cgroup") && *value && strchr("yYtT1", *value);
}

static void check_settings(const struct slurm_check *check) {
    if (setting_has(check, "PrologFlags", "RunInJob"))
        PROBLEM(check, "the hooks must run outside the job: take RunInJob out of PrologFlags in slurm.conf");
    if (limits_memory(check))
        doctor_add(check->findings, SITE_CHECKS, "Slurm keeps each job's memory limit in a cgroup");
    else
        PROBLEM(check, "jobs have no memory cgroup to measure or raise: add task/cgroup to TaskPlugin in "
                       "slurm.conf, and ConstrainRAMSpace=yes to cgroup.conf");
}

static void check_hooks(const struct slurm_check *check) {
    enum hook_state states[COUNT_OF(hook_settings)];
    bool is_any_called = false, is_any_unknown = false;
    for (size_t i = 0; i < COUNT_OF(states); i++) {
        states[i] = check_hook(check, &hook_settings[i]);
        is_any_called |= states[i] == HOOK_CALLED;
        is_any_unknown |= states[i] == HOOK_UNKNOWN;
    }
    const char *need =
        is_any_called ? "the other hooks need it"
        : slurm_settings_of_cgroups().sets_limits
            ? "with AllowedRAMSpace=1600 only the hooks set a job's limit"
        : policy_applies_requests(check) ? "'resize = apply' needs it"
        : policy_rescues(check, POLICY_RESCUE_MEMORY) || policy_rescues(check, POLICY_RESCUE_TIME)
            ? "the policy's rescue needs it"
            : NULL;
    for (size_t i = 0; need && i < COUNT_OF(states); i++)
        if (states[i] == HOOK_ABSENT)
            PROBLEM(
                check,
                "Slurm's %s does not call headroom, and %s: install contrib/slurm/%s, and name it as %s in "
                "slurm.conf or call it from yours",
                hook_settings[i].key, need, hook_settings[i].stage, hook_settings[i].key);
    if (!need && !is_any_unknown)
        doctor_add(check->findings, SITE_CHECKS,
                   "Slurm calls no hook of headroom's, so it watches only the jobs that are run through it");
    if (is_any_called) {
        check_account(check);
        check_settings(check);
    }
}

static const char *find_partition_obstacle(void) {
    AUTO_FREE char *line = NULL;
    struct slurm_partition partition;
    bool is_there =
        slurm_ask(SLURM_PARTITIONS, "", TOP_UP_PARTITION, ANSWER_SEC, &line, &(struct error){""}) == 0 &&
        slurm_partition_find(line, TOP_UP_PARTITION, &partition) && partition.is_root_only &&
        partition.tier > 1;
    return is_there ? NULL
                    : "add 'PartitionName=" TOP_UP_PARTITION
                      " Nodes=ALL Hidden=YES RootOnly=YES PriorityTier=100' to slurm.conf";
}

/* A rescue of memory is a top-up too. Without these settings it still works, but is not in Slurm's books. */
static void check_booking(const struct slurm_check *check) {
    bool books = policy_applies_requests(check);
    if (!books && !policy_rescues(check, POLICY_RESCUE_MEMORY))
        return;
    const char *obstacles[] = {slurm_settings_of_cgroups().obstacle, find_partition_obstacle(),
                               slurm_settings_memory_obstacle(check->settings)};
    bool is_clear = true;
    for (size_t i = 0; i < COUNT_OF(obstacles); i++) {
        is_clear &= !obstacles[i];
        if (obstacles[i])
            PROBLEM(check, "%s: %s",
                    books ? "only time is booked for this node, and not memory"
                          : "rescue_memory cannot top up a job safely",
                    obstacles[i]);
    }
    if (is_clear)
        doctor_add(check->findings, SITE_CHECKS, "this node can top up a job's memory");
}

void doctor_examine_slurm(json_t *findings, const struct policy_file *config) {
    AUTO_FREE char *settings = NULL, *path = slurm_config_path() ? strdup(slurm_config_path()) : NULL;
    struct error error = {"scontrol printed no settings"};
    if (!path)
        return;
    if (slurm_ask(SLURM_CONFIG, "", "", ANSWER_SEC, &settings, &error) < 0 ||
        !*notation_find(settings, "SlurmUser")) {
        doctor_add(findings, SITE_PROBLEMS,
                   "the hooks were not checked; try again once 'scontrol show config' works: %s", error.text);
        return;
    }
    struct slurm_check check = {findings, config, settings, dirname(path)};
    check_hooks(&check);
    check_booking(&check);
}
