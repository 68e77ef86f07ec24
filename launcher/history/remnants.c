#include "history/remnants.h"

#include "history/masking.h"
#include "os/cleanup.h"
#include "os/folder.h"
#include "os/format.h"
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>

/* A record's command, arguments, folder, label and placement follow one another within this many bytes. */
#define RECORD_HEAD_BYTES 8192
#define STEP_BYTES ((size_t)1 << 20)

typedef int file_action(int folder_fd, const char *name);

static int each_match(int parent_fd, const char *folder, const char *pattern, file_action *act) {
    AUTO_CLOSEDIR DIR *listing = folder_list(parent_fd, folder, O_NOFOLLOW);
    int result = listing || errno == ENOENT ? 0 : -errno;
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        int outcome = fnmatch(pattern, entry->d_name, 0) == 0 ? act(dirfd(listing), entry->d_name) : 0;
        result = result < 0 ? result : outcome;
    }
    return result;
}

static int remove_file(int folder_fd, const char *name) {
    return unlinkat(folder_fd, name, 0) == 0 || errno == ENOENT || errno == EISDIR ? 0 : -errno;
}

int remnants_remove(int parent_fd, const char *folder, const char *pattern) {
    return each_match(parent_fd, folder, pattern, remove_file);
}

void remnants_remove_beside(const char *index_path, const char *pattern) {
    char folder[PATH_MAX];
    TEXT_SET(folder, "%.*s", (int)(strrchr(index_path, '/') - index_path), index_path);
    remnants_remove(AT_FDCWD, folder, pattern);
}

/* Blanks the command and the arguments of each submitted script that starts in the first step of the bytes.
 */
static bool blank_scripts(char *bytes, size_t size) {
    const char *end = bytes + size;
    bool has_changed = false;
    for (char *at = bytes;
         (at = memmem(at, (size_t)(end - at), OLD_SCRIPT_PREFIX, strlen(OLD_SCRIPT_PREFIX))) &&
         at < bytes + STEP_BYTES;
         at++) {
        if (!memmem(at, MIN((size_t)(end - at), RECORD_HEAD_BYTES), SUBMITTED_PLACEMENT,
                    sizeof SUBMITTED_PLACEMENT))
            continue;
        for (int texts = 0; texts < 2 && at + 1 < end; at++) {
            texts += *at == '\0';
            *at = '*';
        }
        has_changed = true;
    }
    return has_changed;
}

static int blank_file(int folder_fd, const char *name) {
    AUTO_CLOSE int fd = openat(folder_fd, name, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    AUTO_FREE char *bytes = fd < 0 ? NULL : malloc(STEP_BYTES + RECORD_HEAD_BYTES);
    ssize_t length;
    for (off_t offset = 0; bytes && (length = pread(fd, bytes, STEP_BYTES + RECORD_HEAD_BYTES, offset)) > 0;
         offset += STEP_BYTES)
        if (blank_scripts(bytes, (size_t)length) && pwrite(fd, bytes, (size_t)length, offset) < 0)
            return -errno;
    return 0;
}

void remnants_blank_damaged(const struct home *home) {
    each_match(home->fd, "runs", "*" RUNFILE_DAMAGED, blank_file);
    each_match(home->fd, HOME_RUNNING, "*" RUNFILE_DAMAGED, blank_file);
}

void remnants_blank_old_database(const struct home *home) {
    each_match(home->fd, ".", HOME_DATABASE ".old*", blank_file);
}
