/* The story of one scheduler's job: every attempt of each of its tasks, from the history and from sacct. */
#pragma once

#include "history/history.h"
#include "history/trace.h"
#include "report/outcome.h"
#include "text/json.h"

/* Where an attempt's figures come from. A later source knows more about what the job used. */
enum { FROM_SACCT_ROW = 1, FROM_SACCT_STEPS = 2, FROM_HISTORY = 4 };

struct job_attempt {
    struct record record; /* without events. Its start is 0 if it never started. */
    unsigned sources;
    char task[64];  /* the scheduler's id, such as "123" or "123_4" */
    char state[32]; /* Slurm's word for its end, or empty */
    struct hr_request asked, reserved;
    bool is_watched, is_booked, is_submitted; /* the last: by `headroom submit` */
    bool is_final;                            /* the last attempt of its task */
    size_t commands;                          /* that ran in it under `headroom run` */
    uint64_t accounted_bytes;                 /* the peak by sacct, where the history has one too */
    char why[512], changes[512];              /* the reasons for its request, and for later changes to it */
};

/* Starts with only its word set. */
struct story {
    const char *word;  /* as the user typed it */
    struct phrase job; /* the scheduler's id in that word, or empty */
    bool names_step;
    int sacct_result;
    struct error sacct_error;
    struct job_attempt *attempts; /* by task, and then oldest first */
    size_t count, task_count;
    bool is_in_history;
    json_t *tasks; /* from the own number of each task that has started to its id, such as "127": "123_4" */
    struct workload runs; /* holds what the attempts point to */
};

/* A failure is kept for story_read_history, since the history alone may be enough. */
void story_ask_sacct(struct story *story);

/* Opens the user's history or a site's, and completes the story. If the word stands for one run and not for a
 * job, it sets `run_id` instead, for free(). It fails if the word stands for neither. */
int story_read_history(struct story *story, struct history **history, const char *site, char **run_id,
                       struct error *error);

/* The attempt that started last among those known from this source or a later one, or NULL. */
const struct job_attempt *story_latest(const struct story *story, unsigned source);

void story_release(struct story *story);

/* What was asked for, reserved and used, and each attempt. An array's tasks are summed up. */
void story_print(const struct story *story, const struct terminal *terminal);
