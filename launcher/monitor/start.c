/* From orders to a running job. */
#include "monitor/supervisor.h"

#include "exec/signals.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include "os/file.h"
#include "os/machine.h"
#include "probe/soft_limits.h"
#include "text/units.h"
#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define CONSULT_SEC 3.0

static void open_outputs(struct supervisor *supervisor) {
    const struct job_config *config = supervisor->config;
    struct journal *journal = &supervisor->journal;
    bool is_later_rank = supervisor->ranks.rank.is_one_of_many && !supervisor->ranks.rank.is_first;
    journal->is_quiet = config->is_quiet || is_later_rank;
    if (is_later_rank)
        return;
    if (config->log_path &&
        (journal->log_fd = open(config->log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) < 0)
        journal_say(journal, VOLUME_ALWAYS, "cannot write %s: %s; messages go to stderr", config->log_path,
                    strerror(errno));
    if (config->json_path && !(supervisor->json = fopen(config->json_path, "we")))
        journal_say(journal, VOLUME_ALWAYS, "cannot write %s: %s; the job runs without it", config->json_path,
                    strerror(errno));
}

static const char *or_null(const char *text) {
    return *text ? text : NULL;
}

static void describe(struct supervisor *supervisor) {
    const struct job_config *config = supervisor->config;
    const struct allocation *allocation = &supervisor->allocation;
    const struct hr_limits *asked = config->batch ? &config->batch->asked : &config->limits;
    struct error error;
    if (description_create(&supervisor->description, config->argv, &config->hints, &error) < 0)
        journal_say(&supervisor->journal, VOLUME_NORMAL, "%s", error.text);
    struct hr_job *job = &supervisor->description.job;
    supervisor->id = random_id();
    job->id = supervisor->id.text;
    job->label = or_null(allocation->name);
    job->queue = or_null(allocation->queue);
    job->start_sec = clock_epoch_sec();
    job->cpus = asked->request_cpus   ? asked->request_cpus
                : asked->ceiling_cpus ? asked->ceiling_cpus
                : allocation->cpus    ? allocation->cpus
                                      : machine_cpus();
    job->requested_bytes = asked->request_bytes   ? asked->request_bytes
                           : asked->ceiling_bytes ? asked->ceiling_bytes
                           : config->batch        ? 0
                                                  : allocation->memory_bytes;
    job->requested_sec = asked->request_sec ? asked->request_sec : asked->ceiling_sec;
    supervisor->journal.job = job;
    if (job->name &&
        (strcmp(job->name, "docker") == 0 || strncmp(job->name, "docker ", strlen("docker ")) == 0))
        journal_say(&supervisor->journal, VOLUME_NORMAL,
                    "Docker's daemon starts its containers outside this job, so they are neither measured "
                    "nor limited");
}

static int read_policy(struct supervisor *supervisor, struct error *error) {
    const struct hr_job *job = &supervisor->description.job;
    const struct setting *of = supervisor->policy.of;
    struct journal *journal = &supervisor->journal;
    int result = policy_load(&supervisor->policy_file, job->queue, job->name, &supervisor->policy, error);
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
        journal_say(&supervisor->journal, VOLUME_NORMAL,
                    "--oom continue has no effect: %s:%d sets on_oom = kill", setting->rule->file,
                    setting->rule->line);
    return is_forced || (choice == OOM_BY_POLICY ? setting->number == OOM_KILL : choice == OOM_CHOICE_KILL);
}

/* Orphans of the job come to us, so that they are measured. Children that we inherited are not the job's. */
static void adopt_orphans(struct probe *probe) {
    if (waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0)
        process_list_children(getpid(), &probe->tree.excluded);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

static int place(struct supervisor *supervisor, struct error *error) {
    const struct job_config *config = supervisor->config;
    const struct setting *of = supervisor->policy.of;
    struct placement_wish wish = {config->mode, supervisor->allocation.system,
                                  config->limits.request_cpus > 0 || config->limits.ceiling_cpus > 0 ||
                                      isfinite(of[POLICY_MAX_CPUS].number),
                                  isfinite(of[POLICY_MAX_PIDS].number)};
    /* With nothing asked, nothing said or done at the start depends on the enclosing limits. */
    wish.may_survey_later = !wish.scheduler && !config->waits && !config->skips_doomed &&
                            !config->limits.request_bytes && !config->limits.ceiling_bytes;
    wish.is_task = config->batch;
    wish.outer = config->batch ? config->batch->cgroups : NULL;
    supervisor->launch.argv = config->argv;
    if ((supervisor->signal_fd = signals_take_over(&supervisor->launch)) < 0)
        return error_errno(error, supervisor->signal_fd, "cannot take over signals");
    adopt_orphans(&supervisor->probe);
    return placement_start(&supervisor->placement, &wish, &supervisor->launch, &supervisor->child,
                           &supervisor->probe, error);
}

static const char *why_no_cgroup(const struct supervisor *supervisor) {
    const struct placement *placement = &supervisor->placement;
    if (placement_has_cgroup(placement))
        return "the cgroup would not take it";
    if (supervisor->config->mode == MODE_PROCESS)
        return "--mode process";
    if (supervisor->allocation.system)
        return "the job stays in the scheduler's cgroup";
    const char *helper = placement->refusals[PLACED_HELPER].text;
    return *helper && placement->obstacle != OBSTACLE_NOT_INSTALLED
               ? helper
               : placement->refusals[PLACED_CHILD_CGROUP].text;
}

static void set_bounds(struct supervisor *supervisor, const struct effective_limits *effective) {
    static const char *const outcomes[BOUND_COUNT] = {
        "the memory ceiling is enforced by sampling, and a fast job can overshoot it", "swap is not limited",
        "the CPU ceiling is not enforced", "the limit on processes is not enforced"};
    struct probe *probe = &supervisor->probe;
    unsigned failed = probe_set_bounds(probe, effective->bounds);
    if (failed & 1U << CONTROL_MEMORY)
        fd_close(&probe->control_fds[CONTROL_MEMORY]);
    /* Sampling counts swap as need, and without swap there is nothing to limit. */
    if (failed & 1U << CONTROL_SWAP && (failed & 1U << CONTROL_MEMORY || machine_swap_bytes() == 0))
        failed &= ~(1U << CONTROL_SWAP);
    for (int i = 0; i < BOUND_COUNT; i++)
        if (failed & 1U << i && effective->bounds[i] < supervisor->placement.enclosing[i])
            journal_say(&supervisor->journal, VOLUME_NORMAL, "%s (%s)", outcomes[i],
                        why_no_cgroup(supervisor));
}

static void tell_cut_requests(const struct supervisor *supervisor, const struct effective_limits *effective) {
    const struct hr_limits *asked = &supervisor->config->limits;
    uint64_t most_bytes =
        asked->request_bytes > asked->ceiling_bytes ? asked->request_bytes : asked->ceiling_bytes;
    double most_sec = fmax(asked->request_sec, asked->ceiling_sec);
    if ((double)most_bytes > effective->memory.value)
        journal_say(&supervisor->journal, VOLUME_NORMAL,
                    "%s was asked for, but memory is limited to the %s of %s",
                    size_format((double)most_bytes).text, size_format(effective->memory.value).text,
                    effective->memory.source);
    if (effective->time.value > 0 && most_sec > effective->time.value)
        journal_say(&supervisor->journal, VOLUME_NORMAL,
                    "%s was asked for, but time is limited to the %s of %s", duration_format(most_sec).text,
                    duration_format(effective->time.value).text, effective->time.source);
}

static void name_pool_ceiling(const struct job_config *config, struct effective_limits *effective) {
    if (config->batch && config->batch->asked.ceiling_bytes == 0 &&
        effective->memory.value == (double)config->limits.ceiling_bytes)
        effective->memory.source = effective->own_memory.source = "--pool-memory";
}

static int begin_watch(struct supervisor *supervisor, struct error *error) {
    const struct hr_job *job = &supervisor->description.job;
    struct watch *watch = &supervisor->watch;
    struct effective_limits effective;
    effective_limits_resolve(&effective, &supervisor->config->limits, &supervisor->policy,
                             &supervisor->allocation, supervisor->placement.enclosing);
    name_pool_ceiling(supervisor->config, &effective);
    tell_cut_requests(supervisor, &effective);
    set_bounds(supervisor, &effective);
    if (watch_init(watch, job, &effective, &supervisor->probe, &supervisor->journal) < 0 ||
        !(supervisor->worker = history_worker_create(watch, job, policy_site_history(&supervisor->policy))))
        return error_errno(error, -ENOMEM, "cannot watch the job");
    watch->fixed_interval_sec = supervisor->config->interval_sec;
    supervisor->journal.job_pid = supervisor->child.pid;
    supervisor->journal.bystanders = &supervisor->probe.tree.excluded;
    supervisor->enforcer =
        (struct enforcer){watch, supervisor->config, supervisor->child.pid, choose_oom_kill(supervisor)};
    supervisor->record = (struct record){.command = supervisor->description.command,
                                         .mode = placement_mode(&supervisor->placement),
                                         .placement = placement_name(&supervisor->placement),
                                         .scheduler_job = or_null(supervisor->allocation.job_id)};
    deadline_init(&supervisor->deadline, &supervisor->allocation);
    return 0;
}

static int hold_at_gate(struct supervisor *supervisor, struct error *error) {
    if (!supervisor->config->skips_doomed && !supervisor->config->waits)
        return 0;
    history_worker_consult(supervisor->worker, CONSULT_SEC);
    deadline_follow(&supervisor->deadline, &supervisor->watch);
    bool skips_doomed = supervisor->config->skips_doomed;
    if (watch_tell_forecast(&supervisor->watch, skips_doomed ? VOLUME_ALWAYS : VOLUME_NORMAL) && skips_doomed)
        return error_set(error, -ECANCELED, "the job was not started, as --skip-doomed asks");
    return supervisor->config->waits ? supervisor_wait_for_room(supervisor, error) : 0;
}

static void release(struct supervisor *supervisor) {
    struct watch *watch = &supervisor->watch;
    ranks_start(supervisor);
    /* A brake that no watchdog could lift would stall the job if the supervisor died. A batch's runner can
     * lift it too, which spares a short task the fork. */
    bool has_runner = supervisor->config->batch && supervisor->placement.kind == PLACED_CHILD_CGROUP;
    if (placement_has_cgroup(&supervisor->placement) && watch->effective.action == ACTION_ADAPT)
        watch->applies_grants = has_runner || watchdog_start(&supervisor->watchdog, &supervisor->probe) == 0;
    watch_decide(watch);
    supervisor->description.job.start_sec = clock_epoch_sec();
    watch->start_sec = clock_monotonic_sec();
    launch_release(&supervisor->child);
}

int supervisor_start(struct supervisor *supervisor, struct error *error) {
    descriptors_reserve_standard();
    scheduler_detect(&supervisor->allocation);
    supervisor->ranks.rank = rank_detect();
    open_outputs(supervisor);
    describe(supervisor);
    int result = read_policy(supervisor, error);
    if (result < 0 || (result = place(supervisor, error)) < 0)
        return result;
    if ((result = begin_watch(supervisor, error)) < 0 || (result = hold_at_gate(supervisor, error)) < 0)
        launch_abandon(&supervisor->child);
    else
        release(supervisor);
    return result;
}
