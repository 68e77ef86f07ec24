#include "cli/commands.h"
#include "job/launch.h"
#include "job/probe/child_cgroup.h"
#include "os/cleanup.h"
#include "policy/helper_table.h"
#include "privileged/site_tree.h"

#include <errno.h>

/* A policy that was edited reaches the helper here, unless it is broken. */
static int refresh_table(struct policy_file *config) {
    struct table_header header;
    struct error error;
    if (table_read_header(&header) < 0)
        return EXIT_OK;
    table_check_names(config);
    int result =
        config->problem_count > 0
            ? error_set(&error, -EINVAL, "the last sound policy still applies: %s", config->problems[0].text)
            : table_install(&header, config, &error);
    return command_conclude(result, &error);
}

static int sweep_machine(const struct cgroup_place *roots, struct sweep_counts *counts) {
    CLEANUP(policy_file_destroy) struct policy_file config = {0};
    struct error error;
    int result = policy_file_read_site(&config, &error);
    *counts = sweep_site(roots, &config);
    counts->removed += child_cgroup_sweep(roots, true);
    return result == 0 ? refresh_table(&config) : command_conclude(result, &error);
}

static int sweep_main(int argc, char **argv) {
    struct cgroup_place roots, own;
    struct sweep_counts counts = {0};
    int status = EXIT_OK;
    if (*options_parse(&command_sweep, argc, argv, NULL))
        return options_refuse(&command_sweep, "sweep takes no operand");
    hierarchy_find_roots(&roots);
    if (geteuid() == 0) {
        status = sweep_machine(&roots, &counts);
    } else if (hierarchy_locate(&roots, getpid(), &own) == 0) {
        counts.removed = child_cgroup_sweep(&own, true);
        helper_client_tidy();
    }
    if (counts.removed || counts.ended)
        printf("Stale cgroups removed: %zu. Overdue jobs ended: %zu.\n", counts.removed, counts.ended);
    return status;
}

const struct command command_sweep = {
    "sweep", NULL, "Remove stale cgroups; as root, also end jobs past the site's time ceiling", NULL,
    sweep_main};
