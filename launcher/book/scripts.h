/* What a pending job's script and command line mean for booking it. */
#pragma once

#include "book/queue.h"
#include "scheduler/script_check.h"

struct script_facts {
    struct script_check check;
    bool knows_command_line; /* so that a --signal there would have been seen */
    bool is_by_cpu;
};

/* Costs one RPC, and one question to slurmdbd if `has_accounting`. With `has_threads`, a CPU may bring a
 * whole core's memory with it, and a second RPC may then be needed to tell how the job asks for memory. */
int script_facts_find(struct script_facts *facts, const struct pending_job *job, bool has_accounting,
                      bool has_threads, struct error *error);

/* Adds what stands in the way, given what history has seen of jobs like this one. */
void script_facts_check(const struct script_facts *facts, const struct pending_job *job,
                        struct obstacles *obstacles);
