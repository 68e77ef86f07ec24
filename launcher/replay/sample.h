/* What setting every request would have saved, from a replay of the runs. Given too many, it keeps the
 * kinds of job that reserve most for each run: a few kinds make most of a saving, so a random sample would be
 * far out. */
#pragma once

#include "history/workload.h"
#include "report/savings.h"

struct replay_sample {
    size_t most_runs;
    struct workload workload;
    struct sampled_run *runs;    /* one for each of the workload's */
    double least_worth;          /* a run that costs less brings in no new kind */
    uint8_t kept_kinds[1 << 16]; /* by their hashes */
    size_t offered_runs;
    double offered_byte_sec, kept_byte_sec; /* that the owners asked for; the second once it has run */
};

/* For ended runs, in any order. `kind` is a hash of the user and the kind of name. */
int replay_sample_add(struct replay_sample *sample, const struct record *record, uint64_t kind);

int replay_sample_run(struct replay_sample *sample, struct saving *saving);
void replay_sample_release(struct replay_sample *sample);
