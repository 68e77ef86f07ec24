/* One of a task's two output streams, held until the task ends. It arrives through a pipe, so that a full
 * disk is the runner's to deal with and never the task's, and so that `> /dev/stdout` truncates nothing. */
#pragma once

#include "batch/console.h"
#include <limits.h>

struct spool {
    int pipe_fd; /* -1 once every writer has closed it */
    int to_fd;
    int file_fd; /* what came before `bytes`; on disk, where it does not count against the pool */
    off_t file_bytes;
    bool is_direct; /* the file could take no more, so the output is passed on as it comes */
    int failure;    /* the negative errno with which passing it on failed */
    size_t held_bytes;
    char bytes[1 << 16];
};

/* Returns the pipe's end for the task. Call spool_close whatever it returns. */
int spool_open(struct spool *spool, int to_fd);
void spool_close(struct spool *spool);

/* Call when the pipe is readable. */
void spool_read(struct spool *spool, const struct console *console);

/* Passes on what is held, and returns `failure`. The caller has the console's lock. */
int spool_flush(struct spool *spool);

/* Leaves a process to copy the pipe to a new file for as long as anyone writes, and gives the file's path.
 * The file is removed if it stays empty. */
int spool_detach(const struct spool *spool, char path[PATH_MAX]);
