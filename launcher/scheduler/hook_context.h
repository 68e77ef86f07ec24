/* All that the hooks know of one job. None of it comes from the job's owner: `headroom hook` copies it from
 * the scheduler and from that scheduler's row, and the root program adds what the kernel shows. */
#pragma once

#include "os/format.h"
#include <stdbool.h>
#include <stdint.h>

#define HOOK_MAX_COMMANDS 12

struct hook_context {
    uint32_t scheduler; /* its place in the table */
    char job_id[64], queue[64], account[64], node[64], cluster[64];
    char user[64], group[64], uid[24], gid[24]; /* a number, where one is given, counts before the name */
    char ending[512];                           /* what an epilog was told, as lines of KEY=VALUE */
    char socket_path[108];
    bool uses_ledger; /* the job goes into its node's; see privileged/ledger.h */
    bool sets_limits; /* the site has left it to the hooks to set every job's memory limit */
    char daemon[32], id_variable[32], task_parent[64], cgroups[256], node_cgroups[64];
    char commands[HOOK_MAX_COMMANDS][192], extend_command[192];
    int32_t task;      /* the job's first process on this node; 0 until it is found */
    char cgroup[1024]; /* the job's, as /proc names it; empty if it has none */
};
