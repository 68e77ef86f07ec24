#include "hooks/ticket.h"

#include "os/environment.h"
#include "os/file.h"
#include "scheduler/notation.h"
#include <ctype.h>
#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <string.h>
#include <sys/wait.h>

enum { PBS_JOB, PBS_USER, PBS_EXIT_STATUS = 9 };

/* PBS's own reasons for an end are negative, and a signal is added to 256. */
enum {
    PBS_KILLED_FOR_VMEM = -26,
    PBS_KILLED_FOR_MEM = -27,
    PBS_KILLED_FOR_WALLTIME = -29,
    PBS_SIGNALLED = 256
};

/* What Slurm reports in place of a wait status after an OOM kill. */
#define SLURM_OUT_OF_MEMORY 253

#define COPY(field, text) snprintf(field, sizeof(field), "%s", text)

static int read_slurm(struct ticket *ticket, struct error *error) {
    const char *uid = environment_text("SLURM_JOB_UID"), *status = environment_text("SLURM_JOB_EXIT_CODE");
    *ticket = (struct ticket){"Slurm", SYNTAX_SLURM, .owner = (uid_t)strtoul(uid, NULL, 10)};
    if (!isdigit((unsigned char)*uid) || notation_amount(uid) != ticket->owner || ticket->owner == (uid_t)-1)
        return error_set(error, -EINVAL, "SLURM_JOB_UID does not name the job's owner");
    COPY(ticket->job_id, environment_text("SLURM_JOB_ID"));
    COPY(ticket->queue, environment_text("SLURM_JOB_PARTITION"));
    COPY(ticket->user, environment_text("SLURM_JOB_USER"));
    ticket->outcome =
        (struct outcome){.has_wait_status = *status, .wait_status = (int)strtol(status, NULL, 10)};
    if (ticket->outcome.wait_status == SLURM_OUT_OF_MEMORY)
        ticket->outcome = (struct outcome){.has_status = true, .status = HR_OOM};
    return 0;
}

static struct outcome read_pbs_outcome(long status) {
    if (status >= 0)
        return (struct outcome){.has_wait_status = true,
                                .wait_status = status > PBS_SIGNALLED ? (int)(status & 0x7f)
                                                                      : W_EXITCODE((int)status & 0xff, 0)};
    bool is_memory = status == PBS_KILLED_FOR_MEM || status == PBS_KILLED_FOR_VMEM;
    return (struct outcome){true, .status = is_memory                           ? HR_OOM
                                            : status == PBS_KILLED_FOR_WALLTIME ? HR_TIMEOUT
                                                                                : HR_CANCELLED};
}

static int read_pbs(struct ticket *ticket, char *const *operands, struct error *error) {
    size_t count = 0;
    while (operands[count])
        count++;
    const struct passwd *entry = count > PBS_USER ? getpwnam(operands[PBS_USER]) : NULL;
    if (!entry)
        return error_set(error, -EINVAL, "the argument after PBS's job id does not name the job's owner");
    *ticket = (struct ticket){"PBS", SYNTAX_PBS, .owner = entry->pw_uid};
    COPY(ticket->job_id, operands[PBS_JOB]);
    COPY(ticket->user, entry->pw_name);
    if (count > PBS_EXIT_STATUS)
        ticket->outcome = read_pbs_outcome(strtol(operands[PBS_EXIT_STATUS], NULL, 10));
    return 0;
}

static pid_t find_shepherd(void) {
    struct process_stat stat;
    for (pid_t pid = getppid(); pid > 1 && process_stat_read(pid, &stat) == 0; pid = stat.parent)
        if (strncmp(stat.name, "sge_shepherd", strlen("sge_shepherd")) == 0)
            return pid;
    return 0;
}

static struct outcome read_grid_engine_outcome(void) {
    char path[PATH_MAX], usage[4096];
    snprintf(path, sizeof path, "%s/usage", environment_text("SGE_JOB_SPOOL_DIR"));
    file_read(AT_FDCWD, path, usage, sizeof usage);
    const char *status = notation_find(usage, "exit_status");
    int signal = (int)strtol(notation_find(usage, "signal"), NULL, 10);
    return (struct outcome){.has_wait_status = *status,
                            .wait_status =
                                signal ? signal & 0x7f : W_EXITCODE((int)strtol(status, NULL, 10) & 0xff, 0)};
}

static int read_grid_engine(struct ticket *ticket, struct error *error) {
    struct allocation allocation;
    scheduler_detect(&allocation);
    *ticket =
        (struct ticket){"Grid Engine", SYNTAX_GRID_ENGINE, .owner = geteuid(), .shepherd = find_shepherd()};
    if (!ticket->shepherd)
        return error_set(error, -ESRCH, "no sge_shepherd is among this hook's parents");
    const struct passwd *entry = getpwuid(ticket->owner);
    COPY(ticket->user, entry ? entry->pw_name : "");
    COPY(ticket->job_id, allocation.job_id);
    COPY(ticket->queue, allocation.queue);
    ticket->outcome = read_grid_engine_outcome();
    return 0;
}

static int read_any(struct ticket *ticket, char *const *operands, struct error *error) {
    if (*operands)
        return read_pbs(ticket, operands, error);
    /* Grid Engine passes on the job's environment, where the owner could put any of Slurm's variables. */
    bool is_task_prolog = geteuid() != 0 && *environment_text("SLURM_TASK_PID") && !find_shepherd();
    if (*environment_text("SGE_JOB_SPOOL_DIR") && !is_task_prolog)
        return geteuid() == 0
                   ? error_set(error, -EPERM, "under Grid Engine the hooks run as the owner, not root")
                   : read_grid_engine(ticket, error);
    if (*environment_text("SLURM_JOB_ID"))
        return read_slurm(ticket, error);
    return error_set(error, -EINVAL, "this is no prolog or epilog of Slurm, PBS or Grid Engine");
}

int ticket_read(struct ticket *ticket, char *const *operands, struct error *error) {
    int result = read_any(ticket, operands, error);
    if (result == 0 && (!isdigit((unsigned char)*ticket->job_id) || strchr(ticket->job_id, '/')))
        return error_set(error, -EINVAL, "\"%s\" is not a job's id", ticket->job_id);
    return result;
}

bool ticket_read_identity(pid_t pid, uid_t *uid, gid_t *gid) {
    char status[4096];
    uint64_t user, group;
    if (pid <= 0 || process_read(pid, "status", status, sizeof status) <= 0 ||
        !file_find_field(status, "Uid", &user) || !file_find_field(status, "Gid", &group))
        return false;
    *uid = (uid_t)user;
    *gid = (gid_t)group;
    return true;
}

int ticket_become_owner(const struct ticket *ticket, gid_t gid) {
    uid_t owner = ticket->owner;
    if (geteuid() == owner)
        return 0;
    if (initgroups(ticket->user, gid) < 0 || setresgid(gid, gid, gid) < 0 ||
        setresuid(owner, owner, owner) < 0)
        return -errno;
    return setuid(0) == 0 ? -EPERM : 0;
}
