/* Watches a job as its owner: it learns from the owner's history, adds the run to it, asks for rescues, and
 * writes warnings and the closing line to the job's own stderr. */
#pragma once

#include "slurm/hooks/job_plan.h"

int user_monitor_run(struct job_plan *job, struct error *error);

/* For a hook that runs before a task: sends this process's folder and environment to the user monitor. */
int user_monitor_send_environment(int fd);
