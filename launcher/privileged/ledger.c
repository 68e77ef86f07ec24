#include "privileged/ledger.h"

#include "os/cleanup.h"
#include "os/clock.h"
#include "os/folder.h"
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* The file has all of its blocks first, since a write to a hole on a full disk would kill the writer. */
void *ledger_map(const char *path, int flags, size_t size) {
    struct stat status;
    AUTO_CLOSE int fd = open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC | flags, 0600);
    if (fd < 0 || (flags & O_CREAT && posix_fallocate(fd, 0, (off_t)size) != 0) || fstat(fd, &status) < 0 ||
        (size_t)status.st_size != size)
        return NULL;
    void *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return mapping == MAP_FAILED ? NULL : mapping;
}

struct ledger_path ledger_job_path(const struct ledger_job *job) {
    return ledger_path(job->context.node, job->is_top_up ? LEDGER_TOP_UP : LEDGER_JOB, job->context.job_id);
}

struct ledger_path ledger_gate_path(const struct ledger_job *job) {
    return ledger_path(job->context.node, LEDGER_GATE, job->context.job_id);
}

/* Nobody else can open the folder, and so nobody else can take its lock. */
struct ledger_job *ledger_join(const struct hook_context *context, uid_t owner) {
    struct ledger_path draft = ledger_path(context->node, "draft-", context->job_id);
    if (folder_create(ledger_path(context->node, "", "").text, 0711) < 0)
        return NULL;
    struct ledger_node *node =
        ledger_map(ledger_path(context->node, LEDGER_NODE, "").text, O_CREAT, sizeof *node);
    struct ledger_job *job = node ? ledger_map(draft.text, O_CREAT, sizeof *job) : NULL;
    if (!job)
        return NULL;
    *job = (struct ledger_job){*context,
                               owner,
                               getpid(),
                               owner == 0 && strcmp(context->queue, TOP_UP_PARTITION) == 0,
                               .start_epoch_sec = clock_epoch_sec(),
                               .joined_at = clock_monotonic_sec()};
    node->sets_limits = context->sets_limits;
    if (!job->is_top_up && (node->sets_limits || node->is_lending))
        close(open(ledger_gate_path(job).text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    munmap(node, sizeof *node);
    return rename(draft.text, ledger_job_path(job).text) == 0 ? job : NULL;
}
