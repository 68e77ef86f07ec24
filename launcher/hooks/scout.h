/* PBS runs no hook inside a job, so a process of the owner's looks out for the job and introduces it. */
#pragma once

#include "hooks/mail.h"
#include "hooks/ticket.h"

/* The scout ends when it has found the job, or when its parent has gone. */
void scout_start(const struct ticket *ticket, const struct mailbox *mailbox);
