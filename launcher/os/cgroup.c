#include "os/cgroup.h"

#include "os/cleanup.h"
#include "os/file.h"
#include "os/folder.h"
#include <errno.h>
#include <libcgroup.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

/* v1 shows "no limit" as the largest count of pages. */
#define LEAST_UNLIMITED (UINT64_C(1) << 62)

/* Left to itself libcgroup logs to stdout, which is the job's. */
static void discard_log(void *context, int level, const char *format, va_list arguments) {
    (void)context, (void)level, (void)format, (void)arguments;
}

static int find_mount(const char *controller, struct cgroup_folder *root) {
    AUTO_FREE char *mount = NULL;
    struct statfs filesystem;
    if (cgroup_get_subsys_mount_point(controller, &mount) != 0 || strlen(mount) >= sizeof root->path ||
        statfs(mount, &filesystem) < 0)
        return 0;
    root->mount_length = (size_t)snprintf(root->path, sizeof root->path, "%s", mount);
    return filesystem.f_type == CGROUP2_SUPER_MAGIC ? 2 : 1;
}

void hierarchy_find_roots(struct cgroup_place *roots) {
    *roots = (struct cgroup_place){0};
    cgroup_set_logger(discard_log, CGROUP_LOG_ERROR, NULL);
    if (cgroup_init() != 0)
        return;
    roots->version = find_mount("memory", &roots->in[CONTROLLER_MEMORY]);
    for (int i = CONTROLLER_MEMORY + 1; i < CONTROLLER_COUNT && roots->version; i++) {
        if (roots->version == 2)
            roots->in[i] = roots->in[CONTROLLER_MEMORY];
        else if (find_mount(controller_names[i], &roots->in[i]) != 1)
            roots->in[i] = (struct cgroup_folder){0};
    }
}

static bool list_has_word(const char *list, const char *end, const char *word) {
    for (const char *at = list; at <= end; at += strcspn(at, ",:") + 1)
        if (strcspn(at, ",:") == strlen(word) && strncmp(at, word, strlen(word)) == 0)
            return true;
    return false;
}

bool hierarchy_parse_membership(const char *text, const char *controller, char path[CGROUP_PATH_MAX]) {
    for (const char *line = text, *end; (end = strchr(line, '\n')); line = end + 1) {
        const char *first = memchr(line, ':', (size_t)(end - line));
        const char *second = first ? memchr(first + 1, ':', (size_t)(end - first - 1)) : NULL;
        if (second && second[1] == '/' && list_has_word(first + 1, second, controller))
            return snprintf(path, CGROUP_PATH_MAX, "%.*s", (int)(end - second - 1), second + 1) <
                   CGROUP_PATH_MAX;
    }
    return false;
}

/* A container may mount only its own part of a hierarchy, while /proc still shows the path from the top. */
static bool resolve_below_mount(struct cgroup_folder *folder, const char *name) {
    size_t room = sizeof folder->path - folder->mount_length;
    for (const char *tail = name; !strstr(name, "/.."); tail = strchrnul(tail + 1, '/')) {
        int length = snprintf(folder->path + folder->mount_length, room, "%s", strcmp(tail, "/") ? tail : "");
        if ((size_t)length >= room)
            return false;
        if (access(folder->path, F_OK) == 0)
            return true;
        if (errno != ENOENT || *tail == '\0')
            break;
    }
    return false;
}

int hierarchy_locate(const struct cgroup_place *known, pid_t pid, struct cgroup_place *place) {
    char text[8192], name[CGROUP_PATH_MAX];
    *place = *known;
    process_read(pid == getpid() ? pid : process_live_thread(pid), "cgroup", text, sizeof text);
    for (int i = 0; i < CONTROLLER_COUNT; i++) {
        const char *controller = place->version == 2 ? "" : controller_names[i];
        if (!place->in[i].path[0] || !hierarchy_parse_membership(text, controller, name) ||
            !resolve_below_mount(&place->in[i], name))
            place->in[i] = (struct cgroup_folder){0};
    }
    if (!place->in[CONTROLLER_MEMORY].path[0])
        place->version = 0;
    return place->version ? 0 : -ENOENT;
}

int hierarchy_find(pid_t pid, struct cgroup_place *place) {
    struct cgroup_place roots;
    hierarchy_find_roots(&roots);
    return hierarchy_locate(&roots, pid, place);
}

const char *hierarchy_name(const struct cgroup_place *place) {
    const struct cgroup_folder *folder = &place->in[CONTROLLER_MEMORY];
    return folder->path[folder->mount_length] ? folder->path + folder->mount_length : "/";
}

static uint64_t read_bound(int version, const char *folder, size_t length, enum control control) {
    char path[CGROUP_PATH_MAX + 64], text[64], *end;
    snprintf(path, sizeof path, "%.*s/%s", (int)length, folder, control_file(version, control));
    file_read(AT_FDCWD, path, text, sizeof text);
    uint64_t value = strtoull(text, &end, 10), period_usec = strtoull(end, NULL, 10);
    if (end == text || value >= LEAST_UNLIMITED)
        return UNLIMITED;
    if (control == CONTROL_CPU && version == 1) {
        snprintf(path, sizeof path, "%.*s/cpu.cfs_period_us", (int)length, folder);
        file_read_number(AT_FDCWD, path, &period_usec);
    }
    return period_usec ? value * CPU_PERIOD_USEC / period_usec : value;
}

uint64_t hierarchy_find_tightest(const struct cgroup_place *place, enum control control,
                                 char path[CGROUP_PATH_MAX]) {
    const struct cgroup_folder *folder = &place->in[controls[control].controller];
    uint64_t tightest = UNLIMITED;
    for (size_t length = strlen(folder->path); length > 0 && length >= folder->mount_length; length--) {
        if (folder->path[length] != '/' && folder->path[length] != '\0')
            continue;
        uint64_t value = read_bound(place->version, folder->path, length, control);
        if (value > tightest)
            continue;
        tightest = value;
        snprintf(path, CGROUP_PATH_MAX, "%.*s", (int)length, folder->path);
    }
    return tightest;
}

void hierarchy_read_bounds(const struct cgroup_place *place, uint64_t bounds[BOUND_COUNT]) {
    char path[CGROUP_PATH_MAX];
    for (int control = 0; control < BOUND_COUNT; control++)
        bounds[control] = hierarchy_find_tightest(place, control, path);
    if (place->version == 1 && bounds[CONTROL_SWAP] != UNLIMITED &&
        bounds[CONTROL_SWAP] >= bounds[CONTROL_MEMORY])
        bounds[CONTROL_SWAP] -= bounds[CONTROL_MEMORY];
}

void hierarchy_visit_children(int folder_fd, void (*visit)(int folder_fd, const char *name, void *context),
                              void *context) {
    AUTO_CLOSEDIR DIR *folder = folder_list(folder_fd, ".", 0);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            visit(folder_fd, entry->d_name, context);
}

static void list_child(int folder_fd, const char *name, void *pids) {
    AUTO_CLOSE int child_fd = folder_open(folder_fd, name);
    hierarchy_list_processes(child_fd, pids);
}

int hierarchy_list_processes(int folder_fd, struct pid_list *pids) {
    struct stat folder;
    int result = pid_list_read(pids, folder_fd, "cgroup.procs");
    /* A folder with two links has none below it, which spares each sample a listing. */
    if (fstat(folder_fd, &folder) < 0 || folder.st_nlink != 2)
        hierarchy_visit_children(folder_fd, list_child, pids);
    return result;
}
