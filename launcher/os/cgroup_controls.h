/* The cgroup files that headroom writes, on v1 and v2. The setuid helper includes this too. */
#pragma once

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>

/* On v2 these are all one hierarchy. */
enum controller { CONTROLLER_MEMORY, CONTROLLER_CPU, CONTROLLER_FREEZER, CONTROLLER_PIDS, CONTROLLER_COUNT };

static const char *const controller_names[CONTROLLER_COUNT] = {"memory", "cpu", "freezer", "pids"};

enum control {
    CONTROL_MEMORY, /* bytes */
    CONTROL_SWAP,   /* bytes of swap alone; v1's file counts memory too */
    CONTROL_CPU,    /* microseconds in each CPU_PERIOD_USEC */
    CONTROL_PIDS,
    CONTROL_SOFT_LIMIT, /* bytes; slows the job on v2, and only steers reclaim on v1 */
    CONTROL_FREEZE,
    CONTROL_KILL,
    CONTROL_PROTECTION, /* bytes that reclaim takes last; v2 only */
    CONTROL_COUNT,
};

/* The first controls are ceilings. */
#define BOUND_COUNT (CONTROL_PIDS + 1)
#define UNLIMITED UINT64_MAX
#define CPU_PERIOD_USEC 100000

static const struct {
    enum controller controller;
    const char *files[2];
} controls[CONTROL_COUNT] = {
    [CONTROL_MEMORY] = {CONTROLLER_MEMORY, {"memory.limit_in_bytes", "memory.max"}},
    [CONTROL_SWAP] = {CONTROLLER_MEMORY, {"memory.memsw.limit_in_bytes", "memory.swap.max"}},
    [CONTROL_CPU] = {CONTROLLER_CPU, {"cpu.cfs_quota_us", "cpu.max"}},
    [CONTROL_PIDS] = {CONTROLLER_PIDS, {"pids.max", "pids.max"}},
    [CONTROL_SOFT_LIMIT] = {CONTROLLER_MEMORY, {"memory.soft_limit_in_bytes", "memory.high"}},
    [CONTROL_FREEZE] = {CONTROLLER_FREEZER, {"freezer.state", "cgroup.freeze"}},
    [CONTROL_KILL] = {CONTROLLER_FREEZER, {"cgroup.kill", "cgroup.kill"}},
    [CONTROL_PROTECTION] = {CONTROLLER_MEMORY, {"memory.low", "memory.low"}},
};

static inline const char *control_file(int version, enum control control) {
    return controls[control].files[version == 2];
}

struct control_text {
    char text[24];
};

static inline struct control_text control_format(int version, enum control control, uint64_t value) {
    struct control_text result;
    if (control == CONTROL_FREEZE && version == 1)
        snprintf(result.text, sizeof result.text, value ? "FROZEN" : "THAWED");
    else if (value == UNLIMITED)
        snprintf(result.text, sizeof result.text, version == 1 && control != CONTROL_PIDS ? "-1" : "max");
    else
        snprintf(result.text, sizeof result.text, "%" PRIu64, value);
    return result;
}

/* The number to write for one of a set of ceilings. */
static inline uint64_t bound_value(int version, const uint64_t bounds[BOUND_COUNT], enum control control) {
    if (version == 2 || control != CONTROL_SWAP)
        return bounds[control];
    bool unlimited = bounds[CONTROL_MEMORY] == UNLIMITED || bounds[CONTROL_SWAP] == UNLIMITED;
    return unlimited ? UNLIMITED : bounds[CONTROL_MEMORY] + bounds[CONTROL_SWAP];
}
