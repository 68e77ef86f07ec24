/* Slurm's row in the table of batch systems, and the place of its settings. */
#pragma once

/* This machine's slurm.conf, or NULL if it is not set up for Slurm. */
const char *slurm_config_path(void);
