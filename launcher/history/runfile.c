#include "history/runfile.h"

#include "os/cleanup.h"
#include "os/clock.h"
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define ABANDONED_AFTER_SEC 86400

int runfile_add(struct runfile *file, const struct packed *packed) {
    uint32_t size = htole32((uint32_t)packed->size);
    if (fwrite(&size, sizeof size, 1, file->draft.stream) != 1 ||
        fwrite(packed->bytes, packed->size, 1, file->draft.stream) != 1)
        return -errno;
    file->count++;
    return 0;
}

void runfile_release(struct runfile *file) {
    draft_release(&file->draft);
    file->count = 0;
}

static int read_packed(FILE *stream, off_t *left, struct packed *packed) {
    uint32_t size;
    if (fread(&size, sizeof size, 1, stream) != 1)
        return ferror(stream) ? -errno : -EBADMSG;
    packed->size = le32toh(size);
    *left -= (off_t)sizeof size + (off_t)packed->size;
    if (packed->size == 0 || packed->size > PACK_MAX_BYTES || *left < 0)
        return -EBADMSG;
    if (!(packed->bytes = malloc(packed->size)))
        return -ENOMEM;
    if (fread(packed->bytes, packed->size, 1, stream) != 1)
        return ferror(stream) ? -errno : -EBADMSG;
    return 0;
}

static int read_all(FILE *stream, off_t left, packed_visitor *visit, void *context) {
    bool damaged = left == 0;
    while (left > 0) {
        CLEANUP(packed_release) struct packed packed = {0};
        int result = read_packed(stream, &left, &packed);
        if (result < 0)
            return result;
        result = packed_is_intact(&packed) ? visit(&packed, context) : -EBADMSG;
        if (result < 0 && result != -EBADMSG)
            return result;
        damaged |= result < 0;
    }
    return damaged ? -EBADMSG : 0;
}

static int read_named(int folder_fd, const char *name, packed_visitor *visit, void *context) {
    AUTO_CLOSE int fd = openat(folder_fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return errno == ELOOP ? -EBADMSG : -errno;
    if (!S_ISREG(status.st_mode))
        return -EBADMSG;
    AUTO_FCLOSE FILE *stream = fdopen(fd, "r");
    if (!stream)
        return -ENOMEM;
    fd_take(&fd);
    return read_all(stream, status.st_size, visit, context);
}

int runfile_read(int folder_fd, const char *name, packed_visitor *visit, void *context) {
    int result = read_named(folder_fd, name, visit, context);
    return result == -ESTALE ? -ENOENT : result; /* how NFS says that another node deleted it */
}

void runfile_set_aside(int folder_fd, const char *name) {
    char damaged[NAME_MAX + 1];
    snprintf(damaged, sizeof damaged, "%s.damaged", name);
    renameat(folder_fd, name, folder_fd, damaged);
}

static void remove_if_abandoned(int folder_fd, const char *name) {
    struct stat status;
    if (fstatat(folder_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        clock_epoch_sec() - (double)status.st_mtime > ABANDONED_AFTER_SEC)
        unlinkat(folder_fd, name, 0);
}

const char *runfile_next_name(DIR *listing, size_t *newer_count) {
    for (const struct dirent *entry; (entry = readdir(listing));) {
        const char *name = entry->d_name, *dot = strrchr(name, '.');
        long format = dot && dot[1] == 'v' ? strtol(dot + 2, NULL, 10) : 0;
        if (strncmp(name, DRAFT_PREFIX, strlen(DRAFT_PREFIX)) == 0)
            remove_if_abandoned(dirfd(listing), name);
        else if (format == HISTORY_FORMAT && strlen(name) < sizeof(struct runfile_name))
            return name;
        else if (format > HISTORY_FORMAT && newer_count)
            ++*newer_count;
    }
    return NULL;
}
