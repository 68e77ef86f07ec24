#include "pool/entry.h"

#include "os/cleanup.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/folder.h"
#include "policy/policy_file.h"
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

/* An entry's file. Supervisors of several releases share a pool during an upgrade, so this layout only grows:
 * each addition comes after the checksum before it, and has a checksum of its own. */
struct entry_file {
    uint64_t scope;
    double valid_until;
    int32_t supervisor, ancestors[POOL_MAX_ANCESTORS], unused;
    uint64_t id;
    uint32_t state;
    uint8_t is_fixed, padding[3];
    double joined_at;
    uint8_t has_promise, more_padding[7];
    double promise_made_at, promise_start_at, request_bytes, need_bytes, step_bytes, want_bytes, peak_bytes;
    double age_sec, work_sec, steady_sec, idle_sec, demand_at, demand_sec, demand_cpus, demand_bytes[16];
    double reserved[3];
    uint64_t checksum;
    double paused_sec, stall_sec;
    uint64_t second_checksum;
};
#define FIRST_PART_SIZE offsetof(struct entry_file, paused_sec)
_Static_assert(FIRST_PART_SIZE == 424, "released supervisors read this much");

/* Pairs each field of the file with the entry's. */
#define EACH_FIELD(DO)                                                                                     \
    DO(scope, scope), DO(valid_until, valid_until), DO(supervisor, supervisor), DO(id, member.id),         \
        DO(state, member.state), DO(is_fixed, member.is_fixed), DO(joined_at, member.joined_at),           \
        DO(has_promise, member.promise.is_made), DO(promise_made_at, member.promise.made_at),              \
        DO(promise_start_at, member.promise.start_at), DO(request_bytes, member.request_bytes),            \
        DO(need_bytes, member.need_bytes), DO(step_bytes, member.step_bytes),                              \
        DO(want_bytes, member.want_bytes), DO(peak_bytes, member.peak_bytes), DO(age_sec, member.age_sec), \
        DO(work_sec, member.work_sec), DO(steady_sec, member.steady_sec), DO(idle_sec, member.idle_sec),   \
        DO(demand_at, member.demand_at), DO(demand_sec, member.demand.length_sec),                         \
        DO(demand_cpus, member.demand.cpus), DO(paused_sec, member.paused_sec),                            \
        DO(stall_sec, member.stall_sec)
#define TO_FILE(stored, field) file.stored = entry->field
#define FROM_FILE(stored, field) entry->field = file.stored

int pool_entry_write(int fd, const struct pool_entry *entry) {
    struct entry_file file = {0};
    EACH_FIELD(TO_FILE);
    memcpy(file.ancestors, entry->ancestors, sizeof file.ancestors);
    memcpy(file.demand_bytes, entry->member.demand.bytes, sizeof file.demand_bytes);
    file.checksum = pool_checksum(&file, offsetof(struct entry_file, checksum));
    file.second_checksum = pool_checksum(&file, offsetof(struct entry_file, second_checksum));
    ssize_t written = pwrite(fd, &file, sizeof file, 0);
    return written == sizeof file ? 0 : written < 0 ? -errno : -ENOSPC;
}

/* The checksums tell a whole entry from one caught half written. */
static bool read_whole(int fd, struct pool_entry *entry) {
    struct entry_file file = {0};
    ssize_t length = pread(fd, &file, sizeof file, 0);
    if (file.checksum != pool_checksum(&file, offsetof(struct entry_file, checksum)) ||
        (length != FIRST_PART_SIZE &&
         file.second_checksum != pool_checksum(&file, offsetof(struct entry_file, second_checksum))))
        return false;
    *entry = (struct pool_entry){0};
    EACH_FIELD(FROM_FILE);
    memcpy(entry->ancestors, file.ancestors, sizeof file.ancestors);
    memcpy(entry->member.demand.bytes, file.demand_bytes, sizeof file.demand_bytes);
    return true;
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
        if (read_whole(fd, entry))
            return true;
    return false;
}
