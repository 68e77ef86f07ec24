#include "job/probe/group_oom.h"

#include "os/file.h"
#include <string.h>

/* Reads a file of the cgroup that `length` bytes of the path name. */
static bool read_above(const char *path, size_t length, const char *file, char text[512]) {
    char full[CGROUP_PATH_MAX + 32];
    snprintf(full, sizeof full, "%.*s/%s", (int)length, path, file);
    return file_read(AT_FDCWD, full, text, 512) > 0;
}

static bool count_kills(const char *path, size_t length, uint64_t *kills) {
    char text[512];
    return read_above(path, length, "memory.events", text) && file_find_field(text, "oom_kill", kills);
}

/* The root has no such counter, so the first cgroup on the path that has one is the outermost. */
static uint64_t count_outer_kills(const char *path) {
    uint64_t kills = 0;
    for (size_t length = 1; length < strlen(path); length++)
        if (path[length] == '/' && count_kills(path, length, &kills))
            break;
    return kills;
}

struct group_oom group_oom_find(const struct cgroup_place *own, char path[CGROUP_PATH_MAX]) {
    const struct cgroup_folder *folder = &own->in[CONTROLLER_MEMORY];
    struct group_oom group = {0};
    char text[512];
    for (size_t length = folder->mount_length; own->version == 2 && length <= strlen(folder->path); length++)
        if (strchr("/", folder->path[length]) && read_above(folder->path, length, "memory.oom.group", text) &&
            text[0] == '1' && count_kills(folder->path, length, &group.kills)) {
            snprintf(path, CGROUP_PATH_MAX, "%.*s", (int)length, folder->path);
            group.cgroup = path;
            break;
        }
    return group;
}

void group_oom_update(struct group_oom *group) {
    if (group->cgroup)
        group->outer_kills = count_outer_kills(group->cgroup);
}

bool group_oom_has_happened(const struct group_oom *group, bool was_likely) {
    uint64_t kills;
    if (!group->cgroup)
        return false;
    if (count_kills(group->cgroup, strlen(group->cgroup), &kills))
        return kills > group->kills;
    return was_likely && count_outer_kills(group->cgroup) > group->outer_kills;
}
