/* Checks that the site's history is there, and that its owners and modes keep users apart. */
#include "cli/doctor.h"

#include "policy/policy.h"
#include "scheduler/hook_context.h"
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

/* An earlier release kept everyone's records in the folders 00 to 63. */
#define OLD_FOLDER_COUNT 64

/* Returns whether the folder is there. Its mode may be either of two. */
static bool check_folder(json_t *findings, const char *site, const char *path, mode_t mode,
                         mode_t other_mode) {
    struct stat status;
    int code = stat(path, &status) < 0 ? errno : S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
    if (code == ENOENT)
        doctor_add(
            findings, SITE_PROBLEMS,
            "the site's history has no folder %s: mount it on this node, or run 'install -d -m %o %s' as "
            "root",
            path, mode, path);
    else if (code)
        doctor_add(
            findings, SITE_PROBLEMS,
            "the site's history cannot be reached at %s (%s): make %s a folder that every user can enter",
            path, strerror(code), site);
    if (code)
        return false;
    mode_t found = status.st_mode & (S_ISVTX | ACCESSPERMS);
    if (status.st_uid != 0)
        doctor_add(findings, SITE_PROBLEMS,
                   "user %u owns %s, and so can replace anyone's records: run 'chown root %s', on the file "
                   "server if it squashes root",
                   status.st_uid, path, path);
    if (found != mode && found != other_mode)
        doctor_add(findings, SITE_PROBLEMS, "%s has mode %o: run 'chmod %o %s' as root", path, found, mode,
                   path);
    return true;
}

static bool has_public_records(const char *site) {
    for (int i = 0; i < OLD_FOLDER_COUNT; i++) {
        char path[PATH_MAX];
        struct stat status;
        TEXT_SET(path, "%s/%02d", site, i);
        if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_mode & S_IROTH)
            return true;
    }
    return false;
}

void doctor_examine_site_history(json_t *findings, const struct policy_file *config) {
    struct policy policy;
    char users[PATH_MAX];
    policy_resolve(config, &(struct policy_subject){0}, &policy);
    const char *site = policy_site_history(&policy);
    size_t problems = json_array_size(json_object_get(findings, SITE_PROBLEMS));
    if (!site || !check_folder(findings, site, site, 0755, 0755))
        return;
    TEXT_SET(users, "%s/users", site);
    check_folder(findings, site, users, 01733, 01777);
    if (has_public_records(site))
        doctor_add(
            findings, SITE_PROBLEMS,
            "everyone can read an earlier release's records in %s: run 'headroom import --site %s' as root "
            "to move them",
            site, site);
    if (json_array_size(json_object_get(findings, SITE_PROBLEMS)) == problems)
        doctor_add(findings, SITE_CHECKS, "the site's history in %s has a safe owner and mode", site);
}
