/* A runner's own side (runner.h): it runs each task that it is sent, passes the output on whole, logs the
 * outcome and replies. */
#pragma once

#include "monitor/job_config.h"

/* `setup` is the value of --runner, and `orders` what all tasks share. Returns the status to exit with. */
int serve_tasks(const char *setup, const struct job_config *config);
