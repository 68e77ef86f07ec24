#include "hooks/scout.h"

#include "monitor/target.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include "os/environment.h"
#include <math.h>
#include <string.h>

#define FIRST_PAUSE_SEC 0.02
#define LONGEST_PAUSE_SEC 5.0

/* A job's first process leads a session, and its parent is the batch system's. */
static bool could_be_job(pid_t pid, uid_t owner, gid_t *gid) {
    struct process_stat stat;
    uid_t uid, parent_uid;
    return process_stat_read(pid, &stat) == 0 && stat.session == pid && !stat.forked_only &&
           ticket_read_identity(stat.parent, &parent_uid, gid) && parent_uid == 0 &&
           ticket_read_identity(pid, &uid, gid) && uid == owner;
}

static bool has_job_id(char *const *variables, const char *job_id) {
    const char *key = "PBS_JOBID=";
    while (variables && *variables && strncmp(*variables, key, strlen(key)) != 0)
        variables++;
    return variables && *variables && strcmp(*variables + strlen(key), job_id) == 0;
}

static _Noreturn void introduce(const struct mailbox *mailbox, pid_t pid, char **variables) {
    struct note note = {NOTE_INTRODUCTION};
    environ = variables;
    introduction_write(&note.introduction, pid);
    snprintf(note.introduction.folder, sizeof note.introduction.folder, "%s",
             environment_text("PBS_O_WORKDIR"));
    _exit(mailbox_deliver(mailbox, &note, 0) < 0);
}

/* Root only compares the environment with the job's id. What else it holds is read as the owner. */
static void search(const struct ticket *ticket, const struct mailbox *mailbox) {
    AUTO_CLOSEDIR DIR *processes = opendir("/proc");
    for (const struct dirent *entry; processes && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        gid_t gid;
        if (pid <= 0 || !could_be_job(pid, ticket->owner, &gid))
            continue;
        AUTO_FREE char **variables = target_read_words(pid, "environ");
        if (!has_job_id(variables, ticket->job_id))
            continue;
        if (ticket_become_owner(ticket, gid) < 0)
            _exit(1);
        introduce(mailbox, pid, variables);
    }
}

void scout_start(const struct ticket *ticket, const struct mailbox *mailbox) {
    pid_t warden = getpid();
    if (fork() != 0)
        return;
    descriptors_keep_only(NULL, 0);
    descriptors_reserve_standard();
    double start_sec = clock_monotonic_sec();
    while (getppid() == warden) {
        search(ticket, mailbox);
        clock_sleep(fmin(FIRST_PAUSE_SEC + (clock_monotonic_sec() - start_sec) / 10, LONGEST_PAUSE_SEC));
    }
    _exit(0);
}
