/* The requests with which one Slurm job is tried in turn, the last being its owner's. They travel with the
 * job as text: "--mem=200M,1000M --time=5,60". */
#pragma once

#include "scheduler/table.h"

#define TRIES_MAX 8

/* Memory and time, which are the first two resources. */
#define TRIED_RESOURCES 2

/* In a job's comment, this keeps headroom from changing the job or writing to it. */
#define OPT_OUT_COMMENT "headroom=off"

struct tries {
    enum memory_basis basis; /* by the node or by the CPU */
    struct {
        double amounts[TRIES_MAX]; /* rising; whole MiB and whole minutes */
        size_t count;              /* 0 for a resource that is left alone */
    } of[TRIED_RESOURCES];
};

/* What is not understood leaves a resource with no tries. */
void tries_parse(struct tries *tries, const char *text);

/* Without `from`'s first tries. */
struct request_text tries_format(const struct tries *tries, size_t from);

/* One amount as an option of sbatch, or as a setting of `scontrol update`. */
struct phrase tries_option(const struct tries *tries, enum hr_resource resource, double amount);
struct phrase tries_setting(const struct tries *tries, enum hr_resource resource, double amount);

/* 0 for a resource that is left alone. */
double tries_owner(const struct tries *tries, enum hr_resource resource);

/* How many times an amount counts on one node of a job, and the owner's request for that node. */
double tries_shares(const struct tries *tries, enum hr_resource resource,
                    const struct allocation *allocation);
double tries_owner_on(const struct tries *tries, enum hr_resource resource,
                      const struct allocation *allocation);

/* Has a job's record keep what its owner wrote. */
void tries_describe(const struct tries *tries, const struct allocation *allocation, struct hr_job *job);

/* The first that is above `amount`, or else the owner's. */
double tries_after(const struct tries *tries, enum hr_resource resource, double amount);
