/* Running jobs. Each has one file in the history's `running` folder, which only its supervisor replaces. */
#pragma once

#include "history/home.h"

int checkpoint_write(const struct home *home, const struct record *record, double published_sec);
bool checkpoint_exists(const struct home *home, const struct record *record);
void checkpoint_remove(const struct home *home, const struct record *record);

/* Visits every checkpoint or, given a job, a few dozen, most of them with its name. One whose supervisor is
 * gone is visited as a lost run, and moved to the ended runs. */
int checkpoint_each(const struct home *home, const struct hr_job *job, packed_visitor *visit, void *context);
