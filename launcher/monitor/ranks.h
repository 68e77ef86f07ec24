/* Many ranks of one command, each with a supervisor. Memory is limited by the node, so the first rank starts
 * a aggregator that watches all the ranks on its node as one job, and it alone speaks and keeps a record. */
#pragma once

#include "history/record.h"
#include "scheduler/ranks.h"

struct supervisor;

struct ranks {
    struct rank rank;
    bool has_aggregator;
    int channel;
};

/* Just before the job starts. It does nothing for a job that is no rank. */
void ranks_start(struct supervisor *supervisor);

/* Hands this rank's end to the aggregator, and waits for it. Returns whether the run is told and stored by
 * another process. */
bool ranks_finish(struct ranks *ranks, const struct record *record);
