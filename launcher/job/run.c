/* A job's whole life, in order: describe it, place it, set its limits, let it run, and record it. */
#include "job/supervisor.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include "os/machine.h"
#include "text/units.h"
#include <errno.h>
#include <malloc.h>
#include <math.h>
#include <string.h>
#include <sys/prctl.h>

#define LOOKUP_WAIT_SEC 3.0

static void open_outputs(struct supervisor *supervisor) {
    const struct job_config *config = supervisor->config;
    struct monitor *monitor = &supervisor->monitor;
    struct error error;
    bool is_later_rank = supervisor->rank.is_one_of_many && !supervisor->rank.is_first;
    monitor->journal.is_quiet = config->is_quiet || is_later_rank;
    const char *json_path = supervisor->rank.place.index == 0 ? config->json_path : NULL;
    if (!is_later_rank && monitor_open_outputs(monitor, config->log_path, json_path, &error) < 0)
        journal_say(&monitor->journal, VOLUME_ALWAYS, "%s; the job runs without it", error.text);
}

static void describe(struct supervisor *supervisor) {
    const struct job_config *config = supervisor->config;
    struct monitor_plan *plan = &supervisor->monitor.plan;
    struct hr_job *job = &supervisor->description.job;
    struct error error;
    if (description_create(&supervisor->description, config->argv, &config->hints, &error) < 0)
        journal_say(&supervisor->monitor.journal, VOLUME_NORMAL, "%s", error.text);
    /* A batch's task works on one node, as a step's task does. */
    plan->allocation.in_step |= config->batch != NULL;
    description_add_requests(job, &plan->allocation, config->batch ? &config->batch->asked : &config->limits);
    /* The allocation's memory was requested for the whole batch, so it is not recorded as this task's
     * request. */
    if (config->batch && !config->batch->asked.request_bytes && !config->batch->asked.ceiling_bytes)
        job->requested_bytes = 0;
    if (config->owner.memory_bytes)
        hr_job_set(job, &(struct hr_attribute){"owner_memory", NULL, (double)config->owner.memory_bytes});
    if (config->owner.time_sec > 0)
        hr_job_set(job, &(struct hr_attribute){"owner_walltime", NULL, config->owner.time_sec});
    plan->job = *job;
    plan->description = &supervisor->description;
    plan->limits = config->limits;
    plan->policy = &supervisor->policy;
    plan->uses_history = true;
    if (job->name &&
        (strcmp(job->name, "docker") == 0 || strncmp(job->name, "docker ", strlen("docker ")) == 0))
        journal_say(&supervisor->monitor.journal, VOLUME_NORMAL,
                    "Docker's daemon starts its containers outside this job, so they are neither measured "
                    "nor limited");
}

static int read_policy(struct supervisor *supervisor, struct error *error) {
    const struct hr_job *job = &supervisor->description.job;
    const struct setting *of = supervisor->policy.of;
    struct journal *journal = &supervisor->monitor.journal;
    int result = policy_load(&supervisor->policy_file, job, &supervisor->policy, error);
    if (result < 0)
        return result;
    if (supervisor->policy_file.problem_count > 0)
        journal_say(journal, VOLUME_NORMAL, "%s (see 'headroom policy check')",
                    supervisor->policy_file.problems[0].text);

    journal->to_syslog = of[POLICY_SYSLOG].number;
    journal->commands[0] = supervisor->config->warning_command;
    journal->commands[1] = of[POLICY_NOTIFY].text;
    supervisor->launch.seccomp_profiles =
        supervisor->config->seccomp_profiles | (unsigned)of[POLICY_SECCOMP].number;
    supervisor->launch.seccomp_calls = of[POLICY_SECCOMP_DENY].text;
    return 0;
}

static bool choose_oom_kill(const struct supervisor *supervisor) {
    const struct setting *setting = &supervisor->policy.of[POLICY_ON_OOM];
    enum oom_choice choice = supervisor->config->on_oom;
    bool is_forced = setting->number == OOM_KILL && setting->rule && !setting->rule->only_tightens;
    if (is_forced && choice == OOM_CHOICE_CONTINUE)
        journal_say(&supervisor->monitor.journal, VOLUME_NORMAL,
                    "--oom continue has no effect: %s:%d sets on_oom = kill", setting->rule->file,
                    setting->rule->line);
    return is_forced || (choice == OOM_BY_POLICY ? setting->number == OOM_KILL : choice == OOM_CHOICE_KILL);
}

/* The job's orphans become the supervisor's children, so that they are measured. Children that the supervisor
 * inherited from its caller are not the job's. */
static void adopt_orphans(struct probe *probe) {
    if (tree_caller_has_children())
        process_list_children(getpid(), &probe->tree.excluded);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

static int place(struct supervisor *supervisor, struct error *error) {
    const struct job_config *config = supervisor->config;
    const struct setting *of = supervisor->policy.of;
    struct placement_options options = {config->mode, supervisor->monitor.plan.allocation.system,
                                        config->limits.request_cpus > 0 || config->limits.ceiling_cpus > 0 ||
                                            isfinite(of[POLICY_MAX_CPUS].number),
                                        isfinite(of[POLICY_MAX_PIDS].number)};
    /* If no memory was asked for, nothing at the start depends on the enclosing limits.
     */
    options.may_defer_lookup = !options.scheduler && !config->waits && !config->skips_doomed &&
                               !config->limits.request_bytes && !config->limits.ceiling_bytes;
    options.is_task = config->batch;
    options.outer = config->batch ? config->batch->cgroups : NULL;
    supervisor->launch.argv = config->argv;
    if ((supervisor->signal_fd = signals_take_over(&supervisor->launch)) < 0)
        return error_errno(error, supervisor->signal_fd, "cannot take over signals");
    adopt_orphans(&supervisor->monitor.probe);
    return placement_start(&supervisor->placement, &options, &supervisor->launch, &supervisor->child,
                           &supervisor->monitor.probe, error);
}

static const char *why_no_cgroup(const struct supervisor *supervisor) {
    const struct placement *placement = &supervisor->placement;
    if (placement_has_cgroup(placement))
        return "the cgroup would not take it";
    if (supervisor->config->mode == MODE_PROCESS)
        return "--mode process";
    if (supervisor->monitor.plan.allocation.system)
        return "the job stays in the scheduler's cgroup";
    const char *helper = placement->refusals[PLACED_HELPER].text;
    return *helper && placement->obstacle != OBSTACLE_NOT_INSTALLED
               ? helper
               : placement->refusals[PLACED_CHILD_CGROUP].text;
}

static void set_bounds(struct supervisor *supervisor, const struct effective_limits *effective) {
    static const char *const outcomes[BOUND_COUNT] = {
        "the memory limit is enforced by sampling, and a fast job can overshoot it", "swap is not limited",
        "the CPU limit is not enforced", "the limit on processes is not enforced"};
    struct probe *probe = &supervisor->monitor.probe;
    unsigned failed = probe_set_bounds(probe, effective->bounds);
    if (failed & 1U << CONTROL_MEMORY)
        fd_close(&probe->control_fds[CONTROL_MEMORY]);
    /* Sampling counts swap as need, and without swap there is nothing to limit. */
    if (failed & 1U << CONTROL_SWAP && (failed & 1U << CONTROL_MEMORY || machine_swap_bytes() == 0))
        failed &= ~(1U << CONTROL_SWAP);
    for (int i = 0; i < BOUND_COUNT; i++)
        if (failed & 1U << i && effective->bounds[i] < supervisor->placement.enclosing[i])
            journal_say(&supervisor->monitor.journal, VOLUME_NORMAL, "%s (%s)", outcomes[i],
                        why_no_cgroup(supervisor));
}

static void tell_cut_requests(const struct supervisor *supervisor, const struct effective_limits *effective) {
    for (enum hr_resource resource = 0; resource < HR_RESOURCE_COUNT; resource++) {
        const struct hr_resource_row *row = hr_resource_describe(resource);
        const struct ceiling *least = &effective->of[resource].least;
        double most = fmax(hr_limits_request(&effective->asked, resource),
                           hr_limits_ceiling(&effective->asked, resource));
        if (row->ceiling_ends_job && least->value > 0 && most > least->value)
            journal_say(&supervisor->monitor.journal, VOLUME_NORMAL,
                        "you asked for %s, but %s is limited to %s", amount_format(resource, most).text,
                        row->noun, message_for_limit(effective, resource, least->value).text);
    }
}

/* A task with no limit of its own has --pool-memory as its limit, and messages must call it that. */
static void name_pool_ceiling(const struct job_config *config, struct effective_limits *effective) {
    if (config->batch && config->batch->asked.ceiling_bytes == 0 &&
        effective->of[HR_MEMORY].least.value == (double)config->limits.ceiling_bytes)
        effective->of[HR_MEMORY].least.source = effective->of[HR_MEMORY].own.source = "--pool-memory";
}

static int begin_monitor(struct supervisor *supervisor, struct error *error) {
    struct monitor *monitor = &supervisor->monitor;
    if (monitor_begin(monitor, supervisor->placement.enclosing) < 0)
        return error_errno(error, -ENOMEM, "cannot watch the job");
    name_pool_ceiling(supervisor->config, &monitor->sampler.effective);
    tell_cut_requests(supervisor, &monitor->sampler.effective);
    set_bounds(supervisor, &monitor->sampler.effective);
    monitor->sampler.fixed_interval_sec = supervisor->config->interval_sec;
    monitor->journal.job_pid = supervisor->child.pid;
    monitor->record.mode = placement_mode(&supervisor->placement);
    monitor->record.placement = placement_name(&supervisor->placement);
    supervisor->kills_on_oom = choose_oom_kill(supervisor);
    return 0;
}

static int hold_at_gate(struct supervisor *supervisor, struct error *error) {
    if (!supervisor->config->skips_doomed && !supervisor->config->waits)
        return 0;
    history_worker_look_up(supervisor->monitor.worker, LOOKUP_WAIT_SEC);
    deadline_follow(&supervisor->monitor.deadline, &supervisor->monitor.sampler);
    bool skips_doomed = supervisor->config->skips_doomed;
    if (sampler_tell_forecast(&supervisor->monitor.sampler, skips_doomed ? VOLUME_ALWAYS : VOLUME_NORMAL) &&
        skips_doomed)
        return error_set(error, -ECANCELED, "the job was not started, as --skip-doomed asks");
    return supervisor->config->waits ? supervisor_wait_for_room(supervisor, error) : 0;
}

static void release(struct supervisor *supervisor) {
    struct sampler *sampler = &supervisor->monitor.sampler;
    ranks_start(supervisor);
    /* A soft limit that no watchdog could lift would stall the job if the supervisor died. A batch's runner
     * can lift it too, which spares a short task the fork. */
    bool has_runner = supervisor->config->batch && supervisor->placement.kind == PLACED_CHILD_CGROUP;
    if (placement_has_cgroup(&supervisor->placement) && sampler->effective.action == ACTION_ADAPT)
        sampler->applies_grants =
            has_runner || watchdog_start(&supervisor->watchdog, &supervisor->monitor.probe) == 0;
    sampler_decide(sampler);
    supervisor->monitor.plan.job.start_sec = clock_epoch_sec();
    monitor_read_output(&supervisor->monitor, supervisor->config->progress_path);
    sampler->start_sec = clock_monotonic_sec();
    launch_release(&supervisor->child);
}

/* Leaves the job running, or fails with no job started. */
static int start(struct supervisor *supervisor, struct error *error) {
    descriptors_reserve_standard();
    scheduler_detect(&supervisor->monitor.plan.allocation);
    supervisor->rank = rank_detect();
    open_outputs(supervisor);
    describe(supervisor);
    int result = read_policy(supervisor, error);
    if (result < 0 || (result = place(supervisor, error)) < 0)
        return result;
    if ((result = begin_monitor(supervisor, error)) < 0 || (result = hold_at_gate(supervisor, error)) < 0)
        launch_abandon(&supervisor->child);
    else
        release(supervisor);
    return result;
}

static void finish(struct supervisor *supervisor) {
    struct monitor *monitor = &supervisor->monitor;
    const struct job_batch *batch = supervisor->config->batch;
    struct outcome *outcome = &supervisor->outcome;
    struct error error;
    monitor_stop(monitor);
    enforce_review(supervisor);
    monitor->record.left_work = supervisor_clear_leftovers(supervisor);
    /* The job's status does not show that a background process was killed for memory. */
    if (!outcome->is_enforced && monitor->sampler.saw_oom && supervisor->background.since_sec > 0 &&
        !supervisor->background.saw_oom_before) {
        outcome->has_status = true;
        outcome->status = HR_OOM;
    }
    monitor_judge(monitor, outcome);
    bool is_aggregated = ranks_finish(supervisor);
    if (batch)
        batch->take_record(&monitor->record, batch->context);
    if (!is_aggregated)
        monitor_store(monitor);
    if (launch_check(&supervisor->launch, &supervisor->child, &error) < 0)
        journal_say(&monitor->journal, VOLUME_ALWAYS, "%s", error.text);
    else if (!is_aggregated || (!supervisor->rank.is_first && monitor->record.run.status == HR_OOM))
        monitor_tell(monitor);
}

/* This comes after the record is stored. If the supervisor is killed in between, the next run can remove a
 * cgroup, but it could not record the job. */
static void clean_up(struct supervisor *supervisor, int status) {
    const struct record *record = &supervisor->monitor.record;
    pool_close(supervisor->membership.pool);
    watchdog_dismiss(&supervisor->watchdog);
    probe_destroy(&supervisor->monitor.probe);
    placement_end(&supervisor->placement);
    if (record->exit_signal && !supervisor->outcome.is_enforced &&
        (record->run.status != HR_OOM || record->is_memory_error))
        signals_die_by(record->exit_signal);
    /* A settled supervisor has closed the descriptors that it inherited, so it cannot run a batch's next
     * task. */
    if (supervisor->config->batch && supervisor->is_settled)
        _exit(status);
    monitor_release(&supervisor->monitor, status);
    policy_file_destroy(&supervisor->policy_file);
    description_destroy(&supervisor->description);
    fd_close(&supervisor->signal_fd);
    fd_close(&supervisor->child.channel);
}

int job_run(const struct job_config *config) {
    struct error error;
    /* A block this large is mapped afresh, so the pages that a short job never uses cost nothing.
     */
    AUTO_FREE struct supervisor *supervisor = calloc(1, sizeof *supervisor);
    if (!supervisor) {
        message_print("out of memory before the job could start");
        return EXIT_OWN_FAILURE;
    }
    /* A second arena for the history's thread would cost address space that the caller's rlimit may not
     * allow. */
    mallopt(M_ARENA_MAX, 1);
    monitor_init(&supervisor->monitor);
    supervisor->config = config;
    supervisor->outcome.has_wait_status = true;
    supervisor->signal_fd = supervisor->aggregator_fd = supervisor->child.channel = -1;
    int status = EXIT_OWN_FAILURE;
    if (start(supervisor, &error) < 0) {
        journal_say(&supervisor->monitor.journal, VOLUME_ALWAYS, "%s", error.text);
    } else {
        supervisor_loop(supervisor);
        finish(supervisor);
        status = supervisor->monitor.record.exit_code;
    }
    clean_up(supervisor, status);
    return status;
}
