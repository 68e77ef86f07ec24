#include "submit/submit_command.h"

#include "os/cleanup.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/format.h"
#include "os/process.h"
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define MARK_NAME "headroom-submit-"
#define MARK_FD 57

/* A script in another language closes the mark in its children, but keeps it itself. */
#define MOST_ANCESTORS 4

bool submit_command_is_headroom(const char *path) {
    char text[4096];
    file_read(AT_FDCWD, path, text, sizeof text);
    const char *call = strncmp(text, "#!", 2) == 0 ? strstr(text, "headroom submit") : NULL, *line = call;
    while (line && line > text && line[-1] != '\n')
        line--;
    return call && (line == text || !memchr(line, '#', (size_t)(call - line)));
}

bool submit_command_find(const char *name, size_t skipped, char path[PATH_MAX]) {
    for (const char *at = environment_or("PATH", "/usr/bin:/bin"); *at;
         at = strchrnul(at, ':'), at += *at == ':') {
        struct stat status;
        int length = (int)strcspn(at, ":");
        snprintf(path, PATH_MAX, "%.*s/%s", length ? length : 1, length ? at : ".", name);
        if (access(path, X_OK) == 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
            !submit_command_is_headroom(path) && skipped-- == 0)
            return true;
    }
    *path = '\0';
    return false;
}

static size_t read_mark(pid_t pid) {
    char path[64], target[64] = "";
    TEXT_SET(path, "/proc/%d/fd/%d", pid, MARK_FD);
    const char *mark = readlink(path, target, sizeof target - 1) > 0 ? strstr(target, MARK_NAME) : NULL;
    return mark ? strtoul(mark + strlen(MARK_NAME), NULL, 10) : 0;
}

size_t submit_command_enter(void) {
    struct process_stat stat = {.parent = getpid()};
    size_t depth = read_mark(stat.parent);
    bool is_free = depth > 0 || fcntl(MARK_FD, F_GETFD) < 0;
    for (int i = 0; i < MOST_ANCESTORS && depth == 0 && process_stat_read(stat.parent, &stat) == 0; i++)
        depth = read_mark(stat.parent);
    char name[64];
    TEXT_SET(name, MARK_NAME "%zu", depth + 1);
    AUTO_CLOSE int fd = is_free ? memfd_create(name, 0) : -1;
    dup2(fd, MARK_FD);
    return depth;
}
