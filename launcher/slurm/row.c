/* Slurm's row in the table of batch systems: what its variables tell a job, and what it tells its hooks. */
#include "os/cleanup.h"
#include "os/environment.h"
#include "scheduler/notation.h"
#include "scheduler/ranks.h"
#include "slurm/slurm.h"
#include <inttypes.h>
#include <math.h>
#include <string.h>

/* What Slurm reports in place of a wait status after an OOM kill. */
#define OUT_OF_MEMORY_STATUS 253

/* sbatch passes on its caller's variables, and Slurm sets only those that apply to the new job. Of several
 * figures the one nearest to the cgroup's limit is the job's own. Without a limit the largest is taken, which
 * gives no false warning, until the controller has answered. */
static void read_memory(struct allocation *allocation) {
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
    /* AllowedRAMSpace puts the limit a little above the request. Far above, the request is another job's. */
    if (limit_bytes > 2 * best_bytes)
        allocation->form.basis = MEMORY_PER_NODE;
    else
        allocation->memory_bytes = notation_bytes(best_bytes);
}

/* Adds up a count for each node, such as "4(x2),1". */
static double sum_over_nodes(const char *name) {
    double sum = 0;
    for (const char *at = environment_text(name); *at; at = strchrnul(at, ','), at += *at == ',') {
        const char *times = at + strspn(at, "0123456789");
        sum += notation_amount(at) * (strncmp(times, "(x", 2) == 0 ? notation_amount(times + 2) : 1);
    }
    return sum;
}

/* Slurm always sets the lists by node. They have a task for each CPU if no count of tasks was asked for, and
 * the plain counts may be inherited, so each kind checks the other. */
static void read_shape(struct allocation *allocation) {
    struct job_shape *job = &allocation->shape;
    double listed = sum_over_nodes("SLURM_TASKS_PER_NODE");
    bool has_count = notation_variable("SLURM_NTASKS") > 0 || notation_variable("SLURM_NTASKS_PER_NODE") > 0;
    job->nodes = notation_variable("SLURM_JOB_NUM_NODES");
    job->cpus = sum_over_nodes("SLURM_JOB_CPUS_PER_NODE");
    job->tasks = !has_count ? job->nodes : listed > 0 ? listed : notation_variable("SLURM_NTASKS");
    job->task_cpus = notation_variable("SLURM_CPUS_PER_TASK");
    if (job->tasks > 0 && job->cpus > 0 && (job->task_cpus == 0 || job->tasks * job->task_cpus > job->cpus))
        job->task_cpus = fmax(floor(job->cpus / job->tasks), 1);
    const char *all = environment_text("SLURM_GPUS");
    job->gpus = allocation->form.gpus * fmax(job->nodes, 1);
    if (job->gpus > 0 && job->nodes > 1 && *all && !strchr(all, ','))
        job->gpus = notation_amount(strrchr(all, ':') ? strrchr(all, ':') + 1 : all);
    if (job->nodes > 0)
        allocation->form.tasks = ceil(job->tasks / job->nodes);
}

static void read_job(struct allocation *allocation) {
    /* The array's variables may be inherited, so a job goes by its own number. One task has the array's
     * number, which commands take for all of the tasks; there the variables are surely its own. */
    if (strcmp(environment_text("SLURM_ARRAY_JOB_ID"), allocation->job_id) == 0 &&
        *environment_text("SLURM_ARRAY_TASK_ID"))
        TEXT_ADD(allocation->job_id, "_%s", environment_text("SLURM_ARRAY_TASK_ID"));
    if (*environment_text("SLURM_ARRAY_JOB_ID") && *environment_text("SLURM_ARRAY_TASK_ID"))
        TEXT_SET(allocation->array_task, "%s_%s", environment_text("SLURM_ARRAY_JOB_ID"),
                 environment_text("SLURM_ARRAY_TASK_ID"));
    /* An interactive shell is a step too, and can start others. */
    allocation->in_step = *environment_text("SLURM_STEP_NUM_TASKS") && !*environment_text("SLURM_PTY_PORT");
    /* In a step the CPUs are the step's alone, and the memory is still the whole job's. */
    allocation->form.cpus =
        fmax(allocation->cpus, node_count_in("SLURM_JOB_CPUS_PER_NODE", node_place_in_job().index));
    allocation->form.gpus = notation_variable("SLURM_GPUS_ON_NODE");
    read_shape(allocation);
    read_memory(allocation);
}

static bool is_configured(void) {
    return slurm_config_path();
}

static bool read_hook(struct hook_context *context, char *const *operands) {
    TEXT_SET(context->job_id, "%s", environment_text("SLURM_JOB_ID"));
    TEXT_SET(context->user, "%s", environment_text("SLURM_JOB_USER"));
    TEXT_SET(context->uid, "%s", environment_text("SLURM_JOB_UID"));
    TEXT_SET(context->gid, "%s", environment_text("SLURM_JOB_GID"));
    TEXT_SET(context->queue, "%s", environment_text("SLURM_JOB_PARTITION"));
    TEXT_SET(context->account, "%s", environment_text("SLURM_JOB_ACCOUNT"));
    TEXT_SET(context->node, "%s", node_name());
    TEXT_SET(context->cluster, "%s", environment_text("SLURM_CLUSTER_NAME"));
    /* Only an epilog is told all of the job's nodes. */
    struct node_place place =
        *environment_text("SLURM_JOB_EXIT_CODE") ? node_place_in_job() : (struct node_place){0};
    TEXT_SET(context->ending, "status=%s\nsteps=%s\nnode=%zu\nnodes=%zu\nrun=%" PRIu64,
             environment_text("SLURM_JOB_EXIT_CODE"), environment_text("SLURM_JOB_DERIVED_EC"), place.index,
             place.count, place.run);
    return !*operands && *context->job_id;
}

static void read_ending(const char *ending, struct job_status *status) {
    status->wait_status = (int)strtol(notation_find(ending, "status"), NULL, 10);
    status->has_status = status->wait_status == OUT_OF_MEMORY_STATUS;
    status->has_wait_status = *notation_line(ending, "status").text && !status->has_status;
    status->status = HR_OOM;
    status->had_oom = notation_amount(notation_find(ending, "steps")) == OUT_OF_MEMORY_STATUS;
    status->place = (struct node_place){(size_t)notation_amount(notation_find(ending, "node")),
                                        (size_t)notation_amount(notation_find(ending, "nodes")),
                                        strtoull(notation_find(ending, "run"), NULL, 10)};
}

const struct scheduler scheduler_slurm = {
    "Slurm",
    SYNTAX_SLURM,
    {{"--mem=%s", "--time=%s", "--cpus-per-task=%s"},
     " ",
     "M",
     "G",
     CLOCK_DAYS,
     {NULL, "--mem-per-cpu=%s", "--mem-per-gpu=%s"}},
    .daemon = "slurmstepd",
    .cgroups = "slurm*/uid_[0-9]*/job_$J *slurmstepd*.scope/job_$J *slurmstepd*.scope/s[0-9A-Z]????????????",
    .read_job = read_job,
    .id_variable = "SLURM_JOB_ID",
    .end_variable = "SLURM_JOB_END_TIME",
    .name_variable = "SLURM_JOB_NAME",
    .index_variables = {"SLURM_ARRAY_TASK_ID"},
    .queue_variable = "SLURM_JOB_PARTITION",
    .account_variable = "SLURM_JOB_ACCOUNT",
    .cpus_variable = "SLURM_CPUS_ON_NODE",
    .qos_variable = "SLURM_JOB_QOS",
    .cluster_variable = "SLURM_CLUSTER_NAME",
    .try_variable = "SLURM_RESTART_COUNT",
    .node_variable = "SLURM_NODEID",
    .script_parent = "slurmstepd: *.batch*",
    .is_configured = is_configured,
    .commands = slurm_queries,
    .ignored_variables =
        "SQUEUE_* SCONTROL_* SINFO_* SCANCEL_* SACCT_* SLURM_TIME_FORMAT SBATCH_WAIT SBATCH_ARRAY_INX",
    .ask = slurm_ask_topics,
    .topics = TOPIC_TIME_LEFT | TOPIC_REQUEST | TOPIC_SITE_LIMIT | TOPIC_EXTENSION | TOPIC_END | TOPIC_NAME,
    .submit = &slurm_submit_command,
    .read_hook = read_hook,
    .read_ending = read_ending,
    .task_variable = "SLURM_TASK_PID",
    .local_rank_variable = "SLURM_LOCALID",
    .node_cgroups = "slurm_$J $J_slurmstepd.scope",
    .task_parent = "'slurmstepd: ?$J.*'",
    .extend_command = "scontrol update JobId=$J TimeLimit=+$A",
};
