#include "privileged/hook_search.h"

#include "os/cgroup_controls.h"
#include "os/cleanup.h"
#include "os/file.h"
#include "scheduler/template.h"
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

struct proc_path {
    char text[64];
};

static struct proc_path proc_path(uint64_t pid, const char *file) {
    struct proc_path path;
    TEXT_SET(path.text, "/proc/%" PRIu64 "/%s", pid, file);
    return path;
}

/* The real user, which a setuid program does not change. */
static bool belongs_to(uint64_t pid, uid_t user, uint64_t *parent) {
    char status[1024];
    uint64_t uid;
    file_read(AT_FDCWD, proc_path(pid, "status").text, status, sizeof status);
    return file_find_field(status, "Uid", &uid) && uid == user && file_find_field(status, "PPid", parent);
}

const char *hook_memory_mount(int *version) {
    *version = access("/sys/fs/cgroup/cgroup.controllers", F_OK) == 0 ? 2 : 1;
    return *version == 2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
}

/* The cgroup of whichever job a process is in, or "". A user can make such a name below a cgroup that was
 * delegated to them, so it counts only if its limit is root's. */
static void find_cgroup(struct hook_context *context, uint64_t pid) {
    char text[8192] = "\n", limit[PATH_MAX];
    int version;
    struct stat status;
    const char *mount = hook_memory_mount(&version);
    file_read(AT_FDCWD, proc_path(pid, "cgroup").text, text + 1, sizeof text - 1);
    const char *line = strstr(text, version == 2 ? "\n0::/" : ":memory:/"),
               *name = line ? strchr(line, '/') : "";
    size_t length = template_match_cgroup(context->cgroups, ANY_JOB, name);
    TEXT_SET(context->cgroup, "%.*s", (int)length, name);
    TEXT_SET(limit, "%s%s/%s", mount, context->cgroup, control_file(version, CONTROL_MEMORY));
    if (length >= sizeof context->cgroup || stat(limit, &status) < 0 || status.st_uid != 0)
        context->cgroup[0] = '\0';
}

/* A pattern without the id in it matches any job, and so also the made-up id "none". */
static bool cgroup_names_job(const struct hook_context *context) {
    char id[sizeof context->job_id];
    TEXT_SET(id, "%s", context->job_id);
    for (char *bracket; (bracket = strpbrk(id, "[]"));)
        *bracket = '?';
    return template_match_cgroup(context->cgroups, id, context->cgroup) > 0 &&
           template_match_cgroup(context->cgroups, "none", context->cgroup) == 0;
}

/* Anyone can choose a title, so the program behind it is checked too. */
static bool parent_names_job(const struct hook_context *context, uint64_t parent) {
    struct template_words title_pattern, program_pattern;
    char title[128], program[PATH_MAX] = "";
    file_read(AT_FDCWD, proc_path(parent, "cmdline").text, title, sizeof title);
    return template_expand(&title_pattern, context->task_parent, context->job_id, "") &&
           fnmatch(title_pattern.at[0], title, 0) == 0 &&
           readlink(proc_path(parent, "exe").text, program, sizeof program - 1) > 0 &&
           template_expand(&program_pattern, "*/$A*", "", context->daemon) &&
           fnmatch(program_pattern.at[0], program, 0) == 0;
}

/* The only place where root reads a user's environment. It is compared with one entry, and nothing is kept.
 */
static bool environment_names_job(const struct hook_context *context, uint64_t pid) {
    char wanted[128];
    size_t matched = 0, length = (size_t)TEXT_SET(wanted, "%s=%s", context->id_variable, context->job_id) + 1;
    AUTO_FCLOSE FILE *stream = fopen(proc_path(pid, "environ").text, "re");
    bool differs = false;
    for (int byte; stream && matched < length && (byte = getc(stream)) != EOF;) {
        differs |= byte != (unsigned char)wanted[matched];
        matched = differs ? 0 : matched + 1;
        differs &= byte != '\0';
    }
    return matched == length;
}

/* Several nodes can share one machine, and each then has a cgroup of the job. */
static bool is_on_other_node(const struct hook_context *context) {
    return *context->node && template_match_cgroup(context->node_cgroups, "*", context->cgroup) > 0 &&
           template_match_cgroup(context->node_cgroups, context->node, context->cgroup) == 0;
}

/* The owner sets the environment, so it is the last resort, and never vouches for a cgroup. */
static bool is_of_job(struct hook_context *context, uint64_t pid, uint64_t parent) {
    find_cgroup(context, pid);
    if (is_on_other_node(context))
        return false;
    if (cgroup_names_job(context))
        return true;
    if (*context->task_parent)
        return parent_names_job(context, parent);
    return !*context->cgroup && environment_names_job(context, pid);
}

/* A job's first process is the owner's, and a child of one of root's. An orphan, whose parent is 1, is not.
 */
bool hook_search(struct hook_context *context, uid_t owner) {
    AUTO_CLOSEDIR DIR *processes = opendir("/proc");
    for (const struct dirent *entry; processes && (entry = readdir(processes));) {
        uint64_t pid = strtoull(entry->d_name, NULL, 10), parent, ignored;
        if (pid > 0 && belongs_to(pid, owner, &parent) && parent > 1 && belongs_to(parent, 0, &ignored) &&
            is_of_job(context, pid, parent)) {
            context->task = (int32_t)pid;
            return true;
        }
    }
    return false;
}
