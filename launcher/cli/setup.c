#include "cli/commands.h"
#include "os/cleanup.h"
#include "privileged/site_tree.h"

#include <errno.h>

struct setup_options {
    bool undo;
};

static const struct option_spec options[] = {
    {"undo", OPTION_FLAG, offsetof(struct setup_options, undo), NULL,
     "remove all that set-up made; the policy stays"},
    {0},
};

static int set_up(struct error *error) {
    CLEANUP(policy_file_destroy) struct policy_file config = {0};
    char tree[CGROUP_PATH_MAX];
    bool has_policy = policy_file_read(&config, SITE_POLICY_PATH, TRUST_ROOT);
    table_check_names(&config);
    for (size_t i = 0; i < config.problem_count; i++)
        message_print("%s", config.problems[i].text);
    if (config.problem_count > 0)
        return error_set(error, -EINVAL, "nothing was changed: mend the policy, and run set-up again");
    int result = setup_site(&config, tree, error);
    if (result < 0)
        return result;
    printf("Users' jobs now run in the cgroup %s, %s " SITE_POLICY_PATH ".\n", tree,
           has_policy ? "under" : "with no ceilings until there is a");
    if (access("/run/systemd/system", F_OK) == 0)
        puts("To keep it so after a reboot: systemctl enable --now headroom.service headroom-sweep.timer");
    else
        puts("To keep it so, run 'headroom setup' at each boot and 'headroom sweep' each minute.");
    return 0;
}

static int setup_main(int argc, char **argv) {
    struct setup_options settings = {0};
    struct error error;
    if (*options_parse(&command_setup, argc, argv, &settings))
        return options_refuse(&command_setup, "setup takes no operand");
    int result = geteuid() != 0  ? error_set(&error, -EPERM, "only root can set up a site")
                 : settings.undo ? setup_undo(&error)
                                 : set_up(&error);
    return command_conclude(result, &error);
}

const struct command command_setup = {"setup", NULL,
                                      "Build the site's cgroup tree, so that users' jobs get cgroups (root)",
                                      options, setup_main};
