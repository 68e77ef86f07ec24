/* What a batch system itself tells a prolog or an epilog about the job, by that system's own contract. */
#pragma once

#include "monitor/monitor.h"

struct ticket {
    const char *system;
    enum request_syntax syntax;
    char job_id[64], queue[64];
    char user[64];
    uid_t owner;
    pid_t shepherd;         /* Grid Engine's parent of the job; 0 elsewhere */
    struct outcome outcome; /* in an epilog */
};

/* `operands` are the arguments that PBS passes; the others use the environment. */
int ticket_read(struct ticket *ticket, char *const *operands, struct error *error);

/* The user and group of a process. Returns false if there is none. */
bool ticket_read_identity(pid_t pid, uid_t *uid, gid_t *gid);

/* Takes on the owner's identity for good. A process that is the owner's already stays as it is. */
int ticket_become_owner(const struct ticket *ticket, gid_t gid);
