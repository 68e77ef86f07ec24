#include "os/acl.h"

#include <endian.h>
#include <errno.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/xattr.h>

#define POSIX_ATTRIBUTE "system.posix_acl_access"
#define NFS4_ATTRIBUTE "system.nfs4_acl"

/* From RFC 7530, section 6.2.1. */
enum {
    NFS4_IS_GROUP = 0x40,
    NFS4_LIST = 0x1,
    NFS4_PASS = 0x20,
    NFS4_STAT = 0x120080,
    NFS4_ALL = 0x1601e7,
};

struct acl_words {
    uint32_t at[40];
    size_t count;
};

static void add_posix(struct acl_words *acl, uint32_t tag, uint32_t permissions, uint32_t id) {
    acl->at[acl->count++] = htole32(tag | permissions << 16);
    acl->at[acl->count++] = htole32(id);
}

static int set_posix(int fd, const struct folder_readers *readers) {
    struct acl_words acl = {{htole32(POSIX_ACL_XATTR_VERSION)}, 1};
    add_posix(&acl, ACL_USER_OBJ, ACL_READ | ACL_WRITE | ACL_EXECUTE, ACL_NO_ID);
    if (readers->user != ACL_NO_ID)
        add_posix(&acl, ACL_USER, ACL_READ | ACL_EXECUTE, readers->user);
    add_posix(&acl, ACL_GROUP_OBJ, readers->others_pass ? ACL_EXECUTE : 0, ACL_NO_ID);
    if (readers->group != ACL_NO_ID)
        add_posix(&acl, ACL_GROUP, ACL_READ | ACL_EXECUTE, readers->group);
    add_posix(&acl, ACL_MASK, ACL_READ | ACL_EXECUTE, ACL_NO_ID);
    add_posix(&acl, ACL_OTHER, readers->others_pass ? ACL_EXECUTE : 0, ACL_NO_ID);
    return fsetxattr(fd, POSIX_ATTRIBUTE, acl.at, 4 * acl.count, 0) < 0 ? -errno : 0;
}

/* An entry that allows. `who` is NULL for the number `id`. */
static void add_nfs4(struct acl_words *acl, uint32_t flags, uint32_t mask, const char *who, uint32_t id) {
    uint32_t *entry = &acl->at[acl->count];
    char *text = (char *)&entry[4];
    int length = who ? snprintf(text, 12, "%s", who) : snprintf(text, 12, "%u", id);
    entry[1] = htobe32(flags);
    entry[2] = htobe32(mask);
    entry[3] = htobe32((uint32_t)length);
    acl->count += 4 + ((size_t)length + 3) / 4;
    acl->at[0] = htobe32(be32toh(acl->at[0]) + 1);
}

static int set_nfs4(int fd, const struct folder_readers *readers) {
    struct acl_words acl = {{0}, 1};
    add_nfs4(&acl, 0, NFS4_ALL, "OWNER@", 0);
    if (readers->user != ACL_NO_ID)
        add_nfs4(&acl, 0, NFS4_STAT | NFS4_PASS | NFS4_LIST, NULL, readers->user);
    if (readers->group != ACL_NO_ID)
        add_nfs4(&acl, NFS4_IS_GROUP, NFS4_STAT | NFS4_PASS | NFS4_LIST, NULL, readers->group);
    add_nfs4(&acl, 0, NFS4_STAT | (readers->others_pass ? NFS4_PASS : 0), "EVERYONE@", 0);
    return fsetxattr(fd, NFS4_ATTRIBUTE, acl.at, 4 * acl.count, 0) < 0 ? -errno : 0;
}

int acl_set_readers(int folder_fd, const struct folder_readers *readers) {
    int result = set_posix(folder_fd, readers);
    return result == -EOPNOTSUPP ? set_nfs4(folder_fd, readers) : result;
}

bool acl_is_supported(int folder_fd) {
    return fgetxattr(folder_fd, POSIX_ATTRIBUTE, NULL, 0) >= 0 || errno != EOPNOTSUPP ||
           fgetxattr(folder_fd, NFS4_ATTRIBUTE, NULL, 0) >= 0 || errno != EOPNOTSUPP;
}
