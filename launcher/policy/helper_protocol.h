/* All that the setuid helper reads and writes: one request, one reply, and the table that root prepared. */
#pragma once

#include "os/cgroup_controls.h"

#define HELPER_TABLE_PATH HEADROOM_STATE_DIR "/ceilings"

/* Changes with any of the structures below. */
#define HELPER_MAGIC 0x48520001U

#define HELPER_CHANNEL_FD 3
#define HELPER_STAGE "exec-stage"

enum helper_operation { HELPER_CREATE = 1, HELPER_TIDY = 2 };

struct helper_request {
    uint32_t magic;
    uint32_t operation;
};

enum helper_outcome {
    HELPER_DONE,
    HELPER_BAD_REQUEST,
    HELPER_NOT_ROOT,
    HELPER_NO_TABLE,
    HELPER_USER_REFUSED,
    HELPER_CGROUP_REFUSED,
    HELPER_LIMIT_NOT_COPIED,
    HELPER_NO_SITE_TREE,
    HELPER_TOO_MANY_JOBS,
    HELPER_KERNEL_REFUSED,
    HELPER_OUTCOME_COUNT,
};

/* One descriptor comes with it for each bit of `controls`, in the order of enum control. */
struct helper_reply {
    uint32_t magic;
    uint32_t outcome;
    int32_t code; /* errno */
    uint32_t controls;
};

/* Below its base, a hierarchy holds headroom/user-UID/job-N/run. */
#define SITE_FOLDER "headroom"
#define RUN_FOLDER "run"
#define HELPER_MAX_JOBS 4096
#define HELPER_MAX_RULES 100000
#define HELPER_PATH_SIZE 256

/* In the order of the policy's keys. A table holds final values, with UNLIMITED for none. */
enum table_value {
    TABLE_JOB_BOUNDS,
    TABLE_USER_BOUNDS = TABLE_JOB_BOUNDS + BOUND_COUNT,
    TABLE_MAX_JOBS = TABLE_USER_BOUNDS + BOUND_COUNT,
    TABLE_ALLOWED,
    TABLE_CGROUPS,
    TABLE_VALUE_COUNT,
};

enum table_scope { TABLE_EVERYONE, TABLE_GROUP, TABLE_USER };

/* The file is a header and then rules. Of the rules that fit the caller, the last for each value counts. */
struct table_header {
    uint32_t magic;
    uint32_t version;
    char mounts[CONTROLLER_COUNT][HELPER_PATH_SIZE];
    char base[HELPER_PATH_SIZE]; /* on v2, below the mount; on v1 the base is the caller's own cgroup */
};

struct table_rule {
    uint32_t scope, id, value;
    uint32_t unused;
    uint64_t number;
    char patterns[HELPER_PATH_SIZE]; /* for TABLE_CGROUPS */
};
