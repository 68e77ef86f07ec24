/* What one pending job is to be booked for: its forecast, within what the job and the cluster allow. */
#include "slurm/book/book.h"

#include "os/cleanup.h"
#include "os/clock.h"
#include "slurm/child_work.h"
#include "slurm/slurm.h"
#include <math.h>
#include <pwd.h>
#include <string.h>

#define ANSWER_SEC 60.0
#define CHECK_SEC 10.0

struct script_input {
    const struct pending_job *job;
    const char *text, *command_line;
};

/* squeue shows none of these. sbatch takes any start of an option's name that is not ambiguous. */
static void check_options(struct script_facts *facts, const char *line) {
    struct obstacles *obstacles = &facts->check.obstacles;
    if (strstr(line, " --si"))
        obstacles_add(obstacles, AGAINST_TIME, "it uses --signal");
    if (strcasestr(line, "TIME_LIMIT"))
        obstacles_add(obstacles, AGAINST_TIME, "it asks for mail as it nears its time limit");
    if (strstr(line, " --exclus") && !strstr(line, " --exclusive="))
        obstacles_add(obstacles, AGAINST_MEMORY, "it does not share its nodes");
    if (strstr(line, " --mem-u"))
        obstacles_add(obstacles, AGAINST_MEMORY, "it uses --mem-update");
    facts->is_by_cpu |= strstr(line, " --mem-per-c") != NULL;
}

/* As the job's owner, since it reads the files that the script names. */
static void fill_facts(void *result, const void *context) {
    const struct script_input *input = context;
    const struct passwd *owner = getpwuid(input->job->uid);
    struct script_facts *facts = result;
    setenv("HOME", owner ? owner->pw_dir : "/", true);
    bool has_folder = chdir(input->job->folder) == 0 || chdir("/") < 0;
    script_check_run(&facts->check, input->text, (char *[]){NULL});
    if (!has_folder)
        TEXT_SET(facts->check.unread.text, "its folder");
    if (facts->check.has_prefix)
        obstacles_add(&facts->check.obstacles, AGAINST_BOTH,
                      "headroom inside it would take the booking for its limit");
    check_options(facts, input->command_line);
    for (const char *at = input->text; (at = strstr(at, "\n#SBATCH")); at++) {
        AUTO_FREE char *line = strndup(at + 1, strcspn(at + 1, "\n"));
        for (char *tab = line; tab && (tab = strchr(tab, '\t'));)
            *tab = ' ';
        check_options(facts, line ? line : "");
    }
}

/* The result came from a process of the owner's. */
static void make_safe(char *text, size_t size) {
    text[size - 1] = '\0';
    text_make_printable(text);
}

int script_facts_find(struct script_facts *facts, const struct pending_job *job, bool has_accounting,
                      bool has_threads, struct error *error) {
    AUTO_FREE char *text = NULL, *line = NULL, *shown = NULL;
    char number[24];
    TEXT_SET(number, "%lu", job->number);
    int result = slurm_ask(SLURM_SCRIPT, number, "", ANSWER_SEC, &text, error);
    if (result == 0 && job->may_be_by_cpu && has_threads)
        result = slurm_ask(SLURM_JOB, number, "", ANSWER_SEC, &shown, error);
    if (result < 0)
        return result;
    bool has_line = has_accounting &&
                    slurm_ask(SLURM_SUBMIT_LINE, number, "", ANSWER_SEC, &line, error) == 0 &&
                    strstr(line, "sbatch");
    struct child_work work = {fill_facts, &(struct script_input){job, text, has_line ? line : ""},
                              CHECK_SEC,  job->user,
                              job->uid,   job->gid};
    *facts = (struct script_facts){0};
    if (*text != '#' || !child_work_run(&work, facts, sizeof *facts)) {
        *facts = (struct script_facts){0};
        obstacles_add(&facts->check.obstacles, AGAINST_BOTH, "its script cannot be checked");
    }
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++)
        make_safe(facts->check.obstacles.of[i], sizeof facts->check.obstacles.of[i]);
    make_safe(facts->check.unread.text, sizeof facts->check.unread.text);
    facts->knows_command_line = has_line;
    facts->is_by_cpu = shown ? strstr(shown, " MinMemoryCPU=") != NULL : facts->is_by_cpu;
    return 0;
}

/* Adds what stands in the way, given what history has seen of jobs like this one. Slurm refuses a step that
 * asks for more memory than its job's booking, so every step must have been read. */
static void script_facts_check(const struct script_facts *facts, const struct pending_job *job,
                               struct obstacles *obstacles) {
    const struct script_check *check = &facts->check;
    const char *unread = check->unread.text;
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++)
        obstacles_add(obstacles, 1U << i, "%s", check->obstacles.of[i]);
    if (job->forecast.had_steps && (!check->has_steps || *unread))
        obstacles_add(obstacles, AGAINST_MEMORY, "earlier runs started steps that its script does not show");
    if (*unread && !job->forecast.was_watched)
        obstacles_add(obstacles, AGAINST_MEMORY,
                      "headroom cannot read %s, and has not yet seen such a job run", unread);
    if (*unread)
        obstacles_add(obstacles, AGAINST_TIME, "headroom cannot read %s, which might ask for the time left",
                      unread);
}

/* Slurm gives no job a limit below 30 MiB, and slurmstepd counts against it. */
#define LEAST_BYTES (32.0 * MIB)

/* A booking that saves less than this share, or would move by less, is not worth a call on the controller. */
#define WORTH_SHARE 0.1

/* A reservation this far ahead may be met by a job that first has to wait. */
#define LONG_WAIT_SEC (7 * 86400.0)

#define MAX_ACCOUNT_DEPTH 16

struct bounds {
    struct booking_decision *decision;
    double least_bytes; /* on a node */
    double factor;      /* by which memory may be lowered */
};

static const char *next_in_list(const char *list) {
    return strchr(list, ',') ? strchr(list, ',') + 1 : NULL;
}

/* Slurm does not hold a figure that root has set to the limits of a QOS or an association, so a booking must
 * not let a job past one. */
static void check_limit(const struct slurm_limit *limit, const struct pending_job *job,
                        struct obstacles *obstacles) {
    const char *kind = *limit->qos.text ? "QOS" : "account",
               *name = *limit->qos.text ? limit->qos.text : limit->account.text;
    double bytes = job->owner[HR_MEMORY] * pending_job_shares(job) * job->nodes;
    if ((limit->most_sec > 0 && job->owner[HR_TIME] > limit->most_sec) ||
        (limit->most_bytes > 0 && bytes > limit->most_bytes))
        obstacles_add(obstacles, AGAINST_BOTH, "the %s %s may not allow what it asks for", kind, name);
    obstacles_add(obstacles, limit->totals, "it would escape a limit of the %s %s on its jobs together", kind,
                  name);
}

/* Returns the least memory that the QOS lets a job have. */
static double check_qos(const struct slurm_cluster *cluster, const char *qos, const struct pending_job *job,
                        struct obstacles *obstacles) {
    for (const struct slurm_limit *limit = cluster->limits;
         *qos && limit < cluster->limits + cluster->limit_count; limit++)
        if (strcasecmp(limit->qos.text, qos) == 0) {
            check_limit(limit, job, obstacles);
            return limit->least_bytes;
        }
    return 0;
}

/* The job's association, and the accounts above it. */
static void check_account(const struct slurm_cluster *cluster, const struct pending_job *job,
                          struct obstacles *obstacles) {
    const char *account = job->account;
    for (int depth = 0; *account && depth < MAX_ACCOUNT_DEPTH; depth++) {
        const char *parent = "";
        for (const struct slurm_limit *limit = cluster->limits;
             limit < cluster->limits + cluster->limit_count; limit++) {
            if (strcmp(limit->account.text, account) != 0 ||
                (*limit->user.text && (depth > 0 || strcmp(limit->user.text, job->user) != 0)))
                continue;
            check_limit(limit, job, obstacles);
            parent = *limit->user.text ? parent : limit->parent.text;
        }
        account = parent;
    }
}

/* A job must not start on a node that could never give it its owner's request. */
static void check_sizes(struct bounds *bounds, const struct pending_job *job,
                        const struct cluster_partition *partition) {
    for (size_t i = 0; i < partition->size_count; i++) {
        const struct slurm_node *node = partition->sizes[i];
        double cpus = fmin(node->threads * ceil(job->cpus / node->threads), node->cpus);
        bounds->decision->has_threads |= node->threads > 1;
        if (job->booking.is_by_cpu && job->owner[HR_MEMORY] * cpus > node->bytes)
            obstacles_add(&bounds->decision->obstacles, AGAINST_MEMORY,
                          "it could start on a node that is too small for it, such as %s", node->name);
        else if (job->owner[HR_MEMORY] > node->bytes)
            bounds->least_bytes = fmax(bounds->least_bytes, node->bytes + MIB);
    }
}

static void check_limits(struct bounds *bounds, const struct pending_job *job,
                         const struct slurm_cluster *cluster, const struct cluster_partition *partition) {
    struct obstacles *obstacles = &bounds->decision->obstacles;
    double bytes = job->owner[HR_MEMORY] * pending_job_shares(job);
    double most_bytes = partition->own.most_bytes > 0 ? partition->own.most_bytes : cluster->most_bytes;
    double most_cpu_bytes =
        partition->own.most_cpu_bytes > 0 ? partition->own.most_cpu_bytes : cluster->most_cpu_bytes;
    if ((partition->own.most_sec > 0 &&
         (job->owner[HR_TIME] > partition->own.most_sec || job->owner[HR_TIME] == 0)) ||
        (most_bytes > 0 && bytes > most_bytes))
        obstacles_add(obstacles, AGAINST_BOTH, "the partition %s does not allow what it asks for",
                      partition->own.name);
    /* Slurm may have given the job one CPU after another until its memory was within this limit. */
    if (most_cpu_bytes > 0 && bytes > most_cpu_bytes * fmax(job->cpus / job->nodes - 1, 1))
        obstacles_add(obstacles, AGAINST_MEMORY, "the site's MaxMemPerCPU might take CPUs away with it");
    if (partition->own.is_exclusive)
        obstacles_add(obstacles, AGAINST_MEMORY, "the partition %s gives each job whole nodes",
                      partition->own.name);
    bounds->least_bytes = fmax(bounds->least_bytes, check_qos(cluster, partition->own.qos, job, obstacles));
}

static void check_nodes(struct bounds *bounds, const struct slurm_cluster *cluster,
                        const struct cluster_partition *partition) {
    struct obstacles *obstacles = &bounds->decision->obstacles;
    const struct cluster_partition *top_ups = slurm_cluster_partition(cluster, TOP_UP_PARTITION);
    if (partition->unknown || !partition->weakest)
        obstacles_add(obstacles, AGAINST_BOTH, "headroom's hooks are not known to work on %s",
                      partition->unknown ? partition->unknown->name : "any of its nodes");
    if (!top_ups || !top_ups->own.is_up || top_ups->own.tier <= partition->own.tier)
        obstacles_add(obstacles, AGAINST_MEMORY,
                      "top-ups need the partition " TOP_UP_PARTITION ", up and of a higher tier than %s",
                      partition->own.name);
    if (partition->weakest && partition->weakest->mark.factor <= 1)
        obstacles_add(obstacles, AGAINST_MEMORY, "%s cannot top up a job: run 'headroom doctor' there",
                      partition->weakest->name);
    bounds->factor = partition->weakest ? fmin(bounds->factor, partition->weakest->mark.factor) : 1;
}

static void check_cluster(struct bounds *bounds, const struct pending_job *job,
                          const struct slurm_cluster *cluster) {
    struct obstacles *obstacles = &bounds->decision->obstacles;
    if (cluster->memory_obstacle)
        obstacles_add(obstacles, AGAINST_MEMORY, "%s", cluster->memory_obstacle);
    if (cluster->reservation_epoch_sec < clock_epoch_sec() + LONG_WAIT_SEC + job->owner[HR_TIME])
        obstacles_add(obstacles, AGAINST_TIME, "an extension could run into a reservation");
    for (const char *name = job->partitions; name; name = next_in_list(name)) {
        const struct cluster_partition *partition = slurm_cluster_partition(cluster, name);
        if (!partition) {
            obstacles_add(obstacles, AGAINST_BOTH, "Slurm does not list its partition");
            return;
        }
        check_nodes(bounds, cluster, partition);
        check_sizes(bounds, job, partition);
        check_limits(bounds, job, cluster, partition);
    }
    bounds->least_bytes = fmax(bounds->least_bytes, check_qos(cluster, job->qos, job, obstacles));
    check_account(cluster, job, obstacles);
}

/* A booking that is near enough stays as it is. */
static void take_amount(struct booking_decision *decision, const struct pending_job *job,
                        enum hr_resource resource, double wished, double least) {
    double step = resource == HR_MEMORY ? MIB : 60, old = job->booking.booked[resource];
    double amount = step * ceil(fmax(wished, least) / step);
    if (job->forecast.amounts[resource] == 0 || wished > (1 - WORTH_SHARE) * job->owner[resource]) {
        *decision->obstacles.of[resource] = '\0';
        return;
    }
    if (*decision->obstacles.of[resource] || amount > (1 - WORTH_SHARE) * job->owner[resource])
        return;
    decision->booking.owner[resource] = job->owner[resource];
    decision->booking.booked[resource] =
        old >= least && fabs(amount - old) <= WORTH_SHARE * old ? old : amount;
}

/* Slurm sends a --signal ahead of the limit that a job has at that moment. Where one may be hidden on the
 * command line, the job keeps half of its owner's time in hand, which covers any signal in the later half of
 * that time. */
static double lead_sec(const struct pending_job *job, const struct script_facts *script) {
    return !script || script->knows_command_line
               ? BOOKING_LEAD_SEC
               : fmax(BOOKING_LEAD_SEC, 60 * ceil(job->owner[HR_TIME] / 120 + 1));
}

void booking_decide(struct booking_decision *decision, const struct pending_job *job,
                    const struct slurm_cluster *cluster, const struct script_facts *script) {
    struct bounds bounds = {decision, LEAST_BYTES, job->most_factor};
    double shares = pending_job_shares(job);
    *decision =
        (struct booking_decision){{.is_by_cpu = job->booking.is_by_cpu, .lead_sec = lead_sec(job, script)}};
    for (enum hr_resource i = 0; i < TRIED_RESOURCES; i++)
        obstacles_add(&decision->obstacles, 1U << i, "%s", job->obstacles[i] ? job->obstacles[i] : "");
    if (pending_job_wants_booking(job))
        check_cluster(&bounds, job, cluster);
    if (script)
        script_facts_check(script, job, &decision->obstacles);
    take_amount(decision, job, HR_MEMORY, job->forecast.amounts[HR_MEMORY] / shares,
                fmax(bounds.least_bytes / shares, job->owner[HR_MEMORY] / bounds.factor));
    take_amount(decision, job, HR_TIME, job->forecast.amounts[HR_TIME] + decision->booking.lead_sec,
                fmax(decision->booking.lead_sec + 60, job->owner[HR_TIME] / job->most_factor));
}

bool booking_could_start(const struct pending_job *job, const struct slurm_cluster *cluster) {
    for (const char *name = job->partitions; name; name = next_in_list(name)) {
        const struct cluster_partition *partition = slurm_cluster_partition(cluster, name);
        for (const struct slurm_node *node = cluster->nodes;
             partition && node < cluster->nodes + cluster->node_count; node++)
            if (node->free_cpus >= job->cpus / job->nodes &&
                node->free_bytes >= job->now[HR_MEMORY] * pending_job_shares(job) && !node->is_down &&
                slurm_node_is_in(node, partition->own.name))
                return true;
    }
    return false;
}
