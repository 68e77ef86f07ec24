/* How a job uses its large files, from looks at what its processes have open or mapped. No file is opened,
 * and no file server is asked. The kernel's counters cannot tell: a page is charged to whoever read or wrote
 * it first, and the multi-generation LRU does not show which pages were read twice. */
#include "job/probe/reuse.h"

#include "os/array.h"
#include "os/cleanup.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/format.h"
#include <inttypes.h>
#include <linux/major.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

/* These bound the cost of a look at a server with thousands of sockets, or of mappings. */
#define MAX_DESCRIPTORS 256
#define MAX_MAPPINGS 8192

/* The files past these show only in the job's totals. */
#define MAX_FILES 256

/* Between two looks, this much reading that no position accounts for is more than a program's settings. */
#define UNPLACED_BYTES MIB
/* A program that streams by pread takes larger pieces than this. Databases' pages are smaller. */
#define STREAMING_PIECE_BYTES (32 * KIB)

#define NULL_DEVICE_MINOR 3

#define OPEN_FILES_MAX 64

struct open_file {
    uint64_t inode;
    uint64_t size_bytes, position_bytes;
    bool is_readable; /* through the page cache */
    dev_t device;     /* 0 for a mapping, whose device on an overlay or btrfs is not that of the descriptor */
};

struct open_files {
    struct open_file large[OPEN_FILES_MAX];
    size_t count;
    /* What else it can read from. The devices are those that never end, such as /dev/zero. */
    bool reads_file, reads_pipe, reads_device;
};

static FILE *open_list(pid_t pid, const char *name) {
    char path[64];
    TEXT_SET(path, "/proc/%d/%s", pid, name);
    return fopen(path, "re");
}

/* A file in tmpfs is need and not cache. statfs would tell too, but it may wait for a file server. */
static bool open_file_is_in_tmpfs(pid_t pid, const struct open_file *file) {
    char device[32];
    AUTO_FCLOSE FILE *mounts = major(file->device) == 0 ? open_list(pid, "mountinfo") : NULL;
    AUTO_FREE char *line = NULL;
    TEXT_SET(device, " 0:%u /", minor(file->device));
    for (size_t size = 0; mounts && getline(&line, &size, mounts) > 0;)
        if (strstr(line, device))
            return strstr(line, " - tmpfs ");
    return false;
}

static void add_large(struct open_files *files, struct open_file file) {
    if (file.size_bytes >= LARGE_FILE_BYTES && files->count < COUNT_OF(files->large))
        files->large[files->count++] = file;
}

static void add_open(struct open_files *files, pid_t pid, const char *descriptor,
                     const struct statx *status) {
    char name[32], text[256];
    TEXT_SET(name, "fdinfo/%.16s", descriptor);
    const char *field = process_read(pid, name, text, sizeof text) > 0 ? strstr(text, "flags:") : NULL;
    if (!field)
        return;
    long flags = strtol(field + strlen("flags:"), NULL, 8);
    bool is_readable = (flags & O_ACCMODE) != O_WRONLY && !(flags & (O_DIRECT | O_PATH));
    add_large(files, (struct open_file){status->stx_ino, status->stx_size, file_field(text, "pos"),
                                        is_readable, makedev(status->stx_dev_major, status->stx_dev_minor)});
}

/* The mode of a descriptor's link says whether it was opened for reading. */
static bool is_for_reading(int folder_fd, const char *descriptor) {
    struct stat link;
    return fstatat(folder_fd, descriptor, &link, AT_SYMLINK_NOFOLLOW) == 0 && link.st_mode & S_IRUSR;
}

static void add_descriptor(struct open_files *files, pid_t pid, int folder_fd, const char *descriptor) {
    struct statx status;
    if (statx(folder_fd, descriptor, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO | STATX_SIZE, &status) < 0)
        return;
    bool *reads = S_ISREG(status.stx_mode)    ? &files->reads_file
                  : S_ISFIFO(status.stx_mode) ? &files->reads_pipe
                  : status.stx_rdev_major == MEM_MAJOR && status.stx_rdev_minor != NULL_DEVICE_MINOR
                      ? &files->reads_device
                      : NULL;
    if (reads && !*reads)
        *reads = is_for_reading(folder_fd, descriptor);
    if (S_ISREG(status.stx_mode) && status.stx_size >= LARGE_FILE_BYTES)
        add_open(files, pid, descriptor, &status);
}

static void open_files_list(pid_t pid, struct open_files *files) {
    char path[64];
    TEXT_SET(path, "/proc/%d/fd", pid);
    AUTO_CLOSEDIR DIR *folder = folder_list(AT_FDCWD, path, 0);
    *files = (struct open_files){0};
    const struct dirent *entry;
    for (int seen = 0; folder && seen < MAX_DESCRIPTORS && (entry = readdir(folder)); seen++)
        if (entry->d_name[0] != '.')
            add_descriptor(files, pid, dirfd(folder), entry->d_name);
}

struct mapping {
    struct open_file file;
    bool is_code;
};

/* An inode of 0 stands for all that is not a file on a disk, such as shared memory and devices. */
static struct mapping parse_mapping(const char *line) {
    uint64_t start, end, inode;
    char rights[5];
    int path_at = 0;
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %*s %*s %" SCNu64 " %n", &start, &end, rights, &inode,
               &path_at) != 4)
        return (struct mapping){0};
    static const char *const in_memory[] = {"/dev/", "/memfd:", "/SYSV"};
    for (size_t i = 0; i < COUNT_OF(in_memory); i++)
        if (strncmp(line + path_at, in_memory[i], strlen(in_memory[i])) == 0)
            inode = 0;
    return (struct mapping){{inode, end - start, .is_readable = true}, strchr(rights, 'x')};
}

static void add_mapping(struct open_files *files, const struct mapping *mapping) {
    if (mapping->file.inode != 0 && !mapping->is_code)
        add_large(files, mapping->file);
}

/* The size of each file is that of its mapping. The parts of one file come in a row. Programs and libraries,
 * which have an executable part, are left out. */
static void open_files_list_mapped(pid_t pid, struct open_files *files) {
    AUTO_FCLOSE FILE *maps = open_list(pid, "maps");
    AUTO_FREE char *line = NULL;
    struct mapping whole = {0};
    *files = (struct open_files){0};
    for (size_t size = 0, seen = 0; maps && seen < MAX_MAPPINGS && getline(&line, &size, maps) > 0; seen++) {
        struct mapping part = parse_mapping(line);
        if (part.file.inode == whole.file.inode) {
            part.file.size_bytes += whole.file.size_bytes;
            part.is_code |= whole.is_code;
        } else {
            add_mapping(files, &whole);
        }
        whole = part;
    }
    add_mapping(files, &whole);
}

void file_use_destroy(struct file_use *use) {
    free(use->files);
    *use = (struct file_use){0};
}

static struct used_file *find(const struct file_use *use, uint64_t inode) {
    for (size_t i = 0; i < use->count; i++)
        if (use->files[i].inode == inode)
            return &use->files[i];
    return NULL;
}

/* `pid` is 0 for a mapping. NULL for a file that is not followed. */
static struct used_file *find_or_add(struct file_use *use, pid_t pid, const struct open_file *open) {
    struct used_file *file = find(use, open->inode);
    if (!file && use->count < MAX_FILES && ARRAY_GROW(use->files, use->count)) {
        file = &use->files[use->count++];
        *file = (struct used_file){open->inode, .is_in_tmpfs = pid && open_file_is_in_tmpfs(pid, open)};
    }
    if (file)
        file->size_bytes = MAX(file->size_bytes, open->size_bytes);
    return file;
}

/* How far the positions of a process's files have moved on since they were last seen. */
static uint64_t advance_bytes(const struct file_use *use, pid_t pid, const struct open_files *open) {
    uint64_t bytes = 0;
    for (const struct open_file *at = open->large; at < open->large + open->count; at++) {
        const struct used_file *file = find(use, at->inode);
        if (at->is_readable)
            bytes += counter_less(at->position_bytes, file && file->reader == pid ? file->position_bytes : 0);
    }
    return bytes;
}

/* Notes reads that moved no file's position, as with pread. The counts and the positions are not read at one
 * instant, so twice the advance of the positions is taken off. */
static void note_standstill(struct used_file *file, const struct process_io *io, uint64_t advance_bytes) {
    uint64_t bytes = counter_less(io->read_bytes, file->reader_io.read_bytes),
             calls = counter_less(io->read_calls, file->reader_io.read_calls);
    uint64_t unplaced_bytes = counter_less(MAX(bytes, calls * LEAST_READ_BYTES), 2 * advance_bytes);
    if (unplaced_bytes < UNPLACED_BYTES)
        return;
    file->unplaced_bytes += unplaced_bytes;
    file->is_reread |= bytes < calls * STREAMING_PIECE_BYTES || file->unplaced_bytes > file->size_bytes;
}

/* A file is reread if its position goes back, if another process starts on it, or if it stands still while
 * its process reads. */
static void note_reader(struct used_file *file, pid_t pid, const struct process_io *io,
                        uint64_t position_bytes, uint64_t advance_bytes) {
    if (file->reader == 0)
        file->is_streamed = false;
    else if (position_bytes > file->position_bytes)
        file->is_streamed = file->reader == pid;
    else if (position_bytes < file->position_bytes || (file->reader != pid && position_bytes == 0))
        file->is_reread = true;
    else if (file->reader == pid)
        note_standstill(file, io, advance_bytes);
    file->reader = pid;
    file->reader_io = *io;
    file->position_bytes = position_bytes;
}

static void note_pace(struct file_use *use, struct used_file *file, uint64_t before_bytes, bool is_new) {
    double moved_bytes = (double)counter_less(file->position_bytes, before_bytes);
    double left_bytes = (double)counter_less(file->size_bytes, file->position_bytes);
    if (!file->is_reread && (moved_bytes > 0 || is_new))
        use->looks_left = fmin(use->looks_left, moved_bytes > 0 ? left_bytes / moved_bytes : 0);
}

void file_use_note_open(struct file_use *use, const struct process_use *process) {
    struct open_files open;
    open_files_list(process->pid, &open);
    uint64_t advance = advance_bytes(use, process->pid, &open);
    if (!open.reads_file && process->io.read_bytes >= UNPLACED_BYTES) {
        use->reads_pipes |= open.reads_pipe;
        use->reads_devices |= open.reads_device;
    }
    for (const struct open_file *at = open.large; at < open.large + open.count; at++) {
        struct used_file *file = find_or_add(use, process->pid, at);
        if (!file || file->look == use->look)
            continue;
        if (!at->is_readable) {
            file->is_streamed |= file->reader == 0;
            continue;
        }
        uint64_t before_bytes = file->position_bytes;
        bool is_new = file->reader == 0;
        file->look = use->look;
        note_reader(file, process->pid, &process->io, at->position_bytes, advance);
        note_pace(use, file, before_bytes, is_new);
    }
}

/* Nothing shows how often a mapped page is touched, so each one counts. The kernel gives only the sum over a
 * process's files without a walk of its page tables, and that is shared out by size. */
void file_use_note_mapped(struct file_use *use, const struct process_use *process) {
    struct open_files mapped;
    open_files_list_mapped(process->pid, &mapped);
    double all_bytes = 0;
    for (size_t i = 0; i < mapped.count; i++)
        all_bytes += (double)mapped.large[i].size_bytes;
    for (const struct open_file *at = mapped.large; at < mapped.large + mapped.count; at++) {
        struct used_file *file = find_or_add(use, 0, at);
        uint64_t bytes =
            (uint64_t)((double)at->size_bytes * fmin((double)process->mapped_bytes / all_bytes, 1));
        if (!file)
            continue;
        file->is_being_mapped = bytes > file->resident_bytes + LARGE_FILE_BYTES;
        file->resident_bytes = MAX(file->resident_bytes, bytes);
    }
}

/* A process may end before the next look, so a mapping that was last seen filling counts whole. */
struct file_totals file_use_totals(const struct file_use *use) {
    struct file_totals totals = {0};
    for (const struct used_file *file = use->files; file < use->files + use->count; file++) {
        totals.all_bytes += file->size_bytes;
        if (file->is_in_tmpfs || file->is_streamed || file->is_reread || file->resident_bytes > 0)
            totals.judged_bytes += file->size_bytes;
        if (file->is_in_tmpfs)
            continue;
        if (file->is_reread) {
            totals.reread_bytes += file->size_bytes;
        } else if (file->resident_bytes > 0) {
            totals.mapped_bytes += file->size_bytes;
            totals.resident_bytes += file->is_being_mapped ? file->size_bytes : file->resident_bytes;
        }
    }
    return totals;
}
