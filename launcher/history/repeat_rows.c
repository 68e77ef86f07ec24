#include "history/repeat_rows.h"

#include "history/filter.h"
#include "os/clock.h"
#include <errno.h>

/* A row's place is its seq, negated in the overlay. */
#define ROWS(columns, condition, overlay_condition)                                                 \
    "SELECT " columns ", -seq FROM temp.runs WHERE " overlay_condition " UNION ALL SELECT " columns \
    ", seq FROM main.runs WHERE " condition
#define AT_PLACE(columns, place) ROWS(columns, "seq = " place, "seq = -" place)
#define BEYOND(condition, otherwise) \
    "ifnull((SELECT start FROM main.runs WHERE " condition " LIMIT 1 OFFSET 4096), " otherwise ")"

struct row_reading {
    sqlite3_stmt *rows;
    struct history_filter wanted;
    struct repeats *repeats;
};

static int add_row(const struct packed *packed, void *context) {
    const struct row_reading *reading = context;
    struct unpacked unpacked;
    if (record_peek(packed, &unpacked) < 0)
        return 0;
    return repeats_add(reading->repeats, &unpacked.record, sqlite3_column_int64(reading->rows, 1),
                       history_filter_accepts(&reading->wanted, &unpacked.record) ? WANT_NAME : WANT_NOT);
}

int repeat_rows_read(struct database *database, double first_sec, double last_sec, const char *name,
                     struct repeats *repeats) {
    static const char sql[] =
        ROWS("data",
             "start BETWEEN " BEYOND("start < ?1 ORDER BY start DESC", "0") " AND " BEYOND(
                 "start > ?2 ORDER BY start", "9e99") " AND id NOT IN (SELECT id FROM temp.runs)",
             "1");
    AUTO_FINALIZE sqlite3_stmt *rows = NULL;
    int result = database_prepare(database, sql, &rows);
    if (result < 0)
        return result;
    sqlite3_bind_double(rows, 1, first_sec);
    sqlite3_bind_double(rows, 2, last_sec);
    result = rows_each(database, rows, add_row, &(struct row_reading){rows, {.name = name}, repeats});
    return result < 0 ? result : repeats_resolve(repeats);
}

struct completion {
    struct database *database;
    const struct record *whole;
};

static int put_completed(const struct record *record, void *context) {
    const struct completion *completion = context;
    struct record completed = *record;
    record_complete(&completed, completion->whole);
    return rows_put_record(&completed, clock_epoch_sec(), completion->database);
}

static int complete(struct database *database, sqlite3_stmt *fetch, const struct record_digest *record) {
    CLEANUP(packed_release) struct packed own = {0}, whole = {0};
    struct unpacked unpacked;
    sqlite3_bind_int64(fetch, 1, record->place);
    int result = rows_each(database, fetch, packed_copy, &own);
    sqlite3_bind_int64(fetch, 1, record->completed_by->place);
    if (result < 0 || (result = rows_each(database, fetch, packed_copy, &whole)) < 0 ||
        record_unpack(&whole, &unpacked) < 0)
        return result;
    result = packed_visit(&own, true, put_completed, &(struct completion){database, &unpacked.record});
    return result == -EBADMSG ? 0 : result;
}

int repeat_rows_mark(struct database *database, const struct repeats *repeats) {
    static const char insert_sql[] = "REPLACE INTO repeats SELECT id, (SELECT id FROM (" AT_PLACE(
        "id", "?2") ")) FROM (" AT_PLACE("id", "?1") ")";
    AUTO_FINALIZE sqlite3_stmt *insert = NULL;
    AUTO_FINALIZE sqlite3_stmt *fetch = NULL;
    int result = database_run(database, "BEGIN; DELETE FROM repeats");
    if (result == 0 && (result = database_prepare(database, insert_sql, &insert)) == 0)
        result = database_prepare(database, AT_PLACE("data", "?1"), &fetch);
    for (size_t i = 0; i < repeats->count && result >= 0; i++) {
        const struct record_digest *record = &repeats->records[i];
        if (!record->repeat_of)
            continue;
        sqlite3_bind_int64(insert, 1, record->place);
        sqlite3_bind_int64(insert, 2, record->is_one_of_several ? 0 : record->repeat_of->place);
        result = statement_step_once(insert);
    }
    /* This comes last, since it moves rows. */
    for (size_t i = 0; i < repeats->count && result >= 0; i++)
        if (repeats->records[i].completed_by && !repeats->records[i].repeat_of)
            result = complete(database, fetch, &repeats->records[i]);
    return database_finish(database, result < 0 ? result : 0);
}
