/* What the files of `headroom doctor` share. Findings are a JSON object with a list of lines for each topic.
 */
#pragma once

#include "policy/policy.h"
#include <jansson.h>

/* The topics of a site: what is in order, and what is not. A problem says what to do about it. */
#define SITE_CHECKS "site_checks"
#define SITE_PROBLEMS "site_problems"

/* All the findings, or NULL. */
json_t *doctor_examine(struct error *error);

void doctor_add(json_t *findings, const char *topic, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The hooks, and the settings for booking. Adds nothing on a machine that is not set up for Slurm. */
void doctor_examine_slurm(json_t *findings, const struct policy_file *config);

/* Adds nothing unless the policy names a site history. */
void doctor_examine_site_history(json_t *findings, const struct policy_file *config);
