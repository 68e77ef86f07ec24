/* Earlier runs may share a job's name and still be of another job: a script that has been rewritten since, a
 * "job.sh" in another folder, or a trial on a small input. A forecast must not go by those. */
#pragma once

#include "history/record.h"
#include <headroom/identity.h>

/* What has had this many values in earlier runs is a tag, such as a sample's name, and tells no jobs apart.
 */
#define REVIEW_TAG_VALUES 3

struct review_values {
    uint64_t hashes[REVIEW_TAG_VALUES];
    size_t count;
};

/* It starts with only its job set. */
struct review {
    const struct hr_job *job;
    char kind[HR_KIND_SIZE];
    struct review_values folders, shapes;
    uint64_t least_input_bytes, most_input_bytes;
    double rewritten_sec,
        reworded_sec;   /* when the latest run with other programs, or other arguments, began */
    const char *change; /* why the latest run was left out; NULL if none was */
    bool has_kept;      /* a completed run of the job's kind */
    uint64_t varied;    /* see unvaried_compare */
};

/* Show it every candidate, and only then ask which of them to keep. */
void review_add(struct review *review, const struct record *record);
bool review_keeps(struct review *review, const struct record *record);

/* A phrase such as "this is a new job: its script has changed since its earlier runs", if no completed run of
 * its kind is left. Else NULL. */
const char *review_news(const struct review *review);
