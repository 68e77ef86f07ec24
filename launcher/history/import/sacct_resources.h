/* What a row of sacct says was allocated and used. Most figures can come from a column or from a TRES list.
 */
#pragma once

#include "history/import/logged_job.h"

double sacct_count_cpus(struct row *row);

/* From a job's own row: its CPUs, nodes, tasks, GPUs and memory request. */
void sacct_read_allocation(struct row *row, struct logged_job *job);

/* From a job's row or a step's: raises the job's peaks, and returns the seconds that GPUs were at work. */
double sacct_read_use(struct row *row, struct logged_job *job);
