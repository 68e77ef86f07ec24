#include "os/folder.h"

#include "os/cleanup.h"

#include <errno.h>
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
