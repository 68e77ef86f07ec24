#include "site/scheduler.h"

#include "os/cleanup.h"
#include "os/process.h"
#include "text/units.h"
#include <string.h>

static const struct {
    const char *system;
    enum request_syntax syntax;
    const char *id, *name, *queue, *cpus; /* environment variables */
    const char *cgroup;                   /* part of the path of its jobs' cgroups */
} systems[] = {
    {"Slurm", SYNTAX_SLURM, "SLURM_JOB_ID", "SLURM_JOB_NAME", "SLURM_JOB_PARTITION", "SLURM_CPUS_ON_NODE",
     "slurm"},
    {"PBS", SYNTAX_PBS, "PBS_JOBID", "PBS_JOBNAME", "PBS_QUEUE", "NCPUS", "/pbs_jobs"},
    {"LSF", SYNTAX_LSF, "LSB_JOBID", "LSB_JOBNAME", "LSB_QUEUE", "LSB_DJOB_NUMPROC", "/lsf/"},
    {"Grid Engine", SYNTAX_GRID_ENGINE, "SGE_JOB_SPOOL_DIR", "JOB_NAME", "QUEUE", "NSLOTS", "/sge/"},
    {"HTCondor", SYNTAX_HTCONDOR, "_CONDOR_JOB_AD", "", "", "", "/htcondor/"},
};

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value ? value : "";
}

static double amount(const char *name) {
    double value = strtod(variable(name), NULL);
    return value > 0 && value < 1e12 ? value : 0;
}

void scheduler_detect(struct allocation *allocation) {
    char cgroups[4096];
    process_read(getpid(), "cgroup", cgroups, sizeof cgroups);
    *allocation = (struct allocation){.deadline_epoch_sec = amount("SLURM_JOB_END_TIME")};
    for (size_t i = 0; i < COUNT_OF(systems) && !allocation->system; i++) {
        if (!*variable(systems[i].id) && !strstr(cgroups, systems[i].cgroup) &&
            !allocation->deadline_epoch_sec)
            continue;
        allocation->system = systems[i].system;
        allocation->syntax = systems[i].syntax;
        snprintf(allocation->job_id, sizeof allocation->job_id, "%s", variable(systems[i].id));
        snprintf(allocation->name, sizeof allocation->name, "%s", variable(systems[i].name));
        snprintf(allocation->queue, sizeof allocation->queue, "%s", variable(systems[i].queue));
        allocation->cpus = amount(systems[i].cpus);
        allocation->memory_bytes = (uint64_t)amount("SLURM_MEM_PER_NODE") * MIB;
    }
}
