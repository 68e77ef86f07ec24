/* How a job uses its large files, from looks at what its processes have open or mapped. No file is opened,
 * and no file server is asked. The kernel's counters cannot tell: a page is charged to whoever read or wrote
 * it first, and the multi-generation LRU does not show which pages were read twice. */
#pragma once

#include "os/process.h"
#include "text/units.h"
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A smaller file fits in the margin of any request. Many of them together show in a job's totals. */
#define LARGE_FILE_BYTES (4 * MIB)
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

void open_files_list(pid_t pid, struct open_files *files);

/* The size of each is that of its mapping. Programs and libraries are left out. */
void open_files_list_mapped(pid_t pid, struct open_files *files);

/* The disk gives a whole page for the smallest read. */
#define LEAST_READ_BYTES (4 * KIB)

struct used_file {
    uint64_t inode, size_bytes;
    bool is_in_tmpfs;
    bool is_streamed; /* it was only written, or its position moved forward between two looks */
    bool is_reread;
    /* The latest look at a process that could read it. */
    uint64_t look, position_bytes;
    pid_t reader;
    struct process_io reader_io;
    uint64_t unplaced_bytes; /* read while its position stood still, as by pread */
    uint64_t resident_bytes; /* the most that was seen mapped */
    bool is_being_mapped;    /* that was still rising when last seen */
};

/* Starts as {0}. */
struct file_use {
    struct used_file *files;
    size_t count;
    uint64_t look;      /* counts the looks at the job */
    double looks_left;  /* until a file that is being read ends, at the pace of the latest look */
    bool reads_pipes;   /* some process was seen with a pipe to read from, and no file */
    bool reads_devices; /* likewise with a device such as /dev/zero */
};

/* Sizes of the files that were seen. */
struct file_totals {
    uint64_t all_bytes;
    uint64_t judged_bytes; /* of those that are known to be streamed, reread or mapped */
    uint64_t reread_bytes;
    uint64_t mapped_bytes, resident_bytes; /* of mapped files, and the part of them that is used */
};

void file_use_destroy(struct file_use *use);

/* A look at the job begins so, and then notes the open files of each process, children first. */
void file_use_begin_look(struct file_use *use);
void file_use_note_open(struct file_use *use, pid_t pid, const struct process_io *io,
                        const struct open_files *open);

/* `resident_bytes` is all that the process has mapped of files, libraries included. */
void file_use_note_mapped(struct file_use *use, const struct open_files *mapped, uint64_t resident_bytes);

struct file_totals file_use_totals(const struct file_use *use);
