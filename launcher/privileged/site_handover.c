#include "privileged/site_handover.h"

#include "os/cleanup.h"
#include "os/folder.h"
#include "os/site_layout.h"
#include <sys/stat.h>

/* The site's folder, `users`, a user's folder, and that user's `watched` and its `running`. */
#define MAX_DEPTH 5

/* Release 0.2 gave a history to nobody where there was no account. Any process of nobody's may change it
 * meanwhile, so each file is judged by its open descriptor. A folder comes after what it holds, so that a
 * walk that is cut short is taken up again. */
static bool take_from_nobody(int parent_fd, const char *name, uid_t account, gid_t group, int depth) {
    struct stat status;
    AUTO_CLOSE int fd = openat(parent_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0 || status.st_uid != SITE_NOBODY)
        return true;
    AUTO_CLOSEDIR DIR *folder = S_ISDIR(status.st_mode) && depth < MAX_DEPTH ? folder_list(fd, ".", 0) : NULL;
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            take_from_nobody(dirfd(folder), entry->d_name, account, group, depth + 1);
    return fchownat(fd, "", account, group, AT_EMPTY_PATH) == 0;
}

static bool give(int parent_fd, const char *name, mode_t mode, uid_t account, gid_t group) {
    struct stat status;
    AUTO_CLOSE int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fstatat(parent_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           (status.st_uid != 0 ? take_from_nobody(parent_fd, name, account, group, 1)
                               : fchmod(fd, mode) == 0 && fchown(fd, account, group) == 0);
}

const char *site_hand_over(const char *path, uid_t account, gid_t group) {
    struct stat status;
    if (account == SITE_NOBODY)
        return SITE_NO_ACCOUNT;
    AUTO_CLOSEDIR DIR *folder = folder_create(path, 0755) < 0 ? NULL : folder_list(AT_FDCWD, path, 0);
    if (!folder || fstat(dirfd(folder), &status) < 0)
        return "the site history's folder cannot be made";
    if ((status.st_uid != 0 && status.st_uid != account) || status.st_mode & (S_IWGRP | S_IWOTH))
        return "the site history's folder is not root's alone";
    if (status.st_uid != 0)
        return NULL;
    mkdirat(dirfd(folder), SITE_USERS, 0711);
    bool is_given = give(dirfd(folder), SITE_USERS, 0711, account, group);
    for (const struct dirent *entry; is_given && (entry = readdir(folder));)
        is_given =
            !site_is_old_folder(entry->d_name) || give(dirfd(folder), entry->d_name, 0700, account, group);
    return is_given ? NULL
                    : "root cannot write in the site history's folder: give it to the account " SITE_ACCOUNT;
}
