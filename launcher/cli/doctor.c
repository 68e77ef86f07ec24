/* Places a process for real, as `run` would, and reports what came of it. Then checks what the site has set
 * up. */
#include "cli/doctor.h"

#include "cli/commands.h"
#include "history/history.h"
#include "job/placement.h"
#include "job/signals.h"
#include "os/cleanup.h"
#include "os/file.h"
#include "os/machine.h"
#include "policy/helper_table.h"
#include "scheduler/scheduler.h"
#include "text/json.h"
#include "text/units.h"
#include <stdarg.h>
#include <string.h>

struct doctor_options {
    bool json;
};

static const struct option_spec options[] = {
    {"json", OPTION_FLAG, offsetof(struct doctor_options, json), NULL, "print the findings as JSON"},
    {0},
};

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
        [CONTROL_MEMORY] = "memory: a ceiling is kept only by sampling, and tmpfs files are not counted",
        [CONTROL_SWAP] = "swap: the kernel does not limit it",
        [CONTROL_CPU] = "CPUs: neither requests nor ceilings",
        [CONTROL_PIDS] = "processes: their number is not limited",
        [CONTROL_SOFT_LIMIT] = "memory grants: they are forecast and recorded, but the kernel is not told"};
    for (int i = 0; i <= CONTROL_SOFT_LIMIT; i++)
        if (probe->control_fds[i] < 0 && (i != CONTROL_SWAP || machine_swap_bytes() > 0))
            doctor_add(findings, "not_enforced", "%s", gaps[i]);
    uint64_t kept_bytes = 0;
    if (probe_write(probe, CONTROL_SOFT_LIMIT, GIB) == 0 &&
        file_read_number(probe->memory_fd, control_file(probe->version, CONTROL_SOFT_LIMIT), &kept_bytes) ==
            0 &&
        kept_bytes != GIB)
        doctor_add(findings, "not_enforced",
                   "memory grants: this kernel ignores cgroup v1's soft limit; ceilings hold");
    if (probe->scope == SCOPE_CGROUP && probe->version == 2 &&
        faccessat(probe->memory_fd, "memory.peak", F_OK, 0) < 0)
        doctor_add(findings, "notes",
                   "this kernel has no memory.peak, so a brief spike in several processes can be missed");
}

static const char *choose_fix(const struct placement *placement) {
    static const char install[] =
        "sudo meson install -C build && sudo headroom setup    (or install the package)";
    static const char *const fixes[] = {
        [OBSTACLE_SITE] = "sudo headroom setup",
        [OBSTACLE_NOT_INSTALLED] = install,
        [OBSTACLE_OTHER_VERSION] = install,
        [OBSTACLE_FILE_MODE] =
            "sudo chown root " HEADROOM_HELPER_PATH " && sudo chmod 4755 " HEADROOM_HELPER_PATH,
        [OBSTACLE_NOSUID] =
            "sudo mount -o remount,suid \"$(findmnt -no TARGET -T " HEADROOM_HELPER_PATH ")\"",
        [OBSTACLE_NO_NEW_PRIVS] =
            "systemd-run --user --scope -p Delegate=yes headroom run ...    (or leave the sandbox)",
        [OBSTACLE_POLICY] = "sudoedit " SITE_POLICY_PATH " && sudo headroom setup",
        [OBSTACLE_OWN_LIMIT] = "systemd-run --user --scope -p Delegate=yes headroom run ...",
    };
    if (placement->outer.version)
        return fixes[placement->obstacle];
    return "sudo mount -t cgroup2 cgroup2 /sys/fs/cgroup    (in a container, start it with a writable "
           "cgroup)";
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
    if (placement.kind == PLACED_PROCESS)
        json_object_set_new(findings, "fix", json_string(choose_fix(&placement)));
    else if (placement.kind == PLACED_SCOPE && probe.control_fds[CONTROL_CPU] < 0)
        json_object_set_new(
            findings, "fix",
            json_string("sudo systemctl edit user@.service    (add Delegate=memory pids cpu)"));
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
        doctor_add(
            findings, "notes",
            "the policy has changed, and reaches the helper with the next 'sudo headroom setup' or sweep");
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

static void print_list(const json_t *findings, const char *topic, const char *title, const char *if_empty) {
    const json_t *list = json_object_get(findings, topic);
    for (size_t i = 0; i < json_array_size(list); i++)
        printf("%-14s%s\n", i == 0 ? title : "", json_string_value(json_array_get(list, i)));
    if (json_array_size(list) == 0 && if_empty)
        printf("%-14s%s\n", title, if_empty);
}

static void print_findings(const json_t *findings) {
    const char *fix = json_string_value(json_object_get(findings, "fix"));
    printf("%-14s%s (%s)\n", "Mode:", json_string_value(json_object_get(findings, "mode")),
           json_string_value(json_object_get(findings, "placement")));
    print_list(findings, "why", "Why:", NULL);
    print_list(findings, "not_enforced", "Not enforced:", "nothing; every limit is kept by the kernel");
    print_list(findings, "notes", "Notes:", NULL);
    if (fix)
        printf("%-14s%s\n", "To fix it:", fix);
    print_list(findings, SITE_CHECKS, "Site:", NULL);
    print_list(findings, SITE_PROBLEMS,
               "Problems:", json_object_get(findings, SITE_PROBLEMS) ? "none" : NULL);
}

static int doctor_main(int argc, char **argv) {
    struct doctor_options settings = {0};
    struct error error;
    if (*options_parse(&command_doctor, argc, argv, &settings))
        return options_refuse(&command_doctor, "doctor takes no operand");
    AUTO_JSON json_t *findings = json_pack("{s:n, s:n, s:[], s:[], s:[], s:n}", "mode", "placement", "why",
                                           "not_enforced", "notes", "fix");
    int result = examine_placement(findings, &error);
    if (result < 0)
        return command_conclude(result, &error);
    examine_files(findings);
    examine_site(findings);
    if (settings.json)
        json_print_line(stdout, json_incref(findings));
    else
        print_findings(findings);
    return EXIT_OK;
}

const struct command command_doctor = {
    "doctor", NULL, "Say where your jobs would run, what is not enforced or set up, and how to fix it",
    options, doctor_main};
