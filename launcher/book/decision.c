#include "book/decision.h"

#include "os/clock.h"
#include <math.h>
#include <string.h>

/* Slurm gives no job a limit below 30 MiB, and slurmstepd counts against it. */
#define LEAST_BYTES (32.0 * MIB)

/* A booking that saves less than this share, or would move by less, is not worth a call on the controller. */
#define WORTH_SHARE 0.1

/* A reservation this far ahead may be met by a job that first has to wait. */
#define LONG_WAIT_SEC (7 * 86400.0)

struct bounds {
    struct booking_decision *decision;
    double least_bytes; /* on a node */
    double factor;      /* by which memory may be lowered */
};

static const char *next_in_list(const char *list) {
    return strchr(list, ',') ? strchr(list, ',') + 1 : NULL;
}

/* A job must not start on a node that could never give it its owner's request. */
static void check_sizes(struct bounds *bounds, const struct pending_job *job,
                        const struct slurm_partition *partition) {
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
                         const struct slurm_cluster *cluster, const struct slurm_partition *partition) {
    struct obstacles *obstacles = &bounds->decision->obstacles;
    double bytes = job->owner[HR_MEMORY] * pending_job_shares(job);
    double most_bytes = partition->most_bytes > 0 ? partition->most_bytes : cluster->most_bytes;
    double most_cpu_bytes =
        partition->most_cpu_bytes > 0 ? partition->most_cpu_bytes : cluster->most_cpu_bytes;
    if ((partition->most_sec > 0 &&
         (job->owner[HR_TIME] > partition->most_sec || job->owner[HR_TIME] == 0)) ||
        (most_bytes > 0 && bytes > most_bytes))
        obstacles_add(obstacles, AGAINST_BOTH, "the partition %s does not allow what it asks for",
                      partition->name);
    /* Slurm may have given the job one CPU after another until its memory was within this limit. */
    if (most_cpu_bytes > 0 && bytes > most_cpu_bytes * fmax(job->cpus / job->nodes - 1, 1))
        obstacles_add(obstacles, AGAINST_MEMORY, "the site's MaxMemPerCPU might take CPUs away with it");
    if (partition->is_exclusive)
        obstacles_add(obstacles, AGAINST_MEMORY, "the partition %s gives each job whole nodes",
                      partition->name);
    bounds->least_bytes =
        fmax(bounds->least_bytes, usage_limits_check_qos(&cluster->limits, partition->qos, job, obstacles));
}

static void check_nodes(struct bounds *bounds, const struct slurm_cluster *cluster,
                        const struct slurm_partition *partition) {
    struct obstacles *obstacles = &bounds->decision->obstacles;
    const struct slurm_partition *top_ups = slurm_cluster_partition(cluster, TOP_UP_PARTITION);
    if (partition->unknown || !partition->weakest)
        obstacles_add(obstacles, AGAINST_BOTH, "headroom's hooks are not known to work on %s",
                      partition->unknown ? partition->unknown->name : "any of its nodes");
    if (!top_ups || !top_ups->is_up || top_ups->tier <= partition->tier)
        obstacles_add(obstacles, AGAINST_MEMORY,
                      "top-ups need the partition " TOP_UP_PARTITION ", up and of a higher tier than %s",
                      partition->name);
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
        const struct slurm_partition *partition = slurm_cluster_partition(cluster, name);
        if (!partition) {
            obstacles_add(obstacles, AGAINST_BOTH, "Slurm does not list its partition");
            return;
        }
        check_nodes(bounds, cluster, partition);
        check_sizes(bounds, job, partition);
        check_limits(bounds, job, cluster, partition);
    }
    bounds->least_bytes =
        fmax(bounds->least_bytes, usage_limits_check_qos(&cluster->limits, job->qos, job, obstacles));
    usage_limits_check_account(&cluster->limits, job, obstacles);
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
        const struct slurm_partition *partition = slurm_cluster_partition(cluster, name);
        for (const struct slurm_node *node = cluster->nodes;
             partition && node < cluster->nodes + cluster->node_count; node++)
            if (node->free_cpus >= job->cpus / job->nodes &&
                node->free_bytes >= job->now[HR_MEMORY] * pending_job_shares(job) && !node->is_down &&
                slurm_node_is_in(node, partition->name))
                return true;
    }
    return false;
}
