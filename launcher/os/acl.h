/* Access control lists, in POSIX's form or in NFSv4's, whichever the file system has. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define ACL_NO_ID ((id_t)(-1))

struct folder_readers {
    uid_t user; /* this and `group` may be ACL_NO_ID */
    gid_t group;
    bool others_pass; /* anyone may reach what is inside, but not list it */
};

/* Leaves a folder to its owner, and lets the readers read it. -EOPNOTSUPP if there are no such lists. */
int acl_set_readers(int folder_fd, const struct folder_readers *readers);

bool acl_is_supported(int folder_fd);
