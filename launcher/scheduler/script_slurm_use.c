/* A job can learn of its request from Slurm's variables, from Slurm's commands and from its cgroup. Only the
 * uses of those that are listed here are known not to depend on the request. */
#include "scheduler/script_check.h"

#include "os/cleanup.h"
#include "scheduler/notation.h"
#include <headroom/shell.h>
#include <string.h>

#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"
#define MAX_STEP_BYTES 1024
#define MAX_STEP_WORDS 64

/* Each follows "SLURM_". */
#define SAFE_VARIABLES                                                                                    \
    "ARRAY_* CLUSTER_NAME CPUS_* GPUS* JOBID JOB_ACCOUNT JOB_CPUS_PER_NODE JOB_GPUS JOB_ID JOB_NAME "     \
    "JOB_NODELIST JOB_NUM_NODES JOB_PARTITION JOB_QOS JOB_START_TIME JOB_[UG]ID JOB_USER LOCALID NNODES " \
    "NODEID NODELIST NPROCS NTASKS* PROCID RESTART_COUNT STEP_* SUBMIT_* TASKS_PER_NODE TMPDIR"

/* The first of these can tell a job its request. The others can only do something twice. */
#define ASKING_CLIENTS "drmaa libslurm pyslurm sacct scontrol seff squeue sstat"
#define ACTING_CLIENTS "salloc sattach sbatch scancel scrontab sinfo strigger"

#define SAFE_STEP_FLAGS "-[lu] -K* --label --unbuffered --exact --exclusive --overlap --kill-on-bad-exit*"
#define SAFE_STEP_OPTIONS                                                                               \
    "-[nNcoeiJmG] --ntasks --ntasks-per-* --nodes --cpus-per-task --output --error --input --job-name " \
    "--distribution --mpi --cpu[-_]bind --gpus --gpus-per-* --gpu-bind --gres --hint --export"

/* Slurm refuses a step that asks for more than its job has. `line` starts with the word srun. */
static bool is_safe_step(const char *line) {
    char text[MAX_STEP_BYTES], storage[MAX_STEP_BYTES], *words[MAX_STEP_WORDS + 1], name[64];
    TEXT_SET(text, "%.*s", MAX_STEP_BYTES - 1, line);
    size_t count = hr_shell_words(&(struct hr_lexer){text, storage}, words, MAX_STEP_WORDS), at = 1;
    for (; at < count && *words[at] == '-'; at++) {
        int length = words[at][1] == '-' ? (int)strcspn(words[at], "=") : 2;
        TEXT_SET(name, "%.*s", length, words[at]);
        if (notation_is_listed(SAFE_STEP_FLAGS, words[at]))
            continue;
        if (!notation_is_listed(SAFE_STEP_OPTIONS, name))
            return false;
        at += !words[at][length];
    }
    return at < count && strcmp(words[0], "srun") == 0 && (*words[at] != '$' || strchr(words[at], '/'));
}

static void check_name(struct script_check *check, const char *name, const char *at, const char *place) {
    static const char lists_hosts[] = "scontrol show hostname";
    bool is_variable = strncmp(name, "SLURM_", strlen("SLURM_")) == 0;
    check->has_steps |= strcmp(name, "srun") == 0;
    if (notation_is_listed("SLURM_MEM_* cgroup", name))
        obstacles_add(is_variable ? &check->obstacles : &check->against_retry, AGAINST_MEMORY, "%s uses %s",
                      place, name);
    else if (strcmp(name, "SLURM_JOB_END_TIME") == 0)
        obstacles_add(&check->obstacles, AGAINST_TIME, "%s uses %s", place, name);
    else if (notation_is_listed(ASKING_CLIENTS, name) && strncmp(at, lists_hosts, strlen(lists_hosts)) != 0)
        obstacles_add(&check->obstacles, AGAINST_BOTH, "%s uses %s", place, name);
    else if (is_variable ? !notation_is_listed(SAFE_VARIABLES, name + strlen("SLURM_"))
                         : notation_is_listed(ACTING_CLIENTS, name))
        obstacles_add(&check->against_retry, AGAINST_BOTH, "%s uses %s", place, name);
    else if (strcmp(name, "srun") == 0 && !is_safe_step(at))
        obstacles_add(&check->obstacles, AGAINST_BOTH, "%s starts a step that may ask for its own", place);
}

/* Most names are passed over by their first letter, since a script may hold megabytes of data. */
void script_check_slurm_use(struct script_check *check, const char *text, const char *place) {
    bool starts_line = true;
    for (const char *at = text; *at;) {
        char name[64];
        size_t length = starts_line && *at == '#' ? strcspn(at, "\n") : strspn(at, NAME_LETTERS);
        if (strchr("Sscdlp", *at) && length >= strlen("srun") && length < sizeof name) {
            *(char *)mempcpy(name, at, length) = '\0';
            check_name(check, name, at, place);
        }
        starts_line = *at == '\n' || (starts_line && strchr(" \t", *at));
        at += length ? length : 1;
    }
}
