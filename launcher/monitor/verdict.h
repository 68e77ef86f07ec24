/* A job's end: what its status means for its record, and the last line about it. */
#pragma once

#include "monitor/watch.h"

void verdict_take_status(struct record *record, int wait_status);

/* Whether the job died by a signal that people and schedulers send to end one. */
bool verdict_was_ended(const struct record *record);

/* Whether a job that was ended just now was ended for its scheduler's time limit. */
bool verdict_is_at_deadline(const struct watch *watch);

/* For a job that reached its memory ceiling, even if no sample saw it there. */
void verdict_raise_peak(struct record *record);

/* Says how the job ended, what it used, and what to ask for next time. */
void verdict_tell(struct watch *watch, const struct record *record);
