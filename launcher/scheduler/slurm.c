#include "scheduler/slurm.h"

#include "os/cleanup.h"
#include "os/environment.h"
#include "scheduler/inquiry.h"
#include "scheduler/nodes.h"
#include "scheduler/notation.h"
#include <inttypes.h>
#include <math.h>
#include <string.h>

/* What Slurm reports in place of a wait status after an OOM kill. */
#define OUT_OF_MEMORY_STATUS 253

/* A job's script may choose another cluster to submit to, where the job's id is some other job's. */
#define HERE "/usr/bin/env -u SLURM_CLUSTERS "

enum slurm_command {
    TIME_LEFT,
    JOB,
    OWNERSHIP,
    PARTITION,
    QOS,
    ASSOCIATIONS,
    LISTING,
    NAME,
    RESERVATIONS,
    ON_NODES
};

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

static bool has_settings(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && status.st_size > 0;
}

const char *slurm_config_path(void) {
    static const char *const usual[] = {"/etc/slurm/slurm.conf", "/run/slurm/conf/slurm.conf",
                                        "/etc/slurm-llnl/slurm.conf", "/usr/local/etc/slurm.conf",
                                        "/opt/slurm/etc/slurm.conf"};
    const char *chosen = environment_text("SLURM_CONF");
    for (size_t i = 0; i < COUNT_OF(usual) && !*chosen; i++)
        chosen = has_settings(usual[i]) ? usual[i] : "";
    return has_settings(chosen) ? chosen : NULL;
}

static bool is_configured(void) {
    return slurm_config_path();
}

static const char *next_line(const char *line) {
    line = line ? strchr(line, '\n') : NULL;
    return line && line[1] ? line + 1 : NULL;
}

/* The value of " KEY=" on one line of scontrol's, or "". An association's user ends before its "(uid)". */
static struct request_text field(const char *line, const char *key) {
    struct request_text value = {""};
    for (const char *at = line; at && *at && *at != '\n' && !*value.text;
         at += strcspn(at, " \n"), at += *at == ' ')
        if (strncmp(at, key, strlen(key)) == 0 && at[strlen(key)] == '=')
            TEXT_SET(value.text, "%.*s", (int)strcspn(at + strlen(key) + 1, "( \n"), at + strlen(key) + 1);
    return value;
}

static bool is_set(const char *name) {
    return name && *name && strcmp(name, "N/A") != 0 && strcmp(name, "(null)") != 0;
}

/* Slurm calls the time left INVALID once it is negative. */
static void ask_time_left(struct inquiry *inquiry, struct job_status *status) {
    const char *answer = inquiry_ask(inquiry, TIME_LEFT, "");
    bool is_endless = answer && strncmp(answer, "UNLIMITED", strlen("UNLIMITED")) == 0;
    status->has_time = answer && (is_endless || strncmp(answer, "INVALID", strlen("INVALID")) == 0 ||
                                  strspn(answer, "0123456789") > 0);
    status->left_sec = is_endless ? INFINITY : answer ? notation_clock_sec(answer) : 0;
}

static void ask_request(struct inquiry *inquiry, struct job_status *status) {
    const char *answer = inquiry_ask(inquiry, JOB, ""),
               *memory = answer ? strstr(answer, " MinMemory") : NULL;
    if (!memory || !strchr(memory, '='))
        return;
    double bytes = (double)notation_size(strchr(memory, '=') + 1, false);
    status->memory_bytes = bytes > 0 ? bytes : INFINITY;
    status->basis = *field(memory, "MinMemoryCPU").text ? MEMORY_PER_CPU : MEMORY_PER_NODE;
}

static double ask_qos_minutes(struct inquiry *inquiry, const char *qos) {
    const char *answer = is_set(qos) ? inquiry_ask(inquiry, QOS, qos) : NULL;
    return notation_amount(field(answer ? strstr(answer, "MaxWallPJ=") : NULL, "MaxWallPJ").text);
}

static double ask_association_minutes(struct inquiry *inquiry, const char *user, const char *account,
                                      const char *queue) {
    double minutes = 0;
    for (const char *line = is_set(account) ? inquiry_ask(inquiry, ASSOCIATIONS, user) : NULL;
         line && minutes == 0; line = next_line(line))
        if (strcmp(field(line, "UserName").text, user) == 0 &&
            strcmp(field(line, "Account").text, account) == 0 &&
            (!*field(line, "Partition").text || strcmp(field(line, "Partition").text, queue) == 0))
            minutes = notation_amount(field(line, "MaxWallPJ").text);
    return minutes;
}

/* As in Slurm, the first MaxWall that is set counts: the partition's QOS, the job's, or the association's. */
static void ask_site_limit(struct inquiry *inquiry, struct job_status *status) {
    char queue[64], qos[64], user[64] = "", account[64] = "";
    TEXT_SET(queue, "%s", inquiry->job.queue);
    TEXT_SET(qos, "%s", inquiry->qos ? inquiry->qos : "");
    const char *line = *inquiry->job.job_id ? inquiry_ask(inquiry, OWNERSHIP, "") : "";
    if (!line || (sscanf(line, "%63s %63s %63s %63s", queue, qos, user, account) < 1 && *inquiry->job.job_id))
        return;
    line = inquiry_ask(inquiry, PARTITION, queue);
    while (line && !*queue && strcmp(field(line, "Default").text, "YES") != 0)
        line = next_line(line);
    if (!*field(line, "MaxTime").text)
        return;
    double minutes[] = {ask_qos_minutes(inquiry, field(line, "QoS").text), 0, 0};
    minutes[1] = ask_qos_minutes(inquiry, qos);
    minutes[2] = ask_association_minutes(inquiry, user, account, queue);
    status->most_sec = INFINITY;
    notation_lower(&status->most_sec, notation_clock_sec(field(line, "MaxTime").text));
    notation_lower(&status->most_sec, 60 * (minutes[0] ? minutes[0] : minutes[1] ? minutes[1] : minutes[2]));
}

struct slurm_listing {
    char state[32], reservation[128];
};

/* The number of one task in an array lists all of the tasks. That task gets its index added to its id, so
 * that later commands mean it alone. The listing holds no text of the owner's, which could pass for a line.
 */
static bool ask_listing(struct inquiry *inquiry, struct job_status *status, struct slurm_listing *listing) {
    char number[64], id[64], limit[32], node[256], start[32], resources[256], used[32] = "", qos[64] = "";
    const char *own = inquiry->job.job_id;
    for (const char *line = inquiry_ask(inquiry, LISTING, ""); line; line = next_line(line)) {
        if (sscanf(line,
                   "%63[^|]|%63[^|]|%31[^|]|%31[^|]|%255[^|]|%31[^|]|%255[^|]|%127[^|]|%31[^|]|%63[^|\n]",
                   number, id, listing->state, limit, node, start, resources, listing->reservation, used,
                   qos) < 7 ||
            (strcmp(number, own) != 0 && strcmp(id, own) != 0))
            continue;
        if (strncmp(id, number, strlen(number)) == 0 && id[strlen(number)] == '_')
            TEXT_SET(inquiry->job.job_id, "%s", id);
        for (char *comma = resources; (comma = strchr(comma, ','));)
            *comma = ' ';
        double nodes = fmax(notation_amount(field(resources, "node").text), 1);
        status->nodes = nodes;
        status->cpus = notation_amount(field(resources, "cpu").text) / nodes;
        status->memory_bytes = (double)notation_size(field(resources, "mem").text, false) / nodes;
        status->limit_sec = notation_clock_sec(limit);
        status->is_other_node = is_set(node) && strcmp(node, "n/a") != 0 &&
                                strcmp(node, environment_or("SLURMD_NODENAME", node)) != 0;
        status->start_epoch_sec = notation_amount(start);
        status->used_sec = notation_clock_sec(used);
        TEXT_SET(status->qos, "%s", is_set(qos) ? qos : "");
        return true;
    }
    return false;
}

/* A job may last to the end of its own reservation, and to the start of any later one that has one of its
 * nodes. One that began before the job did has already let it in. */
static void ask_extension(struct inquiry *inquiry, struct job_status *status) {
    struct slurm_listing job = {0};
    const char *line = ask_listing(inquiry, status, &job) ? inquiry_ask(inquiry, RESERVATIONS, "") : NULL;
    status->free_sec = line && status->start_epoch_sec > 0 ? INFINITY : 0;
    for (; line && status->free_sec > 0; line = next_line(line)) {
        double start_sec = notation_amount(field(line, "StartTime").text) - status->start_epoch_sec;
        struct request_text nodes = field(line, "Nodes");
        if (is_set(job.reservation) && strcmp(field(line, "ReservationName").text, job.reservation) == 0) {
            notation_lower(&status->free_sec,
                           notation_amount(field(line, "EndTime").text) - status->start_epoch_sec);
        } else if (start_sec > 0 && *nodes.text) {
            /* If in doubt, as with a list that was cut short, the nodes count as shared. */
            const char *shared =
                strlen(nodes.text) + 1 < sizeof nodes ? inquiry_ask(inquiry, ON_NODES, nodes.text) : NULL;
            notation_lower(&status->free_sec, !shared || *shared ? start_sec : 0);
        }
    }
}

/* Only the controller can tell a timeout from a cancellation. A job that is pending again was requeued. */
static void ask_end(struct inquiry *inquiry, struct job_status *status) {
    struct slurm_listing job;
    enum hr_status state;
    if (!ask_listing(inquiry, status, &job) || status->is_other_node)
        return;
    if (!notation_slurm_state(strcmp(job.state, "PENDING") == 0 ? "REQUEUED" : job.state, &state))
        state = HR_RUNNING;
    status->is_ending = strcmp(job.state, "COMPLETING") == 0;
    if (state != HR_RUNNING && !status->has_status) {
        status->has_status = true;
        status->status = state;
    }
    /* The epilog of a job that Slurm ended is told 0, whatever the job's own status was. */
    status->has_wait_status &= status->is_ending || status->wait_status != 0 || state == HR_COMPLETED;
}

static void ask(struct inquiry *inquiry, unsigned topics, struct job_status *status) {
    if (topics & TOPIC_TIME_LEFT)
        ask_time_left(inquiry, status);
    /* Without a partition, the job's variables are not from a real Slurm. */
    if (topics & TOPIC_TIME_LEFT && !(status->has_time && *inquiry->job.queue))
        return;
    if (topics & TOPIC_REQUEST)
        ask_request(inquiry, status);
    if (topics & TOPIC_EXTENSION)
        ask_extension(inquiry, status);
    if (topics & TOPIC_SITE_LIMIT)
        ask_site_limit(inquiry, status);
    if (topics & TOPIC_END)
        ask_end(inquiry, status);
    const char *name = topics & TOPIC_NAME ? inquiry_ask(inquiry, NAME, "") : NULL;
    if (name)
        TEXT_SET(status->name, "%.*s", (int)strcspn(name, "\n"), name);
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
    .commands =
        {[TIME_LEFT] = (HERE "squeue -h -j $J -o %L"),
         [JOB] = (HERE "scontrol show job $J"),
         [OWNERSHIP] = (HERE "squeue -h -j $J -o '%P %q %u %a'"),
         [PARTITION] = "scontrol -ao show partition $A",
         [QOS] = "scontrol -o show assoc_mgr flags=qos qos=$A",
         [ASSOCIATIONS] = "scontrol -o show assoc_mgr flags=assoc users=$A",
         [LISTING] =
             ("env SLURM_TIME_FORMAT=%s squeue --local -h -t all -j $J -O JobID:|,JobArrayID:|,State:|,"
              "TimeLimit:|,BatchHost:|,StartTime:|,tres-alloc:|,Reservation:|,TimeUsed:|,QOS:|"),
         [NAME] = "squeue -h -t all -j $J -o %j",
         [RESERVATIONS] = "env SLURM_TIME_FORMAT=%s scontrol -o show reservation",
         [ON_NODES] = "squeue -h -j $J --nodelist=$A -o %A"},
    .ignored_variables =
        "SQUEUE_* SCONTROL_* SINFO_* SCANCEL_* SACCT_* SLURM_TIME_FORMAT SBATCH_WAIT SBATCH_ARRAY_INX",
    .ask = ask,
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
