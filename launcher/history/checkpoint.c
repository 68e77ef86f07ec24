#include "history/checkpoint.h"

#include "os/cleanup.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/process.h"
#include "text/hash.h"
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#define FOLDER "running"
#define NAME_HASH_DIGITS 8
#define MAX_SIBLINGS 32
#define MAX_OTHERS 8

/* A supervisor on another node cannot be looked up, so it counts as gone after twenty missed checkpoints. */
#define SILENT_FOR_SEC 600

/* The hash of the job's name comes first, so that jobs of that name are found without opening a file. */
static struct runfile_name name_of(const char *job_name, const char *key) {
    struct runfile_name name;
    snprintf(name.text, sizeof name.text, "%08" PRIx32 "-%016" PRIx64 ".v%d", (uint32_t)hash_text(job_name),
             hash_text(key), HISTORY_FORMAT);
    return name;
}

static uint64_t own_pid_space(void) {
    char text[128];
    struct stat status;
    if (file_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", text, sizeof text) <= 0 ||
        stat("/proc/self/ns/pid", &status) < 0)
        return 0;
    return (hash_text(text) + status.st_ino) % (UINT64_C(1) << 48);
}

static struct record with_identity(const struct record *record) {
    struct record stamped = *record;
    struct progress *progress = &stamped.progress;
    struct process_stat self;
    if (progress->supervisor == getpid() && process_stat_read(getpid(), &self) == 0) {
        progress->pid_space = own_pid_space();
        progress->supervisor_birth = self.start_ticks + 1;
    }
    return stamped;
}

static struct runfile_name path_of(const struct record *record) {
    struct runfile_name path;
    snprintf(path.text, sizeof path.text, FOLDER "/%s",
             name_of(record->run.job.name, record_key(record).text).text);
    return path;
}

int checkpoint_write(const struct home *home, const struct record *record, double published_sec) {
    AUTO_CLOSE int folder_fd = subfolder_open(home->fd, FOLDER, 0700);
    struct record stamped = with_identity(record);
    return folder_fd < 0 ? folder_fd
                         : run_folder_put(&(struct run_folder){folder_fd, 0600},
                                          basename(path_of(record).text), &stamped, published_sec);
}

bool checkpoint_exists(const struct home *home, const struct record *record) {
    return faccessat(home->fd, path_of(record).text, F_OK, 0) == 0;
}

void checkpoint_remove(const struct home *home, const struct record *record) {
    unlinkat(home->fd, path_of(record).text, 0);
}

struct checkpoint_scan {
    const struct home *home;
    int folder_fd;
    const char *name;
    uint64_t pid_space;
    packed_visitor *visit;
    void *context;
};

static bool is_orphan(const struct checkpoint_scan *scan, const struct progress *progress) {
    if (progress->pid_space != 0 && progress->pid_space == scan->pid_space)
        return process_is_gone(progress->supervisor, progress->supervisor_birth - 1);
    struct stat status;
    return fstatat(scan->folder_fd, scan->name, &status, 0) == 0 &&
           clock_epoch_sec() - (double)status.st_mtime > SILENT_FOR_SEC;
}

static void set_orphan_status(struct record *record, bool is_local) {
    const struct progress *last = &record->progress;
    uint64_t ceiling_bytes = record->limits.ceiling_bytes;
    bool was_likely = last->need_bytes >= ceiling_bytes / 2 || last->forecast.memory_risk.chance >= 0.5;
    bool is_oom = is_local && group_oom_has_happened(&last->group_oom, was_likely);
    record->run.status = is_oom ? HR_OOM : HR_LOST;
    if (is_oom && record->run.peak_bytes < ceiling_bytes)
        record->run.peak_bytes = ceiling_bytes;
}

/* If the job does end properly after all, its own record replaces this one. */
static int record_lost(const struct record *record, void *context) {
    const struct checkpoint_scan *scan = context;
    struct record lost = *record;
    set_orphan_status(&lost, record->progress.pid_space == scan->pid_space);
    if (faccessat(scan->folder_fd, scan->name, F_OK, 0) < 0)
        return 0;
    double now_sec = clock_epoch_sec();
    if (run_folder_put(&scan->home->runs, NULL, &lost, now_sec) == 0)
        unlinkat(scan->folder_fd, scan->name, 0);
    CLEANUP(packed_release) struct packed packed = {0};
    int result = record_pack(&lost, now_sec, &packed);
    return result < 0 ? result : scan->visit(&packed, scan->context);
}

static int examine(const struct packed *packed, void *context) {
    struct checkpoint_scan *scan = context;
    struct unpacked unpacked;
    int result = record_unpack(packed, &unpacked);
    if (result < 0)
        return result;
    return is_orphan(scan, &unpacked.record.progress) ? packed_visit(packed, true, record_lost, scan)
                                                      : scan->visit(packed, scan->context);
}

int checkpoint_each(const struct home *home, const struct hr_job *job, packed_visitor *visit, void *context) {
    AUTO_CLOSE int folder_fd = home->fd < 0 ? -ENOENT : subfolder_open(home->fd, FOLDER, 0);
    if (folder_fd < 0)
        return folder_fd == -ENOENT ? 0 : folder_fd;
    AUTO_CLOSEDIR DIR *listing = folder_list(folder_fd, ".", 0);
    if (!listing)
        return -errno;
    struct checkpoint_scan scan = {home, folder_fd, NULL, own_pid_space(), visit, context};
    struct runfile_name own = job ? name_of(job->name, job->id) : (struct runfile_name){""};
    for (size_t siblings = 0, others = 0; (scan.name = runfile_next_name(listing, NULL));) {
        bool is_sibling = strncmp(scan.name, own.text, NAME_HASH_DIGITS) == 0;
        if (job && (strcmp(scan.name, own.text) == 0 ||
                    (is_sibling ? ++siblings > MAX_SIBLINGS : ++others > MAX_OTHERS)))
            continue;
        int result = runfile_read(folder_fd, scan.name, examine, &scan);
        if (result == -EBADMSG)
            runfile_set_aside(folder_fd, scan.name);
        else if (result < 0)
            return result;
    }
    return 0;
}
