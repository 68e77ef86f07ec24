#include "scheduler/table.h"

#define ADDRESS(constant, name) &scheduler_##name,
#define NAME(constant, name) #name,

const struct scheduler *const schedulers[SCHEDULER_COUNT] = {SCHEDULERS(ADDRESS)};
const char *const request_syntax_names[] = {SCHEDULERS(NAME) "nextflow", "snakemake", "headroom", NULL};
