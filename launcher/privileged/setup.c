/* Root's side of a site install: the cgroup tree that the helper works in, and the files that it reads. */
#include "privileged/site_tree.h"

#include "job/probe/child_cgroup.h"
#include "os/cleanup.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/process.h"
#include "policy/policy.h"
#include <errno.h>
#include <libcgroup.h>
#include <pwd.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

/* systemd owns the top of a v2 tree, so there the site's tree goes in a scope that it delegates. A scope
 * lasts while a process is in it, and unlike a service is not restarted by upgrades, which would end every
 * job. */
#define SITE_SCOPE "headroom.scope"
#define SITE_SCOPE_PATH "/system.slice/" SITE_SCOPE
#define KEEPER_FOLDER "keeper"

static int open_below(const char *mount, const char *name) {
    char path[2 * CGROUP_PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", mount, name);
    return folder_open(AT_FDCWD, path);
}

static int start_keeper(const char *mount, struct error *error) {
    AUTO_CLOSE int null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    pid_t keeper =
        spawn_aside((char *[]){"/bin/sh", "-c", "cd / && exec sleep infinity 2>&1", NULL}, NULL, null_fd);
    if (keeper < 0)
        return error_errno(error, keeper, "cannot start the process that keeps " SITE_SCOPE);
    int result = scope_start(SITE_SCOPE, &(struct pid_list){&keeper, 1}, error);
    AUTO_CLOSE int scope_fd = open_below(mount, SITE_SCOPE_PATH);
    if (result == 0) {
        mkdirat(scope_fd, KEEPER_FOLDER, 0755);
        if ((result = file_write(scope_fd, KEEPER_FOLDER "/cgroup.procs", "%d", keeper)) < 0)
            error_errno(error, result, "cannot divide " SITE_SCOPE_PATH);
    }
    if (result < 0)
        kill(keeper, SIGKILL);
    return result;
}

/* libcgroup enables controllers all along a path, but neither at the root nor in the last cgroup. */
static int enable_controllers(const char *mount, const char *name) {
    AUTO_CLOSE int folder_fd = open_below(mount, name);
    int result = file_write(folder_fd, "cgroup.subtree_control", "+memory");
    if (result == 0) {
        file_write(folder_fd, "cgroup.subtree_control", "+cpu");
        file_write(folder_fd, "cgroup.subtree_control", "+pids");
    }
    return result;
}

static int prepare_base(const struct cgroup_place *roots, struct table_header *header, struct error *error) {
    const char *mount = roots->in[CONTROLLER_MEMORY].path;
    *header = (struct table_header){HELPER_MAGIC, (uint32_t)roots->version};
    for (int i = 0; i < CONTROLLER_COUNT; i++)
        if (!roots->in[i].path[0] ||
            snprintf(header->mounts[i], HELPER_PATH_SIZE, "%s", roots->in[i].path) >= HELPER_PATH_SIZE)
            return error_set(error, -ENOENT, "the %s cgroup controller is not mounted", controller_names[i]);
    if (roots->version == 1)
        return 0;
    if (access("/run/systemd/system", F_OK) == 0) {
        AUTO_CLOSE int keeper_fd = open_below(mount, SITE_SCOPE_PATH "/" KEEPER_FOLDER);
        snprintf(header->base, sizeof header->base, SITE_SCOPE_PATH);
        if (keeper_fd < 0 && start_keeper(mount, error) < 0)
            return -EIO;
    }
    int result = enable_controllers(mount, header->base);
    return result < 0 ? error_errno(error, result, "cannot enable the memory controller in %s%s", mount,
                                    header->base)
                      : 0;
}

static void free_cgroup(struct cgroup **group) {
    cgroup_free(group);
}

static void place_below(const struct cgroup_place *roots, const char *name, struct cgroup_place *place) {
    *place = *roots;
    for (int i = 0; i < CONTROLLER_COUNT; i++)
        snprintf(place->in[i].path + place->in[i].mount_length, CGROUP_PATH_MAX - place->in[i].mount_length,
                 "%s", name);
}

/* Only ceilings below the present ones are written. The helper widens them, when a job next starts. */
static int build_cgroup(const struct cgroup_place *roots, const char *name,
                        const uint64_t bounds[BOUND_COUNT], struct error *error) {
    CLEANUP(free_cgroup) struct cgroup *group = cgroup_new_cgroup(name);
    struct cgroup_controller *controllers[CONTROLLER_COUNT] = {0};
    struct cgroup_place place;
    uint64_t found[BOUND_COUNT];
    place_below(roots, name, &place);
    hierarchy_read_bounds(&place, found);
    for (int i = 0; group && i < CONTROLLER_COUNT; i++)
        if (roots->version == 1 || i != CONTROLLER_FREEZER)
            controllers[i] = cgroup_add_controller(group, controller_names[i]);
    for (int i = 0; group && i < BOUND_COUNT; i++) {
        uint64_t value = bound_value(roots->version, bounds, i);
        if (bounds[i] < found[i] && i != CONTROL_SWAP)
            cgroup_add_value_string(controllers[controls[i].controller], control_file(roots->version, i),
                                    control_format(roots->version, i, value).text);
    }
    int code = group ? cgroup_create_cgroup(group, 1) : ECGOTHER;
    /* libcgroup can report success and do nothing. */
    hierarchy_read_bounds(&place, found);
    bool built = access(place.in[CONTROLLER_MEMORY].path, F_OK) == 0;
    for (int i = 0; i < BOUND_COUNT; i++)
        built &= i == CONTROL_SWAP || found[i] <= bounds[i];
    return built ? 0
                 : error_set(error, -EIO, "cannot build cgroup %s with its ceilings: %s", name,
                             code ? cgroup_strerror(code) : "libcgroup did nothing");
}

struct tree_builder {
    const struct cgroup_place *roots;
    const struct policy_file *config;
    const char *tree;
    int result;
    struct error *error;
};

static void build_user(struct tree_builder *builder, const struct passwd *user) {
    char name[CGROUP_PATH_MAX], login[256];
    struct policy policy;
    uint64_t bounds[BOUND_COUNT];
    if (!user || builder->result < 0)
        return;
    snprintf(name, sizeof name, "%s/user-%u", builder->tree, user->pw_uid);
    snprintf(login, sizeof login, "%s", user->pw_name);
    policy_resolve(builder->config, &(struct policy_subject){.user = login}, &policy);
    policy_bounds(&policy, POLICY_USER_MAX_MEMORY, bounds);
    builder->result = build_cgroup(builder->roots, name, bounds, builder->error);
}

static void rebuild_user(int folder_fd, const char *name, void *builder) {
    unsigned uid;
    (void)folder_fd;
    if (sscanf(name, "user-%10u", &uid) == 1)
        build_user(builder, getpwuid(uid));
}

/* The helper makes the cgroups of users whom the policy does not name, when they first run a job. */
static int build_tree(const struct cgroup_place *roots, const char *tree, const struct policy_file *config,
                      struct error *error) {
    const char *mount = roots->in[CONTROLLER_MEMORY].path;
    struct tree_builder builder = {roots, config, tree, .error = error};
    builder.result =
        build_cgroup(roots, tree, (uint64_t[]){UNLIMITED, UNLIMITED, UNLIMITED, UNLIMITED}, error);
    if (builder.result == 0 && roots->version == 2 && (builder.result = enable_controllers(mount, tree)) < 0)
        error_errno(error, builder.result, "cannot enable the memory controller in %s", tree);
    AUTO_CLOSE int tree_fd = open_below(mount, tree);
    hierarchy_visit_children(tree_fd, rebuild_user, &builder);
    for (size_t i = 0; i < config->count; i++)
        if (config->rules[i].section == SECTION_USER &&
            (i == 0 || strcmp(config->rules[i].subject, config->rules[i - 1].subject) != 0))
            build_user(&builder, getpwnam(config->rules[i].subject));
    return builder.result;
}

int setup_site(const struct policy_file *config, char tree[CGROUP_PATH_MAX], struct error *error) {
    struct cgroup_place roots;
    struct table_header header;
    umask(022);
    hierarchy_find_roots(&roots);
    int result = prepare_base(&roots, &header, error);
    if (result < 0)
        return result;
    snprintf(tree, CGROUP_PATH_MAX, "%s/" SITE_FOLDER, header.base);
    if ((result = build_tree(&roots, tree, config, error)) < 0)
        return result;
    if ((result = folder_create(SITE_POOL_FOLDER, 0755)) < 0 || chmod(SITE_POOL_FOLDER, 01777) < 0)
        return error_errno(error, result < 0 ? result : -errno, "cannot create " SITE_POOL_FOLDER);
    return table_install(&header, config, error);
}

static void stop_keeper(const char *mount) {
    CLEANUP(pid_list_free) struct pid_list pids = {0};
    AUTO_CLOSE int keeper_fd = open_below(mount, SITE_SCOPE_PATH "/" KEEPER_FOLDER);
    pid_list_read(&pids, keeper_fd, "cgroup.procs");
    for (size_t i = 0; i < pids.count; i++)
        kill(pids.pids[i], SIGTERM);
}

/* Users can write there, so nothing is followed and nothing below is touched. */
static void remove_pool_folder(void) {
    AUTO_CLOSEDIR DIR *folder = opendir(SITE_POOL_FOLDER);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (unlinkat(dirfd(folder), entry->d_name, 0) < 0 && entry->d_name[0] != '.')
            unlinkat(dirfd(folder), entry->d_name, AT_REMOVEDIR);
    rmdir(SITE_POOL_FOLDER);
    rmdir(SITE_RUNTIME_FOLDER);
}

int setup_undo(struct error *error) {
    struct cgroup_place roots;
    struct table_header header = {0};
    hierarchy_find_roots(&roots);
    table_read_header(&header);
    for (int i = 0; i < CONTROLLER_COUNT; i++) {
        AUTO_CLOSE int base_fd = roots.in[i].path[0] ? open_below(roots.in[i].path, header.base) : -1;
        int result = base_fd < 0 ? 0 : child_cgroup_remove_folder(base_fd, SITE_FOLDER);
        if (result < 0 && result != -ENOENT)
            return error_set(error, result,
                             "jobs are still running in %s%s/" SITE_FOLDER ": wait for them, or end them",
                             roots.in[i].path, header.base);
    }
    stop_keeper(roots.in[CONTROLLER_MEMORY].path);
    remove_pool_folder();
    unlink(LAST_GOOD_POLICY_PATH);
    if (unlink(HELPER_TABLE_PATH) < 0 && errno != ENOENT)
        return error_errno(error, -errno, "cannot remove " HELPER_TABLE_PATH);
    rmdir(HEADROOM_STATE_DIR);
    return 0;
}
