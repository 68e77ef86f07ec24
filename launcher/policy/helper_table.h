/* The policy in the form that the setuid helper reads, which needs no parser and no name service. */
#pragma once

#include "os/cgroup.h"
#include "policy/helper_protocol.h"
#include "policy/policy.h"

int table_read_header(struct table_header *header);

/* The memory cgroup that holds the user-UID ones for callers in `outer`. False if the site is not set up. */
bool table_find_site_tree(const struct cgroup_place *outer, char path[CGROUP_PATH_MAX]);

/* Replaces the helper's table, and the last good copy of the policy, with what a sound policy file says. */
int table_install(const struct table_header *header, const struct policy_file *config, struct error *error);

/* Whether the installed table says what the policy file does. */
bool table_is_current(const struct policy_file *config);

/* Adds a problem for each user or group that the machine does not know, whose section would bind no one. */
void table_check_names(struct policy_file *config);
