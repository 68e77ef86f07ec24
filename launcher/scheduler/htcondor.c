/* HTCondor, which describes a job and its slot in two files. */
#include "os/cleanup.h"
#include "os/environment.h"
#include "scheduler/notation.h"
#include <math.h>
#include <string.h>

static void end_after(struct allocation *allocation, double start_epoch_sec, const char *limit) {
    if (start_epoch_sec > 0 && notation_amount(limit) > 0)
        notation_lower(&allocation->deadline_epoch_sec, start_epoch_sec + notation_amount(limit));
}

static void read_string(char *text, size_t size, const char *value, const char *end) {
    if (*value++ == '"')
        snprintf(text, size, "%.*s", (int)fmin((double)strcspn(value, "\"\n"), (double)strcspn(value, end)),
                 value);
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
    read_string(allocation->name, sizeof allocation->name, notation_find(job, "JobBatchName"), "");
    read_string(allocation->account, sizeof allocation->account, notation_find(job, "AcctGroup"), "");
    /* Job numbers are each submit machine's own. */
    read_string(allocation->cluster, sizeof allocation->cluster, notation_find(job, "GlobalJobId"), "#");
    /* The first is counted before the job starts, and so includes this try. */
    allocation->try = fmax(notation_amount(notation_find(job, "NumShadowStarts")) - 1, 0);
    double nodes = fmax(notation_amount(notation_find(job, "MinHosts")), 1);
    allocation->shape = (struct job_shape){nodes, nodes, allocation->cpus, nodes * allocation->cpus,
                                           nodes * notation_amount(notation_find(machine, "GPUs"))};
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
    .submit = &htcondor_submit_command,
    .runs_in_other_jobs = true,
};
