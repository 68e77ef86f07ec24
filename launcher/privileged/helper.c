/* headroom's one setuid program. A user who runs it gains a cgroup for their own new process, under the
 * site's ceilings, and nothing else. docs/internals/security.md walks through it.
 *
 * It reads one fixed-size request that holds no string, path or pid, and trusts only its real ids,
 * /proc/self, and a table that root wrote. It waits for nothing while it has privilege, and any error refuses
 * the request. */
#include "policy/helper_protocol.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

#define MAX_GROUPS 4096
#define PATH_SIZE 1024
#define EXIT_REFUSED 125

/* What the table allows the caller. */
struct allowance {
    uint64_t values[TABLE_VALUE_COUNT];
    bool is_set[TABLE_VALUE_COUNT];
    char patterns[HELPER_PATH_SIZE];
};

/* One cgroup, as a folder in each controller's hierarchy. Controllers in one hierarchy share a descriptor. */
struct level {
    int fds[CONTROLLER_COUNT];
};

struct site_tree {
    struct table_header header;
    int version;
    int first[CONTROLLER_COUNT]; /* the first controller that is in the same hierarchy */
    char caller_paths[CONTROLLER_COUNT][PATH_SIZE];
};

#define FOR_EACH_HIERARCHY(site, i)                 \
    for (int(i) = 0; (i) < CONTROLLER_COUNT; (i)++) \
        if ((site)->first[i] == (i))

/* Refusing and replying */

static bool send_reply(enum helper_outcome outcome, int code, const int *control_fds) {
    struct helper_reply reply = {HELPER_MAGIC, outcome, code, 0};
    _Alignas(struct cmsghdr) char space[CMSG_SPACE(CONTROL_COUNT * sizeof(int))] = {0};
    struct cmsghdr *header = (struct cmsghdr *)space;
    size_t size = 0;
    for (int i = 0; control_fds && i < CONTROL_COUNT; i++) {
        if (control_fds[i] < 0)
            continue;
        reply.controls |= 1U << i;
        memcpy(CMSG_DATA(header) + size, &control_fds[i], sizeof(int));
        size += sizeof(int);
    }
    *header = (struct cmsghdr){.cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    struct msghdr message = {.msg_iov = &(struct iovec){&reply, sizeof reply},
                             .msg_iovlen = 1,
                             .msg_control = size ? space : NULL,
                             .msg_controllen = size ? CMSG_SPACE(size) : 0};
    return sendmsg(HELPER_CHANNEL_FD, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof reply;
}

/* The group goes first, since changing it takes the privilege that changing the user gives up. */
static void drop_privilege(void) {
    uid_t uid = getuid(), uids[3];
    gid_t gid = getgid(), gids[3];
    struct __user_cap_header_struct query = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct held[2] = {0};
    if (setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, uid) < 0 ||
        getresgid(&gids[0], &gids[1], &gids[2]) < 0 || getresuid(&uids[0], &uids[1], &uids[2]) < 0 ||
        syscall(SYS_capget, &query, held) < 0)
        _exit(EXIT_REFUSED);
    for (int i = 0; i < 3; i++)
        if (uids[i] != uid || gids[i] != gid)
            _exit(EXIT_REFUSED);
    if (uid != 0 && (held[0].permitted || held[1].permitted || seteuid(0) == 0))
        _exit(EXIT_REFUSED);
}

static void require(bool holds, enum helper_outcome otherwise) {
    if (holds)
        return;
    int code = errno;
    drop_privilege();
    send_reply(otherwise, code, NULL);
    _exit(EXIT_REFUSED);
}

/* Files */

/* Opens only what nobody but root can change, which is checked on the open descriptor. */
static int open_trusted(int folder_fd, const char *name, int flags) {
    struct stat status;
    int fd = openat(folder_fd, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | flags);
    if (fd < 0 || (fstat(fd, &status) == 0 && status.st_uid == 0 && !(status.st_mode & (S_IWGRP | S_IWOTH))))
        return fd;
    close(fd);
    errno = EPERM;
    return -1;
}

static int open_folder(int parent_fd, const char *name) {
    return open_trusted(parent_fd, name, O_DIRECTORY | O_NOFOLLOW);
}

/* A missing file reads as empty: not every cgroup has every controller. */
static char *read_text(int folder_fd, const char *name, char *text, size_t size) {
    int fd = openat(folder_fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    ssize_t length = fd < 0 ? 0 : read(fd, text, size);
    require(fd < 0 ? errno == ENOENT : length >= 0 && (size_t)length < size, HELPER_KERNEL_REFUSED);
    close(fd);
    text[length] = '\0';
    return text;
}

static bool write_text(int folder_fd, const char *name, const char *text) {
    int fd = openat(folder_fd, name, O_WRONLY | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0)
        return false;
    bool written = write(fd, text, strlen(text)) >= 0;
    close(fd);
    return written;
}

static bool write_control(const struct site_tree *site, const struct level *level, enum control control,
                          uint64_t value) {
    return write_text(level->fds[site->first[controls[control].controller]],
                      control_file(site->version, control),
                      control_format(site->version, control, value).text);
}

/* The policy */

static FILE *open_table(void) {
    char path[] = HELPER_TABLE_PATH, *rest = path, *name;
    int fd = open_trusted(AT_FDCWD, "/", O_DIRECTORY);
    while ((name = strsep(&rest, "/")))
        if (*name)
            fd = open_trusted(fd, name, rest ? O_DIRECTORY : O_NOFOLLOW);
    FILE *table = fdopen(fd, "r");
    require(table, HELPER_NO_TABLE);
    return table;
}

static bool rule_fits(const struct table_rule *rule, const gid_t *groups, int group_count) {
    for (int i = 0; rule->scope == TABLE_GROUP && i < group_count; i++)
        if (groups[i] == rule->id)
            return true;
    return rule->scope == TABLE_EVERYONE || (rule->scope == TABLE_USER && rule->id == getuid());
}

static void read_table(struct site_tree *site, struct allowance *allowance) {
    gid_t groups[MAX_GROUPS] = {getgid()};
    int group_count = 1 + getgroups(MAX_GROUPS - 1, groups + 1);
    require(group_count > 0, HELPER_USER_REFUSED);
    FILE *table = open_table();
    struct table_header *header = &site->header;
    require(fread(header, sizeof *header, 1, table) == 1 && header->magic == HELPER_MAGIC, HELPER_NO_TABLE);
    site->version = header->version == 2 ? 2 : 1;
    header->base[HELPER_PATH_SIZE - 1] = '\0';
    for (int i = 0; i < CONTROLLER_COUNT; i++) {
        header->mounts[i][HELPER_PATH_SIZE - 1] = '\0';
        while (strcmp(header->mounts[site->first[i]], header->mounts[i]) != 0)
            site->first[i]++;
    }
    struct table_rule rule;
    size_t size;
    for (int count = 0; (size = fread(&rule, 1, sizeof rule, table)) == sizeof rule; count++) {
        require(rule.value < TABLE_VALUE_COUNT && count < HELPER_MAX_RULES, HELPER_NO_TABLE);
        if (!rule_fits(&rule, groups, group_count))
            continue;
        allowance->values[rule.value] = rule.number;
        allowance->is_set[rule.value] = true;
        if (rule.value == TABLE_CGROUPS)
            memcpy(allowance->patterns, rule.patterns, HELPER_PATH_SIZE - 1);
    }
    require(size == 0 && feof(table), HELPER_NO_TABLE);
    fclose(table);
}

/* A ceiling that no rule sets is no ceiling, except that a memory ceiling leaves no swap unless a rule does.
 */
static void take_bounds(const struct allowance *allowance, enum table_value first,
                        uint64_t bounds[BOUND_COUNT]) {
    for (int i = 0; i < BOUND_COUNT; i++)
        bounds[i] = allowance->is_set[first + i] ? allowance->values[first + i] : UNLIMITED;
    if (bounds[CONTROL_MEMORY] != UNLIMITED && !allowance->is_set[first + CONTROL_SWAP])
        bounds[CONTROL_SWAP] = 0;
}

/* The caller's cgroups */

static void find_caller(struct site_tree *site) {
    char text[8192], *rest = read_text(AT_FDCWD, "/proc/self/cgroup", text, sizeof text), *line;
    while ((line = strsep(&rest, "\n")) && strsep(&line, ":") && line) {
        char *names = strsep(&line, ":"), *name;
        require(line && strlen(line) < PATH_SIZE, HELPER_CGROUP_REFUSED);
        while ((name = strsep(&names, ",")))
            for (int i = 0; i < CONTROLLER_COUNT; i++)
                if (strcmp(name, site->version == 2 ? "" : controller_names[i]) == 0)
                    memcpy(site->caller_paths[i], line, strlen(line) + 1);
    }
}

/* `length` bytes of `path` name a cgroup below the controller's mount. */
static int open_cgroup(const struct site_tree *site, int controller, const char *path, size_t length) {
    char full[HELPER_PATH_SIZE + PATH_SIZE];
    struct statfs filesystem;
    snprintf(full, sizeof full, "%s%.*s", site->header.mounts[controller], (int)length, path);
    int fd = open(full, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    require(fd >= 0 && fstatfs(fd, &filesystem) == 0 &&
                filesystem.f_type == (site->version == 2 ? CGROUP2_SUPER_MAGIC : CGROUP_SUPER_MAGIC),
            HELPER_NO_SITE_TREE);
    return fd;
}

static bool is_listed(const char *path, const struct allowance *allowance) {
    char patterns[HELPER_PATH_SIZE], *rest = memcpy(patterns, allowance->patterns, sizeof patterns), *pattern;
    while ((pattern = strsep(&rest, " \t,")))
        if (*pattern && fnmatch(pattern, path, FNM_PATHNAME) == 0)
            return true;
    return false;
}

/* In a cgroup namespace /proc shows a path that is not the real one, so the path must lead back to us. */
static bool holds_us(const struct site_tree *site, int controller) {
    const char *path = site->caller_paths[controller];
    int folder_fd = open_cgroup(site, controller, path, strlen(path));
    FILE *members = fdopen(openat(folder_fd, "cgroup.procs", O_RDONLY | O_CLOEXEC), "r");
    require(members, HELPER_KERNEL_REFUSED);
    pid_t pid = 0, self = getpid();
    while (pid != self && fscanf(members, "%9d", &pid) == 1)
        ;
    fclose(members);
    close(folder_fd);
    return pid == self;
}

/* On v1 the other hierarchies often stop short of the session, at a cgroup above the one that is listed. */
static void check_caller(const struct site_tree *site, const struct allowance *allowance) {
    const char *memory = site->caller_paths[CONTROLLER_MEMORY];
    require(allowance->values[TABLE_ALLOWED] == 1, HELPER_USER_REFUSED);
    FOR_EACH_HIERARCHY(site, i) {
        const char *path = site->caller_paths[i];
        size_t length = strlen(path);
        bool is_above = i != CONTROLLER_MEMORY && strncmp(path, memory, length) == 0 &&
                        (length == 1 || memory[length] == '/');
        require(*path == '/' && !strstr(path, "/..") && (is_above || is_listed(path, allowance)) &&
                    holds_us(site, i),
                HELPER_CGROUP_REFUSED);
    }
}

static uint64_t read_limit(int folder_fd, enum control control) {
    char text[64], *end;
    uint64_t value = strtoull(read_text(folder_fd, control_file(2, control), text, sizeof text), &end, 10);
    uint64_t period_usec = strtoull(end, NULL, 10);
    return end == text ? UNLIMITED : period_usec ? value * CPU_PERIOD_USEC / period_usec : value;
}

static uint64_t least(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

/* On v2 the job leaves the caller's branch of the tree, so it takes that branch's limits along or stays. */
static void read_inherited(const struct site_tree *site, uint64_t limits[CONTROL_SOFT_LIMIT + 1]) {
    static const char *const uncopied[] = {"cpuset.cpus", "cpuset.mems", "io.max"};
    const char *path = site->caller_paths[CONTROLLER_MEMORY];
    for (int i = 0; i <= CONTROL_SOFT_LIMIT; i++)
        limits[i] = UNLIMITED;
    for (size_t length = strlen(path); site->version == 2 && length > 1; length--) {
        if (path[length] != '/' && path[length] != '\0')
            continue;
        int fd = open_cgroup(site, CONTROLLER_MEMORY, path, length);
        for (int i = 0; i <= CONTROL_SOFT_LIMIT; i++)
            limits[i] = least(limits[i], read_limit(fd, i));
        char text[4096];
        for (size_t i = 0; i < sizeof uncopied / sizeof *uncopied; i++)
            require(strlen(read_text(fd, uncopied[i], text, sizeof text)) <= 1, HELPER_LIMIT_NOT_COPIED);
        close(fd);
    }
}

/* The site's cgroups */

/* Makes limits here bind all that is below. */
static bool govern_children(const struct site_tree *site, const struct level *level) {
    int fd = level->fds[CONTROLLER_MEMORY];
    if (site->version == 1)
        return write_text(fd, "memory.use_hierarchy", "1");
    write_text(fd, "cgroup.subtree_control",
               "+cpu"); /* if it is missing, so is the file for a ceiling on it */
    write_text(fd, "cgroup.subtree_control", "+pids");
    return write_text(fd, "cgroup.subtree_control", "+memory");
}

static void descend(const struct site_tree *site, struct level *level, const char *name, bool may_create) {
    FOR_EACH_HIERARCHY(site, i) {
        if (may_create)
            mkdirat(level->fds[i], name, 0755);
        level->fds[i] = open_folder(level->fds[i], name);
        require(level->fds[i] >= 0, HELPER_NO_SITE_TREE);
    }
    require(!may_create || govern_children(site, level), HELPER_KERNEL_REFUSED);
}

static struct level open_user_level(const struct site_tree *site, bool may_create) {
    struct level level = {{-1, -1, -1, -1}};
    char name[32];
    FOR_EACH_HIERARCHY(site, i) {
        const char *base = site->version == 2 ? site->header.base : site->caller_paths[i];
        level.fds[i] = open_folder(open_cgroup(site, i, base, strlen(base)), ".");
    }
    snprintf(name, sizeof name, "user-%u", getuid());
    descend(site, &level, SITE_FOLDER, may_create && site->version == 1);
    descend(site, &level, name, may_create);
    return level;
}

static bool set_bounds(const struct site_tree *site, const struct level *level,
                       const uint64_t bounds[BOUND_COUNT]) {
    /* v1 wants its memory-and-swap limit at or above the memory limit at every step, so a raise starts there.
     */
    write_control(site, level, CONTROL_SWAP, bound_value(site->version, bounds, CONTROL_SWAP));
    for (int i = 0; i < BOUND_COUNT; i++) {
        uint64_t value = bound_value(site->version, bounds, i);
        /* A kernel that does not account swap has no file for it, and the supervisor says so. */
        if (!write_control(site, level, i, value) &&
            !(errno == ENOENT && (value == UNLIMITED || i == CONTROL_SWAP)))
            return false;
    }
    return true;
}

/* A live supervisor holds a lock on its job's freeze file, which nobody else can open. Returns -1 if it is
 * held. */
static int lock_job(const struct site_tree *site, int run_fd) {
    int fd = openat(run_fd, control_file(site->version, CONTROL_FREEZE), O_WRONLY | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) == 0)
        return fd;
    close(fd);
    return -1;
}

static void remove_job(int user_fd, const char *job, const char *run) {
    unlinkat(user_fd, run, AT_REMOVEDIR);
    unlinkat(user_fd, job, AT_REMOVEDIR);
}

static void close_level(const struct site_tree *site, const struct level *level) {
    FOR_EACH_HIERARCHY(site, i) close(level->fds[i]);
}

/* The kernel removes no cgroup that has a process in it, so this cannot end anything. */
static void tidy_job(const struct site_tree *site, const struct level *user, const char *job) {
    int claim = site->first[CONTROLLER_FREEZER];
    char path[300];
    struct level run = {{-1, -1, -1, -1}};
    snprintf(path, sizeof path, "%s/" RUN_FOLDER, job);
    FOR_EACH_HIERARCHY(site, i) run.fds[i] = open_folder(user->fds[i], path);
    int lock_fd = lock_job(site, run.fds[claim]);
    if (lock_fd >= 0) {
        write_control(site, &run, CONTROL_SOFT_LIMIT, UNLIMITED);
        write_control(site, &run, CONTROL_CPU, UNLIMITED);
        write_control(site, &run, CONTROL_FREEZE, false);
        write_control(site, &run, CONTROL_PROTECTION, 0);
        FOR_EACH_HIERARCHY(site, i) if (i != claim) remove_job(user->fds[i], job, path);
        remove_job(user->fds[claim], job, path);
        close(lock_fd);
    } else {
        unlinkat(user->fds[claim], job,
                 AT_REMOVEDIR); /* works only if it never got as far as having a child */
    }
    close_level(site, &run);
}

static void tidy(const struct site_tree *site, const struct level *user) {
    DIR *folder = fdopendir(open_folder(user->fds[site->first[CONTROLLER_FREEZER]], "."));
    require(folder, HELPER_KERNEL_REFUSED);
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (strncmp(entry->d_name, "job-", 4) == 0)
            tidy_job(site, user, entry->d_name);
    closedir(folder);
}

static int make_folder(int parent_fd, const char *name, mode_t mode) {
    return mkdirat(parent_fd, name, mode) == 0 ? open_folder(parent_fd, name) : -1;
}

/* A job's number is claimed by mkdir, which is atomic, so the count of jobs is bounded without any shared
 * lock. Returns the lock, or -1 if the number is taken or another helper's tidying got in the way. */
static int claim_job(const struct site_tree *site, const struct level *user, const char *name,
                     struct level *job, struct level *run) {
    int claim = site->first[CONTROLLER_FREEZER];
    char path[64];
    snprintf(path, sizeof path, "%s/" RUN_FOLDER, name);
    *job = *run = (struct level){{-1, -1, -1, -1}};
    job->fds[claim] = make_folder(user->fds[claim], name, 0755);
    /* `run` stays closed to others until its freeze file is root's alone. */
    run->fds[claim] = make_folder(job->fds[claim], RUN_FOLDER, 0700);
    int lock_fd = lock_job(site, run->fds[claim]);
    bool claimed = lock_fd >= 0 && fchmod(lock_fd, 0600) == 0 && fchmod(run->fds[claim], 0755) == 0;
    FOR_EACH_HIERARCHY(site, i) {
        if (!claimed || i == claim)
            continue;
        remove_job(user->fds[i], name, path);
        job->fds[i] = make_folder(user->fds[i], name, 0755);
        claimed = (run->fds[i] = make_folder(job->fds[i], RUN_FOLDER, 0755)) >= 0;
    }
    if (claimed)
        return lock_fd;
    close(lock_fd);
    close_level(site, job);
    close_level(site, run);
    return -1;
}

/* The caller's limits go on the user's level too, or each further job would get them anew. */
static void bound_user(const struct site_tree *site, const struct level *user, const uint64_t *inherited,
                       uint64_t bounds[BOUND_COUNT]) {
    char events[128];
    int fd = user->fds[CONTROLLER_MEMORY];
    bool would_shrink = inherited[CONTROL_MEMORY] < bounds[CONTROL_MEMORY] &&
                        inherited[CONTROL_MEMORY] < read_limit(fd, CONTROL_MEMORY);
    require(!would_shrink || strstr(read_text(fd, "cgroup.events", events, sizeof events), "populated 0"),
            HELPER_LIMIT_NOT_COPIED);
    for (int i = 0; i < BOUND_COUNT; i++)
        bounds[i] = least(bounds[i], inherited[i]);
    require(set_bounds(site, user, bounds), HELPER_KERNEL_REFUSED);
}

static void create_job(const struct site_tree *site, const struct allowance *allowance,
                       int control_fds[CONTROL_COUNT]) {
    uint64_t inherited[CONTROL_SOFT_LIMIT + 1], user_bounds[BOUND_COUNT], job_bounds[BOUND_COUNT];
    read_inherited(site, inherited);
    struct level user = open_user_level(site, true), job, run;
    tidy(site, &user);
    take_bounds(allowance, TABLE_USER_BOUNDS, user_bounds);
    take_bounds(allowance, TABLE_JOB_BOUNDS, job_bounds);
    bound_user(site, &user, inherited, user_bounds);
    for (int i = 0; i < BOUND_COUNT; i++)
        job_bounds[i] = least(job_bounds[i], i == CONTROL_CPU ? user_bounds[i] : inherited[i]);
    int lock_fd = -1;
    for (unsigned number = 0; lock_fd < 0; number++) {
        char name[32];
        require(number < least(allowance->values[TABLE_MAX_JOBS], HELPER_MAX_JOBS), HELPER_TOO_MANY_JOBS);
        snprintf(name, sizeof name, "job-%u", number);
        lock_fd = claim_job(site, &user, name, &job, &run);
    }
    /* The sweep reads the job's age from here, on a clock that does not step. */
    struct timespec started[2] = {{.tv_nsec = UTIME_OMIT}};
    require(clock_gettime(CLOCK_BOOTTIME, &started[1]) == 0 &&
                futimens(job.fds[site->first[CONTROLLER_FREEZER]], started) == 0 &&
                govern_children(site, &job) && set_bounds(site, &job, job_bounds) &&
                write_control(site, &job, CONTROL_SOFT_LIMIT, inherited[CONTROL_SOFT_LIMIT]),
            HELPER_KERNEL_REFUSED);
    /* Protection passes down from here, so a grant counts against the user's own jobs and nobody else's. */
    write_control(site, &job, CONTROL_PROTECTION, UNLIMITED);
    /* Never cgroup.procs: the kernel would judge a move by the privilege of whoever opened it. */
    for (int i = 0; i < CONTROL_COUNT; i++)
        control_fds[i] = i == CONTROL_FREEZE
                             ? lock_fd
                             : openat(run.fds[site->first[controls[i].controller]],
                                      control_file(site->version, i), O_WRONLY | O_CLOEXEC | O_NOFOLLOW);
    /* Entering comes last, so that however early we are killed, no process is in a cgroup without ceilings.
     */
    FOR_EACH_HIERARCHY(site, i) require(write_text(run.fds[i], "cgroup.procs", "0"), HELPER_KERNEL_REFUSED);
}

/* Entry */

static enum helper_operation read_request(void) {
    struct helper_request request = {0};
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            _exit(EXIT_REFUSED);
    require(recv(HELPER_CHANNEL_FD, &request, sizeof request, MSG_DONTWAIT | MSG_TRUNC) == sizeof request &&
                request.magic == HELPER_MAGIC &&
                (request.operation == HELPER_CREATE || request.operation == HELPER_TIDY),
            HELPER_BAD_REQUEST);
    return request.operation;
}

int main(int argc, char **argv) {
    (void)argv;
    if (argc < 1 || clearenv() != 0 || prctl(PR_SET_DUMPABLE, 0) < 0 || getuid() == (uid_t)-1 ||
        getgid() == (gid_t)-1)
        return EXIT_REFUSED;
    mode_t caller_umask = umask(022);
    enum helper_operation operation = read_request();
    require(geteuid() == 0 && setegid(0) == 0, HELPER_NOT_ROOT);

    struct site_tree site = {0};
    struct allowance allowance = {0};
    int control_fds[CONTROL_COUNT];
    read_table(&site, &allowance);
    find_caller(&site);
    check_caller(&site, &allowance);
    if (operation == HELPER_CREATE) {
        create_job(&site, &allowance, control_fds);
    } else {
        struct level user = open_user_level(&site, false);
        tidy(&site, &user);
    }

    drop_privilege();
    umask(caller_umask);
    if (!send_reply(HELPER_DONE, 0, operation == HELPER_CREATE ? control_fds : NULL))
        return EXIT_REFUSED;
    if (operation == HELPER_TIDY)
        return 0;
    execve(HEADROOM_PROGRAM_PATH, (char *[]){"headroom", HELPER_STAGE, NULL}, (char *[]){NULL});
    return EXIT_REFUSED;
}
