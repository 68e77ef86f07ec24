#include "os/draft.h"

#include "os/cleanup.h"
#include "os/random.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

int draft_begin(struct draft *draft, int folder_fd, mode_t mode) {
    struct draft begun = {folder_fd};
    snprintf(begun.name, sizeof begun.name, DRAFT_PREFIX "%016" PRIx64, random_number());
    AUTO_CLOSE int fd = openat(folder_fd, begun.name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return -errno;
    *draft = begun;
    fchmod(fd, mode);
    if (!(draft->stream = fdopen(fd, "w")))
        return -errno;
    fd_take(&fd);
    return 0;
}

int draft_sync(struct draft *draft) {
    return fflush(draft->stream) != 0 || fsync(fileno(draft->stream)) < 0 ? -errno : 0;
}

int draft_commit(struct draft *draft, const char *name) {
    int result = ferror(draft->stream) ? -EIO : 0;
    if (fclose(draft->stream) != 0) /* where a network file system reports a full disk */
        result = -errno;
    draft->stream = NULL;
    if (result == 0 && renameat(draft->folder_fd, draft->name, draft->folder_fd, name) < 0)
        result = -errno;
    if (result == 0)
        draft->name[0] = '\0';
    return result;
}

void draft_release(struct draft *draft) {
    cleanup_stream(&draft->stream);
    if (draft->name[0])
        unlinkat(draft->folder_fd, draft->name, 0);
    *draft = (struct draft){0};
}
