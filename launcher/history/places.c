#include "history/places.h"

#include "os/array.h"
#include "os/format.h"
#include "text/hash.h"
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#define FEW_FILES 8

static int bind_text(struct database *index, sqlite3_stmt **kept, const char *sql, const char *text) {
    int result = *kept ? 0 : database_prepare(index, sql, kept);
    if (result == 0)
        sqlite3_bind_text(*kept, 1, text, -1, SQLITE_STATIC);
    return result;
}

static int run_with_text(struct database *index, const char *sql, const char *text) {
    AUTO_FINALIZE sqlite3_stmt *statement = NULL;
    int result = bind_text(index, &statement, sql, text);
    return result < 0 ? result : statement_step(statement);
}

int places_add(struct database *index, const char *id, const char *file, const struct packed *packed,
               bool is_new) {
    int result = is_new ? bind_text(index, &index->unplace, "DELETE FROM places WHERE id = ?1", id) : 0;
    if (result == 0 && is_new)
        result = statement_step_once(index->unplace);
    if (result < 0 ||
        (result = bind_text(index, &index->place, "REPLACE INTO places VALUES (?1, ?2, ?3, ?4)", id)) < 0)
        return result;
    sqlite3_bind_text(index->place, 2, file, -1, SQLITE_STATIC);
    sqlite3_bind_int64(index->place, 3, (int64_t)packed->offset);
    sqlite3_bind_int64(index->place, 4, (int64_t)packed->size);
    return statement_step_once(index->place);
}

int places_drop_file(struct database *index, const char *file) {
    static const char *const steps[] = {
        ("DELETE FROM main.runs WHERE id IN (SELECT id FROM places AS own WHERE file = ?1"
         " AND NOT EXISTS (SELECT 1 FROM places WHERE id = own.id AND file != ?1))"),
        "DELETE FROM places WHERE file = ?1", "DELETE FROM indexed_files WHERE name = ?1"};
    int result = 0;
    for (size_t i = 0; i < COUNT_OF(steps) && result == 0; i++)
        result = run_with_text(index, steps[i], file);
    return result;
}

static int open_file(struct places *places, const char *file) {
    size_t slot = hash_text(file) % PLACES_OPEN_FILES;
    if (strcmp(places->open[slot].name.text, file) == 0)
        return places->open[slot].fd;
    int fd = openat(places->folder->fd, file, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return -errno;
    if (*places->open[slot].name.text)
        close(places->open[slot].fd);
    TEXT_SET(places->open[slot].name.text, "%s", file);
    return places->open[slot].fd = fd;
}

/* NFS says ESTALE if another node deleted the file. */
static int read_place(struct places *places, const char *file, size_t offset, size_t size) {
    packed_release(&places->fetched);
    if (!file || !*file || size == 0 || size > PACK_MAX_BYTES)
        return -EBADMSG;
    int fd = open_file(places, file);
    if (fd < 0)
        return fd == -ESTALE ? -ENOENT : fd;
    if (!(places->fetched.bytes = malloc(size)))
        return -ENOMEM;
    ssize_t length = pread(fd, places->fetched.bytes, size, (off_t)offset);
    places->fetched.size = length > 0 ? (size_t)length : 0;
    return length >= 0 ? 0 : errno == ESTALE ? -ENOENT : -errno;
}

static int fetch_indexed(struct database *index, const char *id) {
    int result = bind_text(index, &index->locate, "SELECT file, offset, size FROM places WHERE id = ?1", id);
    if (result < 0)
        return result;
    sqlite3_stmt *rows = index->locate;
    int outcome = -ENOENT;
    while (outcome == -ENOENT && (result = statement_step(rows)) > 0)
        outcome = read_place(index->places, (const char *)sqlite3_column_text(rows, 0),
                             (size_t)sqlite3_column_int64(rows, 1), (size_t)sqlite3_column_int64(rows, 2));
    sqlite3_reset(rows);
    return result < 0 ? result : outcome;
}

static int note_moved(const struct packed *packed, void *context) {
    struct places *places = context;
    struct unpacked unpacked;
    if (record_peek(packed, &unpacked) < 0)
        return 0;
    if (!ARRAY_GROW(places->moved, places->moved_count))
        return -ENOMEM;
    places->moved[places->moved_count++] =
        (struct place){places->searched[places->searched_count - 1], hash_text(unpacked.record.run.job.id),
                       packed->offset, packed->size};
    return 0;
}

static bool is_known(struct database *index, const char *file) {
    for (size_t i = 0; i < index->places->searched_count; i++)
        if (strcmp(index->places->searched[i].text, file) == 0)
            return true;
    return run_with_text(index, "SELECT 1 FROM indexed_files WHERE name = ?1", file) > 0;
}

/* Reads the newest file that is neither indexed nor searched. Returns 0 if there is none. */
static int search_next_file(struct database *index) {
    CLEANUP(file_list_release) struct file_list list = {0};
    struct places *places = index->places;
    int result = places->is_thorough || places->searched_count < FEW_FILES
                     ? run_folder_list(places->folder, &list)
                     : 0;
    for (size_t i = 0; i < list.count && result == 0; i++) {
        if (is_known(index, list.files[i].name.text))
            continue;
        if (!ARRAY_GROW(places->searched, places->searched_count))
            return -ENOMEM;
        places->searched[places->searched_count++] = list.files[i].name;
        result = runfile_read(places->folder->fd, list.files[i].name.text, note_moved, places);
        return result < 0 && result != -EBADMSG ? result : 1;
    }
    return result;
}

/* Another node may merge or rewrite a file at any moment, and the new one is in place before the old one
 * goes. */
static int fetch_moved(struct database *index, const char *id) {
    struct places *places = index->places;
    uint64_t id_hash = hash_text(id);
    int result = 1;
    for (size_t i = 0; result > 0; result = search_next_file(index)) {
        for (; i < places->moved_count; i++) {
            const struct place *place = &places->moved[i];
            result = place->id_hash == id_hash
                         ? read_place(places, place->file.text, place->offset, place->size)
                         : -ENOENT;
            if (result != -ENOENT)
                return result;
        }
    }
    return result < 0 ? result : -ENOENT;
}

int places_fetch(struct database *index, const char *id, struct packed *packed) {
    int result = fetch_indexed(index, id);
    if (result == -ENOENT)
        result = fetch_moved(index, id);
    *packed = result < 0 ? (struct packed){0} : index->places->fetched;
    return result;
}

void places_release(struct places *places) {
    for (size_t i = 0; i < PLACES_OPEN_FILES; i++)
        if (*places->open[i].name.text)
            close(places->open[i].fd);
    packed_release(&places->fetched);
    free(places->moved);
    free(places->searched);
    *places = (struct places){places->folder};
}
