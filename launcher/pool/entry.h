/* One participant's file in the pool's folder. */
#pragma once

#include "text/message.h"
#include <headroom/pool.h>
#include <sys/types.h>

#define POOL_MAX_ANCESTORS 24

struct pool_entry {
    uint64_t scope; /* 0 for the machine's budget */
    double valid_until;
    pid_t supervisor;
    pid_t ancestors[POOL_MAX_ANCESTORS]; /* nearest first; the rest are 0 */
    struct hr_member member;
};

struct pool_name {
    char text[48];
};

/* Returns a descriptor of the pool's folder, made if need be. */
int pool_folder_open(struct error *error);

struct pool_name pool_entry_name(uint64_t id);

/* Returns a descriptor. The entry is live for as long as that stays open. */
int pool_entry_create(int folder_fd, uint64_t id);
int pool_entry_write(int fd, const struct pool_entry *entry);

/* False for anything but a live entry of this user's. A dead one is removed. */
bool pool_entry_read(int folder_fd, const char *name, struct pool_entry *entry);

uint64_t pool_checksum(const void *bytes, size_t size);
