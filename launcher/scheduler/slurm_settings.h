/* The settings of slurm.conf, as that file or `scontrol show config` gives them. */
#pragma once

#include "scheduler/table.h"

/* Sets `settings` to text for free(). It asks the controller only if a file cannot be read. */
int slurm_settings_load(char **settings, struct error *error);

/* The value that was given last for a key in any letter case. It is empty for one that is unset or "none". */
struct request_text slurm_setting(const char *settings, const char *key);
