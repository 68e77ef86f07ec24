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

/* A supervisor on another node cannot be asked. This is twenty checkpoints missed. */
#define SILENT_FOR_SEC 600

/* The job's name leads, so that siblings are found without opening a file. */
static struct runfile_name name_of(const struct hr_job *job) {
    struct runfile_name name;
    snprintf(name.text, sizeof name.text, "%08" PRIx32 "-%016" PRIx64 ".v%d", (uint32_t)hash_text(job->name),
             hash_text(job->id), HISTORY_FORMAT);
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

int checkpoint_write(const struct home *home, const struct record *record, double published_sec) {
    AUTO_CLOSE int folder_fd = subfolder_open(home->fd, FOLDER, 0700);
    CLEANUP(packed_release) struct packed packed = {0};
    CLEANUP(runfile_release) struct runfile file = {0};
    struct record stamped = with_identity(record);
    int result = folder_fd < 0 ? folder_fd : record_pack(&stamped, published_sec, &packed);
    if (result == 0)
        result = draft_begin(&file.draft, folder_fd, 0600);
    if (result == 0)
        result = runfile_add(&file, &packed);
    return result < 0 ? result : draft_commit(&file.draft, name_of(&record->run.job).text);
}

static struct runfile_name path_of(const struct hr_job *job) {
    struct runfile_name path;
    snprintf(path.text, sizeof path.text, FOLDER "/%s", name_of(job).text);
    return path;
}

bool checkpoint_exists(const struct home *home, const struct hr_job *job) {
    return faccessat(home->fd, path_of(job).text, F_OK, 0) == 0;
}

void checkpoint_remove(const struct home *home, const struct hr_job *job) {
    unlinkat(home->fd, path_of(job).text, 0);
}

struct tour {
    const struct home *home;
    int folder_fd;
    const char *name;
    uint64_t pid_space;
    packed_visitor *visit;
    void *context;
};

static bool is_orphan(const struct tour *tour, const struct progress *progress) {
    if (progress->pid_space != 0 && progress->pid_space == tour->pid_space)
        return process_is_gone(progress->supervisor, progress->supervisor_birth - 1);
    struct stat status;
    return fstatat(tour->folder_fd, tour->name, &status, 0) == 0 &&
           clock_epoch_sec() - (double)status.st_mtime > SILENT_FOR_SEC;
}

static void judge_orphan(struct record *record, bool is_local) {
    const struct progress *last = &record->progress;
    uint64_t ceiling_bytes = record->limits.ceiling_bytes;
    bool was_likely = last->need_bytes >= ceiling_bytes / 2 || last->forecast.memory_risk.chance >= 0.5;
    bool is_oom = is_local && group_oom_has_happened(&last->group_oom, was_likely);
    record->run.status = is_oom ? HR_OOM : HR_LOST;
    if (is_oom && record->run.peak_bytes < ceiling_bytes)
        record->run.peak_bytes = ceiling_bytes;
}

/* Should the job have ended properly after all, its own record outranks this one. */
static int bury(const struct record *record, void *context) {
    const struct tour *tour = context;
    struct record lost = *record;
    judge_orphan(&lost, record->progress.pid_space == tour->pid_space);
    if (faccessat(tour->folder_fd, tour->name, F_OK, 0) < 0)
        return 0;
    double now_sec = clock_epoch_sec();
    if (run_folder_put(&tour->home->runs, &lost, now_sec) == 0)
        unlinkat(tour->folder_fd, tour->name, 0);
    CLEANUP(packed_release) struct packed packed = {0};
    int result = record_pack(&lost, now_sec, &packed);
    return result < 0 ? result : tour->visit(&packed, tour->context);
}

static int examine(const struct packed *packed, void *context) {
    struct tour *tour = context;
    struct unpacked unpacked;
    int result = record_unpack(packed, &unpacked);
    if (result < 0)
        return result;
    return is_orphan(tour, &unpacked.record.progress) ? packed_visit(packed, true, bury, tour)
                                                      : tour->visit(packed, tour->context);
}

int checkpoint_each(const struct home *home, const struct hr_job *job, packed_visitor *visit, void *context) {
    AUTO_CLOSE int folder_fd = home->fd < 0 ? -ENOENT : subfolder_open(home->fd, FOLDER, 0);
    if (folder_fd < 0)
        return folder_fd == -ENOENT ? 0 : folder_fd;
    AUTO_CLOSEDIR DIR *listing = folder_list(folder_fd, ".", 0);
    if (!listing)
        return -errno;
    struct tour tour = {home, folder_fd, NULL, own_pid_space(), visit, context};
    struct runfile_name own = job ? name_of(job) : (struct runfile_name){""};
    for (size_t siblings = 0, others = 0; (tour.name = runfile_next_name(listing, NULL));) {
        bool is_sibling = strncmp(tour.name, own.text, NAME_HASH_DIGITS) == 0;
        if (job && (strcmp(tour.name, own.text) == 0 ||
                    (is_sibling ? ++siblings > MAX_SIBLINGS : ++others > MAX_OTHERS)))
            continue;
        int result = runfile_read(folder_fd, tour.name, examine, &tour);
        if (result == -EBADMSG)
            runfile_set_aside(folder_fd, tour.name);
        else if (result < 0 && result != -ENOENT)
            return result;
    }
    return 0;
}
