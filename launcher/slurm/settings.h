/* The settings of slurm.conf, as that file or `scontrol show config` gives them, and those of cgroup.conf. */
#pragma once

#include "scheduler/table.h"

/* This machine's slurm.conf, or NULL if it is not set up for Slurm. */
const char *slurm_config_path(void);

/* The text of a file of settings and of those that it includes, for free(). NULL if one cannot be read. */
char *slurm_settings_read(const char *path);

/* Sets `settings` to text for free(). It asks the controller only if a file cannot be read. */
int slurm_settings_load(char **settings, struct error *error);

/* What this node's cgroups and cgroup.conf mean for booking. */
struct slurm_cgroups {
    bool sets_limits;     /* AllowedRAMSpace leaves it to the hooks to set every job's limit */
    double factor;        /* how many times its booking a job's limit can be; 1 if memory cannot be booked */
    const char *obstacle; /* then what to change; else NULL */
};

struct slurm_cgroups slurm_settings_of_cgroups(void);

/* What in slurm.conf keeps memory from being booked, as what to change; NULL if nothing does. */
const char *slurm_settings_memory_obstacle(const char *settings);

/* The value that was given last for a key in any letter case. It is empty for one that is unset or "none". */
struct request_text slurm_setting(const char *settings, const char *key);
double slurm_setting_amount(const char *settings, const char *key);
bool slurm_setting_has(const char *settings, const char *key, const char *word);
