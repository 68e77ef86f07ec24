#include "os/process.h"

#include "os/array.h"
#include "os/cleanup.h"
#include "os/file.h"
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>

#define PF_FORKNOEXEC 0x40

int pid_list_add(struct pid_list *list, pid_t pid) {
    if (!ARRAY_GROW(list->pids, list->count))
        return -ENOMEM;
    list->pids[list->count++] = pid;
    return 0;
}

bool pid_list_has(const struct pid_list *list, pid_t pid) {
    for (size_t i = 0; i < list->count; i++)
        if (list->pids[i] == pid)
            return true;
    return false;
}

void pid_list_free(struct pid_list *list) {
    free(list->pids);
    *list = (struct pid_list){0};
}

int pid_list_read(struct pid_list *list, int folder_fd, const char *path) {
    AUTO_CLOSE int fd = openat(folder_fd, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    AUTO_FCLOSE FILE *stream = fdopen(fd, "r");
    if (!stream)
        return -ENOMEM;
    fd_take(&fd);
    /* A process in another pid namespace is listed as 0, which kill() would take for our own group. */
    for (int pid; fscanf(stream, "%9d", &pid) == 1;)
        if (pid > 0 && pid_list_add(list, pid) < 0)
            return -ENOMEM;
    return 0;
}

int process_stat_parse(const char *text, struct process_stat *stat) {
    /* The name may hold spaces, brackets and newlines, so the fields are counted from the last bracket. */
    const char *open = strchr(text, '('), *close = strrchr(text, ')');
    if (!open || !close || close < open || close[1] != ' ' || close[2] == '\0')
        return -EINVAL;
    enum { PARENT = 4, SESSION = 6, FLAGS = 9, FIRST_TIME = 14, LAST_TIME = 17, THREADS = 20, START = 22 };
    uint64_t fields[START + 1];
    const char *at = close + 3;
    for (int i = PARENT; i <= START; i++) {
        char *end;
        fields[i] = strtoull(at, &end, 10);
        if (end == at)
            return -EINVAL;
        at = end;
    }
    *stat = (struct process_stat){.state = close[2],
                                  .parent = (pid_t)fields[PARENT],
                                  .session = (pid_t)fields[SESSION],
                                  .forked_only = fields[FLAGS] & PF_FORKNOEXEC,
                                  .threads = (long)fields[THREADS],
                                  .start_ticks = fields[START]};
    for (int i = FIRST_TIME; i <= LAST_TIME; i++)
        stat->cpu_sec += (double)fields[i] / (double)sysconf(_SC_CLK_TCK);
    snprintf(stat->name, sizeof stat->name, "%.*s", (int)(close - open - 1), open + 1);
    return 0;
}

ssize_t process_read(pid_t pid, const char *file, char *text, size_t size) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, file);
    return file_read(AT_FDCWD, path, text, size);
}

static int read_stat(pid_t pid, struct process_stat *stat) {
    char text[1024];
    ssize_t length = process_read(pid, "stat", text, sizeof text);
    int result = length < 0 ? (int)length : process_stat_parse(text, stat);
    stat->thread = pid;
    return result;
}

int process_stat_read(pid_t pid, struct process_stat *stat) {
    int result = read_stat(pid, stat);
    if (result < 0 || stat->state != 'Z' || stat->threads <= 1)
        return result;
    CLEANUP(pid_list_free) struct pid_list threads = {0};
    process_list_threads(pid, &threads);
    struct process_stat other;
    for (size_t i = 0; i < threads.count && stat->state == 'Z'; i++)
        if (read_stat(threads.pids[i], &other) == 0) {
            stat->state = other.state;
            stat->thread = other.thread;
        }
    return 0;
}

pid_t process_live_thread(pid_t pid) {
    struct process_stat stat;
    return process_stat_read(pid, &stat) == 0 ? stat.thread : pid;
}

bool process_is_runnable(const struct process_stat *stat) {
    return stat->state == 'R' || stat->state == 'D';
}

bool process_has_ended(const struct process_stat *stat) {
    return (stat->state == 'Z' || stat->state == 'X') && stat->threads <= 1;
}

bool process_is_gone(pid_t pid, uint64_t start_ticks) {
    struct process_stat stat;
    int result = process_stat_read(pid, &stat);
    if (result < 0)
        return result == -ENOENT || result == -ESRCH;
    return stat.start_ticks != start_ticks || process_has_ended(&stat);
}

int process_list_threads(pid_t pid, struct pid_list *threads) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    AUTO_CLOSEDIR DIR *folder = opendir(path);
    if (!folder)
        return -errno;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.' && pid_list_add(threads, (pid_t)strtol(entry->d_name, NULL, 10)) < 0)
            return -ENOMEM;
    return 0;
}

int process_list_children(pid_t pid, struct pid_list *children) {
    CLEANUP(pid_list_free) struct pid_list threads = {0};
    int result = process_list_threads(pid, &threads);
    for (size_t i = 0; i < threads.count; i++) {
        char path[64];
        snprintf(path, sizeof path, "/proc/%d/task/%d/children", pid, threads.pids[i]);
        int listed = pid_list_read(children, AT_FDCWD, path);
        if (threads.pids[i] == pid)
            result = listed;
    }
    return result;
}

void process_add_io(pid_t pid, struct process_io *io) {
    char text[512];
    process_read(pid, "io", text, sizeof text);
    io->read_bytes += file_field(text, "rchar");
    io->written_bytes += file_field(text, "wchar");
    io->disk_bytes += file_field(text, "read_bytes") + file_field(text, "write_bytes");
    io->disk_read_bytes += file_field(text, "read_bytes");
    io->read_calls += file_field(text, "syscr");
    io->write_calls += file_field(text, "syscw");
}

void process_io_add(struct process_io *sum, const struct process_io *io) {
    sum->read_bytes += io->read_bytes;
    sum->written_bytes += io->written_bytes;
    sum->disk_bytes += io->disk_bytes;
    sum->disk_read_bytes += io->disk_read_bytes;
    sum->read_calls += io->read_calls;
    sum->write_calls += io->write_calls;
}

static size_t count_words(char *const *words) {
    size_t count = 0;
    while (words && words[count])
        count++;
    return count;
}

static char **merge_environment(char *const *extra) {
    size_t extras = count_words(extra), count = 0;
    char **merged = calloc(extras + count_words(environ) + 1, sizeof *merged);
    for (; merged && count < extras; count++)
        merged[count] = extra[count];
    for (char **old = environ; merged && old && *old; old++) {
        size_t i = 0;
        while (i < extras && strncmp(*old, extra[i], strcspn(extra[i], "=") + 1) != 0)
            i++;
        if (i == extras)
            merged[count++] = *old;
    }
    return merged;
}

pid_t spawn_aside(char *const *argv, char *const *extra, int output_fd) {
    AUTO_FREE char **environment = merge_environment(extra);
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    if (!environment)
        return -ENOMEM;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, output_fd, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    pid_t pid;
    int code = posix_spawnp(&pid, argv[0], &files, &attributes, argv, environment);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return code ? -code : pid;
}
