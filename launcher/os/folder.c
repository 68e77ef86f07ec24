#include "os/folder.h"

#include "os/cleanup.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

int folder_open(int parent_fd, const char *path) {
    return openat(parent_fd, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

DIR *folder_list(int parent_fd, const char *path, int flags) {
    AUTO_CLOSE int fd = openat(parent_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (listing)
        fd_take(&fd);
    return listing;
}

int folder_create(const char *path, mode_t mode) {
    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return 0;
    if (errno != ENOENT)
        return -errno;
    const char *slash = strrchr(path, '/');
    if (!slash || slash == path || slash - path >= PATH_MAX)
        return -ENOENT;
    AUTO_FREE char *parent = strndup(path, (size_t)(slash - path));
    int result = parent ? folder_create(parent, mode) : -ENOMEM;
    if (result < 0)
        return result;
    return mkdir(path, mode) == 0 || errno == EEXIST ? 0 : -errno;
}

int subfolder_open(int parent_fd, const char *name, mode_t mode) {
    int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC, fd = openat(parent_fd, name, flags);
    if (fd >= 0 || errno != ENOENT || mode == 0)
        return fd < 0 ? -errno : fd;
    if (mkdirat(parent_fd, name, mode) < 0 && errno != EEXIST)
        return -errno;
    if ((fd = openat(parent_fd, name, flags)) < 0)
        return -errno;
    fchmod(fd, mode);
    return fd;
}

int folder_each_match(int parent_fd, const char *path, const char *pattern, file_action *act) {
    AUTO_CLOSEDIR DIR *listing = folder_list(parent_fd, path, O_NOFOLLOW);
    int result = listing || errno == ENOENT ? 0 : -errno;
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        int outcome = fnmatch(pattern, entry->d_name, 0) == 0 ? act(dirfd(listing), entry->d_name) : 0;
        result = result < 0 ? result : outcome;
    }
    return result;
}

int file_remove(int folder_fd, const char *name) {
    return unlinkat(folder_fd, name, 0) == 0 || errno == ENOENT || errno == EISDIR ? 0 : -errno;
}
