/* The last line about a job: how it ended, what it used, and what to ask for next time. */
#pragma once

#include "watch/watch.h"

/* Whether a job that was ended just now was ended for its scheduler's time limit. */
bool closing_is_at_deadline(const struct watch *watch);

void closing_tell(struct watch *watch, const struct record *record);
