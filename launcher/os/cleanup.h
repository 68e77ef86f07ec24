/* Variables that release what they hold when they go out of scope. */
#pragma once

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(cleanup_pointer)
#define AUTO_CLOSE CLEANUP(fd_close)
#define AUTO_FCLOSE CLEANUP(cleanup_stream)
#define AUTO_CLOSEDIR CLEANUP(cleanup_folder)

static inline void cleanup_pointer(void *variable) {
    free(*(void **)variable);
}

static inline void cleanup_stream(FILE **stream) {
    if (*stream)
        fclose(*stream);
}

static inline void cleanup_folder(DIR **folder) {
    if (*folder)
        closedir(*folder);
}

/* Closes a descriptor if it is open, and marks it closed. */
static inline void fd_close(int *fd) {
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

/* Hands a descriptor on, so that the variable no longer closes it. */
static inline int fd_take(int *fd) {
    int taken = *fd;
    *fd = -1;
    return taken;
}
