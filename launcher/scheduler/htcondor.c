/* HTCondor, which describes a job and its slot in two files. */
#include "os/cleanup.h"
#include "os/environment.h"
#include "scheduler/notation.h"
#include <string.h>

static void end_after(struct allocation *allocation, double start_epoch_sec, const char *limit) {
    if (start_epoch_sec > 0 && notation_amount(limit) > 0)
        notation_lower(&allocation->deadline_epoch_sec, start_epoch_sec + notation_amount(limit));
}

static void read_job(struct allocation *allocation) {
    struct stat status;
    AUTO_FREE char *machine = notation_read_file(environment_text("_CONDOR_MACHINE_AD"), &status);
    AUTO_FREE char *job = notation_read_file(environment_text("_CONDOR_JOB_AD"), &status);
    allocation->cpus = notation_amount(notation_find(machine, "Cpus"));
    allocation->memory_bytes = notation_bytes(notation_amount(notation_find(machine, "Memory")) * MIB);
    allocation->job_id[0] = '\0';
    if (!job)
        return;
    TEXT_SET(allocation->job_id, "%.0f.%.0f", notation_amount(notation_find(job, "ClusterId")),
             notation_amount(notation_find(job, "ProcId")));
    const char *name = notation_find(job, "JobBatchName");
    if (*name == '"')
        TEXT_SET(allocation->name, "%.*s", (int)strcspn(name + 1, "\"\n"), name + 1);
    end_after(allocation, notation_amount(notation_find(job, "JobCurrentStartDate")),
              notation_find(job, "AllowedJobDuration"));
    end_after(allocation, (double)status.st_mtime, notation_find(job, "AllowedExecuteDuration"));
}

const struct scheduler scheduler_htcondor = {
    "HTCondor",
    SYNTAX_HTCONDOR,
    {{"request_memory=%s", "allowed_execute_duration=%s", "request_cpus=%s"}, " ", "MB", "GB", CLOCK_SECONDS},
    .daemon = "condor_starter",
    .cgroups = "htcondor/*slot[0-9]*",
    .read_job = read_job,
    .id_variable = "_CONDOR_JOB_AD",
    .script_parent = "condor_starter*",
    .runs_in_other_jobs = true,
};
