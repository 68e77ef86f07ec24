#include "policy/helper_table.h"

#include "os/cleanup.h"
#include "os/draft.h"
#include "os/file.h"
#include "os/folder.h"
#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>

static const enum policy_key table_keys[TABLE_VALUE_COUNT] = {
    POLICY_MAX_MEMORY,      POLICY_MAX_SWAP,      POLICY_MAX_CPUS,      POLICY_MAX_PIDS,
    POLICY_USER_MAX_MEMORY, POLICY_USER_MAX_SWAP, POLICY_USER_MAX_CPUS, POLICY_USER_MAX_PIDS,
    POLICY_USER_MAX_JOBS,   POLICY_HELPER,        POLICY_HELPER_CGROUPS};

int table_read_header(struct table_header *header) {
    AUTO_CLOSE int fd = open(HELPER_TABLE_PATH, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    if (read(fd, header, sizeof *header) != sizeof *header || header->magic != HELPER_MAGIC)
        return -EPROTO;
    header->base[HELPER_PATH_SIZE - 1] = '\0';
    return 0;
}

bool table_find_site_tree(const struct cgroup_place *outer, char path[CGROUP_PATH_MAX]) {
    const struct cgroup_folder *folder = &outer->in[CONTROLLER_MEMORY];
    struct table_header header;
    if (!outer->version || table_read_header(&header) < 0)
        return false;
    const char *base = outer->version == 2 ? header.base : folder->path + folder->mount_length;
    return snprintf(path, CGROUP_PATH_MAX, "%.*s%s/" SITE_FOLDER, (int)folder->mount_length, folder->path,
                    base) < CGROUP_PATH_MAX;
}

static bool find_id(const struct rule *rule, uint32_t *id) {
    const struct passwd *user = rule->section == SECTION_USER ? getpwnam(rule->subject) : NULL;
    const struct group *group = rule->section == SECTION_GROUP ? getgrnam(rule->subject) : NULL;
    *id = user ? user->pw_uid : group ? group->gr_gid : 0;
    return user || group || (rule->section != SECTION_USER && rule->section != SECTION_GROUP);
}

void table_check_names(struct policy_file *config) {
    uint32_t id;
    for (size_t i = 0; i < config->count; i++) {
        const struct rule *rule = &config->rules[i];
        if ((i == 0 || strcmp(rule->subject, rule[-1].subject) != 0) && !find_id(rule, &id))
            policy_file_add_problem(config, rule->file, rule->line, "there is no %s \"%s\"",
                                    section_names[rule->section], rule->subject);
    }
}

static void write_rule(FILE *stream, enum table_scope scope, uint32_t id, enum table_value value,
                       double number, const char *text) {
    enum control unit = value < TABLE_MAX_JOBS ? value % BOUND_COUNT : CONTROL_PIDS;
    struct table_rule rule = {scope, id, value, .number = policy_bound(unit, number)};
    if (value == TABLE_CGROUPS)
        snprintf(rule.patterns, sizeof rule.patterns, "%s", text);
    fwrite(&rule, sizeof rule, 1, stream);
}

/* Queue and name sections are left out: a user chooses both, so they cannot decide what binds the user. */
static void write_table(FILE *stream, const struct table_header *header, const struct policy_file *config) {
    static const enum table_scope scopes[] = {
        [SECTION_DEFAULTS] = TABLE_EVERYONE, [SECTION_GROUP] = TABLE_GROUP, [SECTION_USER] = TABLE_USER};
    struct policy defaults;
    policy_resolve(&(struct policy_file){0}, &(struct policy_subject){0}, &defaults);
    fwrite(header, sizeof *header, 1, stream);
    for (int value = TABLE_MAX_JOBS; value < TABLE_VALUE_COUNT; value++)
        write_rule(stream, TABLE_EVERYONE, 0, value, defaults.of[table_keys[value]].number,
                   defaults.of[table_keys[value]].text);
    for (enum policy_section_kind section = SECTION_DEFAULTS; section <= SECTION_USER; section++) {
        for (size_t i = 0; i < config->count; i++) {
            const struct rule *rule = &config->rules[i];
            uint32_t id;
            for (int value = 0; rule->section == section && value < TABLE_VALUE_COUNT; value++)
                if (table_keys[value] == rule->key && find_id(rule, &id))
                    write_rule(stream, scopes[section], id, value, rule->number, rule->text);
        }
    }
}

static void write_policy(FILE *stream, const struct policy_file *config) {
    fputs("; The last sound policy, which applies while the policy itself is broken. Do not edit.\n", stream);
    for (size_t i = 0; i < config->count; i++) {
        const struct rule *rule = &config->rules[i];
        fprintf(stream, "[%s%s%s]\n%s=%s\n", section_names[rule->section], *rule->subject ? " " : "",
                rule->subject, policy_keys[rule->key].name, rule->text);
    }
}

struct contents {
    char *bytes;
    size_t size;
};

static void contents_free(struct contents *contents) {
    free(contents->bytes);
}

/* Composes the helper's table or, without a header, the copy of the policy. */
static int compose(const struct table_header *header, const struct policy_file *config,
                   struct contents *contents) {
    FILE *stream = open_memstream(&contents->bytes, &contents->size);
    if (!stream)
        return -ENOMEM;
    if (header)
        write_table(stream, header, config);
    else
        write_policy(stream, config);
    bool failed = ferror(stream);
    return fclose(stream) == 0 && !failed ? 0 : -ENOMEM;
}

static bool file_holds(const char *path, const struct contents *contents) {
    AUTO_FREE char *found = malloc(contents->size + 2);
    return found && file_read(AT_FDCWD, path, found, contents->size + 2) == (ssize_t)contents->size &&
           memcmp(found, contents->bytes, contents->size) == 0;
}

static int replace_file(const char *path, const struct contents *contents) {
    AUTO_CLOSE int folder_fd = folder_open(AT_FDCWD, HEADROOM_STATE_DIR);
    CLEANUP(draft_release) struct draft draft = {0};
    int result = draft_begin(&draft, folder_fd, 0644);
    if (result < 0)
        return result;
    fwrite(contents->bytes, 1, contents->size, draft.stream);
    result = draft_sync(&draft);
    return result < 0 ? result : draft_commit(&draft, path);
}

static int install(const char *path, const struct table_header *header, const struct policy_file *config,
                   struct error *error) {
    CLEANUP(contents_free) struct contents contents = {0};
    struct stat file;
    int result = compose(header, config, &contents);
    bool is_safe = stat(path, &file) == 0 && file.st_uid == 0 && (file.st_mode & ALLPERMS) == 0644;
    if (result == 0 && !(is_safe && file_holds(path, &contents)))
        result = replace_file(path, &contents);
    return result < 0 ? error_errno(error, result, "cannot write %s", path) : 0;
}

int table_install(const struct table_header *header, const struct policy_file *config, struct error *error) {
    int result = folder_create(HEADROOM_STATE_DIR, 0755);
    if (result < 0)
        return error_errno(error, result, "cannot create " HEADROOM_STATE_DIR);
    result = install(LAST_GOOD_POLICY_PATH, NULL, config, error);
    return result < 0 ? result : install(HELPER_TABLE_PATH, header, config, error);
}

bool table_is_current(const struct policy_file *config) {
    CLEANUP(contents_free) struct contents contents = {0};
    struct table_header header;
    return table_read_header(&header) == 0 && compose(&header, config, &contents) == 0 &&
           file_holds(HELPER_TABLE_PATH, &contents);
}
