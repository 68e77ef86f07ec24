/* Places a process for real, as `run` would, and reports what came of it. Then checks what the site has set
 * up. */
#include "doctor/doctor.h"

#include "history/history.h"
#include "job/launch.h"
#include "job/placement.h"
#include "os/cleanup.h"
#include "os/file.h"
#include "os/machine.h"
#include "policy/helper_table.h"
#include "scheduler/scheduler.h"
#include "slurm/slurm.h"
#include "text/json.h"
#include "text/units.h"
#include <stdarg.h>
#include <string.h>

void doctor_add(json_t *findings, const char *topic, const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    json_array_append_new(json_object_get(findings, topic), json_text(text_make_printable(text)));
}

static const char *way_name(enum placement_kind kind) {
    return kind == PLACED_CHILD_CGROUP ? "a child of your cgroup"
           : kind == PLACED_HELPER     ? "the site's helper"
                                       : "a systemd scope";
}

static void explain_placement(json_t *findings, const struct placement *placement, const char *scheduler) {
    json_object_set_new(findings, "mode", json_string(placement_mode(placement)));
    json_object_set_new(findings, "placement", json_string(placement_name(placement)));
    if (scheduler)
        doctor_add(findings, "why", "this is a %s job, whose own cgroup and limits are left as they are",
                   scheduler);
    for (enum placement_kind kind = PLACED_CHILD_CGROUP; kind < placement->kind; kind++)
        if (placement->refusals[kind].text[0])
            doctor_add(findings, "why", "not %s: %s", way_name(kind), placement->refusals[kind].text);
    if (placement_has_cgroup(placement))
        doctor_add(findings, "why", "%s works: a trial process ran in %s", way_name(placement->kind),
                   hierarchy_name(&placement->place));
}

static void list_gaps(json_t *findings, const struct probe *probe) {
    static const char *const gaps[] = {
        [CONTROL_MEMORY] = "memory: a limit is kept only by sampling, and tmpfs files are not counted",
        [CONTROL_SWAP] = "swap: the kernel does not limit it",
        [CONTROL_CPU] = "CPUs: they are neither reserved nor limited",
        [CONTROL_PIDS] = "processes: their number is not limited",
        [CONTROL_SOFT_LIMIT] = "reserved memory: it is forecast and recorded, but the kernel is not told"};
    for (int i = 0; i <= CONTROL_SOFT_LIMIT; i++)
        if (probe->control_fds[i] < 0 && (i != CONTROL_SWAP || machine_swap_bytes() > 0))
            doctor_add(findings, "not_enforced", "%s", gaps[i]);
    uint64_t kept_bytes = 0;
    if (probe_write(probe, CONTROL_SOFT_LIMIT, GIB) == 0 &&
        file_read_number(probe->memory_fd, control_file(probe->version, CONTROL_SOFT_LIMIT), &kept_bytes) ==
            0 &&
        kept_bytes != GIB)
        doctor_add(findings, "not_enforced",
                   "reserved memory: this kernel ignores cgroup v1's soft limit, but hard limits hold");
    if (probe->scope == SCOPE_CGROUP && probe->version == 2 &&
        faccessat(probe->memory_fd, "memory.peak", F_OK, 0) < 0)
        doctor_add(findings, "notes",
                   "this kernel has no memory.peak, so a brief spike in several processes can be missed");
}

/* Nobody is told to use sudo: root does not need it, and a user of a cluster does not have it. */
static void add_fix(json_t *findings, const char *fix, bool needs_root) {
    json_object_set_new(
        findings, "fix",
        json_sprintf("%s%s", needs_root && geteuid() != 0 ? "ask an administrator to run: " : "", fix));
}

static void choose_fix(json_t *findings, const struct placement *placement) {
    static const char install[] = "meson install -C build && headroom setup    (or install the package)";
    static const char *const fixes[] = {
        [OBSTACLE_SITE] = "headroom setup",
        [OBSTACLE_NOT_INSTALLED] = install,
        [OBSTACLE_OTHER_VERSION] = install,
        [OBSTACLE_FILE_MODE] = "chown root " HEADROOM_HELPER_PATH " && chmod 4755 " HEADROOM_HELPER_PATH,
        [OBSTACLE_NOSUID] = "mount -o remount,suid \"$(findmnt -no TARGET -T " HEADROOM_HELPER_PATH ")\"",
        [OBSTACLE_NO_NEW_PRIVS] =
            "systemd-run --user --scope -p Delegate=yes headroom run ...    (or leave the sandbox)",
        [OBSTACLE_POLICY] = "$EDITOR " SITE_POLICY_PATH " && headroom setup",
        [OBSTACLE_OWN_LIMIT] = "systemd-run --user --scope -p Delegate=yes headroom run ...",
    };
    int obstacle = placement->obstacle;
    if (!placement->outer.version)
        add_fix(
            findings,
            "mount -t cgroup2 cgroup2 /sys/fs/cgroup    (in a container, start it with a writable cgroup)",
            true);
    else if (fixes[obstacle])
        add_fix(findings, fixes[obstacle],
                obstacle != OBSTACLE_NO_NEW_PRIVS && obstacle != OBSTACLE_OWN_LIMIT);
}

static int examine_placement(json_t *findings, struct error *error) {
    struct allocation allocation;
    struct launch launch = {(char *[]){"true", NULL}};
    struct placement placement = {0};
    struct child child;
    CLEANUP(probe_destroy) struct probe probe;
    scheduler_detect(&allocation);
    probe_init(&probe, getpid(), false);
    AUTO_CLOSE int signal_fd = signals_take_over(&launch);
    struct placement_options wanted = {MODE_AUTO, allocation.system, true, true};
    if (signal_fd < 0)
        return error_errno(error, signal_fd, "cannot take over signals");
    int result = placement_start(&placement, &wanted, &launch, &child, &probe, error);
    if (result < 0)
        return result;
    explain_placement(findings, &placement, allocation.system);
    list_gaps(findings, &probe);
    if (geteuid() != 0 && slurm_config_path() && !placement_has_cgroup(&placement))
        doctor_add(findings, "notes",
                   "this concerns only commands that you run on this machine: Slurm's jobs get their cgroups "
                   "from Slurm");
    else if (placement.kind == PLACED_PROCESS)
        choose_fix(findings, &placement);
    else if (placement.kind == PLACED_SCOPE && probe.control_fds[CONTROL_CPU] < 0)
        add_fix(findings, "systemctl edit user@.service    (add Delegate=memory pids cpu)", true);
    launch_abandon(&child);
    probe_destroy(&probe);
    placement_end(&placement);
    sigprocmask(SIG_SETMASK, &launch.blocked, NULL);
    return 0;
}

static void examine_files(json_t *findings) {
    CLEANUP(policy_file_destroy) struct policy_file config = {0};
    CLEANUP(history_release) struct history *history = NULL;
    struct table_header header;
    struct error error;
    if (policy_file_read_site(&config, &error) < 0)
        doctor_add(findings, "notes", "no job will start: %s", error.text);
    else if (config.problem_count == 0 && table_read_header(&header) == 0 && !table_is_current(&config))
        doctor_add(findings, "notes",
                   "the policy has changed, and reaches the helper with the next 'headroom setup' or sweep");
    policy_file_read_user(&config);
    if (config.problem_count > 0)
        doctor_add(findings, "notes", "%s (see 'headroom policy check')", config.problems[0].text);
    if (history_open(&history, &error) < 0)
        doctor_add(findings, "notes", "%s", error.text);
}

/* A machine with nothing to check gets neither topic. */
static void examine_site(json_t *findings) {
    CLEANUP(policy_file_destroy) struct policy_file config = {0};
    AUTO_JSON json_t *site = json_pack("{s:[], s:[]}", SITE_CHECKS, SITE_PROBLEMS);
    struct error noted;
    policy_file_read_site(&config, &noted);
    doctor_examine_slurm(site, &config);
    doctor_examine_site_history(site, &config);
    if (json_array_size(json_object_get(site, SITE_CHECKS)) +
        json_array_size(json_object_get(site, SITE_PROBLEMS)))
        json_object_update(findings, site);
}

json_t *doctor_examine(struct error *error) {
    AUTO_JSON json_t *findings = json_pack("{s:n, s:n, s:[], s:[], s:[], s:n}", "mode", "placement", "why",
                                           "not_enforced", "notes", "fix");
    if (examine_placement(findings, error) < 0)
        return NULL;
    examine_files(findings);
    examine_site(findings);
    return json_incref(findings);
}
