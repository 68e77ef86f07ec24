/* The policy as it applies to one job: each key's value, and the line that set it. */
#include "policy/policy.h"

#include <fnmatch.h>
#include <grp.h>
#include <math.h>
#include <pwd.h>
#include <string.h>
#include <unistd.h>

#define MAX_GROUPS 4096

/* The user is looked up only if a section needs that, since the name service may be slow. */
struct policy_user {
    bool is_known;
    char name[256];
    gid_t groups[MAX_GROUPS];
    int group_count;
    const char *last_group; /* the rules of a section ask for the same one in turn */
    bool is_in_last;
};

static void user_load(struct policy_user *account, const struct policy_subject *subject) {
    const struct passwd *entry = subject->is_caller ? getpwuid(getuid())
                                 : subject->user    ? getpwnam(subject->user)
                                                    : NULL;
    account->is_known = true;
    account->last_group = NULL;
    snprintf(account->name, sizeof account->name, "%s",
             entry           ? entry->pw_name
             : subject->user ? subject->user
                             : "");
    account->group_count = entry ? MAX_GROUPS : 0;
    if (subject->is_caller) {
        account->groups[0] = getgid();
        int others = getgroups(MAX_GROUPS - 1, account->groups + 1);
        account->group_count = others < 0 ? 1 : others + 1;
    } else if (entry &&
               getgrouplist(account->name, entry->pw_gid, account->groups, &account->group_count) < 0) {
        account->group_count = MAX_GROUPS;
    }
}

static bool user_is_in(struct policy_user *account, const char *group) {
    if (account->last_group && strcmp(account->last_group, group) == 0)
        return account->is_in_last;
    const struct group *entry = account->group_count > 0 ? getgrnam(group) : NULL;
    account->last_group = group;
    account->is_in_last = false;
    for (int i = 0; entry && i < account->group_count; i++)
        account->is_in_last |= account->groups[i] == entry->gr_gid;
    return account->is_in_last;
}

static bool applies(const struct rule *rule, const struct policy_subject *subject,
                    struct policy_user *account) {
    if (rule->section == SECTION_DEFAULTS)
        return true;
    if (rule->section >= SECTION_ACCOUNT) {
        const char *texts[SECTION_COUNT] = {[SECTION_ACCOUNT] = subject->account,
                                            [SECTION_QOS] = subject->qos,
                                            [SECTION_QUEUE] = subject->queue,
                                            [SECTION_NAME] = subject->name};
        const char *text = texts[rule->section];
        return text && fnmatch(rule->subject, text, 0) == 0;
    }
    if (!account->is_known)
        user_load(account, subject);
    return rule->section == SECTION_USER ? strcmp(rule->subject, account->name) == 0
                                         : user_is_in(account, rule->subject);
}

static bool tightens(const struct rule *rule, const struct setting *setting) {
    const struct policy_key_spec *spec = &policy_keys[rule->key];
    if (spec->type <= TYPE_COUNT)
        return rule->number < setting->number;
    if (spec->type == TYPE_PROFILES)
        return (unsigned)rule->number & ~(unsigned)setting->number;
    if (rule->key == POLICY_HELPER)
        return !rule->number;
    if (rule->key == POLICY_RESIZE)
        return rule->number > setting->number;
    /* A user may choose any value for a key that the site has not set. */
    if (!setting->rule || setting->rule->only_tightens)
        return !spec->site_only;
    return spec->type == TYPE_CHOICE && rule->number > setting->number;
}

static void apply(const struct rule *rule, struct setting *setting) {
    /* Users name their own jobs, so a [name] section can never raise a limit or weaken a filter. */
    enum policy_type type = policy_keys[rule->key].type;
    bool is_bound = type <= TYPE_COUNT || type == TYPE_PROFILES || rule->key == POLICY_RESIZE ||
                    (type == TYPE_CALLS && setting->rule);
    bool only_tightens = rule->only_tightens || (rule->section == SECTION_NAME && is_bound);
    if (only_tightens && !tightens(rule, setting))
        return;
    bool adds = only_tightens && type == TYPE_PROFILES;
    double number = adds ? (unsigned)rule->number | (unsigned)setting->number : rule->number;
    *setting = (struct setting){number, rule->text, rule};
}

static struct setting default_setting(enum policy_key key) {
    struct setting setting = {.text = policy_keys[key].fallback};
    char text[64];
    struct error never;
    snprintf(text, sizeof text, "%s", setting.text);
    policy_value_parse(key, text, &setting.number, &never);
    return setting;
}

void policy_resolve(const struct policy_file *config, const struct policy_subject *subject,
                    struct policy *policy) {
    struct policy_user account;
    account.is_known = false;
    for (int key = 0; key < POLICY_KEY_COUNT; key++)
        policy->of[key] = default_setting(key);
    if (!config->has_site_policy)
        policy->of[POLICY_SYSLOG] = (struct setting){.text = "no"};
    for (int tightening = 0; tightening <= 1; tightening++)
        for (enum policy_section_kind section = 0; section < SECTION_COUNT; section++)
            for (const struct rule *rule = config->rules; rule && rule < config->rules + config->count;
                 rule++)
                if (rule->only_tightens == tightening && rule->section == section &&
                    applies(rule, subject, &account))
                    apply(rule, &policy->of[rule->key]);
}

struct policy_subject policy_subject_of(const struct hr_job *job, bool is_caller) {
    if (!job)
        return (struct policy_subject){is_caller};
    return (struct policy_subject){is_caller,
                                   job->user,
                                   job->queue,
                                   job->name,
                                   hr_job_text(job, HR_ATTR_ACCOUNT),
                                   hr_job_text(job, HR_ATTR_QOS)};
}

int policy_load(struct policy_file *config, const struct hr_job *job, struct policy *policy,
                struct error *error) {
    int result = policy_file_read_site(config, error);
    if (result < 0)
        return result;
    policy_file_read_user(config);
    struct policy_subject subject = policy_subject_of(job, true);
    policy_resolve(config, &subject, policy);
    return 0;
}

const char *policy_site_history(const struct policy *policy) {
    const char *folder = policy->of[POLICY_SITE_HISTORY].text;
    return *folder ? folder : NULL;
}

uint64_t policy_bound(enum control control, double number) {
    return isinf(number) ? UNLIMITED
                         : (uint64_t)(control == CONTROL_CPU ? round(number * CPU_PERIOD_USEC) : number);
}

void policy_bounds(const struct policy *policy, enum policy_key first, uint64_t bounds[BOUND_COUNT]) {
    for (int i = 0; i < BOUND_COUNT; i++)
        bounds[i] = policy_bound(i, policy->of[first + i].number);
    if (bounds[CONTROL_MEMORY] == UNLIMITED && !policy->of[first + CONTROL_SWAP].rule)
        bounds[CONTROL_SWAP] = UNLIMITED;
}
