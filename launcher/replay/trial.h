/* A site policy tried on past jobs: the limits that it would have set, and the jobs that it would have ended.
 */
#pragma once

#include "policy/policy_file.h"
#include "replay/engine.h"
#include <stdio.h>

/* The jobs that one line of the policy would have ended. */
struct rule_effect {
    size_t ended, warned;
    size_t early, needlessly; /* ended on a forecast, and of those, how many would have finished in time */
    size_t completed;         /* in the trace */
    double lost_core_sec;
};

struct trial {
    struct policy_file policy_file;
    struct rule_effect *effects; /* one for each rule */
};

/* Prints the file's problems, if it has any, and fails. */
int trial_open(struct trial *trial, const char *path);
void trial_close(struct trial *trial);

struct replay_limits trial_limits(const struct trial *trial, const struct hr_job *job);
void trial_add(struct trial *trial, const struct replayed *job);
void trial_print(FILE *stream, const struct trial *trial);
