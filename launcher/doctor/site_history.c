/* Checks that the site's history is there, and that its owners and modes keep users apart. */
#include "doctor/doctor.h"

#include "os/acl.h"
#include "os/cleanup.h"
#include "os/folder.h"
#include "os/format.h"
#include "os/site_layout.h"
#include "policy/policy.h"
#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <sys/stat.h>

/* With an ACL, a mode's group bits are its mask, so those for reading say nothing. */
static void check_folder(json_t *findings, const char *path, const struct stat *status, mode_t mode) {
    const struct passwd *account = getpwnam(SITE_ACCOUNT);
    const mode_t compared = S_IRWXU | S_IWGRP | S_IRWXO;
    if (account && status->st_uid != 0 && status->st_uid != account->pw_uid)
        doctor_add(
            findings, SITE_PROBLEMS,
            "user %u owns %s, where the hooks write as %s: run 'chown -R %s %s', on the file server if "
            "it squashes root",
            status->st_uid, path, SITE_ACCOUNT, SITE_ACCOUNT, path);
    if ((status->st_mode & compared) != (mode & compared))
        doctor_add(findings, SITE_PROBLEMS, "%s has mode %o: run 'chmod %o %s'", path,
                   status->st_mode & ALLPERMS, mode, path);
}

static bool has_public_records(DIR *listing) {
    struct stat status;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (site_is_old_folder(entry->d_name) &&
            fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            status.st_mode & S_IROTH)
            return true;
    return false;
}

static void check_contents(json_t *findings, const char *site, DIR *listing) {
    struct stat status;
    char users[PATH_MAX];
    TEXT_SET(users, "%s/" SITE_USERS, site);
    if (fstat(dirfd(listing), &status) == 0)
        check_folder(findings, site, &status, 0755);
    if (lstat(users, &status) == 0)
        check_folder(findings, users, &status, 0711);
    if (!acl_is_supported(dirfd(listing)))
        doctor_add(
            findings, SITE_PROBLEMS,
            "the file system of %s has no ACLs, so users cannot read their own runs: mount it with them",
            site);
    if (has_public_records(listing))
        doctor_add(
            findings, SITE_PROBLEMS,
            "everyone can read an earlier release's records in %s: run 'headroom import --site %s' as root "
            "to move them",
            site, site);
}

/* The check of Slurm's hooks may have said so already. */
static void check_account(json_t *findings) {
    static const char problem[] = SITE_NO_ACCOUNT ": " SITE_MAKE_ACCOUNT;
    const json_t *problems = json_object_get(findings, SITE_PROBLEMS);
    for (size_t i = 0; i < json_array_size(problems); i++)
        if (strcmp(json_string_value(json_array_get(problems, i)), problem) == 0)
            return;
    if (!getpwnam(SITE_ACCOUNT))
        doctor_add(findings, SITE_PROBLEMS, "%s", problem);
}

void doctor_examine_site_history(json_t *findings, const struct policy_file *config) {
    struct policy policy;
    policy_resolve(config, &(struct policy_subject){0}, &policy);
    const char *site = policy_site_history(&policy), *readers = policy.of[POLICY_SITE_READERS].text;
    size_t problems = json_array_size(json_object_get(findings, SITE_PROBLEMS));
    if (!site)
        return;
    check_account(findings);
    AUTO_CLOSEDIR DIR *listing = folder_list(AT_FDCWD, site, 0);
    if (listing)
        check_contents(findings, site, listing);
    else if (errno == ENOENT)
        doctor_add(findings, SITE_PROBLEMS,
                   "the site's history has no folder %s: mount it on this node, or run 'install -d -m 755 "
                   "%s' as root",
                   site, site);
    else
        doctor_add(findings, SITE_PROBLEMS,
                   "the site's history cannot be reached (%s): make %s a folder that every user can enter",
                   strerror(errno), site);
    if (*readers && !getgrnam(readers))
        doctor_add(findings, SITE_PROBLEMS,
                   "the policy's site_readers is \"%s\", and this node has no such group", readers);
    if (json_array_size(json_object_get(findings, SITE_PROBLEMS)) == problems)
        doctor_add(findings, SITE_CHECKS, "the site's history in %s has a safe owner and mode", site);
}
