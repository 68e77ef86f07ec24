/* All that root does for the site monitor, and the bounds on each. */
#pragma once

#include "privileged/hook_protocol.h"
#include "privileged/ledger.h"

struct hook_service {
    const struct hook_context *context;
    struct ledger_job *ledger; /* NULL if the job is in none */
    int answer_fd;
    uid_t site_user;
    gid_t site_group;
    /* Taken once, from the site monitor's first message. It sends that before it reads from the owner. */
    struct hook_message settings;
    bool was_extended;
};

/* `request` must have passed hook_message_is_valid. */
struct hook_message hook_serve(struct hook_service *service, const struct hook_message *request);

/* Runs a command of the scheduler's for at most a minute, and returns whether it succeeded. */
bool hook_run_command(char *const *words, int output_fd);
