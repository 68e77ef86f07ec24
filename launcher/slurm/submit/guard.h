/* The side of `submit` that runs on the node, inside the job. */
#pragma once

#include "job/monitor.h"
#include "job/probe/shared_limit.h"
#include "scheduler/submission.h"
#include "slurm/tries.h"
#include <limits.h>

/* start.c */

/* The number changes whenever the words after it do, since a node may have another release. */
#define GUARD_STAGE "submitted-job-4"

/* Holds the commands for that bash. It is set for sbatch whenever a job is to be watched. */
#define START_VARIABLE "HEADROOM_START"

/* What the guard is told. The paths are those of the submitting host, since a job's PATH may lack both. */
struct start_plan {
    char headroom[PATH_MAX];
    char commands[PATH_MAX]; /* the folder of scontrol */
    char name[256]; /* for its record, since the node is not told the comment that it may come from */
    const char *reasons[TRIED_RESOURCES]; /* for its record too: why each request was changed or left alone */
    struct tries tries;
    double time_sec; /* the limit that the job is submitted with; 0 if it has none of its own */
};

/* Why the job cannot be watched without a trace. The text is empty if it can. */
struct error start_obstacle(const struct submission *submission);

/* Adds to `environment` this process's variables, changed so that the job starts below the guard. */
void start_prepare(struct argv *environment, const struct start_plan *plan);

/* In the guard, with the words after GUARD_STAGE. Makes `environ` the job's own again, but for the variables
 * that were saved. Returns the script and its arguments, or NULL if there are none. */
char **start_resume(char **words, struct start_plan *plan);

/* In the script's process: gives it those variables back too. */
void start_restore_variables(void);

/* retry.c */

struct retry {
    struct tries tries;
    struct allocation job;
    double limits[TRIED_RESOURCES]; /* as the tries count them; 0 until known */
    double deadline_sec, ask_sec;   /* on the monotonic clock; the first is 0 until known */
    struct oom_events oom;
    bool is_over; /* the job was requeued, or is ending */
};

/* Why a try cannot go on. */
struct retry_cause {
    enum hr_status status; /* for its record */
    double needs[TRIED_RESOURCES];
    char reason[200];
    bool is_fatal; /* the script must not go on, even if the job cannot be requeued at once */
};

void retry_init(struct retry *retry, const struct tries *tries, const struct allocation *job);

bool retry_is_lowered(const struct retry *retry, enum hr_resource resource);

/* Before a job's script begins, where Slurm is too old to tell it its end time. `submitted_sec` is the limit
 * of its first attempt, or 0. This may wait for the controller. */
void retry_learn_time(struct retry *retry, double submitted_sec);

/* After that: for a job that headroom has requeued, which attempt this is and why. Else the text is empty. */
struct error retry_notice(const struct retry *retry);

/* Each returns whether the job falls short. The first is for the time before its script begins, and the last
 * may wait for the controller. */
bool retry_check_cgroup(const struct retry *retry, struct retry_cause *cause);
bool retry_check_memory(struct retry *retry, struct retry_cause *cause);
bool retry_check_time(struct retry *retry, struct retry_cause *cause);

/* Whether the job is at its time limit, or so near that it is due to be requeued. */
bool retry_is_out_of_time(const struct retry *retry);

/* Sets `is_over`, unless the job is still running and this is worth calling again. `line` says what was done.
 */
int retry_requeue(struct retry *retry, const struct retry_cause *cause, struct error *line);

/* script_monitor.c */

/* What the guard sends, once. The monitor sends an empty struct retry_cause when it is ready, and may send
 * others before or after this. */
struct script_ending {
    struct outcome outcome;
    struct error requeue; /* empty unless the job was requeued */
};

struct watched_script {
    pid_t pid;
    char **argv; /* the script and its arguments */
    const struct start_plan *plan;
};

/* Waits for a child to end, or with -1 for all of them, but no longer than this. */
void reap_within(pid_t pid, double wait_sec);

/* `reserve_bytes` of the job's memory are not its own. */
_Noreturn void script_monitor_run(int channel, const struct watched_script *script, const struct retry *retry,
                                  uint64_t reserve_bytes);

/* guard.c */

/* `argv` has the words after GUARD_STAGE. Without any, this only shows that headroom runs here. */
_Noreturn void guard_run(char **argv);
