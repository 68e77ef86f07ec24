/* Opens the folders of a site's history, and sets who can read them. */
#include "history/site.h"

#include "os/acl.h"
#include "os/cleanup.h"
#include "os/draft.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/site_layout.h"
#include "text/hash.h"
#include <errno.h>
#include <grp.h>
#include <inttypes.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/stat.h>

struct user_folder_name {
    char text[NAME_MAX + 1];
};

/* A log can give a user any name at all. */
static struct user_folder_name name_for(const char *user) {
    struct user_folder_name name;
    if (user && !strchr(".%", *user) && !strchr(user, '/') && strlen(user) <= NAME_MAX)
        snprintf(name.text, sizeof name.text, "%s", user);
    else
        snprintf(name.text, sizeof name.text, "%%%016" PRIx64, hash_text(user ? user : ""));
    return name;
}

static void act_as_account(struct site *site) {
    struct stat status;
    if (geteuid() != 0 ||
        (fstatat(site->fd, SITE_USERS, &status, AT_SYMLINK_NOFOLLOW) < 0 && fstat(site->fd, &status) < 0))
        return;
    setfsgid(status.st_gid);
    setfsuid(status.st_uid);
    site->acts_as_account = true;
}

static int open_top(struct site *site) {
    site->is_open = true;
    site->users_fd = -1;
    site->fd = folder_open(AT_FDCWD, site->folder);
    return site->fd < 0 ? -errno : 0;
}

int site_open(struct site *site) {
    int result = open_top(site);
    if (result < 0)
        return result;
    AUTO_CLOSE int listable_fd = subfolder_open(site->fd, SITE_USERS, 0);
    if (listable_fd == -EACCES)
        act_as_account(site);
    site->users_fd = openat(site->fd, SITE_USERS, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return site->users_fd < 0 && errno != ENOENT ? -errno : 0;
}

static void let_read(struct site *site, int fd, const struct folder_readers *readers) {
    int result = acl_set_readers(fd, readers);
    site->acl_error = result < 0 ? result : site->acl_error;
}

static int close_old_folder(const struct run_folder *folder, void *context) {
    (void)context;
    fchmod(folder->fd, 0700);
    return 0;
}

int site_open_writable(struct site *site, struct error *error) {
    struct stat status;
    bool is_new = access(site->folder, F_OK) < 0;
    int result = is_new ? folder_create(site->folder, 0755) : 0;
    if (is_new)
        chmod(site->folder, 0755);
    if (result < 0 || (result = open_top(site)) < 0 || fstat(site->fd, &status) < 0)
        return error_errno(error, result < 0 ? result : -errno, "cannot open the site history in %s",
                           site->folder);
    if (status.st_mode & (S_IWGRP | S_IWOTH))
        return error_set(error, -EPERM, "others can write to the site history in %s: make its mode 0755",
                         site->folder);
    const struct group *readers = site->readers && *site->readers ? getgrnam(site->readers) : NULL;
    site->readers_id = readers ? readers->gr_gid : ACL_NO_ID;
    act_as_account(site);
    site->users_fd = subfolder_open(site->fd, SITE_USERS, 0711);
    if (site->users_fd < 0 || fstat(site->users_fd, &status) < 0 ||
        (geteuid() != 0 && status.st_uid != geteuid()))
        return error_set(error, -EPERM,
                         "only root and the owner of %s/" SITE_USERS " can change the site history",
                         site->folder);
    let_read(site, site->users_fd, &(struct folder_readers){ACL_NO_ID, site->readers_id, true});
    return site_each_folder(site, SITE_OLD, close_old_folder, NULL);
}

void site_close(struct site *site) {
    if (site->acts_as_account) {
        setfsuid(geteuid());
        setfsgid(getegid());
    }
    if (site->is_open) {
        fd_close(&site->fd);
        fd_close(&site->users_fd);
    }
    site->is_open = site->acts_as_account = false;
}

int site_open_user(struct site *site, const char *user, bool create) {
    int fd =
        site->users_fd < 0 ? -ENOENT : subfolder_open(site->users_fd, name_for(user).text, create ? 0700 : 0);
    if (fd >= 0 && create) {
        const struct passwd *entry = user ? getpwnam(user) : NULL;
        let_read(site, fd, &(struct folder_readers){entry ? entry->pw_uid : ACL_NO_ID, site->readers_id});
    }
    return fd;
}

static bool is_user_folder(const char *name) {
    return *name != '.';
}

/* `opened` is a descriptor, which this closes, or a negative errno. An entry that is not a folder, or that
 * the caller may not read, is skipped. */
static int visit_open(int opened, run_folder_visitor *visit, void *context) {
    AUTO_CLOSE int fd = opened;
    if (fd < 0)
        return fd == -ENOENT || fd == -ENOTDIR || fd == -ELOOP || fd == -EACCES ? 0 : fd;
    return visit(&(struct run_folder){fd, 0644}, context);
}

static int each_listed(DIR *listing, bool (*is_wanted)(const char *), run_folder_visitor *visit,
                       void *context) {
    int result = 0;
    for (const struct dirent *entry; listing && result >= 0 && (entry = readdir(listing));)
        if (is_wanted(entry->d_name))
            result = visit_open(subfolder_open(dirfd(listing), entry->d_name, 0), visit, context);
    return result < 0 ? result : 0;
}

/* Runs move from the old folders to the users', so in this order a reading misses none. */
int site_each_folder(struct site *site, enum site_folders which, run_folder_visitor *visit, void *context) {
    AUTO_CLOSEDIR DIR *top = which & SITE_OLD ? folder_list(site->fd, ".", 0) : NULL;
    int result = each_listed(top, site_is_old_folder, visit, context);
    if (result < 0 || !(which & SITE_OF_USERS) || site->users_fd < 0)
        return result;
    AUTO_CLOSEDIR DIR *users = folder_list(site->users_fd, ".", 0);
    if (users || errno != EACCES)
        return users ? each_listed(users, is_user_folder, visit, context) : -errno;
    const struct passwd *caller = getpwuid(geteuid());
    return caller ? visit_open(site_open_user(site, caller->pw_name, false), visit, context) : 0;
}

void site_renew_access(struct site *site) {
    AUTO_CLOSEDIR DIR *users = folder_list(site->users_fd, ".", 0);
    for (const struct dirent *entry; users && (entry = readdir(users));) {
        AUTO_CLOSE int fd =
            is_user_folder(entry->d_name) ? subfolder_open(dirfd(users), entry->d_name, 0) : -1;
        const struct passwd *user = fd >= 0 ? getpwnam(entry->d_name) : NULL;
        if (fd >= 0)
            let_read(site, fd, &(struct folder_readers){user ? user->pw_uid : ACL_NO_ID, site->readers_id});
    }
}

#define NODES_FOLDER ".nodes"

int site_mark_node(struct site *site, const char *node, double factor) {
    AUTO_CLOSE int fd = subfolder_open(site->users_fd, NODES_FOLDER, 0755);
    CLEANUP(draft_release) struct draft draft = {0};
    int result = fd < 0 ? fd : draft_begin(&draft, fd, 0644);
    if (result < 0)
        return result;
    fprintf(draft.stream, "%.0f\n", factor);
    return draft_commit(&draft, node);
}

struct node_mark site_read_mark(const struct site *site, const char *node) {
    AUTO_CLOSE int fd = site->users_fd < 0 ? -1 : folder_open(site->users_fd, NODES_FOLDER);
    struct stat status;
    uint64_t factor;
    if (fd < 0 || fstatat(fd, node, &status, 0) < 0 || file_read_number(fd, node, &factor) < 0)
        return (struct node_mark){0};
    return (struct node_mark){(double)status.st_mtime, (double)factor};
}
