#include "pool/entry.h"

#include "os/cleanup.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/folder.h"
#include "site/setup.h"
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)
#define READ_ATTEMPTS 3
#define CREATION_SEC 60

/* Another user may have taken the name first, so the folder counts only if it proves to be private. */
static int open_private(const char *parent) {
    char path[PATH_MAX];
    struct stat status;
    snprintf(path, sizeof path, "%s/headroom-pool-%u", parent, getuid());
    mkdir(path, 0700);
    AUTO_CLOSE int fd = open(path, FOLDER_FLAGS | O_NOFOLLOW);
    if (fd < 0 || fstat(fd, &status) < 0)
        return -errno;
    return status.st_uid == getuid() && !(status.st_mode & 022) ? fd_take(&fd) : -EPERM;
}

int pool_folder_open(struct error *error) {
    const char *chosen = environment_or("HEADROOM_POOL", NULL);
    if (chosen) {
        int result = folder_create(chosen, 0700), fd = result < 0 ? -1 : open(chosen, FOLDER_FLAGS);
        return fd >= 0
                   ? fd
                   : error_errno(error, result < 0 ? result : -errno, "cannot open the pool in %s", chosen);
    }
    int fd = open(SITE_POOL_FOLDER, FOLDER_FLAGS);
    if (fd < 0)
        fd = open_private("/dev/shm");
    if (fd < 0)
        fd = open_private(environment_or("XDG_RUNTIME_DIR", "/tmp"));
    return fd >= 0 ? fd : error_errno(error, fd, "cannot make a private folder for the pool in /dev/shm");
}

/* The 1 is the version of the layout. */
static int format_prefix(struct pool_name *name) {
    return snprintf(name->text, sizeof name->text, "1.%u.", getuid());
}

struct pool_name pool_entry_name(uint64_t id) {
    struct pool_name name;
    size_t length = (size_t)format_prefix(&name);
    snprintf(name.text + length, sizeof name.text - length, "%016" PRIx64, id);
    return name;
}

int pool_entry_create(int folder_fd, uint64_t id) {
    AUTO_CLOSE int fd =
        openat(folder_fd, pool_entry_name(id).text, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) < 0)
        return -errno;
    return fd_take(&fd);
}

uint64_t pool_checksum(const void *bytes, size_t size) {
    return crc32_z(0, bytes, size) << 31 | 1;
}

int pool_entry_write(int fd, struct pool_entry *entry) {
    entry->checksum = pool_checksum(entry, offsetof(struct pool_entry, checksum));
    ssize_t written = pwrite(fd, entry, sizeof *entry, 0);
    return written == sizeof *entry ? 0 : written < 0 ? -errno : -ENOSPC;
}

/* An empty file may belong to a writer that has yet to lock it. */
static bool is_live(int folder_fd, const char *name, int fd) {
    struct stat status;
    struct flock lock = {.l_type = F_RDLCK};
    if (fstat(fd, &status) < 0 || status.st_uid != getuid() || !S_ISREG(status.st_mode) ||
        status.st_nlink != 1 || fcntl(fd, F_OFD_GETLK, &lock) < 0)
        return false;
    if (lock.l_type == F_UNLCK &&
        (status.st_size > 0 || clock_epoch_sec() - (double)status.st_mtime > CREATION_SEC))
        unlinkat(folder_fd, name, 0);
    return lock.l_type != F_UNLCK;
}

bool pool_entry_read(int folder_fd, const char *name, struct pool_entry *entry) {
    struct pool_name own;
    if (strncmp(name, own.text, (size_t)format_prefix(&own)) != 0)
        return false;
    AUTO_CLOSE int fd = openat(folder_fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0 || !is_live(folder_fd, name, fd))
        return false;
    for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++)
        if (pread(fd, entry, sizeof *entry, 0) == sizeof *entry &&
            entry->checksum == pool_checksum(entry, offsetof(struct pool_entry, checksum)))
            return true;
    return false;
}
