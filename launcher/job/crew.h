/* Many ranks of one command, each with a supervisor. Memory is limited by the node, so the first rank starts
 * a spokesman that watches all the ranks on its node as one job, and it alone speaks and keeps a record. */
#pragma once

#include "history/record.h"
#include "scheduler/ranks.h"

struct supervisor;

struct crew {
    struct rank rank;
    bool has_spokesman;
    int channel;
};

/* Just before the job starts. It does nothing for a job that is no rank. */
void crew_start(struct supervisor *supervisor);

/* Hands this rank's end to the spokesman, and waits for it. Returns whether the run is told and stored by
 * another process. */
bool crew_finish(struct crew *crew, const struct record *record);
