/* Watches a job for the site, under an account of its own that the job's owner cannot reach. It keeps the
 * site's record, from the kernel and the scheduler alone, and checks the owner's requests before root does.
 */
#pragma once

#include "hooks/job_plan.h"

int site_monitor_run(struct job_plan *job, struct error *error);
