/* The one table of queries. Only the root process of a node has commands of its own, since it links none of
 * this. */
#include "slurm/slurm.h"

#include "os/cleanup.h"
#include "scheduler/notation.h"
#include "scheduler/ranks.h"
#include "scheduler/template.h"
#include <errno.h>
#include <math.h>
#include <string.h>

/* A job's script may choose another cluster to submit to, where the job's id is some other job's. */
#define HERE "/usr/bin/env -u SLURM_CLUSTERS "

/* Times are then seconds since the epoch, and a federation's other clusters are left out. */
#define PLAIN "env SLURM_TIME_FORMAT=%s SCONTROL_LOCAL=1 "

/* Free text comes last, since it may hold the separator. */
#define RECORD_FIELDS                                                                                        \
    "State,Start,JobID,JobIDRaw,Cluster,User,Account,QOS,Partition,ExitCode,Submit,Elapsed,Timelimit,NCPUS," \
    "ReqCPUS,NNodes,NTasks,ReqMem,AllocTRES,MaxRSS,AveRSS,TotalCPU,TRESUsageInTot,AdminComment,JobName,"     \
    "WorkDir,SubmitLine"

const char *const slurm_queries[SLURM_QUERY_COUNT] = {
    [SLURM_TIME_LEFT] = (HERE "squeue -h -j $J -o %L"),
    [SLURM_JOB] = (HERE "SCONTROL_LOCAL=1 scontrol show job $J"),
    [SLURM_OWNERSHIP] = (HERE "squeue -h -j $J -o '%P %q %u %a'"),
    [SLURM_PARTITIONS] = (PLAIN "scontrol -ao show partition $A"),
    [SLURM_QOS] = "scontrol -o show assoc_mgr flags=qos qos=$A",
    [SLURM_ASSOCIATIONS] = "scontrol -o show assoc_mgr flags=assoc users=$A",
    [SLURM_LISTING] =
        ("env SLURM_TIME_FORMAT=%s squeue --local -h -t all -j $J -O JobID:|,JobArrayID:|,State:|,"
         "TimeLimit:|,BatchHost:|,StartTime:|,tres-alloc:|,Reservation:|,TimeUsed:|,QOS:|,"
         "BatchFlag:|,NodeList:|"),
    [SLURM_NAME] = "squeue -h -t all -j $J -o %j",
    [SLURM_RESERVATIONS] = (PLAIN "scontrol -o show reservation"),
    [SLURM_ON_NODES] = "squeue -h -j $J --nodelist=$A -o %A",
    [SLURM_CONFIG] = "scontrol show config",
    [SLURM_NODES] = (PLAIN "scontrol -ao show node"),
    [SLURM_NODE_KINDS] = "sinfo --noheader --exact --all '--format=%D %c %m %l %P'",
    [SLURM_LIMITS] = "scontrol -o show assoc_mgr flags=$A",
    [SLURM_PENDING] =
        (PLAIN "SLURM_BITSTR_LEN=0 squeue --local --all --noheader --noconvert --states=PENDING "
               "--sort=-p,i $A"),
    [SLURM_SCRIPT] = "scontrol write batch_script $J -",
    [SLURM_SUBMIT_LINE] = "sacct -nPX -o SubmitLine -j $J",
    [SLURM_OWN_JOBS] = "squeue --noheader --all --user=$A '--format=%t %j'",
    [SLURM_OWN_RECORD] = (PLAIN "sacct --parsable2 --duplicates --uid=$J --starttime=now-$A --endtime=now "
                                "--format=" RECORD_FIELDS),
    [SLURM_JOB_RECORD] = (PLAIN "sacct --parsable2 --duplicates --jobs $J --format=" RECORD_FIELDS),
};

int slurm_ask(enum slurm_query query, const char *job, const char *argument, double wait_sec, char **answer,
              struct error *error) {
    struct template_words words;
    return template_expand(&words, slurm_queries[query], job, argument)
               ? inquiry_run_within(&scheduler_slurm, words.at, wait_sec, answer, error)
               : error_set(error, -E2BIG, "the question to Slurm is too long");
}

int slurm_run(const char *const *words, char **output, struct error *error) {
    AUTO_FREE char *unwanted = NULL;
    return inquiry_run_within(&scheduler_slurm, (char *const *)words, INFINITY, output ? output : &unwanted,
                              error);
}

static bool is_set(const char *name) {
    return name && *name && strcmp(name, "N/A") != 0 && strcmp(name, "(null)") != 0;
}

/* Slurm calls the time left INVALID once it is negative. */
static void ask_time_left(struct inquiry *inquiry, struct job_status *status) {
    const char *answer = inquiry_ask(inquiry, SLURM_TIME_LEFT, "");
    bool is_endless = answer && strncmp(answer, "UNLIMITED", strlen("UNLIMITED")) == 0;
    status->has_time = answer && (is_endless || strncmp(answer, "INVALID", strlen("INVALID")) == 0 ||
                                  strspn(answer, "0123456789") > 0);
    status->left_sec = is_endless ? INFINITY : answer ? notation_clock_sec(answer) : 0;
}

static void ask_request(struct inquiry *inquiry, struct job_status *status) {
    const char *answer = inquiry_ask(inquiry, SLURM_JOB, ""),
               *memory = answer ? strstr(answer, " MinMemory") : NULL;
    if (!memory || !strchr(memory, '='))
        return;
    double bytes = (double)notation_size(strchr(memory, '=') + 1, false);
    status->memory_bytes = bytes > 0 ? bytes : INFINITY;
    status->basis = *slurm_field(memory, "MinMemoryCPU").text ? MEMORY_PER_CPU : MEMORY_PER_NODE;
}

static double ask_qos_sec(struct inquiry *inquiry, const char *qos) {
    const char *answer = is_set(qos) ? inquiry_ask(inquiry, SLURM_QOS, qos) : NULL;
    return slurm_limit_parse(answer ? strstr(answer, "MaxWallPJ=") : NULL).most_sec;
}

static double ask_association_sec(struct inquiry *inquiry, const char *user, const char *account,
                                  const char *queue) {
    double most_sec = 0;
    for (const char *line = is_set(account) ? inquiry_ask(inquiry, SLURM_ASSOCIATIONS, user) : NULL;
         line && most_sec == 0; line = slurm_next_line(line)) {
        struct slurm_limit limit = slurm_limit_parse(line);
        if (strcmp(limit.user.text, user) == 0 && strcmp(limit.account.text, account) == 0 &&
            (!*limit.partition.text || strcmp(limit.partition.text, queue) == 0))
            most_sec = limit.most_sec;
    }
    return most_sec;
}

/* As in Slurm, the first MaxWall that is set counts: the partition's QOS, the job's, or the association's. */
static void ask_site_limit(struct inquiry *inquiry, struct job_status *status) {
    char queue[64], qos[64], user[64] = "", account[64] = "";
    struct slurm_partition partition;
    TEXT_SET(queue, "%s", inquiry->job.queue);
    TEXT_SET(qos, "%s", inquiry->qos ? inquiry->qos : "");
    const char *line = *inquiry->job.job_id ? inquiry_ask(inquiry, SLURM_OWNERSHIP, "") : "";
    if (!line ||
        (sscanf(line, "%63s %63s %63s %63s", queue, qos, user, account) < 1 && *inquiry->job.job_id) ||
        !slurm_partition_find(inquiry_ask(inquiry, SLURM_PARTITIONS, queue), queue, &partition))
        return;
    double walls_sec[] = {ask_qos_sec(inquiry, partition.qos), 0, 0};
    walls_sec[1] = ask_qos_sec(inquiry, qos);
    walls_sec[2] = ask_association_sec(inquiry, user, account, queue);
    status->most_sec = INFINITY;
    notation_lower(&status->most_sec, partition.most_sec);
    notation_lower(&status->most_sec, walls_sec[0]   ? walls_sec[0]
                                      : walls_sec[1] ? walls_sec[1]
                                                     : walls_sec[2]);
}

struct slurm_listing {
    char state[32], reservation[128];
};

/* For a job of srun or salloc, squeue's batch host is the host that it was submitted from. */
static bool is_other_node(bool is_batch, const char *batch_host, const char *list, double nodes) {
    struct node_place place = node_place_in_list(list, node_name());
    if (!is_batch)
        return nodes > 1 && (place.count == 0 || place.index > 0);
    return is_set(batch_host) && strcmp(batch_host, "n/a") != 0 && *node_name() &&
           strcmp(batch_host, node_name()) != 0;
}

/* The number of one task in an array lists all of the tasks. That task gets its index added to its id, so
 * that later commands mean it alone. The listing holds no text of the owner's, which could pass for a line.
 */
static bool ask_listing(struct inquiry *inquiry, struct job_status *status, struct slurm_listing *listing) {
    char number[64], id[64], limit[32], node[256], start[32], resources[256], used[32] = "", qos[64] = "";
    char is_batch = '1', list[4096] = "";
    const char *own = inquiry->job.job_id;
    for (const char *line = inquiry_ask(inquiry, SLURM_LISTING, ""); line; line = slurm_next_line(line)) {
        if (sscanf(line,
                   "%63[^|]|%63[^|]|%31[^|]|%31[^|]|%255[^|]|%31[^|]|%255[^|]|%127[^|]|%31[^|]|%63[^|\n]"
                   "|%c|%4095[^|\n]",
                   number, id, listing->state, limit, node, start, resources, listing->reservation, used, qos,
                   &is_batch, list) < 7 ||
            (strcmp(number, own) != 0 && strcmp(id, own) != 0))
            continue;
        if (strncmp(id, number, strlen(number)) == 0 && id[strlen(number)] == '_')
            TEXT_SET(inquiry->job.job_id, "%s", id);
        TEXT_SET(status->array_task, "%s", strchr(id, '_') && !strchr(id, '[') ? id : "");
        for (char *comma = resources; (comma = strchr(comma, ','));)
            *comma = ' ';
        double nodes = fmax(slurm_amount(resources, "node"), 1);
        status->nodes = nodes;
        status->cpus = slurm_amount(resources, "cpu") / nodes;
        status->memory_bytes = (double)notation_size(slurm_field(resources, "mem").text, false) / nodes;
        status->limit_sec = notation_clock_sec(limit);
        status->is_other_node = is_other_node(is_batch != '0', node, list, nodes);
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
    const char *line =
        ask_listing(inquiry, status, &job) ? inquiry_ask(inquiry, SLURM_RESERVATIONS, "") : NULL;
    status->free_sec = line && status->start_epoch_sec > 0 ? INFINITY : 0;
    for (; line && status->free_sec > 0; line = slurm_next_line(line)) {
        double start_sec = slurm_amount(line, "StartTime") - status->start_epoch_sec;
        struct request_text nodes = slurm_field(line, "Nodes");
        if (is_set(job.reservation) &&
            strcmp(slurm_field(line, "ReservationName").text, job.reservation) == 0) {
            notation_lower(&status->free_sec, slurm_amount(line, "EndTime") - status->start_epoch_sec);
        } else if (start_sec > 0 && *nodes.text) {
            /* If in doubt, as with a list that was cut short, the nodes count as shared. */
            const char *shared = strlen(nodes.text) + 1 < sizeof nodes
                                     ? inquiry_ask(inquiry, SLURM_ON_NODES, nodes.text)
                                     : NULL;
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

void slurm_ask_topics(struct inquiry *inquiry, unsigned topics, struct job_status *status) {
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
    const char *name = topics & TOPIC_NAME ? inquiry_ask(inquiry, SLURM_NAME, "") : NULL;
    if (name)
        TEXT_SET(status->name, "%.*s", (int)strcspn(name, "\n"), name);
}
