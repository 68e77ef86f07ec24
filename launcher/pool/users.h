/* What other users hold of a site's budget, by the kernel's counters, which no user can forge. */
#pragma once

#include <headroom/pool.h>

/* Starts as {0}, and is kept between readings. */
struct other_users {
    double read_at, cpu_sec, cpus;
};

/* Fills in one member that stands for them all; false if they hold nothing. However much they really take,
 * the caller is left an equal share of the budget. */
bool other_users_measure(struct other_users *others, const char *site_tree, struct hr_amount budget,
                         struct hr_member *member);
