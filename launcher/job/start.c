/* From orders to a running job. */
#include "job/supervisor.h"

#include "launch/signals.h"
#include "meter/brake.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "os/descriptors.h"
#include "os/file.h"
#include "os/machine.h"
#include "text/units.h"
#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define CONSULT_SEC 3.0

static void open_outputs(struct supervisor *supervisor) {
    const struct job_orders *orders = supervisor->orders;
    struct journal *journal = &supervisor->journal;
    bool is_later_rank = supervisor->crew.rank.is_one_of_many && !supervisor->crew.rank.is_first;
    journal->is_quiet = orders->is_quiet || is_later_rank;
    if (is_later_rank)
        return;
    if (orders->log_path &&
        (journal->log_fd = open(orders->log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) < 0)
        journal_say(journal, VOLUME_ALWAYS, "cannot write %s: %s; messages go to stderr", orders->log_path,
                    strerror(errno));
    if (orders->json_path && !(supervisor->json = fopen(orders->json_path, "we")))
        journal_say(journal, VOLUME_ALWAYS, "cannot write %s: %s; the job runs without it", orders->json_path,
                    strerror(errno));
}

static const char *or_null(const char *text) {
    return *text ? text : NULL;
}

static void describe(struct supervisor *supervisor) {
    const struct job_orders *orders = supervisor->orders;
    const struct allocation *allocation = &supervisor->allocation;
    const struct hr_limits *asked = orders->batch ? &orders->batch->asked : &orders->limits;
    struct error error;
    if (description_create(&supervisor->description, orders->argv, &orders->hints, &error) < 0)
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
                           : orders->batch        ? 0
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
    int result = policy_load(&supervisor->rulebook, job->queue, job->name, &supervisor->policy, error);
    if (result < 0)
        return result;
    if (supervisor->rulebook.problem_count > 0)
        journal_say(journal, VOLUME_NORMAL, "%s (see 'headroom policy check')",
                    supervisor->rulebook.problems[0].text);

    journal->to_syslog = of[POLICY_SYSLOG].number;
    journal->commands[0] = supervisor->orders->warning_command;
    journal->commands[1] = of[POLICY_NOTIFY].text;
    supervisor->launch.seccomp_profiles =
        supervisor->orders->seccomp_profiles | (unsigned)of[POLICY_SECCOMP].number;
    supervisor->launch.seccomp_calls = of[POLICY_SECCOMP_DENY].text;
    return 0;
}

static bool choose_oom_kill(const struct supervisor *supervisor) {
    const struct setting *setting = &supervisor->policy.of[POLICY_ON_OOM];
    enum oom_choice choice = supervisor->orders->on_oom;
    bool is_forced = setting->number == OOM_KILL && setting->rule && !setting->rule->only_tightens;
    if (is_forced && choice == OOM_CHOICE_CONTINUE)
        journal_say(&supervisor->journal, VOLUME_NORMAL,
                    "--oom continue has no effect: %s:%d sets on_oom = kill", setting->rule->file,
                    setting->rule->line);
    return is_forced || (choice == OOM_BY_POLICY ? setting->number == OOM_KILL : choice == OOM_CHOICE_KILL);
}

/* Orphans of the job come to us, so that they are measured. Children that we inherited are not the job's. */
static void adopt_orphans(struct meter *meter) {
    if (waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0)
        process_list_children(getpid(), &meter->tree.excluded);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

static int place(struct supervisor *supervisor, struct error *error) {
    const struct job_orders *orders = supervisor->orders;
    const struct setting *of = supervisor->policy.of;
    struct placement_wish wish = {orders->mode, supervisor->allocation.system,
                                  orders->limits.request_cpus > 0 || orders->limits.ceiling_cpus > 0 ||
                                      isfinite(of[POLICY_MAX_CPUS].number),
                                  isfinite(of[POLICY_MAX_PIDS].number)};
    /* With nothing asked, nothing said or done at the start depends on the enclosing limits. */
    wish.may_survey_later = !wish.scheduler && !orders->waits && !orders->skips_doomed &&
                            !orders->limits.request_bytes && !orders->limits.ceiling_bytes;
    wish.is_task = orders->batch;
    wish.outer = orders->batch ? orders->batch->cgroups : NULL;
    supervisor->launch.argv = orders->argv;
    if ((supervisor->signal_fd = signals_take_over(&supervisor->launch)) < 0)
        return error_errno(error, supervisor->signal_fd, "cannot take over signals");
    adopt_orphans(&supervisor->meter);
    return placement_start(&supervisor->placement, &wish, &supervisor->launch, &supervisor->child,
                           &supervisor->meter, error);
}

static const char *why_no_cgroup(const struct supervisor *supervisor) {
    const struct placement *placement = &supervisor->placement;
    if (placement_has_cgroup(placement))
        return "the cgroup would not take it";
    if (supervisor->orders->mode == MODE_PROCESS)
        return "--mode process";
    if (supervisor->allocation.system)
        return "the job stays in the scheduler's cgroup";
    const char *helper = placement->refusals[PLACED_HELPER].text;
    return *helper && placement->obstacle != OBSTACLE_NOT_INSTALLED ? helper
                                                                    : placement->refusals[PLACED_NEST].text;
}

static void set_bounds(struct supervisor *supervisor, const struct terms *terms) {
    static const char *const outcomes[BOUND_COUNT] = {
        "the memory ceiling is enforced by sampling, and a fast job can overshoot it", "swap is not limited",
        "the CPU ceiling is not enforced", "the limit on processes is not enforced"};
    struct meter *meter = &supervisor->meter;
    unsigned failed = brake_set_bounds(meter, terms->bounds);
    if (failed & 1U << CONTROL_MEMORY)
        fd_close(&meter->control_fds[CONTROL_MEMORY]);
    /* Sampling counts swap as need, and without swap there is nothing to limit. */
    if (failed & 1U << CONTROL_SWAP && (failed & 1U << CONTROL_MEMORY || machine_swap_bytes() == 0))
        failed &= ~(1U << CONTROL_SWAP);
    for (int i = 0; i < BOUND_COUNT; i++)
        if (failed & 1U << i && terms->bounds[i] < supervisor->placement.enclosing[i])
            journal_say(&supervisor->journal, VOLUME_NORMAL, "%s (%s)", outcomes[i],
                        why_no_cgroup(supervisor));
}

static void tell_cut_requests(const struct supervisor *supervisor, const struct terms *terms) {
    const struct hr_limits *asked = &supervisor->orders->limits;
    uint64_t most_bytes =
        asked->request_bytes > asked->ceiling_bytes ? asked->request_bytes : asked->ceiling_bytes;
    double most_sec = fmax(asked->request_sec, asked->ceiling_sec);
    if ((double)most_bytes > terms->memory.value)
        journal_say(&supervisor->journal, VOLUME_NORMAL,
                    "%s was asked for, but memory is limited to the %s of %s",
                    size_format((double)most_bytes).text, size_format(terms->memory.value).text,
                    terms->memory.source);
    if (terms->time.value > 0 && most_sec > terms->time.value)
        journal_say(&supervisor->journal, VOLUME_NORMAL,
                    "%s was asked for, but time is limited to the %s of %s", duration_format(most_sec).text,
                    duration_format(terms->time.value).text, terms->time.source);
}

static void name_pool_ceiling(const struct job_orders *orders, struct terms *terms) {
    if (orders->batch && orders->batch->asked.ceiling_bytes == 0 &&
        terms->memory.value == (double)orders->limits.ceiling_bytes)
        terms->memory.source = terms->own_memory.source = "--pool-memory";
}

static int begin_watch(struct supervisor *supervisor, struct error *error) {
    const struct hr_job *job = &supervisor->description.job;
    struct watch *watch = &supervisor->watch;
    struct terms terms;
    terms_resolve(&terms, &supervisor->orders->limits, &supervisor->policy, &supervisor->allocation,
                  supervisor->placement.enclosing);
    name_pool_ceiling(supervisor->orders, &terms);
    tell_cut_requests(supervisor, &terms);
    set_bounds(supervisor, &terms);
    if (watch_init(watch, job, &terms, &supervisor->meter, &supervisor->journal) < 0 ||
        !(supervisor->archive = archive_create(watch, job, policy_site_history(&supervisor->policy))))
        return error_errno(error, -ENOMEM, "cannot watch the job");
    watch->fixed_interval_sec = supervisor->orders->interval_sec;
    supervisor->journal.job_pid = supervisor->child.pid;
    supervisor->journal.bystanders = &supervisor->meter.tree.excluded;
    supervisor->enforcer =
        (struct enforcer){watch, supervisor->orders, supervisor->child.pid, choose_oom_kill(supervisor)};
    supervisor->record = (struct record){.command = supervisor->description.command,
                                         .mode = placement_mode(&supervisor->placement),
                                         .placement = placement_name(&supervisor->placement),
                                         .scheduler_job = or_null(supervisor->allocation.job_id)};
    deadline_init(&supervisor->deadline, &supervisor->allocation);
    return 0;
}

static int hold_at_gate(struct supervisor *supervisor, struct error *error) {
    if (!supervisor->orders->skips_doomed && !supervisor->orders->waits)
        return 0;
    archive_consult(supervisor->archive, CONSULT_SEC);
    deadline_follow(&supervisor->deadline, &supervisor->watch);
    bool skips_doomed = supervisor->orders->skips_doomed;
    if (watch_tell_forecast(&supervisor->watch, skips_doomed ? VOLUME_ALWAYS : VOLUME_NORMAL) && skips_doomed)
        return error_set(error, -ECANCELED, "the job was not started, as --skip-doomed asks");
    return supervisor->orders->waits ? supervisor_wait_for_room(supervisor, error) : 0;
}

static void release(struct supervisor *supervisor) {
    struct watch *watch = &supervisor->watch;
    crew_start(supervisor);
    /* A brake that no guardian could lift would stall the job if the supervisor died. A batch's runner can
     * lift it too, which spares a short task the fork. */
    bool has_runner = supervisor->orders->batch && supervisor->placement.kind == PLACED_NEST;
    if (placement_has_cgroup(&supervisor->placement) && watch->terms.action == ACTION_ADAPT)
        watch->is_braking = has_runner || guardian_start(&supervisor->guardian, &supervisor->meter) == 0;
    watch_decide(watch);
    supervisor->description.job.start_sec = clock_epoch_sec();
    watch->start_sec = clock_monotonic_sec();
    launch_release(&supervisor->child);
}

int supervisor_start(struct supervisor *supervisor, struct error *error) {
    descriptors_reserve_standard();
    scheduler_detect(&supervisor->allocation);
    supervisor->crew.rank = rank_detect();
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
