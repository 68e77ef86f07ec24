/* The longest that a Slurm site lets a job run: by its partition, its QOS and its association. */
#pragma once

#include <stdbool.h>

/* Shell functions for an inquiry, which print what slurm_limits_read_sec reads:
 *     site_limits PARTITION QOS USER ACCOUNT     any of them may be empty
 *     job_limits ID
 * Only the controller is asked, so they need no access to the accounting database. */
#define SLURM_LIMITS_FUNCTIONS                                                                      \
    "set -f\n"                                                                                      \
    "site_limits() {\n"                                                                             \
    "  if [ -n \"$1\" ]; then partition=$(scontrol -ao show partition \"$1\")\n"                    \
    "  else partition=$(scontrol -o show partition | grep ' Default=YES'); fi || return\n"          \
    "  own_qos=${partition#* QoS=}\n"                                                               \
    "  { echo \"$partition\"\n"                                                                     \
    "    for qos in \"${own_qos%% *}\" \"$2\"; do case $qos in ''|N/A|'(null)') ;;\n"               \
    "      *) scontrol -o show assoc_mgr flags=qos \"qos=$qos\" ;; esac; done\n"                    \
    "    case $4 in ''|'(null)') ;;\n"                                                              \
    "      *) scontrol -o show assoc_mgr flags=assoc \"users=$3\" \"accounts=$4\" |\n"              \
    "        grep -F \" UserName=$3(\" | grep -F -e ' Partition= ' -e \" Partition=$1 \" ;; esac\n" \
    "  } | grep -Eo '\\<Max(Time|WallPJ)=[^ ]+'\n"                                                  \
    "}\n"                                                                                           \
    "job_limits() { fields=$(squeue -h -j \"$1\" -o '%P %q %u %a') && site_limits $fields; }\n"

/* INFINITY without a limit, and 0 if the answer does not say. */
double slurm_limits_read_sec(const char *answer);

/* Whether this machine is set up to submit to a Slurm, as a login node is. */
bool slurm_is_configured(void);

/* Asks, and waits briefly. Either name may be empty for the default. Returns as slurm_limits_read_sec does.
 */
double slurm_limits_ask_sec(const char *partition, const char *qos);
