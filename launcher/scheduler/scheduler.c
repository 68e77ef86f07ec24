#include "scheduler/scheduler.h"

#include "os/cleanup.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/process.h"
#include "scheduler/notation.h"
#include "text/units.h"
#include <fnmatch.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_SETTINGS_BYTES (256 * KIB)

#define COPY(field, ...) snprintf(field, sizeof(field), __VA_ARGS__)

/* A pipe in place of the file must not hold up the job. */
static char *read_settings(const char *path, struct stat *status) {
    bool is_file = stat(path, status) == 0 && S_ISREG(status->st_mode);
    char *text = is_file ? malloc(MAX_SETTINGS_BYTES) : NULL;
    if (text)
        file_read(AT_FDCWD, path, text, MAX_SETTINGS_BYTES);
    return text;
}

static void end_by(struct allocation *allocation, double start_epoch_sec, double limit_sec) {
    double end_sec = start_epoch_sec + limit_sec, known_sec = allocation->deadline_epoch_sec;
    if (start_epoch_sec > 0 && limit_sec > 0 && (known_sec == 0 || end_sec < known_sec))
        allocation->deadline_epoch_sec = end_sec;
}

static void read_slurm(struct allocation *allocation) {
    /* One task of an array has the array's own number, which commands take for all of the tasks. */
    if (*environment_text("SLURM_ARRAY_JOB_ID") && *environment_text("SLURM_ARRAY_TASK_ID"))
        COPY(allocation->job_id, "%s_%s", environment_text("SLURM_ARRAY_JOB_ID"),
             environment_text("SLURM_ARRAY_TASK_ID"));
    double mib = notation_variable("SLURM_MEM_PER_NODE");
    /* In a step the CPUs are the step's alone, and the memory is still the whole job's. */
    double job_cpus =
        notation_variable("SLURM_NODEID") == 0 ? notation_variable("SLURM_JOB_CPUS_PER_NODE") : 0;
    if (mib == 0)
        mib = notation_variable("SLURM_MEM_PER_CPU") * fmax(allocation->cpus, job_cpus);
    allocation->memory_bytes = notation_bytes(mib * MIB);
}

static void read_pbs(struct allocation *allocation) {
    if (allocation->cpus == 0)
        allocation->cpus = notation_variable("PBS_NUM_PPN"); /* Torque */
}

static void read_lsf(struct allocation *allocation) {
    if (notation_variable("LSB_JOBINDEX") > 0)
        COPY(allocation->job_id, "%s[%s]", environment_text("LSB_JOBID"), environment_text("LSB_JOBINDEX"));
    /* An array's name ends with its index, and a job with no name goes by its whole command line. */
    allocation->name[strcspn(allocation->name, "[ \t\n;")] = '\0';
    allocation->memory_bytes = notation_bytes(strtod(environment_text("LSB_CG_MEMLIMIT"), NULL));
}

/* The execution daemon writes the job's memory limit, for all of its slots, just before the start. */
static void read_grid_engine(struct allocation *allocation) {
    char path[PATH_MAX];
    struct stat status;
    COPY(allocation->job_id, "%s", environment_text("JOB_ID"));
    if (notation_variable("SGE_TASK_ID") > 0)
        COPY(allocation->job_id, "%s.%s", environment_text("JOB_ID"), environment_text("SGE_TASK_ID"));
    COPY(path, "%s/config", environment_text("SGE_JOB_SPOOL_DIR"));
    AUTO_FREE char *config = read_settings(path, &status);
    if (!config)
        return;
    allocation->memory_bytes = notation_size(notation_find(config, "h_vmem"), SYNTAX_GRID_ENGINE);
    allocation->start_epoch_sec = (double)status.st_mtime;
}

static void read_htcondor(struct allocation *allocation) {
    struct stat status;
    AUTO_FREE char *machine = read_settings(environment_text("_CONDOR_MACHINE_AD"), &status);
    AUTO_FREE char *job = read_settings(environment_text("_CONDOR_JOB_AD"), &status);
    allocation->cpus = notation_amount(notation_find(machine, "Cpus"));
    allocation->memory_bytes = notation_bytes(notation_amount(notation_find(machine, "Memory")) * MIB);
    allocation->job_id[0] = '\0';
    if (!job)
        return;
    COPY(allocation->job_id, "%.0f.%.0f", notation_amount(notation_find(job, "ClusterId")),
         notation_amount(notation_find(job, "ProcId")));
    const char *name = notation_find(job, "JobBatchName");
    if (*name == '"')
        COPY(allocation->name, "%.*s", (int)strcspn(name + 1, "\"\n"), name + 1);
    end_by(allocation, notation_amount(notation_find(job, "JobCurrentStartDate")),
           notation_amount(notation_find(job, "AllowedJobDuration")));
    end_by(allocation, (double)status.st_mtime,
           notation_amount(notation_find(job, "AllowedExecuteDuration")));
}

/* HTCondor comes first because its pilots run inside the others' jobs, and Slurm next because it can imitate
 * their variables. */
static const struct system {
    const char *title;
    enum request_syntax syntax;
    const char *id, *name, *queue, *cpus; /* environment variables */
    void (*read_rest)(struct allocation *);
} systems[] = {
    {"HTCondor", SYNTAX_HTCONDOR, "_CONDOR_JOB_AD", "", "", "", read_htcondor},
    {"Slurm", SYNTAX_SLURM, "SLURM_JOB_ID", "SLURM_JOB_NAME", "SLURM_JOB_PARTITION", "SLURM_CPUS_ON_NODE",
     read_slurm},
    {"PBS", SYNTAX_PBS, "PBS_JOBID", "PBS_JOBNAME", "PBS_QUEUE", "NCPUS", read_pbs},
    {"LSF", SYNTAX_LSF, "LSB_JOBID", "LSB_JOBNAME", "LSB_QUEUE", "LSB_DJOB_NUMPROC", read_lsf},
    {"Grid Engine", SYNTAX_GRID_ENGINE, "SGE_JOB_SPOOL_DIR", "JOB_NAME", "QUEUE", "NSLOTS", read_grid_engine},
};

/* Each pattern is for the last parts of the path of a whole job's cgroup. */
static const struct {
    const char *pattern;
    enum request_syntax syntax;
} job_cgroups[] = {
    {"slurm*/uid_[0-9]*/job_[0-9]*", SYNTAX_SLURM},
    {"*slurmstepd*.scope/job_[0-9]*", SYNTAX_SLURM},
    {"*slurmstepd*.scope/s[0-9A-Z]????????????", SYNTAX_SLURM},
    {"pbs_jobs*/jobid/[0-9]*", SYNTAX_PBS},
    {"torque/[0-9]*", SYNTAX_PBS},
    {"lsf/*/job.[0-9]*", SYNTAX_LSF},
    {"UGE/[0-9]*", SYNTAX_GRID_ENGINE},
    {"htcondor/*slot[0-9]*", SYNTAX_HTCONDOR},
};

static bool ends_like(const char *path, const char *pattern) {
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/'))
        if (fnmatch(pattern, slash + 1, FNM_PATHNAME) == 0)
            return true;
    return false;
}

size_t scheduler_find_in_cgroup(const char *path, enum request_syntax *syntax) {
    char start[PATH_MAX];
    for (size_t length = 0; path[length] == '/';) {
        length += 1 + strcspn(path + length + 1, "/\n");
        COPY(start, "%.*s", (int)length, path);
        for (size_t i = 0; i < COUNT_OF(job_cgroups); i++)
            if (ends_like(start, job_cgroups[i].pattern)) {
                *syntax = job_cgroups[i].syntax;
                return length;
            }
    }
    return 0;
}

/* For a job that has lost its environment, or a login that was adopted into one. */
static bool is_in_job_cgroup(enum request_syntax *syntax) {
    char text[4096];
    process_read(getpid(), "cgroup", text, sizeof text);
    for (const char *at = strstr(text, ":/"); at; at = strstr(strchrnul(at, '\n'), ":/"))
        if (scheduler_find_in_cgroup(at + 1, syntax) > 0)
            return true;
    return false;
}

static const struct system *find_system(void) {
    enum request_syntax syntax = SYNTAX_SLURM;
    for (size_t i = 0; i < COUNT_OF(systems); i++)
        if (*environment_text(systems[i].id))
            return &systems[i];
    if (notation_variable("SLURM_JOB_END_TIME") == 0 && !is_in_job_cgroup(&syntax))
        return NULL;
    const struct system *system = systems;
    while (system->syntax != syntax)
        system++;
    return system;
}

void scheduler_detect(struct allocation *allocation) {
    const struct system *system = find_system();
    *allocation = (struct allocation){0};
    if (!system)
        return;
    allocation->system = system->title;
    allocation->syntax = system->syntax;
    COPY(allocation->job_id, "%s", environment_text(system->id));
    COPY(allocation->name, "%s", environment_text(system->name));
    COPY(allocation->queue, "%s", environment_text(system->queue));
    allocation->cpus = notation_variable(system->cpus);
    allocation->deadline_epoch_sec = notation_variable("SLURM_JOB_END_TIME");
    system->read_rest(allocation);
}
