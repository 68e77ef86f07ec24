/* The batch system's job that this process runs in, if any. The user controls the environment, so what is
 * found here may make headroom stay put and warn, but never lifts a limit and never kills. */
#pragma once

#include "scheduler/table.h"
#include <sys/types.h>

/* Starts no program and asks no server: scheduler/inquiry.h does that. */
void scheduler_detect(struct allocation *allocation);

/* The same for another process, whose environment the caller has put in `environ`. */
void scheduler_detect_process(struct allocation *allocation, pid_t pid);

/* The job's id as its owner sees it in the queue, which for an array's task is such as 123_4. */
const char *allocation_shown_id(const struct allocation *allocation);

/* Whether a scheduler started this very process as a job's script. It is then no step and no rank, whatever
 * variables it has inherited from the place where it was submitted. */
bool scheduler_started_script(pid_t pid);

/* Finds the nearest of a process and its ancestors that is a system's daemon. Returns NULL if none is. */
const struct scheduler *scheduler_find_daemon(pid_t *pid);

/* Returns how much of a cgroup's path names a whole batch job, and says whose; 0 if the path is in no job. */
size_t scheduler_find_in_cgroup(const char *path, enum request_syntax *syntax);

/* The value of one of a row's variables, or "". The name may be NULL. */
const char *scheduler_variable(const char *name);
