/* Reads what a job appends to its stdout and stderr where they are regular files, to the logs that it opens,
 * and to a log that its user names. A file is open only while it is read: a descriptor that stayed open would
 * keep a deleted file's space, and its folder on NFS, from the job. */
#include "job/probe/probe.h"

#include "os/cleanup.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/format.h"
#include "text/units.h"
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

/* What has been added to a file since it was last read. */
struct new_text {
    int fd;
    uint64_t bytes;
    double now_sec; /* on the job's clock */
    bool job_has_ended;
};

/* What is read of each file: enough for a program's settings at its start, then a few lines a second. */
#define FIRST_CREDIT_BYTES (128 * 1024.0)
#define CREDIT_BYTES_PER_SEC 2048.0
#define PIECE_BYTES 4096
#define SHORT_FILE_BYTES 512

/* A job may redirect its own output, so some of its processes are looked at, ever less often. */
#define SEARCHED_PROCESSES 8
#define SEARCHED_DESCRIPTORS 24
#define LEAST_SEARCH_SEC 0.2
#define MOST_SEARCH_SEC 60.0

/* A file system that takes this long to answer is left alone for many times as long. */
#define SLOW_SEC 0.25
#define SLOW_REST_FACTOR 100

/* A search for other writers goes through all of the machine's processes, so the gap to the next grows with
 * the job's age. */
#define LEAST_SEARCH_GAP_SEC 0.5
#define MOST_SEARCH_GAP_SEC 300.0

/* On NFS a plain stat would first write back the job's dirty pages, and wait for a server that has stopped
 * answering. AT_STATX_DONT_SYNC avoids both. */
static bool stat_regular(const char *path, int flags, struct statx *status) {
    return *path && statx(AT_FDCWD, path, flags, STATX_BASIC_STATS | STATX_BTIME, status) == 0 &&
           S_ISREG(status->stx_mode) && status->stx_ino != 0;
}

static bool is_same_file(const struct output_file *file, const struct statx *status) {
    return file->inode == status->stx_ino &&
           file->device == makedev(status->stx_dev_major, status->stx_dev_minor);
}

static bool leads_to(const char *path, const struct output_file *file, struct statx *status) {
    return stat_regular(path, AT_STATX_DONT_SYNC, status) && is_same_file(file, status);
}

static struct phrase link_of(pid_t pid, int fd) {
    struct phrase link;
    TEXT_SET(link.text, "/proc/%d/fd/%d", pid, fd);
    return link;
}

static bool prints_to(pid_t pid, const struct output_file *file) {
    struct statx status;
    return leads_to(link_of(pid, STDOUT_FILENO).text, file, &status) ||
           leads_to(link_of(pid, STDERR_FILENO).text, file, &status);
}

static uint64_t written_by(const struct other_writers *others) {
    struct process_io io = {0};
    for (size_t i = 0; i < MAX_OTHER_WRITERS && others->pids[i]; i++)
        process_add_io(others->pids[i], &io);
    return io.written_bytes;
}

/* The job is listed last, so that none of its new processes is taken for another's. */
static void find_sharers(struct output_file *file, const struct probe *probe) {
    struct other_writers *others = &file->others;
    CLEANUP(pid_list_free) struct pid_list found = {0}, job = {0};
    AUTO_CLOSEDIR DIR *processes = folder_list(AT_FDCWD, "/proc", 0);
    for (struct dirent *entry; processes && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && pid != getpid() && !pid_list_has(&probe->tree.excluded, pid) && prints_to(pid, file))
            pid_list_add(&found, pid);
    }
    probe_list(probe, &job);
    size_t count = 0;
    for (size_t i = 0; i < found.count && count < MAX_OTHER_WRITERS; i++)
        if (!pid_list_has(&job, found.pids[i]))
            others->pids[count++] = found.pids[i];
    while (count < MAX_OTHER_WRITERS)
        others->pids[count++] = 0;
}

/* make, a workflow tool or another task may have the same log open. That matters only if it has written
 * something, which a waiting shell has not. */
static bool has_sharer_written(struct output_file *file, const struct probe *probe,
                               const struct new_text *text) {
    struct other_writers *others = &file->others;
    uint64_t written_bytes = written_by(others);
    bool has_written = written_bytes != others->written_bytes;
    others->written_bytes = written_bytes;
    if (text->now_sec >= others->search_due_sec && !text->job_has_ended) {
        find_sharers(file, probe);
        others->written_bytes = written_by(others);
        others->search_due_sec =
            text->now_sec + fmin(fmax(text->now_sec, LEAST_SEARCH_GAP_SEC), MOST_SEARCH_GAP_SEC);
    }
    return has_written;
}

/* headroom's own lines are no part of the job's writes. They come at the start, or alone. */
static uint64_t own_line_bytes(const struct output_file *file, const struct new_text *text) {
    char start[4096];
    uint64_t bytes = 0;
    ssize_t got = pread(text->fd, start, MIN(sizeof start - 1, text->bytes), (off_t)file->offset);
    start[MAX(got, 0)] = '\0';
    for (const char *at = start; (at = strstr(at, "headroom: ")); at += strcspn(at, "\n"))
        bytes += strcspn(at, "\n") + (strchr(at, '\n') != NULL);
    return bytes;
}

/* The sample came before the file was looked at, so the job's processes may have written more by now. */
static uint64_t written_by_job(const struct probe *probe) {
    CLEANUP(pid_list_free) struct pid_list pids = {0};
    struct process_io io = probe->tree.reaped_io;
    probe_list(probe, &pids);
    for (size_t i = 0; i < pids.count; i++)
        process_add_io(pids.pids[i], &io);
    return MAX(io.written_bytes, probe->walked.io.written_bytes);
}

/* Whether the job's writes can be counted. They cannot if the kernel keeps no counts, if the job has too many
 * processes to visit at every sample, or if one has ended and its counts are lost. */
static bool has_counts(const struct other_writers *others, const struct probe *probe) {
    const struct process_io *io = &probe->walked.io;
    return io->read_bytes > 0 && probe->next_walk_sec == 0 && io->written_bytes >= others->job_bytes[0];
}

/* Whether the file has grown by more than the job wrote. This finds a writer that opens the file for each
 * line, or is on another node. What the job wrote two readings ago is taken to have gone elsewhere if it is
 * not in the file by now. */
static bool outgrew_job(struct output_file *file, const struct probe *probe, const struct new_text *text) {
    struct other_writers *others = &file->others;
    uint64_t job_bytes = probe->walked.io.written_bytes;
    uint64_t needed_bytes = MAX(others->explained_bytes, others->job_bytes[1]) + text->bytes;
    bool is_counted = has_counts(others, probe);
    others->job_bytes[1] = is_counted ? others->job_bytes[0] : 0;
    others->job_bytes[0] = job_bytes;
    if (is_counted && text->bytes > 0 && needed_bytes > job_bytes) {
        job_bytes = written_by_job(probe);
        needed_bytes -= own_line_bytes(file, text);
    }
    others->explained_bytes = is_counted ? MIN(needed_bytes, job_bytes) : 0;
    return is_counted && text->bytes > 0 && needed_bytes > job_bytes;
}

/* Returns whether the new text may be another process's. Call this just after each sample, even if the file
 * has not grown. An attached job's write counts vanish when it ends, so its last text is judged by the
 * earlier readings. The counts are rough, so after a busy writer it takes two readings to trust the file
 * again. */
static bool other_writers_check(struct output_file *file, const struct probe *probe,
                                const struct new_text *text) {
    struct other_writers *others = &file->others;
    if (text->job_has_ended && !probe->reuse.sees_every_end)
        return others->streak > 1;
    bool is_foreign = outgrew_job(file, probe, text), was_busy = others->streak > 1;
    if (text->bytes == 0)
        return false;
    is_foreign |= has_sharer_written(file, probe, text);
    others->streak = is_foreign ? others->streak + 1 : 0;
    return is_foreign || was_busy;
}

static double seconds_of(struct statx_timestamp time) {
    return (double)time.tv_sec + time.tv_nsec / 1e9;
}

/* A name that still leads to the file, or NULL. */
static const char *locate(const struct output_file *file, struct statx *status) {
    return leads_to(file->link, file, status)                 ? file->link
           : file->path && leads_to(file->path, file, status) ? file->path
                                                              : NULL;
}

/* The name may lead elsewhere by now, and merely to open a FIFO or a device could disturb the job. */
static int open_checked(const struct output_file *file, const char *name) {
    struct statx status;
    char link[32];
    AUTO_CLOSE int fd = open(name, O_PATH | O_CLOEXEC);
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return fd >= 0 && leads_to(link, file, &status) ? open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
}

/* A new file takes the place of the one that has been quiet for longest. */
static struct output_file *find_or_add(struct output_probe *output, const struct statx *status,
                                       bool is_all_new, double now_sec) {
    struct output_file *slot = output->files;
    for (struct output_file *file = output->files; file < output->files + HR_MAX_STREAMS; file++) {
        if (is_same_file(file, status))
            return file;
        if (slot->inode && (!file->inode || file->grown_sec < slot->grown_sec))
            slot = file;
    }
    /* A file that lost its place may be found again, and must not be read from its start once more. */
    if (slot->inode && slot->grown_sec > now_sec - MOST_SEARCH_SEC && slot->offset > slot->first_offset)
        return NULL;
    uint64_t offset = is_all_new ? 0 : status->stx_size;
    free(slot->path);
    *slot = (struct output_file){makedev(status->stx_dev_major, status->stx_dev_minor),
                                 status->stx_ino,
                                 .first_offset = offset,
                                 .offset = offset,
                                 .grown_sec = now_sec,
                                 .modified_sec = seconds_of(status->stx_mtime),
                                 .credit_bytes = FIRST_CREDIT_BYTES};
    return slot;
}

static void find_log(struct output_probe *output, bool is_all_new, double now_sec) {
    struct statx status;
    struct output_file *file = output->log_path && stat_regular(output->log_path, 0, &status)
                                   ? find_or_add(output, &status, is_all_new, now_sec)
                                   : NULL;
    if (!file)
        return;
    file->is_named = true;
    file->path = file->path ? file->path : strdup(output->log_path);
}

void output_probe_skip_existing(struct output_probe *output) {
    struct statx status;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        bool is_regular =
            statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS, &status) == 0 &&
            S_ISREG(status.stx_mode);
        struct output_file *file = is_regular ? find_or_add(output, &status, false, 0) : NULL;
        if (file)
            snprintf(file->link, sizeof file->link, "/proc/self/fd/%d", fd);
    }
    find_log(output, false, 0);
}

/* Whether all that a file holds is the job's: it is as young as the job, or was not opened to append. */
static bool is_all_from_job(const struct output_probe *output, pid_t pid, int fd,
                            const struct statx *status) {
    char name[16], info[256];
    snprintf(name, sizeof name, "fdinfo/%d", fd);
    const char *flags = process_read(pid, name, info, sizeof info) > 0 ? strstr(info, "flags:") : NULL;
    return (status->stx_mask & STATX_BTIME && seconds_of(status->stx_btime) > output->start_sec - 1) ||
           (flags && !(strtoul(flags + strlen("flags:"), NULL, 8) & O_APPEND));
}

static bool is_ours(pid_t pid) {
    char status[512];
    return process_read(pid, "status", status, sizeof status) > 0 && file_field(status, "Uid") == geteuid();
}

static void follow_descriptor(struct output_probe *output, pid_t pid, int fd, double now_sec) {
    struct phrase link = link_of(pid, fd);
    struct statx status, other;
    if (!stat_regular(link.text, AT_STATX_DONT_SYNC, &status) || !is_ours(pid))
        return;
    struct output_file *file =
        find_or_add(output, &status, is_all_from_job(output, pid, fd, &status), now_sec);
    if (file && locate(file, &other) != file->link)
        TEXT_SET(file->link, "%s", link.text);
}

/* The mode of a descriptor's link shows whether it is open for writing. Neither call asks a file server. */
static bool writes_log(pid_t pid, int fd) {
    struct phrase link = link_of(pid, fd);
    char path[PATH_MAX];
    struct stat status;
    ssize_t length = readlink(link.text, path, sizeof path - 1);
    path[MAX(length, 0)] = '\0';
    return (fnmatch("*.log", basename(path), 0) == 0 || fnmatch("log.*", basename(path), 0) == 0) &&
           lstat(link.text, &status) == 0 && status.st_mode & S_IWUSR;
}

static void search_process(struct output_probe *output, pid_t pid, double now_sec) {
    for (int fd = STDOUT_FILENO; fd < SEARCHED_DESCRIPTORS; fd++)
        if (fd <= STDERR_FILENO || writes_log(pid, fd))
            follow_descriptor(output, pid, fd, now_sec);
}

static void search(struct output_probe *output, const struct probe *probe, double now_sec) {
    find_log(output, true, now_sec);
    if (probe->reading.largest > 0 && probe->reading.largest != output->searched_pid)
        search_process(output, output->searched_pid = probe->reading.largest, now_sec);
    if (now_sec < fmax(output->next_search_sec, LEAST_SEARCH_SEC))
        return;
    CLEANUP(pid_list_free) struct pid_list pids = {0};
    probe_list(probe, &pids);
    for (size_t i = 0; i < MIN(pids.count, SEARCHED_PROCESSES); i++)
        search_process(output, pids.pids[i], now_sec);
    output->next_search_sec = now_sec + fmin(now_sec, MOST_SEARCH_SEC);
}

/* A range of a file, on its way to the tracker. */
struct file_range {
    int fd;
    uint64_t from, to;
    struct hr_output piece;
};

/* Text holds no NUL, so all up to the last one is data, or a hole that a truncation left. */
static void pass_on(struct file_range range, struct hr_tracker *tracker) {
    char text[PIECE_BYTES];
    for (ssize_t got; range.from < range.to; range.from += (uint64_t)got) {
        if ((got = pread(range.fd, text, MIN(sizeof text, range.to - range.from), (off_t)range.from)) <= 0)
            return;
        const char *last_nul = memrchr(text, 0, (size_t)got);
        range.piece.text = last_nul ? last_nul + 1 : text;
        range.piece.length = (size_t)(text + got - range.piece.text);
        range.piece.follows_gap |= last_nul != NULL;
        hr_tracker_observe_output(tracker, &range.piece);
        range.piece.follows_gap = false;
    }
}

/* If the new text is longer than the file's budget allows, only its start and its end are read. */
static void read_new_text(struct output_file *file, struct file_range all, struct hr_tracker *tracker) {
    double new_bytes = (double)(all.to - all.from), half_bytes = floor(file->credit_bytes / 2);
    if (new_bytes > file->credit_bytes) {
        struct file_range head = all;
        head.to = all.from + (uint64_t)half_bytes;
        head.piece.t_sec = file->read_sec + (all.piece.t_sec - file->read_sec) * half_bytes / new_bytes;
        pass_on(head, tracker);
        all.from = all.to - (uint64_t)half_bytes;
        all.piece.follows_gap = true;
        if (half_bytes == 0)
            hr_tracker_observe_output(tracker, &all.piece);
    }
    pass_on(all, tracker);
    file->credit_bytes = fmax(file->credit_bytes - new_bytes, 0);
}

static void remember_path(struct output_file *file) {
    char path[PATH_MAX];
    ssize_t length = file->path ? -1 : readlink(file->link, path, sizeof path);
    if (length > 0)
        file->path = strndup(path, (size_t)length);
}

/* A short file that changes and does not grow has been written anew, as by `echo 5/100 >status`. */
static bool is_rewritten(const struct output_file *file, const struct statx *status) {
    return status->stx_size < file->offset ||
           (status->stx_size == file->offset && file->offset < SHORT_FILE_BYTES &&
            seconds_of(status->stx_mtime) != file->modified_sec);
}

static void read_file(struct output_probe *output, const struct probe *probe, unsigned stream, double now_sec,
                      struct hr_tracker *tracker) {
    struct output_file *file = &output->files[stream];
    struct statx status;
    const char *name = locate(file, &status);
    if (!name)
        return;
    remember_path(file);
    double modified_sec = seconds_of(status.stx_mtime);
    if (is_rewritten(file, &status)) {
        hr_tracker_observe_output(tracker, &(struct hr_output){file->read_sec, "\n", 1, stream});
        file->first_offset = file->offset = 0;
    }
    file->credit_bytes =
        fmin(file->credit_bytes + CREDIT_BYTES_PER_SEC * (now_sec - file->read_sec), FIRST_CREDIT_BYTES);
    AUTO_CLOSE int fd = status.stx_size > file->offset ? open_checked(file, name) : -1;
    struct new_text text = {fd, fd >= 0 ? status.stx_size - file->offset : 0, now_sec, output->has_ended};
    if (!file->is_named && other_writers_check(file, probe, &text)) {
        file->first_offset = file->offset = status.stx_size;
    } else if (fd >= 0) {
        double age_sec = modified_sec != file->modified_sec ? fmax(clock_epoch_sec() - modified_sec, 0) : 0;
        struct hr_output piece = {fmax(now_sec - age_sec, file->read_sec), .stream = stream};
        read_new_text(file, (struct file_range){fd, file->offset, status.stx_size, piece}, tracker);
        file->offset = status.stx_size;
        file->grown_sec = now_sec;
    }
    file->modified_sec = modified_sec;
    file->read_sec = now_sec;
}

void output_probe_read(struct output_probe *output, const struct probe *probe, double now_sec,
                       struct hr_tracker *tracker) {
    if (!output->is_on || now_sec < output->next_read_sec)
        return;
    double began_sec = clock_monotonic_sec();
    search(output, probe, now_sec);
    for (unsigned stream = 0; stream < HR_MAX_STREAMS; stream++)
        if (output->files[stream].inode)
            read_file(output, probe, stream, now_sec, tracker);
    double taken_sec = clock_monotonic_sec() - began_sec;
    output->next_read_sec = taken_sec > SLOW_SEC ? now_sec + SLOW_REST_FACTOR * taken_sec : 0;
}

static bool find_error_in(const struct output_file *file, struct hr_memory_error *error) {
    struct statx status;
    const char *name = file->inode ? locate(file, &status) : NULL;
    AUTO_CLOSE int fd = name ? open_checked(file, name) : -1;
    /* Another node may have written the end, which only an open file is sure to show. */
    off_t end = fd >= 0 ? lseek(fd, 0, SEEK_END) : -1;
    end = file->others.streak > 0 ? MIN(end, (off_t)file->offset) : end;
    off_t from = MAX(end - HR_MEMORY_ERROR_BYTES, end < (off_t)file->offset ? 0 : (off_t)file->first_offset);
    AUTO_FREE char *text = end > from ? malloc((size_t)(end - from)) : NULL;
    ssize_t got = text ? pread(fd, text, (size_t)(end - from), from) : 0;
    return got > 0 && hr_memory_error_find(text, (size_t)got, error);
}

bool output_probe_find_error(const struct output_probe *output, struct hr_memory_error *error) {
    for (size_t i = 0; i < HR_MAX_STREAMS; i++)
        if (find_error_in(&output->files[i], error))
            return true;
    return false;
}

void output_probe_destroy(struct output_probe *output) {
    for (size_t i = 0; i < HR_MAX_STREAMS; i++)
        free(output->files[i].path);
    *output = (struct output_probe){0};
}
