#include "os/spawn.h"

#include "os/cleanup.h"
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>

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
