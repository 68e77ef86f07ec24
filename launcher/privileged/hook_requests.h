/* All that root does for the site monitor, and the bounds on each. */
#pragma once

#include "privileged/hook_protocol.h"

struct hook_service {
    const struct hook_context *context;
    int version;
    char cgroup[1100]; /* the folder of the job's memory cgroup; empty if it has none */
    int answer_fd;
    uid_t site_user;
    gid_t site_group;
    /* Taken once, from the site monitor's first message. It sends that before it reads from the owner. */
    struct hook_message settings;
    uint64_t first_bytes, raised_bytes; /* the job's memory limit; 0 until a rescue */
    uint32_t extensions;
};

/* `request` must have passed hook_message_is_valid. */
struct hook_message hook_serve(struct hook_service *service, const struct hook_message *request);

/* Slurm writes the job's first limit again whenever it starts a step. */
void hook_restore_limit(const struct hook_service *service);
