/* One job can leave several records: one of each prefixed command, the hooks' own and the site's, and a row
 * of each imported log. All are stored, and this picks the ones that a reader gets. docs/internals/formats.md
 * has the rules. */
#pragma once

#include "history/pack.h"
#include "history/run_folder.h"

/* Where a record came from. Earlier sources say more about their job. */
enum source { SOURCE_PREFIX, SOURCE_HOOKS, SOURCE_LOG };

/* How much a reader wants a record, by its name. */
enum want { WANT_NOT, WANT_NAME, WANT_WHOLE_JOB };

/* The facts of one record that tell whether it repeats another. Texts are hashes, and 0 when not known. */
struct record_digest {
    size_t position; /* among the caller's records */
    uint64_t numbers[2], peak_bytes;
    uint32_t cluster, label, user;
    double start_sec, end_sec;
    int try; /* -1 when not known */
    enum hr_status status;
    enum source source;
    enum want want;
    bool has_job_id, misses_nodes;
    /* Set by repeats_resolve. */
    bool is_one_of_several;                   /* it is one of several commands of a job */
    const struct record_digest *repeat_of;    /* NULL if the reader gets it */
    const struct record_digest *completed_by; /* supplies its end or its missing nodes; may be NULL */
};

struct digest_key {
    uint64_t number;
    struct record_digest *record;
};

/* Starts as {0}. */
struct repeats {
    struct record_digest *records;
    size_t count;
    struct digest_key *keys;
    size_t key_count;

    /* For repeats_visit: lends the record at a position until the next call. -ENOENT if it has gone. */
    int (*fetch)(void *source, size_t position, struct packed *packed);
    void *source;
};

/* Hashes of the job's two numbers, 0 for none. A repeat shares at least one of them. */
void repeats_numbers(const struct record *record, uint64_t numbers[2]);

/* Returns 1, or 0 for a record that is of no scheduler's job. That cannot be a repeat, and is not added.
 * Positions must not go down. */
int repeats_add(struct repeats *repeats, const struct record *record, size_t position, enum want want);

/* Decides which records are repeats. Call it after the last repeats_add, and before the next two functions.
 */
int repeats_resolve(struct repeats *repeats);

/* Returns whether one more record would only repeat a job. */
bool repeats_have(const struct repeats *repeats, const struct record *record);
void repeats_release(struct repeats *repeats);

/* Visits the record at a position, with whatever a repeat adds to it. Returns what `visit` does,
 * or 0 if the record has gone. */
int repeats_visit(const struct repeats *repeats, size_t position, bool with_events, record_visitor *visit,
                  void *context);

/* Does all that for a few records, which it holds in memory and passes on in their order. `job` is the one to
 * be forecast, or NULL. */
struct repeat_filter {
    record_visitor *visit;
    void *context;
    const struct hr_job *job;
    record_visitor *preview; /* may be NULL; it sees every record before `visit` sees any */
    struct repeats repeats;
    struct packed *held;
    size_t held_count;
};

/* A packed_visitor with the filter as its context. Records wait for the flush. */
int repeat_filter_add(const struct packed *packed, void *context);
int repeat_filter_flush(struct repeat_filter *filter);
void repeat_filter_release(struct repeat_filter *filter);

/* Adds imported runs to a folder of run files, unless they are there. It starts with its file's folder, and
 * `is_site`. The folder's runs are read when the first one is added. */
struct run_adder {
    struct runfile file;
    bool is_site; /* a site keeps no second record of a job, unless that completes the first */
    bool has_read;
    void *known; /* a tsearch() tree of the stored and added runs, by id */
    struct repeats repeats;
    size_t added_count;
};

/* Packs a run as an import stores it, with a revision that yields to any that headroom recorded. */
int adder_pack(const struct record *record, struct packed *packed);

/* Both return 1 if the run is new, and 0 if it or another record of its job was there. */
int adder_add(struct run_adder *adder, const struct packed *packed);
int adder_add_record(struct run_adder *adder, const struct record *record);

/* Returns 1 if a run with this id is stored or has been added. */
int adder_has_id(struct run_adder *adder, const char *id);

/* Stores the runs that were added since the last call, in a file of that date. */
int adder_commit(struct run_adder *adder, double published_sec);

/* Drops what was not committed, and leaves the adder as it started. */
void adder_release(struct run_adder *adder);
