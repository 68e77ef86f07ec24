/* What the two monitors behind the hooks share. privileged/hook_protocol.h shows how they are connected. */
#include "slurm/hooks/monitors.h"

#include "job/describe.h"
#include "job/monitor.h"
#include "job/probe/inputs.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "text/names.h"
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Every job waits a moment at its gate. A wait this long is worth a line. */
#define TOLD_WAIT_SEC 10.0

/* Maps the file that headroom-hook passed on, if it did. */
static void booked_job_open(struct booked_job *booked) {
    struct stat status;
    bool is_given = fstat(HOOK_LEDGER_FD, &status) == 0 && (size_t)status.st_size == sizeof *booked->ledger;
    void *mapping =
        is_given ? mmap(NULL, sizeof *booked->ledger, PROT_READ, MAP_SHARED, HOOK_LEDGER_FD, 0) : MAP_FAILED;
    *booked = (struct booked_job){mapping == MAP_FAILED ? NULL : mapping};
    booked->held_sec = booked->ledger ? booked->ledger->held_sec : 0;
}

const struct ledger_job *booked_job_listing(const struct booked_job *booked) {
    return booked->ledger && __atomic_load_n(&booked->ledger->is_listed, __ATOMIC_ACQUIRE) ? booked->ledger
                                                                                           : NULL;
}

void booked_job_describe(const struct booked_job *booked, struct hr_job *job) {
    const struct ledger_job *ledger = booked_job_listing(booked);
    if (!ledger)
        return;
    job->has_submit = ledger->submit_epoch_sec > 0;
    job->submit_sec = ledger->submit_epoch_sec;
    job->requested_sec = ledger->limit_sec;
    if (ledger->booking.booked[HR_TIME] > 0)
        hr_job_set(job, &(struct hr_attribute){"owner_walltime", NULL, ledger->booking.owner[HR_TIME]});
    if (ledger->booking.booked[HR_MEMORY] > 0 && ledger->slurm_bytes > 0) {
        job->requested_bytes = ledger->slurm_bytes;
        hr_job_set(job, &(struct hr_attribute){"owner_memory", NULL, (double)ledger->request_bytes});
    }
}

static void note(struct sampler *sampler, const char *kind, enum hr_resource resource, double from,
                 double to) {
    char line[JOURNAL_REASON_SIZE];
    TEXT_SET(line,
             from > to ? "the site booked less %s than was asked for: %s -> %s"
                       : "its booking of %s was topped up: %s -> %s",
             hr_resource_describe(resource)->noun, amount_format(resource, from).text,
             amount_format(resource, to).text);
    journal_add(sampler->journal, VOLUME_SILENT,
                &(struct event){sampler_elapsed_sec(sampler), kind, line,
                                hr_resource_describe(resource)->name, from, to,
                                .need_bytes = sampler->probe->reading.need_bytes});
}

/* The listing spares the monitor its own questions, until the job nears its limit. */
static void take_listing(const struct booked_job *booked, struct monitor *monitor) {
    const struct ledger_job *ledger = booked->ledger;
    double limit_sec = fmax(ledger->limit_sec, ledger->booking.owner[HR_TIME]);
    double left_sec = ledger->start_epoch_sec + limit_sec + booked->held_sec - clock_epoch_sec();
    if (ledger->booking.booked[HR_MEMORY] > 0)
        note(&monitor->sampler, "book", HR_MEMORY, (double)ledger->request_bytes,
             (double)ledger->slurm_bytes);
    if (ledger->booking.booked[HR_TIME] > 0)
        note(&monitor->sampler, "book", HR_TIME, limit_sec, ledger->limit_sec);
    monitor->sampler.effective.stated_time_sec = limit_sec + booked->held_sec;
    monitor->deadline.least_sec = ledger->booking.owner[HR_TIME];
    if (monitor->deadline.asks)
        deadline_take(&monitor->deadline, &monitor->sampler, limit_sec > 0 ? left_sec : INFINITY);
    if (booked->held_sec >= TOLD_WAIT_SEC)
        sampler_note(&monitor->sampler, VOLUME_NORMAL, "hold",
                     "the job waited %s on this node before it began, and its time limit is extended by that",
                     duration_format(booked->held_sec).text);
}

void booked_job_follow(struct booked_job *booked, struct monitor *monitor) {
    const struct ledger_job *ledger = booked_job_listing(booked);
    struct sampler *sampler = &monitor->sampler;
    if (!ledger)
        return;
    if (!booked->has_listing)
        take_listing(booked, monitor);
    uint64_t from_bytes = MAX(booked->granted_bytes, ledger->slurm_bytes);
    booked->granted_bytes = MIN(ledger->memory.granted_bytes, ledger->request_bytes);
    if (booked->granted_bytes > from_bytes)
        note(sampler, "top_up", HR_MEMORY, (double)from_bytes, (double)booked->granted_bytes);
    if (ledger->is_extended && !booked->is_extended)
        note(sampler, "top_up", HR_TIME, ledger->limit_sec, ledger->booking.owner[HR_TIME]);
    double more_sec = ledger->held_sec - booked->held_sec;
    monitor->probe.reading.held_sec += more_sec;
    sampler->deadline_sec += sampler->deadline_sec > 0 ? more_sec : 0;
    booked->held_sec += more_sec;
    booked->has_listing = true;
    booked->is_extended = ledger->is_extended;
}

/* headroom-hook gave this process mismatched group ids, which block ptrace. Reset them, and clear the
 * dumpable flag in their place. */
int job_plan_read(struct job_plan *job, struct error *error) {
    if (setresgid(getegid(), getegid(), getegid()) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 ||
        read(STDIN_FILENO, &job->context, sizeof job->context) != sizeof job->context ||
        job->context.scheduler >= SCHEDULER_COUNT)
        return error_set(error, -EINVAL, "only headroom-hook can start this stage");
    for (int fd = HOOK_PEER_FD; fd <= HOOK_LEDGER_FD; fd++)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    booked_job_open(&job->booked);
    job->scheduler = schedulers[job->context.scheduler];
    node_type_find(job->node, sizeof job->node);
    return policy_file_read_site(&job->policy_file, error);
}

/* A job ends with its script. One that has only steps lasts while its cgroup has a process. */
static struct subject find_subject(const struct job_plan *job) {
    struct subject subject = {.root = job->context.task};
    struct process_stat stat;
    if (job->scheduler->hooks_run_as_owner)
        return subject;
    bool is_script = job->scheduler->script_parent ? scheduler_started_script(subject.root)
                                                   : process_stat_read(subject.root, &stat) == 0;
    bool has_cgroup = *job->context.cgroup && target_locate_cgroup(job->context.cgroup, &subject.place);
    subject.includes_root = is_script || !has_cgroup;
    subject.root = subject.includes_root ? subject.root : 0;
    return subject;
}

struct monitor *job_plan_attach(struct job_plan *job, const struct allocation *allocation, const char *folder,
                                bool uses_history) {
    const struct hook_context *context = &job->context;
    const char *name = *allocation->name ? allocation->name : NULL;
    const char *queue = *context->queue ? context->queue : *allocation->queue ? allocation->queue : NULL;
    const char *prolog_qos = scheduler_variable(job->scheduler->qos_variable);
    const char *qos = *prolog_qos ? prolog_qos : allocation->qos;
    policy_resolve(&job->policy_file,
                   &(struct policy_subject){.user = context->user,
                                            .queue = queue,
                                            .name = name,
                                            .account = *context->account ? context->account : NULL,
                                            .qos = *qos ? qos : NULL},
                   &job->policy);
    /* The scheduler's limits are the only ones on a job that headroom did not start. */
    job->policy.of[POLICY_MAX_MEMORY].number = job->policy.of[POLICY_MAX_TIME].number = 0;
    struct monitor_plan plan = {find_subject(job),
                                {.user = context->user,
                                 .folder = folder,
                                 .node = job->node,
                                 .extra = job->extra,
                                 .extra_capacity = COUNT_OF(job->extra)},
                                .allocation = *allocation,
                                .policy = &job->policy,
                                .uses_history = uses_history,
                                .place = job->place,
                                .is_other_node = job->is_other_node,
                                .host = context->node};
    description_add_allocation(&plan.job, allocation);
    plan.job.label = name ? name : "unnamed";
    plan.job.name = task_name(plan.job.label, NULL, job->name, sizeof job->name);
    plan.job.queue = queue;
    if (*context->account)
        hr_job_set(&plan.job, &(struct hr_attribute){"account", context->account});
    booked_job_describe(&job->booked, &plan.job);
    if (hr_job_number(&plan.job, HR_ATTR_OWNER_MEMORY) > 0)
        plan.allocation.memory_bytes = job->booked.ledger->request_bytes;
    plan.allocation.scheduler = job->scheduler;
    plan.allocation.system = job->scheduler->title;
    plan.allocation.form.syntax = job->scheduler->syntax;
    return monitor_attach(&plan);
}
