/* Other processes: what /proc shows of them, and starting one. A process may end at any moment, so every call
 * can fail. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

struct pid_list {
    pid_t *pids;
    size_t count;
};

int pid_list_add(struct pid_list *list, pid_t pid);
bool pid_list_has(const struct pid_list *list, pid_t pid);
void pid_list_free(struct pid_list *list);

/* Adds the pids in a file such as cgroup.procs. */
int pid_list_read(struct pid_list *list, int folder_fd, const char *path);

struct process_stat {
    char name[32];
    char state;
    pid_t thread; /* a living thread. Once the main thread has left, only such a thread's files show the
                   * process.
                   */
    pid_t parent, session;
    bool forked_only; /* has not executed a program since its fork, so it may share pages with its parent */
    long threads;
    double cpu_sec; /* with the children that it has waited for */
    uint64_t start_ticks;
};

int process_stat_parse(const char *text, struct process_stat *stat);
int process_stat_read(pid_t pid, struct process_stat *stat);

pid_t process_live_thread(pid_t pid);

/* Running, or waiting for a CPU or a disk. */
bool process_is_runnable(const struct process_stat *stat);

/* A leader whose other threads run on shows as a zombie too, but has not ended. */
bool process_has_ended(const struct process_stat *stat);

/* Whether the process that started at that time is known to have ended, even if its pid is in use again. */
bool process_is_gone(pid_t pid, uint64_t start_ticks);

/* Reads /proc/PID/FILE as a string. */
ssize_t process_read(pid_t pid, const char *file, char *text, size_t size);

int process_list_threads(pid_t pid, struct pid_list *threads);
int process_list_children(pid_t pid, struct pid_list *children);

struct process_io {
    uint64_t read_bytes, written_bytes; /* through system calls, from any kind of file */
    uint64_t disk_bytes;                /* read into or dirtied in the page cache */
    uint64_t disk_read_bytes;           /* the part of that which was read */
    uint64_t read_calls, write_calls;
};

void process_io_add(struct process_io *sum, const struct process_io *io);

/* Adds a process's counts, which include those of the children that it has waited for. */
void process_add_io(pid_t pid, struct process_io *io);

/* Starts a program that is no part of the job. It gets a session of its own, default signals, no input,
 * `output_fd` as stdout, and the variables in `extra` (which may be NULL) on top of our own. Returns its pid
 * or a negative errno. */
pid_t spawn_aside(char *const *argv, char *const *extra, int output_fd);
