/* Adds imported runs to a folder of run files, the user's own or one of a site's, unless they are there. */
#include "history/repeats.h"

#include "history/home.h"
#include "os/array.h"
#include "os/cleanup.h"
#include "os/format.h"
#include "text/hash.h"
#include <errno.h>
#include <math.h>
#include <search.h>

/* An imported run was published at time 0, so it never replaces one that is there. But a log's row does
 * replace what release 0.1 made of it, which had no job_id and the memory of all nodes together. */
#define LOG_ROW_PUBLISHED_SEC 1e-6

struct known_run {
    uint64_t id_hash;
    int64_t revision;
    double start_sec;
    float runtime_sec;
};

static int by_id(const void *left, const void *right) {
    return ORDER(((const struct known_run *)left)->id_hash, ((const struct known_run *)right)->id_hash);
}

static struct known_run *find_known(const struct run_adder *adder, const char *id) {
    struct known_run **found = tfind(&(struct known_run){hash_text(id)}, &adder->known, by_id);
    return found ? *found : NULL;
}

static int remember(struct run_adder *adder, const struct unpacked *unpacked) {
    const struct hr_run *run = &unpacked->record.run;
    struct known_run *added = malloc(sizeof *added), **kept = NULL;
    if (added) {
        *added = (struct known_run){hash_text(run->job.id), unpacked->revision, run->job.start_sec,
                                    (float)run->runtime_sec};
        kept = tsearch(added, &adder->known, by_id);
    }
    if (kept && (*kept)->revision < added->revision)
        **kept = *added;
    if (!kept || *kept != added)
        free(added);
    return kept ? 0 : -ENOMEM;
}

static int note_stored(const struct packed *packed, void *context) {
    struct run_adder *adder = context;
    struct unpacked unpacked;
    const struct record *record = &unpacked.record;
    int result = record_peek(packed, &unpacked);
    if (result < 0 || (result = remember(adder, &unpacked)) < 0)
        return result;
    bool is_partial = record->mode && (record->run.status == HR_LOST || record->run.missing_count > 0);
    return adder->is_site && is_partial ? 0 : repeats_add(&adder->repeats, record, 0, WANT_NOT);
}

static int read_stored(struct run_adder *adder) {
    const struct run_folder *folder = &adder->file.folder;
    if (adder->has_read)
        return 0;
    adder->has_read = true;
    int result = adder->is_site ? checkpoint_each_in(folder->fd, note_stored, adder) : 0;
    if (result == 0)
        result = run_folder_each(folder, note_stored, adder);
    return result < 0 ? result : repeats_resolve(&adder->repeats);
}

int adder_has_id(struct run_adder *adder, const char *id) {
    int result = read_stored(adder);
    return result < 0 ? result : find_known(adder, id) != NULL;
}

static bool is_log_row(const struct record *record) {
    return !record->mode && hr_job_text(&record->run.job, HR_ATTR_JOB_ID);
}

int adder_pack(const struct record *record, struct packed *packed) {
    return record_pack(record, is_log_row(record) ? LOG_ROW_PUBLISHED_SEC : 0, packed);
}

static int add_unless_known(struct run_adder *adder, const struct packed *packed,
                            const struct unpacked *unpacked) {
    const struct known_run *known = find_known(adder, unpacked->record.run.job.id);
    bool is_repeat = repeats_have(&adder->repeats, &unpacked->record);
    if ((known && known->revision >= unpacked->revision) || (is_repeat && adder->is_site))
        return 0;
    int result = remember(adder, unpacked);
    if (result < 0 || (result = runfile_add(&adder->file, packed)) < 0)
        return result;
    adder->added_count++;
    return !is_repeat;
}

/* A log that names no cluster can give two jobs one id, and the second then gets its start added. */
static int add_renamed(const struct record *record, void *adder) {
    CLEANUP(packed_release) struct packed packed = {0};
    struct unpacked unpacked;
    struct record renamed = *record;
    char id[PACK_MAX_TEXT_BYTES];
    TEXT_SET(id, "%.4000s-%.0f", record->run.job.id, record->run.job.start_sec);
    renamed.run.job.id = id;
    int result = adder_pack(&renamed, &packed);
    if (result >= 0)
        result = record_peek(&packed, &unpacked);
    return result < 0 ? result : add_unless_known(adder, &packed, &unpacked);
}

/* A log without dates gives its rows new starts each time, so the run time must differ too. */
static bool is_other_job(const struct known_run *known, const struct hr_run *run) {
    return known && fabs(known->start_sec - run->job.start_sec) > 1 &&
           fabsf(known->runtime_sec - (float)run->runtime_sec) > 1;
}

int adder_add(struct run_adder *adder, const struct packed *packed) {
    struct unpacked unpacked;
    const struct record *record = &unpacked.record;
    int result = read_stored(adder);
    if (result < 0 || (result = record_peek(packed, &unpacked)) < 0)
        return result;
    if (is_log_row(record) && is_other_job(find_known(adder, record->run.job.id), &record->run))
        return packed_visit(packed, true, add_renamed, adder);
    return add_unless_known(adder, packed, &unpacked);
}

int adder_add_record(struct run_adder *adder, const struct record *record) {
    CLEANUP(packed_release) struct packed packed = {0};
    int result = adder_pack(record, &packed);
    return result < 0 ? result : adder_add(adder, &packed);
}

int adder_commit(struct run_adder *adder, double published_sec) {
    int result = runfile_commit(&adder->file, published_sec);
    runfile_release(&adder->file);
    return result;
}

void adder_release(struct run_adder *adder) {
    runfile_release(&adder->file);
    tdestroy(adder->known, free);
    repeats_release(&adder->repeats);
    *adder = (struct run_adder){adder->file, adder->is_site};
}
