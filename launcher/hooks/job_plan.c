#include "hooks/job_plan.h"

#include "job/describe.h"
#include "job/probe/node_type.h"
#include "job/target.h"
#include "os/cleanup.h"
#include "text/task_name.h"
#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

/* headroom-hook left a real group that keeps tracers out. The process now does that for itself. */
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
