/* Reads a site's history twice, to keep most of it out of the index. The first reading finds the runs that
 * must be held there: the newest, and those whose id or job's number comes again. */
#include "history/history.h"
#include "history/store.h"
#include "os/array.h"
#include "os/cleanup.h"
#include "text/hash.h"
#include <errno.h>
#include <string.h>

#define NEWEST_RUNS 4096

/* Two keys that share a slot do no harm, but their runs are then held. With a million runs that happens to
 * three in a hundred. */
#define SLOT_BITS 27

/* If files are merged between the two readings, a run can come twice. VISITED keeps it from being counted
 * again. */
enum slot { UNSEEN, ONCE, AGAIN, VISITED };

struct sifting {
    const struct history_filter *filter;
    record_visitor *visit;
    void *context;
    struct index *index;
    double least_sec, starts[2 * NEWEST_RUNS]; /* of the newest */
    size_t start_count;
    uint8_t slots[1 << (SLOT_BITS - 2)];
};

static size_t slot_of(uint64_t key) {
    return (size_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS));
}

static enum slot slot_get(const struct sifting *sifting, size_t slot) {
    return sifting->slots[slot / 4] >> slot % 4 * 2 & 3;
}

static void slot_set(struct sifting *sifting, size_t slot, enum slot state) {
    sifting->slots[slot / 4] ^= (uint8_t)((slot_get(sifting, slot) ^ state) << slot % 4 * 2);
}

/* Lists the slot of the run's id, and then the slots of its job's numbers. Returns how many there are. */
static size_t list_slots(const struct sifting *sifting, const struct record *record, size_t slots[3]) {
    uint64_t numbers[2];
    size_t count = 0;
    slots[count++] = slot_of(hash_text(record->run.job.id));
    __builtin_prefetch(&sifting->slots[slots[0] / 4]);
    repeats_numbers(record, numbers);
    for (size_t i = 0; i < 2; i++)
        if (numbers[i] && (i == 0 || numbers[1] != numbers[0]))
            slots[count++] = slot_of(numbers[i] * 3);
    return count;
}

static bool is_wanted(const struct history_filter *filter, const struct record *record) {
    return history_filter_accepts(filter, record) ||
           (filter->job_id && strncmp(record->run.job.id, filter->job_id, strlen(filter->job_id)) == 0);
}

static int latest_first(const void *left, const void *right) {
    return compare_doubles(right, left);
}

static int count_keys(const struct packed *packed, void *context) {
    struct sifting *sifting = context;
    struct unpacked unpacked;
    const struct record *record = &unpacked.record;
    size_t slots[3];
    if (record_peek(packed, &unpacked) < 0)
        return 0;
    for (size_t i = list_slots(sifting, record, slots); i-- > 0;)
        slot_set(sifting, slots[i], slot_get(sifting, slots[i]) == UNSEEN ? ONCE : AGAIN);
    if (record->run.job.start_sec > sifting->least_sec && is_wanted(sifting->filter, record))
        sifting->starts[sifting->start_count++] = record->run.job.start_sec;
    if (sifting->start_count == COUNT_OF(sifting->starts)) {
        qsort(sifting->starts, sifting->start_count, sizeof *sifting->starts, latest_first);
        sifting->least_sec = sifting->starts[(sifting->start_count = NEWEST_RUNS) - 1];
    }
    return 0;
}

struct sifted {
    struct sifting *sifting;
    const struct packed *packed;
};

static int sift_record(const struct record *record, void *context) {
    const struct sifted *sifted = context;
    struct sifting *sifting = sifted->sifting;

    size_t slots[3], count = list_slots(sifting, record, slots);
    bool is_alone = true, is_wanted_here = is_wanted(sifting->filter, record);
    if (slot_get(sifting, slots[0]) == VISITED)
        return 0;
    while (count-- > 0)
        is_alone &= slot_get(sifting, slots[count]) == ONCE;
    if (!is_alone || (is_wanted_here && record->run.job.start_sec >= sifting->least_sec))
        return index_hold(sifted->packed, sifting->index);
    slot_set(sifting, slots[0], VISITED);
    return is_wanted_here && sifting->visit ? sifting->visit(record, sifting->context) : 0;
}

static int sift_run(const struct packed *packed, void *context) {
    struct sifting *sifting = context;
    return packed_visit(packed, sifting->filter->with_events, sift_record, &(struct sifted){sifting, packed});
}

int history_open_site_part(struct history **history, const char *site, const struct history_filter *filter,
                           record_visitor *visit, void *context, struct error *error) {
    AUTO_FREE struct sifting *sifting = calloc(1, sizeof *sifting);
    if (!sifting)
        return error_errno(error, -ENOMEM, "cannot open the site history in %s", site);
    int result = store_open_site(history, site, error);
    if (result < 0)
        return result;
    sifting->filter = filter;
    sifting->visit = visit;
    sifting->context = context;
    sifting->index = &(*history)->index;
    if ((result = site_each(site, count_keys, sifting)) == 0)
        result = site_each(site, sift_run, sifting);
    return (result = index_end_holding(sifting->index, result)) < 0 ? store_fail(*history, result, error) : 0;
}
