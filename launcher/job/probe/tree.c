/* A job as the processes below one root. It works anywhere, and costs more the more processes there are. */
#include "job/probe/counters.h"

#include "os/array.h"
#include "os/cleanup.h"
#include "os/file.h"
#include "text/units.h"
#include <linux/kcmp.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* Mapped files that grow by this much between samples will have grown again by the time the process ends. */
#define MAPPED_GROWTH_BYTES (8 * MIB)

void tree_destroy(struct tree *tree) {
    pid_list_free(&tree->excluded);
    free(tree->uses);
    tree->uses = NULL;
    tree->use_count = 0;
}

static bool is_member(const struct tree *tree, pid_t pid) {
    struct process_stat stat;
    return process_stat_read(pid, &stat) == 0 && !process_has_ended(&stat) &&
           !pid_list_has(&tree->excluded, pid) && !pid_list_has(&tree->excluded, stat.session);
}

static void add_children(const struct tree *tree, pid_t parent, struct pid_list *pids) {
    size_t kept = pids->count;
    process_list_children(parent, pids);
    if (parent != tree->root)
        return;
    for (size_t i = kept; i < pids->count; i++)
        if (is_member(tree, pids->pids[i]))
            pids->pids[kept++] = pids->pids[i];
    pids->count = kept;
}

bool tree_caller_has_children(void) {
    return waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0;
}

void tree_list(const struct tree *tree, struct pid_list *pids) {
    /* Most jobs leave no process behind, and waitid shows that far more cheaply than /proc does. */
    if (!tree->includes_root && !tree_caller_has_children() && tree->root == getpid())
        return;
    if (tree->includes_root && is_member(tree, tree->root))
        pid_list_add(pids, tree->root);
    size_t next = pids->count;
    add_children(tree, tree->root, pids);
    for (; next < pids->count; next++)
        add_children(tree, pids->pids[next], pids);
}

struct process_memory {
    uint64_t need_bytes, shmem_bytes, mapped_bytes, high_bytes;
    uint64_t huge_bytes, shared_huge_bytes; /* hugetlb pages, which have no proportional share */
};

static struct process_memory read_resident(pid_t pid) {
    char text[8192];
    process_read(pid, "status", text, sizeof text);
    uint64_t shmem_bytes = file_field(text, "RssShmem") * KIB,
             huge_bytes = file_field(text, "HugetlbPages") * KIB;
    return (struct process_memory){
        .need_bytes = (file_field(text, "RssAnon") + file_field(text, "VmSwap")) * KIB + shmem_bytes,
        .shmem_bytes = shmem_bytes,
        .mapped_bytes = file_field(text, "RssFile") * KIB,
        .high_bytes = file_field(text, "VmHWM") * KIB,
        .huge_bytes = huge_bytes > 0 && counters_charge_hugetlb() ? huge_bytes : 0};
}

/* Counts only the process's share of its shared pages. A setuid process hides its page tables, and keeps its
 * resident size. */
static void take_proportional_share(pid_t pid, struct process_memory *memory) {
    char text[2048];
    uint64_t anonymous_kib;
    if (process_read(pid, "smaps_rollup", text, sizeof text) <= 0)
        return;
    memory->shmem_bytes = file_field(text, "Pss_Shmem") * KIB;
    if (memory->huge_bytes > 0) {
        memory->huge_bytes = file_field(text, "Private_Hugetlb") * KIB;
        memory->shared_huge_bytes = file_field(text, "Shared_Hugetlb") * KIB;
    }
    if (!file_find_field(text, "Pss_Anon", &anonymous_kib)) /* before Linux 5.3 */
        anonymous_kib = MIN(file_field(text, "Pss"), memory->need_bytes / KIB);
    memory->need_bytes = (anonymous_kib + file_field(text, "SwapPss")) * KIB + memory->shmem_bytes;
}

/* Between vfork and exec a child shows all of its parent's memory as its own. */
static bool borrows_memory(pid_t pid, const struct process_stat *stat) {
    return stat->forked_only && syscall(SYS_kcmp, pid, stat->parent, KCMP_VM, 0, 0) == 0;
}

static void add_memory(const struct process_memory *memory, pid_t pid, uint64_t *largest_bytes,
                       struct tree_totals *totals) {
    totals->need_bytes += memory->need_bytes + memory->huge_bytes;
    totals->need_bytes += counter_less(memory->shared_huge_bytes, totals->shared_huge_bytes);
    totals->shared_huge_bytes = MAX(totals->shared_huge_bytes, memory->shared_huge_bytes);
    totals->shmem_bytes += memory->shmem_bytes;
    totals->mapped_bytes = MAX(totals->mapped_bytes, memory->mapped_bytes);
    totals->high_bytes = MAX(totals->high_bytes, memory->high_bytes);
    if (memory->need_bytes >= *largest_bytes) {
        *largest_bytes = memory->need_bytes;
        totals->largest = pid;
    }
}

/* The kernel's marks count mapped files, which are cache, so the most that was seen mapped is taken off. */
static void settle_high_mark(struct tree *tree, struct tree_totals *totals) {
    if (totals->processes > 0) {
        tree->mapped_is_growing = totals->mapped_bytes > tree->mapped_bytes + MAPPED_GROWTH_BYTES;
        tree->mapped_bytes = totals->mapped_bytes;
        tree->mapped_most_bytes = MAX(tree->mapped_most_bytes, totals->mapped_bytes);
    }
    uint64_t high_bytes = MAX(totals->high_bytes, tree->reaped_high_bytes);
    totals->high_bytes = counter_less(high_bytes, tree->mapped_most_bytes);
}

/* A monitor that runs in the job's cgroup is left out, since what it reads is not the job's. */
static void add_use(struct tree *tree, pid_t pid, struct process_use use) {
    if (!pid_list_has(&tree->excluded, pid) && ARRAY_GROW(tree->uses, tree->use_count))
        tree->uses[tree->use_count++] = use;
}

void tree_measure(struct tree *tree, const struct pid_list *pids, bool each_page_once,
                  struct tree_totals *totals) {
    *totals = (struct tree_totals){.cpu_sec = tree->reaped_cpu_sec, .io = tree->reaped_io};
    CLEANUP(pid_list_free) struct pid_list forkers = {0};
    uint64_t largest_bytes = 0;
    tree->use_count = 0;
    /* Children come after their parents in the list. Going backwards, a parent is known to have forked. */
    for (size_t i = pids->count; i-- > 0;) {
        pid_t pid = pids->pids[i];
        struct process_stat stat;
        if (process_stat_read(pid, &stat) < 0)
            continue;
        totals->processes++;
        totals->cpu_sec += stat.cpu_sec;
        totals->threads += (size_t)stat.threads;
        totals->is_runnable |= process_is_runnable(&stat);
        struct process_io io = {0};
        process_add_io(stat.thread, &io);
        process_io_add(&totals->io, &io);
        if (borrows_memory(pid, &stat))
            continue;
        if (stat.forked_only && !pid_list_has(&forkers, stat.parent))
            pid_list_add(&forkers, stat.parent);
        struct process_memory memory = read_resident(stat.thread);
        add_use(tree, pid, (struct process_use){stat.thread, io, memory.mapped_bytes});
        if (each_page_once && pids->count > 1 &&
            (stat.forked_only || memory.shmem_bytes > 0 || memory.huge_bytes > 0 ||
             pid_list_has(&forkers, pid)))
            take_proportional_share(stat.thread, &memory);
        add_memory(&memory, pid, &largest_bytes, totals);
    }
    /* Until a sample has seen some memory, the kernel's mark is the only figure, so it is not discounted. */
    if (tree->copy_bytes == 0 && totals->need_bytes > 0 && tree->root == getpid())
        tree->copy_bytes = read_resident(getpid()).need_bytes;
    settle_high_mark(tree, totals);
}

static double seconds_of(struct timeval time) {
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

/* Until its exec the job is a copy of the supervisor, and the kernel's mark outlasts the exec. A mark that
 * the copy explains says nothing about the job. */
static uint64_t job_mark_bytes(const struct tree *tree, const struct rusage *usage) {
    uint64_t bytes = (uint64_t)usage->ru_maxrss * KIB;
    return bytes > tree->copy_bytes + tree->copy_bytes / 4 ? bytes : 0;
}

int tree_reap(struct tree *tree, pid_t pid) {
    int status = 0;
    struct rusage usage = {0};
    /* Only root may read a zombie's I/O counts, but waiting adds them to our own. */
    struct process_io before = {0}, after = {0};
    process_add_io(getpid(), &before);
    wait4(pid, &status, 0, &usage);
    process_add_io(getpid(), &after);
    if (pid_list_has(&tree->excluded, pid))
        return status;
    tree->reaped_cpu_sec += seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime);
    uint64_t mark_bytes = job_mark_bytes(tree, &usage);
    if (!tree->mapped_is_growing)
        tree->reaped_high_bytes = MAX(tree->reaped_high_bytes, mark_bytes);
    tree->reaped_resident_bytes = MAX(tree->reaped_resident_bytes, mark_bytes);
    process_io_add(&tree->reaped_io,
                   &(struct process_io){counter_less(after.read_bytes, before.read_bytes),
                                        counter_less(after.written_bytes, before.written_bytes),
                                        counter_less(after.disk_bytes, before.disk_bytes),
                                        counter_less(after.disk_read_bytes, before.disk_read_bytes),
                                        counter_less(after.read_calls, before.read_calls),
                                        counter_less(after.write_calls, before.write_calls)});
    return status;
}
