#include "os/descriptors.h"

#include "os/cleanup.h"
#include <fcntl.h>
#include <stdbool.h>

void descriptors_reserve_standard(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_CLOEXEC) != fd)
            return;
}

static void close_those(bool (*is_unwanted)(int fd, const void *context), const void *context) {
    AUTO_CLOSEDIR DIR *folder = opendir("/proc/self/fd");
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && fd != dirfd(folder) && is_unwanted(fd, context))
            close(fd);
    }
}

/* Everything that headroom opens is close-on-exec, and nothing inherited can be. */
static bool is_inherited(int fd, const void *context) {
    (void)context;
    return fd != STDERR_FILENO && fcntl(fd, F_GETFD) == 0;
}

void descriptors_drop_inherited(void) {
    close_those(is_inherited, NULL);
    descriptors_reserve_standard();
}

struct fd_list {
    const int *fds;
    size_t count;
};

static bool is_unlisted(int fd, const void *context) {
    const struct fd_list *list = context;
    for (size_t i = 0; i < list->count; i++)
        if (list->fds[i] == fd)
            return false;
    return true;
}

void descriptors_keep_only(const int *kept, size_t count) {
    close_those(is_unlisted, &(struct fd_list){kept, count});
}
