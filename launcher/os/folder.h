/* Folders. A path is relative to `parent_fd`, which may be AT_FDCWD. */
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <sys/types.h>

/* A descriptor that serves only to reach what is below, or -1. */
int folder_open(int parent_fd, const char *path);

/* A listing, or NULL. `flags` may add O_NOFOLLOW. */
DIR *folder_list(int parent_fd, const char *path, int flags);

/* Creates a folder and any missing parents. Returns 0 or a negative errno. */
int folder_create(const char *path, mode_t mode);
