#include "history/index.h"

#include "os/format.h"
#include "text/hash.h"
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>

#define STRETCH_BYTES 16384
#define READ_TIMEOUT_MS 2000
#define JOB_COMMIT_TIMEOUT_MS 200

/* Each commit waits for the disk, and rewrites most pages of each of the table's indexes. */
#define COMMIT_RUNS 65536

/* A listing can miss runs that a merge is moving, so a folder is read until nothing in it is new. */
#define MAX_PASSES 8

/* While files are merged, a run is in two of them. Its row then points to the one that was read last, and the
 * other is marked as shadowed. If rows are lost with their file, the shadowed files are read again. */
enum file_state { FILE_READ, FILE_SHADOWED, FILE_TO_READ_AGAIN };

/* The journal is a rollback journal, since that lets a reader work on a full or read-only disk. */
static const char schema[] =
    "BEGIN IMMEDIATE;"
    "CREATE TABLE IF NOT EXISTS files (number INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT UNIQUE,"
    " state INTEGER, needs_rewrite INTEGER);"
    "CREATE TABLE IF NOT EXISTS runs (seq INTEGER PRIMARY KEY, id TEXT UNIQUE, revision INTEGER, start REAL,"
    " file INTEGER, offset INTEGER, size INTEGER, node TEXT, user INTEGER, name INTEGER, own_name INTEGER,"
    " label INTEGER, command INTEGER, input INTEGER, request INTEGER);"
    "CREATE INDEX IF NOT EXISTS by_file ON runs (file);"
    "CREATE INDEX IF NOT EXISTS by_start ON runs (start);"
    "CREATE INDEX IF NOT EXISTS by_user ON runs (user, start);"
    "CREATE INDEX IF NOT EXISTS by_name ON runs (name, start);"
    "CREATE INDEX IF NOT EXISTS by_own_name ON runs (own_name, start);"
    "CREATE INDEX IF NOT EXISTS by_node ON runs (node, start) WHERE node IS NOT NULL;"
    "CREATE INDEX IF NOT EXISTS by_label ON runs (label, start) WHERE label IS NOT NULL;"
    "CREATE INDEX IF NOT EXISTS by_command ON runs (command, start) WHERE command IS NOT NULL;"
    "CREATE INDEX IF NOT EXISTS by_input ON runs (input, start) WHERE input IS NOT NULL;"
    "CREATE INDEX IF NOT EXISTS by_request ON runs (request, start) WHERE request IS NOT NULL;"
    "PRAGMA user_version = 1; COMMIT";

int index_open(struct index *index, const char *path) {
    int64_t version = 0;
    index_close(index);
    TEXT_SET(index->path, "%s", path);
    /* SQLite would let everyone read a file that it made. */
    fd_close(&(int){open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)});
    int result = sql_open(&index->database, path, SQLITE_OPEN_READWRITE, NULL);
    if (result < 0)
        return result;
    sqlite3_busy_timeout(index->database.handle, READ_TIMEOUT_MS);
    result = sql_run(&index->database, "PRAGMA cache_size = -256; PRAGMA secure_delete = FAST");
    if (result == 0)
        result = sql_number(&index->database, "PRAGMA user_version", &version);
    return result < 0 || version > 0 ? result : sql_run(&index->database, schema);
}

void index_close(struct index *index) {
    for (size_t i = 0; i < INDEX_OPEN_FILES; i++)
        if (index->open[i].number > 0)
            close(index->open[i].fd);
    sql_close(&index->database);
    packed_release(&index->fetched);
    *index = (struct index){index->folder};
}

void index_delete(const struct index *index) {
    unlink(index->path);
}

/* The hashes by which a job's earlier runs are looked up. 0 stands for none. */
struct job_keys {
    int64_t user, name, own_name, label, command, input, request;
};

static int64_t key_of(const char *user, uint64_t first, uint64_t second) {
    uint64_t key = ((hash_text(user) * HASH_PRIME) ^ first) * HASH_PRIME ^ second;
    return (int64_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> 17 | 1);
}

/* The key of the job's runs whose input is in its class of sizes, or `step` classes up. A class spans a
 * factor of four. */
static int64_t size_key(const struct hr_job *job, int step) {
    if (job->input_bytes == 0)
        return 0;
    int size_class = ilogb((double)job->input_bytes) / 2 + step;
    return key_of(job->user, hash_text(job->name), (uint64_t)size_class);
}

static struct job_keys keys_of(const struct hr_job *job) {
    char kind[HR_KIND_SIZE];
    hr_name_kind(job->name, kind);
    struct job_keys keys = {.user = key_of(job->user, 0, 0),
                            .name = job->name ? key_of(NULL, hash_text(job->name), 0) : 0,
                            .own_name = key_of(job->user, hash_text(job->name), 0),
                            .label = job->label ? key_of(NULL, hash_text(job->label), 0) : 0,
                            .command = job->arguments || job->name
                                           ? key_of(job->user, hash_text(kind), hash_text(job->arguments))
                                           : 0,
                            .input = job->input_bytes > 0 ? key_of(job->user, job->input_bytes, 0) : 0,
                            .request = size_key(job, 0)};
    /* With no input size to go by, the exact command and the request tell most. */
    if (job->input_bytes == 0 && job->command)
        keys.input = key_of(job->user, hash_text(job->command), 0);
    if (job->input_bytes == 0 && job->requested_sec > 0)
        keys.request = key_of(job->user, (uint64_t)job->requested_sec, (uint64_t)job->cpus);
    return keys;
}

struct file_indexing {
    struct database *database;
    int64_t number, last_shadowed;
    bool needs_masking;
};

/* A run that has only moved keeps its row, so a job that follows new rows does not get it again. */
static int move_row(struct file_indexing *file, int64_t seq, int64_t old_file, const struct packed *packed) {
    int result =
        sql_query(file->database, NULL, "UPDATE runs SET file = ?, offset = ?, size = ? WHERE seq = ?",
                  "iiii", file->number, (int64_t)packed->offset, (int64_t)packed->size, seq);
    if (result < 0 || old_file == file->number || old_file == file->last_shadowed)
        return result;
    file->last_shadowed = old_file;
    return sql_query(file->database, NULL, "UPDATE files SET state = max(state, ?) WHERE number = ?", "ii",
                     (int64_t)FILE_SHADOWED, old_file);
}

/* Returns 1 if the index has this revision of the run, or a later one. */
static int find_row(struct file_indexing *file, const struct unpacked *unpacked,
                    const struct packed *packed) {
    AUTO_RESET sqlite3_stmt *row = NULL;
    int result =
        sql_query(file->database, &row, "SELECT seq, file, revision FROM runs WHERE id = ? AND revision >= ?",
                  "ti", unpacked->record.run.job.id, unpacked->revision);
    if (result <= 0 || sqlite3_column_int64(row, 2) > unpacked->revision)
        return result;
    result = move_row(file, sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1), packed);
    return result < 0 ? result : 1;
}

static int add_run(const struct packed *packed, void *context) {
    struct file_indexing *file = context;
    struct unpacked unpacked;
    const struct hr_job *job = &unpacked.record.run.job;
    file->needs_masking |= packed_needs_masking(packed);
    int result = record_peek(packed, &unpacked);
    if (result < 0 || (result = find_row(file, &unpacked, packed)) != 0)
        return result;
    struct job_keys keys = keys_of(job);
    return sql_query(file->database, NULL,
                     "REPLACE INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                     "tidiiitkkkkkkk", job->id, unpacked.revision, job->start_sec, file->number,
                     (int64_t)packed->offset, (int64_t)packed->size, job->node, keys.user, keys.name,
                     keys.own_name, keys.label, keys.command, keys.input, keys.request);
}

static int add_file(struct index *index, const struct listed_file *listed) {
    struct file_indexing file = {&index->database, listed->number};
    int result = file.number ? 0
                             : sql_query(file.database, NULL, "INSERT INTO files (name) VALUES (?)", "t",
                                         listed->name.text);
    if (result < 0)
        return result;
    if (!file.number)
        file.number = sqlite3_last_insert_rowid(file.database->handle);
    result = runfile_read(index->folder->fd, listed->name.text, add_run, &file);
    if (result < 0 && result != -EBADMSG)
        return result;
    return sql_query(file.database, NULL, "UPDATE files SET state = ?, needs_rewrite = ? WHERE number = ?",
                     "iii", (int64_t)FILE_READ, (int64_t)(file.needs_masking || result < 0), file.number);
}

static int drop_file(struct database *database, int64_t number) {
    int result = sql_query(database, NULL, "DELETE FROM runs WHERE file = ?", "i", number);
    if (result == 0 && sqlite3_changes(database->handle) > 0)
        result = sql_query(database, NULL, "UPDATE files SET state = ? WHERE state = ?", "ii",
                           (int64_t)FILE_TO_READ_AGAIN, (int64_t)FILE_SHADOWED);
    return result < 0 ? result : sql_query(database, NULL, "DELETE FROM files WHERE number = ?", "i", number);
}

static int compare_files(struct index *index, struct file_list *list, bool drops_gone) {
    AUTO_RESET sqlite3_stmt *files = NULL;
    int gone_count = 0, result = sql_query(&index->database, &files,
                                           "SELECT name, number, state, needs_rewrite FROM files", "");
    for (; result > 0; result = sql_next(files)) {
        struct listed_file *file = file_list_find(list, (const char *)sqlite3_column_text(files, 0));
        gone_count += !file;
        if (!file && drops_gone && (result = drop_file(&index->database, sqlite3_column_int64(files, 1))) < 0)
            break;
        if (!file)
            continue;
        file->number = sqlite3_column_int64(files, 1);
        file->is_indexed = sqlite3_column_int(files, 2) != FILE_TO_READ_AGAIN;
        file->needs_rewrite = sqlite3_column_int(files, 3);
    }
    return result < 0 ? result : gone_count;
}

int index_compare(struct index *index, struct file_list *list) {
    return compare_files(index, list, false);
}

/* Files go in from the oldest on, so that the rows are in the order in which the runs were stored. Gone files
 * are dropped last, by when their runs have moved to the new ones. Returns 1 if files are left for later. */
static int take_files(struct index *index, size_t newest_runs) {
    CLEANUP(file_list_release) struct file_list list = {0};
    int result = run_folder_list(index->folder, &list);
    if (result == 0)
        result = compare_files(index, &list, false);
    size_t left = file_list_take_unindexed(&list, newest_runs);
    for (size_t runs = 0; left > 0 && runs < COMMIT_RUNS && result >= 0;) {
        const struct listed_file *file = &list.files[--left];
        if (!file->is_indexed && (result = add_file(index, file)) == 0)
            runs += file->count;
    }
    if (result >= 0 && left == 0)
        result = compare_files(index, &list, true);
    return result < 0 ? result : left > 0;
}

/* Changed pages stay in memory until the commit, so that readers are shut out only for a moment. */
static int update_once(struct index *index, size_t newest_runs, int lock_timeout_ms) {
    struct database *database = &index->database;
    sqlite3_busy_timeout(database->handle, lock_timeout_ms);
    int result = sql_run(database, "PRAGMA synchronous = NORMAL; PRAGMA cache_spill = OFF;"
                                   "PRAGMA main.cache_size = -49152; BEGIN IMMEDIATE");
    sqlite3_busy_timeout(database->handle, lock_timeout_ms + JOB_COMMIT_TIMEOUT_MS);
    if (result == 0)
        result = sql_finish(database, take_files(index, newest_runs));
    sqlite3_busy_timeout(database->handle, READ_TIMEOUT_MS);
    sql_run(database, "PRAGMA cache_spill = ON; PRAGMA main.cache_size = -256");
    return result;
}

int index_update_newest(struct index *index, size_t most_runs) {
    int result = update_once(index, most_runs, 0);
    return result < 0 ? result : 0;
}

static int is_behind(struct index *index) {
    CLEANUP(file_list_release) struct file_list list = {0};
    int result = run_folder_list(index->folder, &list);
    if (result == 0)
        result = compare_files(index, &list, false);
    return result != 0 ? result : file_list_take_unindexed(&list, 1) > 0;
}

int index_update(struct index *index) {
    int result = 0;
    for (int pass = 0; pass < MAX_PASSES && result == 0 && (result = is_behind(index)) > 0; pass++)
        while ((result = update_once(index, SIZE_MAX, READ_TIMEOUT_MS)) > 0)
            ;
    return result;
}

static int open_file(struct index *index, int64_t number) {
    AUTO_RESET sqlite3_stmt *row = NULL;
    size_t slot = (size_t)number % INDEX_OPEN_FILES;
    if (index->open[slot].number == number)
        return index->open[slot].fd;
    int result = sql_query(&index->database, &row, "SELECT name FROM files WHERE number = ?", "i", number);
    const char *name = result > 0 ? (const char *)sqlite3_column_text(row, 0) : NULL;
    if (!name)
        return result < 0 ? result : -ENOENT;
    int fd = openat(index->folder->fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return -errno;
    if (index->open[slot].number > 0)
        close(index->open[slot].fd);
    index->open[slot].number = number;
    return index->open[slot].fd = fd;
}

/* Runs that are read one after another mostly lie side by side, so then a whole stretch is read. */
static int read_stretch(struct index *index, const struct run_place *place) {
    struct run_place *stretch = &index->stretch;
    bool is_near =
        stretch->file == place->file && llabs((int64_t)stretch->offset - place->offset) < 2 * STRETCH_BYTES;
    uint32_t before = is_near ? place->offset % STRETCH_BYTES : 0,
             size = place->size + is_near * STRETCH_BYTES;
    int fd = open_file(index, place->file);
    if (fd < 0)
        return fd;
    *stretch = (struct run_place){0};
    packed_release(&index->fetched);
    if (!(index->fetched.bytes = malloc(size)))
        return -ENOMEM;
    ssize_t length = pread(fd, index->fetched.bytes, size, place->offset - before);
    if (length < 0)
        return -errno;
    *stretch = (struct run_place){place->file, place->offset - before, (uint32_t)length};
    return 0;
}

static bool holds(const struct run_place *outer, const struct run_place *inner) {
    return outer->file == inner->file && outer->offset <= inner->offset &&
           (int64_t)inner->offset + inner->size <= (int64_t)outer->offset + outer->size;
}

/* A run beyond the end of its file comes empty. NFS says ESTALE of a file that another node has deleted. */
static int read_place(struct index *index, const struct run_place *place, struct packed *packed) {
    if (place->file <= 0 || place->size == 0 || place->size > PACK_MAX_BYTES)
        return -EUCLEAN;
    int result = holds(&index->stretch, place) ? 0 : read_stretch(index, place);
    *packed =
        holds(&index->stretch, place)
            ? (struct packed){index->fetched.bytes + (place->offset - index->stretch.offset), place->size}
            : (struct packed){index->fetched.bytes};
    return result == -ESTALE ? -ENOENT : result;
}

/* The queries below start with these columns. A held run has no file, and its bytes in place of the offset.
 */
#define IN_FILE "file, offset, size"
#define HELD "0, data, 0"

static int read_row(struct index *index, sqlite3_stmt *row, struct run_place *place, struct packed *packed) {
    *place = (struct run_place){sqlite3_column_int64(row, 0)};
    if (place->file == 0) {
        *packed = (struct packed){(unsigned char *)sqlite3_column_blob(row, 1)};
        packed->size = (size_t)sqlite3_column_bytes(row, 1);
        return 0;
    }
    place->offset = (uint32_t)sqlite3_column_int64(row, 1);
    place->size = (uint32_t)sqlite3_column_int64(row, 2);
    return read_place(index, place, packed);
}

/* Each group is the newest few of one of the table's indexes, so the cost does not grow with the history. */
#define NEWEST(condition, most)                                                                           \
    "SELECT * FROM (SELECT seq FROM runs WHERE " condition " ORDER BY start DESC LIMIT " #most ") UNION " \
    "ALL "

/* A broken array can fill the newest with false starts, so a few runs come from well before the latest. */
#define OF_NAME_BEFORE(seconds) \
    "own_name = ?3 AND start < (SELECT max(start) FROM runs WHERE own_name = ?3) - " #seconds

/* A brief look takes this part of the larger groups. */
#define BRIEF_DIVISOR 6

/* The last group steps from node type to node type, to learn their speeds. */
/* clang-format off */
static const char first_candidates[] =
    "WITH RECURSIVE nodes (type) AS (SELECT '' UNION ALL"
    " SELECT (SELECT min(node) FROM runs WHERE node > type) FROM nodes WHERE type IS NOT NULL LIMIT 17) "
    "SELECT " IN_FILE " FROM runs WHERE seq IN ("
    NEWEST("own_name = ?3", 200 / ?11)
    NEWEST(OF_NAME_BEFORE(3600), 8)
    NEWEST(OF_NAME_BEFORE(86400), 8)
    NEWEST("command = ?5", 32)
    NEWEST("name = ?2", 32 / ?11)
    NEWEST("label = ?4", 32 / ?11)
    NEWEST("input = ?6", 16)
    NEWEST("request = ?7", 32 / ?11)
    NEWEST("request = ?8", 16 / ?11)
    NEWEST("request = ?9", 16 / ?11)
    NEWEST("user = ?1", 96 / ?11)
    "SELECT * FROM (SELECT seq FROM nodes CROSS JOIN runs WHERE type IS NOT ?10 AND seq IN"
    " (SELECT seq FROM runs WHERE node = type ORDER BY start DESC LIMIT 16) ORDER BY start DESC LIMIT 64 / ?11)"
    ") ORDER BY start, seq";

static const char later_candidates[] =
    "SELECT * FROM (SELECT " IN_FILE ", seq FROM runs NOT INDEXED"
    " WHERE seq > max(?12, (SELECT max(seq) FROM runs) - 8192) AND (name = ?2 OR label = ?4)"
    " ORDER BY seq DESC LIMIT 128) ORDER BY seq";
/* clang-format on */

int index_each_candidate(struct index *index, const struct hr_job *job, bool is_brief, int64_t *last_row,
                         packed_visitor *visit, void *context) {
    AUTO_RESET sqlite3_stmt *rows = NULL;
    struct job_keys keys = keys_of(job);
    int64_t seen_row = *last_row;
    int missed_count = 0, result = sql_number(&index->database, "SELECT max(seq) FROM runs", last_row);
    if (result == 0 && *last_row != seen_row)
        result = sql_query(&index->database, &rows, seen_row ? later_candidates : first_candidates,
                           "kkkkkkkkktii", keys.user, keys.name, keys.own_name, keys.label, keys.command,
                           keys.input, keys.request, size_key(job, -1), size_key(job, 1), job->node,
                           (int64_t)(is_brief ? BRIEF_DIVISOR : 1), seen_row);
    for (; result > 0; result = sql_next(rows)) {
        struct packed packed;
        result = read_row(index, rows, &(struct run_place){0}, &packed);
        missed_count += result == -ENOENT;
        if (result != -ENOENT && (result < 0 || (result = visit(&packed, context)) < 0))
            break;
    }
    return result < 0 ? result : missed_count;
}

/* Of runs that started at the same moment, the held ones come last. */
#define FIRST_HELD_ROW (INT64_C(1) << 48)

int index_begin_holding(struct index *index) {
    return sql_run(&index->database,
                   "CREATE TEMP TABLE held (seq INTEGER PRIMARY KEY, id TEXT UNIQUE, revision INTEGER,"
                   " start REAL, data BLOB);"
                   "PRAGMA temp.cache_size = -49152; PRAGMA temp.journal_mode = OFF; BEGIN");
}

int index_hold(const struct packed *packed, void *context) {
    struct index *index = context;
    struct unpacked unpacked;
    const struct hr_job *job = &unpacked.record.run.job;
    int result = record_peek(packed, &unpacked);
    if (result == 0)
        result = sql_query(&index->database, NULL,
                           "SELECT 1 FROM held WHERE id = ?1 AND revision >= ?2"
                           " UNION ALL SELECT 1 FROM runs WHERE id = ?1 AND revision >= ?2",
                           "ti", job->id, unpacked.revision);
    return result != 0 ? result
                       : sql_query(&index->database, NULL, "REPLACE INTO held VALUES (?, ?, ?, ?, ?)",
                                   "itidb", FIRST_HELD_ROW + index->held_count++, job->id, unpacked.revision,
                                   job->start_sec, packed->bytes, packed->size);
}

int index_end_holding(struct index *index, int result) {
    if ((result = sql_finish(&index->database, result)) < 0)
        return result;
    return sql_run(&index->database,
                   "PRAGMA temp.cache_size = -16384; CREATE INDEX temp.held_by_start ON held (start)");
}

int index_each_backwards(struct index *index, double before_sec, int64_t margin, place_visitor *visit,
                         void *context) {
    static const char last_start[] = "SELECT start FROM runs WHERE start >= ?1 UNION ALL"
                                     " SELECT start FROM held WHERE start >= ?1 ORDER BY 1 LIMIT 1 OFFSET ?2";
    static const char runs[] =
        "SELECT " IN_FILE ", start, seq FROM runs WHERE start <= ?1 AND id NOT IN (SELECT id FROM held)"
        " UNION ALL SELECT " HELD ", start, seq FROM held WHERE start <= ?1 ORDER BY 4 DESC, 5 DESC";
    AUTO_RESET sqlite3_stmt *last = NULL, *rows = NULL;
    int result = sql_query(&index->database, &last, last_start, "di", before_sec, margin);
    if (result >= 0)
        result = sql_query(&index->database, &rows, runs, "d",
                           result > 0 ? sqlite3_column_double(last, 0) : INFINITY);
    for (; result > 0; result = sql_next(rows)) {
        struct run_place place;
        struct packed packed;
        if ((result = read_row(index, rows, &place, &packed)) < 0 ||
            (result = visit(&packed, &place, sqlite3_column_double(rows, 3), context)) <= 0)
            break;
    }
    return result;
}

/* Returns 1, 0 if the index has no such run, or -ENOENT if the run's file has gone. */
static int fetch_by_id(struct index *index, const char *id, struct packed *packed) {
    static const char run[] =
        "SELECT " HELD " FROM held WHERE id = ?1 UNION ALL SELECT " IN_FILE " FROM runs WHERE id = ?1";
    AUTO_RESET sqlite3_stmt *row = NULL;
    struct run_place place;
    int result = sql_query(&index->database, &row, run, "t", id);
    if (result <= 0 || (result = read_row(index, row, &place, packed)) < 0)
        return result;
    if (place.file == 0 && (result = packed_copy(packed, &index->fetched)) == 0) {
        index->stretch = place;
        *packed = index->fetched;
    }
    return result < 0 ? result : 1;
}

/* Another process may merge or rewrite a file at any moment. The new file is in place before the old one
 * goes.
 */
int index_fetch(struct index *index, const char *id, const struct run_place *place, struct packed *packed) {
    int result = place && place->file ? read_place(index, place, packed) : -ENOENT;
    if (result != -ENOENT)
        return result;
    for (int pass = 0; (result = fetch_by_id(index, id, packed)) == -ENOENT; pass++)
        if ((result = pass < MAX_PASSES ? index_update(index) : -EBUSY) < 0)
            return result;
    return result < 0 ? result : result == 0 ? -ENOENT : 0;
}

int index_find_ids(struct index *index, const char *prefix, char *ids[2]) {
    static const char matches[] =
        "SELECT id FROM runs WHERE id >= ?1 AND id < ?1 || x'ff' UNION"
        " SELECT id FROM held WHERE id >= ?1 AND id < ?1 || x'ff' ORDER BY 1 LIMIT 2";
    AUTO_RESET sqlite3_stmt *rows = NULL;
    int count = 0, result = sql_query(&index->database, &rows, matches, "t", prefix);
    for (; result > 0 && count < 2; result = sql_next(rows)) {
        const char *id = (const char *)sqlite3_column_text(rows, 0);
        if (!id || !(ids[count++] = strdup(id)))
            return -ENOMEM;
    }
    return result < 0 ? result : count;
}
