#include "history/rows.h"

#include "history/eviction.h"
#include "os/random.h"
#include "text/hash.h"
#include <errno.h>
#include <math.h>
#include <string.h>

static void bind_key(sqlite3_stmt *statement, int position, const struct hr_job *job, bool known,
                     uint64_t first, uint64_t second) {
    uint64_t key = ((hash_text(job->user) * HASH_PRIME) ^ first) * HASH_PRIME ^ second;
    if (known)
        sqlite3_bind_int64(statement, position, (int64_t)(key * HASH_PRIME >> 17));
    else
        sqlite3_bind_null(statement, position);
}

void statement_bind_size(sqlite3_stmt *statement, int position, const struct hr_job *job, int step) {
    int size_class = job->input_bytes > 0 ? ilogb((double)job->input_bytes) / 2 : 0;
    bind_key(statement, position, job, job->input_bytes > 0, hash_text(job->name),
             (uint64_t)size_class + (uint64_t)step);
}

static void bind_hash(sqlite3_stmt *statement, int position, const char *text) {
    if (text)
        sqlite3_bind_blob(statement, position, &(uint64_t){hash_text(text)}, sizeof(uint64_t),
                          SQLITE_TRANSIENT);
}

void statement_bind_job(sqlite3_stmt *statement, const struct hr_job *job, bool is_index) {
    const char *texts[] = {job->user, job->name, job->label, job->node};
    for (int i = 0; i < (int)COUNT_OF(texts); i++)
        sqlite3_bind_text(statement, i + 1, texts[i], -1, SQLITE_STATIC);
    bind_hash(statement, 2, is_index ? job->name : NULL);
    bind_hash(statement, 3, is_index ? job->label : NULL);
    char kind[HR_KIND_SIZE];
    hr_name_kind(job->name, kind);
    bind_key(statement, 5, job, job->arguments || job->name, hash_text(kind), hash_text(job->arguments));
    if (job->input_bytes > 0) {
        bind_key(statement, 6, job, true, job->input_bytes, 0);
        statement_bind_size(statement, 7, job, 0);
        return;
    }
    /* With no size to go by, the very command and the request tell most. */
    bind_key(statement, 6, job, job->command != NULL, hash_text(job->command), 0);
    bind_key(statement, 7, job, job->requested_sec > 0, (uint64_t)job->requested_sec, (uint64_t)job->cpus);
}

/* Without `packed`, the row is an index's. */
static void bind_run(sqlite3_stmt *put, const struct unpacked *unpacked, const struct packed *packed) {
    const struct hr_job *job = &unpacked->record.run.job;
    statement_bind_job(put, job, !packed);
    sqlite3_bind_text(put, 8, job->id, -1, SQLITE_STATIC);
    sqlite3_bind_int64(put, 9, unpacked->revision);
    sqlite3_bind_text(put, 10, hr_status_name(unpacked->record.run.status), -1, SQLITE_STATIC);
    sqlite3_bind_double(put, 11, job->start_sec);
    if (packed)
        sqlite3_bind_blob64(put, 12, packed->bytes, packed->size, SQLITE_STATIC);
    else
        sqlite3_bind_text(put, 12, job->id, -1, SQLITE_STATIC);
}

/* A plain `runs` is the overlay's table once there is one. A replaced run gets a new seq. As one statement
 * these would keep a journal for each row, and be several times slower. */
static int prepare_put(struct database *database) {
    int result =
        database->outranked
            ? 0
            : database_prepare(database,
                               "SELECT revision FROM runs WHERE id = ?1 AND revision >= ?2"
                               " UNION ALL SELECT revision FROM main.runs WHERE id = ?1 AND revision >= ?2",
                               &database->outranked);
    if (result < 0 || database->put)
        return result;
    return database_prepare(
        database, "REPLACE INTO runs VALUES (NULL, ?8, ?9, ?10, ?11, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?12)",
        &database->put);
}

/* Stores the row unless it, or a later revision, is there. Sets `is_same` for the former. */
static int put_row(struct database *database, const struct unpacked *unpacked, const struct packed *packed,
                   bool *is_same) {
    int result = prepare_put(database);
    if (result < 0)
        return result;
    sqlite3_bind_text(database->outranked, 1, unpacked->record.run.job.id, -1, SQLITE_STATIC);
    sqlite3_bind_int64(database->outranked, 2, unpacked->revision);
    result = statement_step(database->outranked);
    *is_same = result > 0 && sqlite3_column_int64(database->outranked, 0) == unpacked->revision;
    sqlite3_reset(database->outranked);
    if (result != 0)
        return result < 0 ? result : 0;
    bind_run(database->put, unpacked, packed);
    result = statement_step_once(database->put);
    return result < 0 ? result : 1;
}

int rows_put(const struct packed *packed, void *context) {
    struct unpacked unpacked;
    int result = record_unpack(packed, &unpacked);
    return result < 0 ? result : put_row(context, &unpacked, packed, &(bool){false});
}

int rows_put_place(const struct packed *packed, const char *file, struct database *index) {
    struct unpacked unpacked;
    bool is_same = false;
    int result = record_unpack(packed, &unpacked);
    if (result < 0 || (result = put_row(index, &unpacked, NULL, &is_same)) < 0 || (result == 0 && !is_same))
        return result;
    return places_add(index, unpacked.record.run.job.id, file, packed, !is_same);
}

int rows_packed(struct database *database, sqlite3_value *data, struct packed *packed) {
    *packed = (struct packed){0};
    if (database->places && sqlite3_value_type(data) == SQLITE_TEXT) {
        const char *id = (const char *)sqlite3_value_text(data);
        return id ? places_fetch(database, id, packed) : -ENOMEM;
    }
    packed->bytes = (unsigned char *)sqlite3_value_blob(data);
    packed->size = packed->bytes ? (size_t)sqlite3_value_bytes(data) : 0;
    return 0;
}

int rows_each(struct database *database, sqlite3_stmt *rows, packed_visitor *visit, void *context) {
    int result = 0;
    while (result >= 0 && (result = statement_step(rows)) > 0) {
        struct packed packed;
        if ((result = rows_packed(database, sqlite3_column_value(rows, 0), &packed)) == -ENOENT)
            result = 0;
        else if (result == 0)
            result = visit(&packed, context);
        result = result == -EBADMSG ? 0 : result;
    }
    sqlite3_reset(rows);
    return result;
}

int rows_begin_overlay(struct database *database) {
    statement_release(&database->put);
    statement_release(&database->outranked);
    return database_run(
        database, "CREATE TEMP TABLE runs " RUN_COLUMNS ";"
                  "CREATE TEMP TABLE IF NOT EXISTS repeats (id TEXT PRIMARY KEY, kept TEXT) WITHOUT ROWID;"
                  "CREATE TEMP VIEW all_runs AS SELECT * FROM temp.runs UNION ALL"
                  " SELECT * FROM main.runs WHERE id NOT IN (SELECT id FROM temp.runs)");
}

int rows_end_overlay(struct database *database) {
    statement_release(&database->find);
    statement_release(&database->put);
    statement_release(&database->outranked);
    return database_run(database, "DROP VIEW all_runs; ALTER TABLE temp.runs RENAME TO added");
}

int rows_put_record(const struct record *record, double published_sec, struct database *database) {
    CLEANUP(packed_release) struct packed packed = {0};
    int result = record_pack(record, published_sec, &packed);
    return result < 0 ? result : rows_put(&packed, database);
}

int rows_find(struct database *database, const char *id, packed_visitor *visit, void *context) {
    int result = database->find
                     ? 0
                     : database_prepare(database, "SELECT data FROM all_runs WHERE id = ?1", &database->find);
    if (result == 0)
        sqlite3_bind_text(database->find, 1, id, -1, SQLITE_STATIC);
    return result < 0 ? result : rows_each(database, database->find, visit, context);
}

/* Rows are sampled 64 in a row, which lie on few pages. The inner query reads only an index. */
static int sample_rows(struct database *database, size_t stride, struct eviction *eviction) {
    static const char all[] = "SELECT seq, data FROM runs";
    static const char some[] =
        "SELECT seq, data FROM runs WHERE seq IN (SELECT seq FROM runs WHERE seq / 64 % ?1 = ?2)";
    AUTO_FINALIZE sqlite3_stmt *rows = NULL;
    int result = database_prepare(database, stride > 1 ? some : all, &rows);
    if (result < 0)
        return result;
    sqlite3_bind_int64(rows, 1, (int64_t)stride);
    sqlite3_bind_int64(rows, 2, (int64_t)(random_number() % stride));
    while (result >= 0 && (result = statement_step(rows)) > 0) {
        struct packed packed;
        result = rows_packed(database, sqlite3_column_value(rows, 1), &packed);
        if (result == 0)
            result = eviction_add(eviction, &packed, sqlite3_column_int64(rows, 0));
    }
    return result;
}

static int evict(struct database *database, size_t stored, size_t excess) {
    CLEANUP(eviction_release) struct eviction eviction = {0};
    AUTO_FINALIZE sqlite3_stmt *delete = NULL;
    int result = sample_rows(database, eviction_stride(stored, excess), &eviction);
    if (result == 0)
        result = database_prepare(database, "DELETE FROM runs WHERE seq = ?1", &delete);
    eviction_choose(&eviction, excess);
    for (size_t i = 0; i < eviction.count && result == 0; i++) {
        sqlite3_bind_int64(delete, 1, eviction.runs[i].place);
        result = statement_step_once(delete);
    }
    return result < 0 ? result : (int)eviction.count;
}

int64_t rows_count(struct database *database) {
    int64_t count = 0;
    database_number(database, "SELECT count(*) FROM main.runs", 0, &count);
    return count;
}

int rows_trim(struct database *database, size_t most_runs) {
    int64_t count;
    int result = database_number(database, "SELECT max(seq) FROM runs", 0, &count);
    if (result == 0 && count > (int64_t)most_runs)
        result = database_number(database, "SELECT count(*) FROM runs", 0, &count);
    size_t excess = result == 0 && count > 0 ? eviction_due((size_t)count, most_runs) : 0;
    return excess > 0 ? evict(database, (size_t)count, excess) : result;
}
