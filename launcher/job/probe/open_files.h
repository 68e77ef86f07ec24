/* The large files that a process has open or mapped. No file is opened, and no file server is asked. */
#pragma once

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

/* Such a file is need and not cache. */
bool open_file_is_in_tmpfs(pid_t pid, const struct open_file *file);
