/* The limits of a site's QOS and associations. Slurm does not hold a figure that root has set to them, so a
 * booking must not let a job past one. */
#pragma once

#include "book/queue.h"
#include "scheduler/obstacles.h"

/* Starts as {0}. */
struct usage_limits {
    struct usage_limit *limits;
    size_t count;
};

/* Reads `scontrol -o show assoc_mgr`, which it cuts up. Returns 0 or -ENOMEM. */
int usage_limits_parse(struct usage_limits *limits, char *text);
void usage_limits_release(struct usage_limits *limits);

/* Adds what stands in the way under a QOS, and returns the least memory that it lets a job have. */
double usage_limits_check_qos(const struct usage_limits *limits, const char *qos,
                              const struct pending_job *job, struct obstacles *obstacles);

/* The same under the job's association and the accounts above it. */
void usage_limits_check_account(const struct usage_limits *limits, const struct pending_job *job,
                                struct obstacles *obstacles);
