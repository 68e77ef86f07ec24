/* One job can leave several records: one of each prefixed command, the hooks' own and the site's, and a row
 * of each imported log. All are stored, and this picks the ones that a reader gets. docs/history.md has the
 * rules. */
#pragma once

#include "history/pack.h"

/* From the one that tells most. */
enum source { SOURCE_PREFIX, SOURCE_HOOKS, SOURCE_LOG };

/* How much a reader wants a record, by its name. */
enum want { WANT_NOT, WANT_NAME, WANT_WHOLE_JOB };

/* What matters here of one record. Texts are hashes, and 0 when not known. */
struct job_record {
    int64_t place; /* the caller's */
    uint64_t numbers[2], peak_bytes;
    uint32_t cluster, label, user;
    double start_sec, end_sec;
    int try; /* -1 when not known */
    enum hr_status status;
    enum source source;
    enum want want;
    bool has_job_id, misses_nodes;
    /* Set by repeats_resolve. */
    bool is_one_of_several;                /* commands of a job */
    const struct job_record *repeat_of;    /* NULL if the reader gets it */
    const struct job_record *completed_by; /* for record_complete; may be NULL */
};

/* Starts as {0}. */
struct repeats {
    struct job_record *records;
    size_t count;
    struct job_key {
        uint64_t number;
        struct job_record *record;
    } * keys;
    size_t key_count;
};

/* What a repeat of the record would have one of; 0 for none. */
void repeats_numbers(const struct record *record, uint64_t numbers[2]);

/* Returns whether the record is of a scheduler's job. No other can be a repeat, and none is kept. */
int repeats_add(struct repeats *repeats, const struct record *record, int64_t place, enum want want);

/* After the last repeats_add. */
int repeats_resolve(struct repeats *repeats);

/* After that: whether one more record would only repeat a job. */
bool repeats_have(const struct repeats *repeats, const struct record *record);
void repeats_release(struct repeats *repeats);

/* Fills in the end or the nodes that a record lacks. It then borrows from both. */
void record_complete(struct record *record, const struct record *whole);

/* Passes on records in their order, less the repeats. `job` is the one to be forecast, or NULL. */
struct repeat_filter {
    record_visitor *visit;
    void *context;
    const struct hr_job *job;
    struct repeats repeats;
    struct packed *held;
    size_t held_count;
};

/* A packed_visitor with the filter as its context. The records from the first possible repeat on wait for the
 * flush. */
int repeat_filter_add(const struct packed *packed, void *context);
int repeat_filter_flush(struct repeat_filter *filter);
void repeat_filter_release(struct repeat_filter *filter);
