/* Running jobs. Each has one file in the history's `running` folder, which only its supervisor replaces.
 *
 * A job on several nodes has one file for each, its part, which stays there when that node has ended. Once
 * all have, they are stored as one ordinary run and removed. So nothing else ever sees a part. */
#include "history/home.h"

#include "history/parts.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/process.h"
#include "text/hash.h"
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#define NAME_HASH_DIGITS 8
#define ID_HASH_DIGITS 16
#define MAX_SIBLINGS 32
#define MAX_OTHERS 8
#define PID_SPACE_RANGE (UINT64_C(1) << 48)

/* A supervisor on another node cannot be looked up, so it counts as gone after twenty missed checkpoints. */
#define SILENT_FOR_SEC 600

/* The hash of the job's name comes first, so that jobs of that name are found without opening a file. */
static struct runfile_name name_of(const struct record *record) {
    struct runfile_name name;
    snprintf(name.text, sizeof name.text, "%08" PRIx32 "-%016" PRIx64 "%s%.0zu.v%d",
             (uint32_t)hash_text(record->run.job.name), hash_text(record->run.job.id),
             record->part.index ? "-" : "", record->part.index, HISTORY_FORMAT);
    return name;
}

static bool has_same_id(const char *name, const struct runfile_name *other) {
    return strlen(name) > NAME_HASH_DIGITS &&
           strncmp(name + NAME_HASH_DIGITS, other->text + NAME_HASH_DIGITS, 1 + ID_HASH_DIGITS) == 0;
}

static uint64_t boot_hash(void) {
    char text[128];
    return file_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", text, sizeof text) > 0 ? hash_text(text)
                                                                                         : 0;
}

static uint64_t own_pid_space(void) {
    struct stat status;
    uint64_t boot = boot_hash();
    return boot && stat("/proc/self/ns/pid", &status) == 0 ? (boot + status.st_ino) % PID_SPACE_RANGE : 0;
}

/* Whether a pid space is of this boot, in any pid namespace. The inode of a namespace has 32 bits. */
static bool is_of_this_boot(uint64_t pid_space) {
    return pid_space != 0 && (pid_space - boot_hash()) % PID_SPACE_RANGE <= UINT32_MAX;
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
    snprintf(path.text, sizeof path.text, HOME_RUNNING "/%s", name_of(record).text);
    return path;
}

int checkpoint_write(const struct home *home, const struct record *record, double published_sec) {
    AUTO_CLOSE int folder_fd =
        subfolder_open(home->fd, HOME_RUNNING, home->runs.file_mode & S_IROTH ? 0755 : 0700);
    struct record stamped = with_identity(record);
    return folder_fd < 0 ? folder_fd
                         : run_folder_put(&(struct run_folder){folder_fd, home->runs.file_mode},
                                          name_of(record).text, &stamped, published_sec);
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
    const struct hr_job *job; /* if set, only some files are read */
    const char *id;           /* if set, only this run's files are read, until one is running */
    struct merger merger;
    enum parts_state state;
};

static int pass_on(struct checkpoint_scan *scan, const struct packed *packed, const struct record *record) {
    if (record->part.count > 0)
        return merger_add(packed, &scan->merger);
    return scan->visit ? scan->visit(packed, scan->context) : 0;
}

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
    struct checkpoint_scan *scan = context;
    struct record lost = *record;
    set_orphan_status(&lost, is_of_this_boot(record->progress.pid_space));
    if (faccessat(scan->folder_fd, scan->name, F_OK, 0) < 0)
        return 0;
    double now_sec = clock_epoch_sec();
    if (lost.part.count > 0)
        checkpoint_write(scan->home, &lost, now_sec);
    else if (run_folder_put(&scan->home->runs, NULL, &lost, now_sec) == 0)
        unlinkat(scan->folder_fd, scan->name, 0);
    CLEANUP(packed_release) struct packed packed = {0};
    int result = record_pack(&lost, now_sec, &packed);
    return result < 0 ? result : pass_on(scan, &packed, &lost);
}

static int examine(const struct packed *packed, void *context) {
    struct checkpoint_scan *scan = context;
    struct unpacked unpacked;
    int result = record_unpack(packed, &unpacked);
    if (result < 0)
        return result;
    bool is_running = unpacked.record.run.status == HR_RUNNING;
    if (is_running && is_orphan(scan, &unpacked.record.progress))
        return packed_visit(packed, true, record_lost, scan);
    scan->state = is_running ? PARTS_RUNNING : scan->state;
    return pass_on(scan, packed, &unpacked.record);
}

/* Several nodes may do this at once. Each stores the same run, and only one can remove the first file. */
static void store_merged(struct checkpoint_scan *scan, const struct packed *merged) {
    CLEANUP(runfile_release) struct runfile file = {scan->home->runs};
    if (runfile_add(&file, merged) < 0 || runfile_commit(&file, clock_epoch_sec()) < 0)
        return;
    for (size_t i = 0; i < scan->merger.run_count; i++) {
        struct unpacked part;
        record_unpack(&scan->merger.run[i].packed, &part);
        bool is_removed = unlinkat(scan->folder_fd, name_of(&part.record).text, 0) == 0;
        if (i == 0)
            scan->state = is_removed ? PARTS_STORED : PARTS_GONE;
    }
}

static int take_merged(const struct record *record, void *context) {
    struct checkpoint_scan *scan = context;
    CLEANUP(packed_release) struct packed packed = {0};
    bool is_whole = parts_are_whole(&record->run), is_running = false;
    double now_sec = clock_epoch_sec(), latest_sec = 0;
    for (size_t i = 0; i < scan->merger.run_count; i++) {
        latest_sec = MAX(latest_sec, scan->merger.run[i].published_sec);
        is_running |= scan->merger.run[i].is_running;
    }
    bool is_overdue = !is_running && now_sec - latest_sec > SILENT_FOR_SEC;
    if (is_overdue && scan->job)
        checkpoint_gather(scan->home, record->run.job.id, &packed);
    /* A part that comes late, or that a killed node left, must not replace a run made of more. */
    int result =
        packed.bytes
            ? 0
            : record_pack(record, is_whole ? now_sec : 1e-6 * (double)scan->merger.run_count, &packed);
    scan->state = PARTS_MISSING;
    if (result == 0 && !scan->job && (is_overdue || (is_whole && scan->id)))
        store_merged(scan, &packed);
    return result < 0 || !scan->visit ? result : scan->visit(&packed, scan->context);
}

static int read_files(struct checkpoint_scan *scan, packed_visitor *visit) {
    AUTO_CLOSEDIR DIR *listing = folder_list(scan->folder_fd, ".", 0);
    if (!listing)
        return -errno;
    struct runfile_name own =
        name_of(&(struct record){.run.job = scan->job ? *scan->job : (struct hr_job){scan->id}});
    for (size_t siblings = 0, others = 0; (scan->name = runfile_next_name(listing, NULL));) {
        bool is_sibling = strncmp(scan->name, own.text, NAME_HASH_DIGITS) == 0,
             is_own = has_same_id(scan->name, &own);
        if (scan->id
                ? !is_own
                : scan->job && (is_own || (is_sibling ? ++siblings > MAX_SIBLINGS : ++others > MAX_OTHERS)))
            continue;
        int result = runfile_read(scan->folder_fd, scan->name, visit, scan);
        if (result == -EBADMSG)
            runfile_set_aside(scan->folder_fd, scan->name);
        else if (result < 0)
            return result;
        if (scan->id && scan->state == PARTS_RUNNING)
            return 0;
    }
    return merger_flush(&scan->merger);
}

static int scan_folder(struct checkpoint_scan *scan, packed_visitor *visit) {
    AUTO_CLOSE int folder_fd = scan->home->fd < 0 ? -ENOENT : subfolder_open(scan->home->fd, HOME_RUNNING, 0);
    if (folder_fd < 0)
        return folder_fd == -ENOENT ? 0 : folder_fd;
    scan->folder_fd = folder_fd;
    scan->pid_space = own_pid_space();
    scan->merger = (struct merger){take_merged, scan, !scan->job};
    int result = read_files(scan, visit);
    merger_release(&scan->merger);
    return result;
}

int checkpoint_each(const struct home *home, const struct hr_job *job, packed_visitor *visit, void *context) {
    return scan_folder(&(struct checkpoint_scan){home, .visit = visit, context, job}, examine);
}

int checkpoint_each_in(int folder_fd, packed_visitor *visit, void *context) {
    return checkpoint_each(&(struct home){.fd = folder_fd, .runs.fd = -1}, NULL, visit, context);
}

void checkpoint_store_lost(const struct home *home) {
    checkpoint_each(home, NULL, NULL, NULL);
}

int checkpoint_gather(const struct home *home, const char *id, struct packed *merged) {
    struct checkpoint_scan scan = {home, .visit = packed_copy, merged, .id = id};
    int result = scan_folder(&scan, examine);
    return result < 0 ? result : (int)scan.state;
}

struct checkpoint_purge {
    record_visitor *is_dropped;
    void *context;
};

static int remove_if_dropped(const struct packed *packed, void *context) {
    const struct checkpoint_scan *scan = context;
    const struct checkpoint_purge *purge = scan->context;
    int result = packed_visit(packed, false, purge->is_dropped, purge->context);
    return result > 0 && unlinkat(scan->folder_fd, scan->name, 0) < 0 && errno != ENOENT ? -errno
                                                                                         : MIN(result, 0);
}

int checkpoint_purge(const struct home *home, record_visitor *is_dropped, void *context) {
    return scan_folder(
        &(struct checkpoint_scan){home, .context = &(struct checkpoint_purge){is_dropped, context}},
        remove_if_dropped);
}
