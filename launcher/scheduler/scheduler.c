#include "scheduler/scheduler.h"

#include "os/cleanup.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/machine.h"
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

static void end_by(struct allocation *allocation, double end_epoch_sec) {
    double known_sec = allocation->deadline_epoch_sec;
    if (end_epoch_sec > 0 && (known_sec == 0 || end_epoch_sec < known_sec))
        allocation->deadline_epoch_sec = end_epoch_sec;
}

static void end_after(struct allocation *allocation, double start_epoch_sec, double limit_sec) {
    if (start_epoch_sec > 0 && limit_sec > 0)
        end_by(allocation, start_epoch_sec + limit_sec);
}

/* sbatch passes on its caller's variables, and Slurm sets only those that apply to the new job. Of several
 * figures the one nearest to the cgroup's limit is the job's own. Without a limit the largest is taken, which
 * gives no false warning, until the controller has answered. */
static void read_slurm_memory(struct allocation *allocation) {
    static const char *const names[] = {"SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU", "SLURM_MEM_PER_GPU"};
    const double shares[] = {1, allocation->form.cpus, allocation->form.gpus};
    double limit_bytes = (double)allocation->memory_bytes, best_bytes = 0;
    for (enum memory_basis basis = 0; basis < COUNT_OF(names); basis++) {
        double bytes = notation_variable(names[basis]) * shares[basis] * MIB;
        bool is_better = limit_bytes > 0 && best_bytes > 0
                             ? fabs(bytes - limit_bytes) < fabs(best_bytes - limit_bytes)
                             : bytes > best_bytes;
        if (bytes > 0 && is_better) {
            best_bytes = bytes;
            allocation->form.basis = basis;
        }
    }
    /* AllowedRAMSpace puts the limit somewhat above the request. Far above it, the request is another job's.
     */
    if (limit_bytes > 2 * best_bytes)
        allocation->form.basis = MEMORY_PER_NODE;
    else
        allocation->memory_bytes = notation_bytes(best_bytes);
}

static void read_slurm(struct allocation *allocation) {
    /* The array's variables may be inherited, so a job goes by its own number. One task has the array's
     * number, which commands take for all of the tasks; there the variables are surely its own. */
    if (strcmp(environment_text("SLURM_ARRAY_JOB_ID"), allocation->job_id) == 0 &&
        *environment_text("SLURM_ARRAY_TASK_ID"))
        TEXT_ADD(allocation->job_id, "_%s", environment_text("SLURM_ARRAY_TASK_ID"));
    /* In a step the CPUs are the step's alone, and the memory is still the whole job's. */
    if (notation_variable("SLURM_NODEID") == 0)
        allocation->form.cpus = fmax(allocation->cpus, notation_variable("SLURM_JOB_CPUS_PER_NODE"));
    allocation->form.gpus = notation_variable("SLURM_GPUS_ON_NODE");
    allocation->deadline_epoch_sec = notation_variable("SLURM_JOB_END_TIME");
    read_slurm_memory(allocation);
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
    if (allocation->memory_bytes == 0)
        allocation->memory_bytes = notation_bytes(strtod(environment_text("LSB_CG_MEMLIMIT"), NULL));
}

/* The execution daemon writes the job's memory limit, for all of its slots, just before the start. */
static void read_grid_engine(struct allocation *allocation) {
    char path[PATH_MAX];
    struct stat status;
    COPY(allocation->job_id, "%s", environment_text("JOB_ID"));
    if (notation_variable("SGE_TASK_ID") > 0)
        COPY(allocation->job_id, "%s.%s", environment_text("JOB_ID"), environment_text("SGE_TASK_ID"));
    if (allocation->cpus > 1)
        COPY(allocation->form.parallel_environment, "%s", environment_text("PE"));
    text_make_printable(allocation->form.parallel_environment);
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
    end_after(allocation, notation_amount(notation_find(job, "JobCurrentStartDate")),
              notation_amount(notation_find(job, "AllowedJobDuration")));
    end_after(allocation, (double)status.st_mtime,
              notation_amount(notation_find(job, "AllowedExecuteDuration")));
}

/* Where nothing else tells them apart, HTCondor comes first because its pilots run inside the others' jobs,
 * and Slurm next because it can imitate their variables. */
static const struct system {
    const char *title;
    enum request_syntax syntax;
    const char *daemon;                     /* the program that starts its jobs */
    const char *id, *name, *queue, *cpus;   /* environment variables */
    void (*read_rest)(struct allocation *); /* finds the limit of the job's cgroup in `memory_bytes` */
} systems[] = {
    {"HTCondor", SYNTAX_HTCONDOR, "condor_starter", "_CONDOR_JOB_AD", "", "", "", read_htcondor},
    {"Slurm", SYNTAX_SLURM, "slurmstepd", "SLURM_JOB_ID", "SLURM_JOB_NAME", "SLURM_JOB_PARTITION",
     "SLURM_CPUS_ON_NODE", read_slurm},
    {"PBS", SYNTAX_PBS, "pbs_mom", "PBS_JOBID", "PBS_JOBNAME", "PBS_QUEUE", "NCPUS", read_pbs},
    {"LSF", SYNTAX_LSF, "sbatchd", "LSB_JOBID", "LSB_JOBNAME", "LSB_QUEUE", "LSB_DJOB_NUMPROC", read_lsf},
    {"Grid Engine", SYNTAX_GRID_ENGINE, "sge_shepherd", "SGE_JOB_SPOOL_DIR", "JOB_NAME", "QUEUE", "NSLOTS",
     read_grid_engine},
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

static const struct system *system_of(enum request_syntax syntax) {
    const struct system *system = systems;
    while (system->syntax != syntax)
        system++;
    return system;
}

/* The cgroup of the batch job that a process is in. */
struct job_cgroup {
    const struct system *system; /* NULL if it is in none */
    uint64_t limit_bytes;        /* 0 without a limit below the machine's size */
};

static uint64_t read_memory_limit(const char *name, int length) {
    char path[PATH_MAX];
    uint64_t bytes = 0;
    COPY(path, "/sys/fs/cgroup%.*s/memory.max", length, name);
    if (file_read_number(AT_FDCWD, path, &bytes) < 0) {
        COPY(path, "/sys/fs/cgroup/memory%.*s/memory.limit_in_bytes", length, name);
        file_read_number(AT_FDCWD, path, &bytes);
    }
    /* A job that is not constrained gets the node's memory as its limit, rounded down. */
    return (double)bytes < 0.99 * (machine_memory_bytes() - machine_swap_bytes()) ? bytes : 0;
}

static struct job_cgroup find_job_cgroup(pid_t pid) {
    char text[4096];
    struct job_cgroup found = {0};
    enum request_syntax syntax;
    process_read(pid, "cgroup", text, sizeof text);
    for (const char *at = strstr(text, ":/"); at && !found.limit_bytes;
         at = strstr(strchrnul(at, '\n'), ":/")) {
        size_t length = scheduler_find_in_cgroup(at + 1, &syntax);
        if (length > 0)
            found = (struct job_cgroup){system_of(syntax), read_memory_limit(at + 1, (int)length)};
    }
    return found;
}

static bool has_variables(const struct system *system) {
    return *environment_text(system->id);
}

static const struct system *find_nearest_daemon(pid_t pid) {
    struct process_stat stat;
    for (; pid > 0 && process_stat_read(pid, &stat) == 0; pid = stat.parent)
        for (size_t i = 0; i < COUNT_OF(systems); i++)
            if (strcmp(stat.name, systems[i].daemon) == 0)
                return &systems[i];
    return NULL;
}

/* A job that was submitted or started from another system's job has the variables of both. It belongs to the
 * system that started it. A cgroup alone tells of a job that has lost its environment, or of a login that was
 * adopted into one. */
static const struct system *find_system(pid_t pid, const struct job_cgroup *cgroup) {
    const struct system *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(systems); i++)
        if (has_variables(&systems[i]) && count++ == 0)
            first = &systems[i];
    if (count == 0)
        return cgroup->system                                ? cgroup->system
               : notation_variable("SLURM_JOB_END_TIME") > 0 ? system_of(SYNTAX_SLURM)
                                                             : NULL;
    const struct system *starter = count > 1 ? find_nearest_daemon(pid) : NULL;
    starter = starter ? starter : cgroup->system;
    return starter && has_variables(starter) ? starter : first;
}

void scheduler_detect_process(struct allocation *allocation, pid_t pid) {
    struct job_cgroup cgroup = find_job_cgroup(pid);
    const struct system *system = find_system(pid, &cgroup);
    *allocation = (struct allocation){0};
    if (!system)
        return;
    allocation->system = system->title;
    allocation->syntax = allocation->form.syntax = system->syntax;
    COPY(allocation->job_id, "%s", environment_text(system->id));
    COPY(allocation->name, "%s", environment_text(system->name));
    COPY(allocation->queue, "%s", environment_text(system->queue));
    allocation->cpus = allocation->form.cpus = notation_variable(system->cpus);
    allocation->memory_bytes = cgroup.system == system ? cgroup.limit_bytes : 0;
    system->read_rest(allocation);
    /* A pilot's jobs run inside the Slurm job that it came in, and end with that. */
    if (cgroup.system && cgroup.system->syntax == SYNTAX_SLURM)
        end_by(allocation, notation_variable("SLURM_JOB_END_TIME"));
}

void scheduler_detect(struct allocation *allocation) {
    scheduler_detect_process(allocation, getpid());
}

/* Slurm's daemon names its step in its title, as in "slurmstepd: [12.batch]". */
bool scheduler_started_script(pid_t pid) {
    struct process_stat stat;
    char title[64];
    if (process_stat_read(pid, &stat) < 0 || process_read(stat.parent, "cmdline", title, sizeof title) <= 0)
        return false;
    return fnmatch("slurmstepd: *.batch*", title, 0) == 0 || fnmatch("sge_shepherd*", title, 0) == 0 ||
           fnmatch("condor_starter*", title, 0) == 0;
}
