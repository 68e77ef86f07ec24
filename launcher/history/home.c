/* Finds and opens the folder of a user's history, and chooses where its index lies. */
#include "history/home.h"

#include "os/cleanup.h"
#include "os/environment.h"
#include "os/folder.h"

#include "text/hash.h"
#include <errno.h>
#include <inttypes.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

/* Once one node has found the folder to be shared, it is so for all, the file server included. */
#define SHARED_MARK "shared"

/* The index has hashes of names, so each version of the rules for naming jobs has its own. */
#define INDEX_NAME "index-%d.db"

static bool is_network_file_system(int fd) {
    static const uint32_t magics[] = {
        0x6969,     /* NFS */
        0x0bd00bd0, /* Lustre */
        0x47504653, /* GPFS */
        0x19830326, /* BeeGFS */
        0x00c36400, /* CephFS */
        0xaad7aaea, /* PanFS */
        0x18031977, /* WekaFS */
        0x20030528, /* OrangeFS */
        0x01161970, /* GFS2 */
        0x7461636f, /* OCFS2 */
        0xff534d42, /* CIFS */
        0xfe534d42, /* SMB2 */
        0x5346414f, /* OpenAFS */
        0x6b414653, /* kAFS */
        0x01021997, /* 9P */
        0x65735546, /* FUSE: GlusterFS, sshfs, DAOS, virtiofs */
    };
    struct statfs system;
    if (fstatfs(fd, &system) < 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(magics); i++)
        if ((uint32_t)system.f_type == magics[i])
            return true;
    return false;
}

/* sudo may pass on the caller's HOME, and root must leave nothing there. */
static const char *own_folder(const char *variable) {
    const char *path = environment_or(variable, NULL);
    struct stat status;
    bool foreign = path && geteuid() == 0 && stat(path, &status) == 0 && status.st_uid != 0;
    return path && path[0] == '/' && !foreign ? path : NULL;
}

static int find_path(char path[PATH_MAX], struct error *error) {
    const char *base = environment_or("HEADROOM_HISTORY", NULL), *rest = "";
    struct passwd entry, *found = NULL;
    char strings[4096];
    if (!base) {
        base = own_folder("XDG_STATE_HOME");
        rest = base ? "/headroom" : "/.local/state/headroom";
    }
    if (!base)
        base = own_folder("HOME");
    if (!base && getpwuid_r(geteuid(), &entry, strings, sizeof strings, &found) == 0 && found)
        base = found->pw_dir;
    if (!base)
        return error_set(error, -ENOENT, "there is no home folder for the history: set HEADROOM_HISTORY");
    if (snprintf(path, PATH_MAX, "%s%s", base, rest) >= PATH_MAX - NAME_MAX)
        return error_set(error, -ENAMETOOLONG, "the path of the history is too long");
    return 0;
}

static int read_max_runs(struct home *home, struct error *error) {
    const char *text = environment_or("HEADROOM_HISTORY_RUNS", NULL);
    char *end = "";
    long long runs = text ? strtoll(text, &end, 10) : HOME_DEFAULT_MAX_RUNS;
    if (*end || runs < 1 || runs > INT_MAX)
        return error_set(error, -EINVAL, "HEADROOM_HISTORY_RUNS is \"%s\", not a number of runs", text);
    home->max_runs = (size_t)runs;
    return 0;
}

static int choose_storage(struct home *home, struct error *error) {
    const char *choice = environment_or("HEADROOM_HISTORY_STORAGE", NULL);
    bool automatic = !choice || strcasecmp(choice, "auto") == 0;
    if (!automatic && strcasecmp(choice, "local") != 0 && strcasecmp(choice, "shared") != 0)
        return error_set(error, -EINVAL, "HEADROOM_HISTORY_STORAGE is \"%s\", not auto, local or shared",
                         choice);
    bool marked = faccessat(home->fd, SHARED_MARK, F_OK, 0) == 0;
    home->shared =
        marked || (automatic ? is_network_file_system(home->fd) : strcasecmp(choice, "shared") == 0);
    if (home->shared && !marked)
        fd_close(&(int){openat(home->fd, SHARED_MARK, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)});
    return 0;
}

static int open_home_folder(struct home *home, bool create, struct error *error) {
    int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC, result = 0;
    home->fd = open(home->path, flags);
    if (home->fd < 0 && errno == ENOENT && !create)
        return 0;
    if (home->fd < 0 && errno == ENOENT && (result = folder_create(home->path, 0700)) == 0)
        home->fd = open(home->path, flags);
    struct stat status;
    if (home->fd < 0 || fstat(home->fd, &status) < 0)
        return error_errno(error, result < 0 ? result : -errno, "cannot open the history in %s", home->path);
    if (geteuid() == 0 && status.st_uid != 0)
        return error_set(error, -EPERM, "the history in %s is another user's, and root does not open it",
                         home->path);
    return 0;
}

int home_open(struct home *home, bool create, struct error *error) {
    *home = (struct home){.fd = -1, .runs = {-1, 0600}};
    int result = find_path(home->path, error);
    if (result < 0)
        return result;
    result = read_max_runs(home, error);
    if (result == 0)
        result = open_home_folder(home, create, error);
    if (result < 0 || home->fd < 0 || (result = choose_storage(home, error)) < 0)
        return result;
    int fd = subfolder_open(home->fd, HOME_RUNS, create ? 0700 : 0);
    if (fd < 0 && (create || fd != -ENOENT))
        return error_errno(error, fd, "cannot open the history in %s", home->path);
    home->runs.fd = fd < 0 ? -1 : fd;
    return 0;
}

void home_close(struct home *home) {
    fd_close(&home->fd);
    fd_close(&home->runs.fd);
}

int home_open_runs(struct home *home) {
    int fd = home->runs.fd >= 0 ? home->runs.fd : subfolder_open(home->fd, HOME_RUNS, 0700);
    home->runs.fd = fd < 0 ? -1 : fd;
    return fd < 0 ? fd : 0;
}

/* Anyone can make a folder of this name in /var/tmp, so it must prove to be ours alone. */
static bool is_private_and_local(const char *folder) {
    AUTO_CLOSE int fd = subfolder_open(AT_FDCWD, folder, 0700);
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == geteuid() && (status.st_mode & 077) == 0 &&
           !is_network_file_system(fd);
}

/* The indexes of release 0.2 hold commands, so they are deleted before a new one is made. */
static bool find_node_index(const struct home *home, char path[PATH_MAX]) {
    const char *chosen = environment_or("HEADROOM_INDEX", NULL),
               *bases[] = {chosen ? chosen : "/var/tmp", "/tmp"};
    AUTO_FREE char *real = realpath(home->path, NULL);
    if (chosen)
        folder_create(chosen, 0700);
    for (size_t i = 0; real && i < (chosen ? 1 : COUNT_OF(bases)); i++) {
        int length = snprintf(path, PATH_MAX, "%s/headroom-index-%u", bases[i], geteuid());
        if (length < PATH_MAX - NAME_MAX && is_private_and_local(path)) {
            AUTO_CLOSE int fd = folder_open(AT_FDCWD, path);
            snprintf(path + length, NAME_MAX, "/%016" PRIx64 "-" INDEX_NAME, hash_text(real),
                     RECOGNITION_VERSION);
            if (access(path, F_OK) < 0)
                folder_each_match(fd, ".", "*-v1.db*", file_remove);
            return true;
        }
    }
    return false;
}

/* SQLite would take a relative path that starts with "file:" for a URI. */
bool home_index_path(const struct home *home, char path[PATH_MAX]) {
    if (home->runs.fd < 0 || home->shared)
        return home->runs.fd >= 0 && find_node_index(home, path);
    return snprintf(path, PATH_MAX, "%s%s/" INDEX_NAME, *home->path == '/' ? "" : "./", home->path,
                    RECOGNITION_VERSION) < PATH_MAX;
}
