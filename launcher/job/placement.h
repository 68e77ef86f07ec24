/* Decides where a job runs, and starts its first process there, waiting at the gate. */
#pragma once

#include "job/launch.h"
#include "job/probe/child_cgroup.h"

enum mode { MODE_AUTO, MODE_CGROUP, MODE_PROCESS };

/* In the order in which they are tried. */
enum placement_kind { PLACED_SCHEDULER, PLACED_CHILD_CGROUP, PLACED_HELPER, PLACED_SCOPE, PLACED_PROCESS };

struct placement_options {
    enum mode mode;
    const char *scheduler; /* the batch system whose job we are in, or NULL */
    bool limits_cpu, limits_pids;
    bool may_defer_lookup; /* process mode may find the cgroups later, which saves a fifth of a start */
    const struct cgroup_place *outer; /* the caller's cgroups, if they are known already */
    bool is_task;                     /* of a batch, whose runner sweeps up dead supervisors' cgroups */
};

struct placement {
    enum placement_kind kind;
    struct cgroup_place outer, place; /* the caller's cgroups, and the job's */
    uint64_t enclosing[BOUND_COUNT];  /* the tightest limits on either */
    struct placement_options options;
    const struct launch *launch;
    struct child *child;
    struct probe *probe;
    bool defers_lookup;
    struct child_cgroup child_cgroup;
    struct watchdog anchor; /* keeps a systemd scope, and so the job's counters, alive after the job */
    struct error refusals[PLACED_PROCESS]; /* why each earlier way was not taken */
    enum obstacle obstacle;                /* the kind of the helper's refusal */
};

/* `placement` starts as {0}. Leaves the probe ready to measure the job and, where it may, to limit it. */
int placement_start(struct placement *placement, const struct placement_options *options,
                    const struct launch *launch, struct child *child, struct probe *probe,
                    struct error *error);

/* Finds the enclosing cgroups if that was put off, and returns whether it was. */
bool placement_finish_lookup(struct placement *placement);

/* Removes the job's cgroups if they are empty. Call it after the probe is destroyed. */
void placement_end(struct placement *placement);

bool placement_has_cgroup(const struct placement *placement);

/* For the record: cgroup, process or scheduler; and the finer name. */
const char *placement_mode(const struct placement *placement);
const char *placement_name(const struct placement *placement);
