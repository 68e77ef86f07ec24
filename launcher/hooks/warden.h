/* The process that a prolog leaves behind for one job, outside that job's cgroup. hooks/mail.h has the plan.
 */
#pragma once

#include "hooks/mail.h"
#include "hooks/ticket.h"

/* Returns when the job is over and recorded, or has long been gone. It closes `ready_fd` once it listens. */
int warden_run(const struct ticket *ticket, const struct mailbox *mailbox, int *ready_fd,
               struct error *error);
