#include "job/probe/other_writers.h"

#include "os/cleanup.h"
#include "os/folder.h"
#include <math.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

/* A search goes through all of the machine's processes, so the gap to the next grows with the job's age. */
#define LEAST_SEARCH_GAP_SEC 0.5
#define MOST_SEARCH_GAP_SEC 300.0

/* The flag keeps a file server that has stopped answering out of it. */
static bool prints_to(pid_t pid, const struct new_text *text) {
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        char link[32];
        struct statx status;
        snprintf(link, sizeof link, "/proc/%d/fd/%d", pid, fd);
        if (statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_INO, &status) == 0 &&
            status.stx_ino == text->inode &&
            makedev(status.stx_dev_major, status.stx_dev_minor) == text->device)
            return true;
    }
    return false;
}

static uint64_t written_by(const struct other_writers *others) {
    struct process_io io = {0};
    for (size_t i = 0; i < MAX_OTHER_WRITERS && others->pids[i]; i++)
        process_add_io(others->pids[i], &io);
    return io.written_bytes;
}

/* The job is listed last, so that none of its new processes is taken for another's. */
static void search(struct other_writers *others, const struct probe *probe, const struct new_text *text) {
    CLEANUP(pid_list_free) struct pid_list found = {0}, job = {0};
    AUTO_CLOSEDIR DIR *processes = folder_list(AT_FDCWD, "/proc", 0);
    for (struct dirent *entry; processes && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && pid != getpid() && !pid_list_has(&probe->tree.excluded, pid) && prints_to(pid, text))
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

/* make, a workflow tool or another task may have the same log open. A shell that only waits writes nothing.
 */
static bool has_sharer_written(struct other_writers *others, const struct probe *probe,
                               const struct new_text *text) {
    uint64_t written_bytes = written_by(others);
    bool has_written = written_bytes != others->written_bytes;
    others->written_bytes = written_bytes;
    if (text->now_sec >= others->search_due_sec && !text->job_has_ended) {
        search(others, probe, text);
        others->written_bytes = written_by(others);
        others->search_due_sec =
            text->now_sec + fmin(fmax(text->now_sec, LEAST_SEARCH_GAP_SEC), MOST_SEARCH_GAP_SEC);
    }
    return has_written;
}

/* headroom's own lines are no part of the job's writes. They come at the start, or alone. */
static uint64_t own_line_bytes(const struct new_text *text) {
    char start[4096];
    uint64_t bytes = 0;
    ssize_t got = pread(text->fd, start, MIN(sizeof start - 1, text->bytes), (off_t)text->offset);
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

/* Nothing is known where the kernel keeps no counts, where the job has too many processes to count at every
 * sample, or when one has ended and taken its counts with it. */
static bool has_counts(const struct other_writers *others, const struct probe *probe) {
    const struct process_io *io = &probe->walked.io;
    return io->read_bytes > 0 && probe->next_walk_sec == 0 && io->written_bytes >= others->job_bytes[0];
}

/* This finds a writer that opens the file for each line, or is on another node. What the job wrote two
 * readings ago went elsewhere if it is not in the file by now. */
static bool outgrew_job(struct other_writers *others, const struct probe *probe,
                        const struct new_text *text) {
    uint64_t job_bytes = probe->walked.io.written_bytes;
    uint64_t needed_bytes = MAX(others->explained_bytes, others->job_bytes[1]) + text->bytes;
    bool is_counted = has_counts(others, probe);
    others->job_bytes[1] = is_counted ? others->job_bytes[0] : 0;
    others->job_bytes[0] = job_bytes;
    if (is_counted && text->bytes > 0 && needed_bytes > job_bytes) {
        job_bytes = written_by_job(probe);
        needed_bytes -= own_line_bytes(text);
    }
    others->explained_bytes = is_counted ? MIN(needed_bytes, job_bytes) : 0;
    return is_counted && text->bytes > 0 && needed_bytes > job_bytes;
}

/* A job that is not this process's child takes its counts to its parent when it ends. The counts are rough,
 * so after a busy writer it takes two readings to trust the file again. */
bool other_writers_check(struct other_writers *others, const struct probe *probe,
                         const struct new_text *text) {
    if (text->job_has_ended && !probe->reuse.sees_every_end)
        return others->streak > 1;
    bool is_foreign = outgrew_job(others, probe, text), was_busy = others->streak > 1;
    if (text->bytes == 0)
        return false;
    is_foreign |= has_sharer_written(others, probe, text);
    others->streak = is_foreign ? others->streak + 1 : 0;
    return is_foreign || was_busy;
}
