/* A job as the processes below one root. It works anywhere, and costs more the more processes there are. */
#pragma once

#include "os/process.h"
#include <sys/resource.h>

/* What one process has done with files. */
struct process_use {
    pid_t pid;
    struct process_io io;
    uint64_t mapped_bytes;
};

struct tree {
    pid_t root;
    bool includes_root;       /* false when the root is the supervisor */
    struct pid_list excluded; /* processes, and sessions, below the root that are not the job's */
    uint64_t copy_bytes;      /* how large a child of the supervisor is before its exec; 0 if not known */
    double reaped_cpu_sec;
    uint64_t reaped_high_bytes;
    struct process_io reaped_io;
    uint64_t mapped_bytes, mapped_most_bytes; /* of files, in any one process */
    bool mapped_is_growing;
    uint64_t reaped_resident_bytes; /* the highest of any process that has ended, with its mapped files */
    struct process_use *uses;       /* at the latest measuring, children first */
    size_t use_count;
};

struct tree_totals {
    uint64_t need_bytes, shmem_bytes, mapped_bytes, shared_huge_bytes;
    uint64_t high_bytes; /* the highest need of any one process, from the kernel's marks */
    double cpu_sec;
    struct process_io io;
    pid_t largest;
    size_t processes, threads;
    bool is_runnable; /* some process's main thread is */
};

void tree_destroy(struct tree *tree);

/* Whether this process has a child, counting one that has ended and has not been waited for. */
bool tree_caller_has_children(void);

/* The living processes of the job. */
void tree_list(const struct tree *tree, struct pid_list *pids);

/* `each_page_once` walks the page tables of processes that may share memory, which is slow for large ones. */
void tree_measure(struct tree *tree, const struct pid_list *pids, bool each_page_once,
                  struct tree_totals *totals);

/* Waits for an ended child of this process, keeps what it used, and returns its wait status. */
int tree_reap(struct tree *tree, pid_t pid);
