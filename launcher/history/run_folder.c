#include "history/run_folder.h"

#include "os/array.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include "os/folder.h"
#include "os/random.h"
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#define ABANDONED_AFTER_SEC 86400
#define MAX_LISTINGS 8

static int write_packed(const struct packed *packed, void *context) {
    struct runfile *file = context;
    uint32_t size = htole32((uint32_t)packed->size);
    int result = file->draft.stream ? 0 : draft_begin(&file->draft, file->folder.fd, file->folder.file_mode);
    if (result < 0)
        return result;
    file->count++;
    return fwrite(&size, sizeof size, 1, file->draft.stream) == 1 &&
                   fwrite(packed->bytes, packed->size, 1, file->draft.stream) == 1
               ? 0
               : -errno;
}

int runfile_add(struct runfile *file, const struct packed *packed) {
    int result = packed_visit_masked(packed, write_packed, file);
    return result == -EBADMSG ? write_packed(packed, file) : result;
}

struct runfile_name runfile_name_of(double published_sec, uint64_t tag, size_t count) {
    struct runfile_name name;
    snprintf(name.text, sizeof name.text, "%014" PRIx64 "-%016" PRIx64 "-%zu.v%d",
             (uint64_t)round(published_sec * 1e6), tag, count, HISTORY_FORMAT);
    return name;
}

static int rename_into_place(struct runfile *file, double published_sec) {
    if (!file->name.text[0])
        file->name = runfile_name_of(published_sec, random_number(), file->count);
    return draft_commit(&file->draft, file->name.text);
}

int runfile_commit(struct runfile *file, double published_sec) {
    int result = file->count > 0 ? draft_sync(&file->draft) : 0;
    return result < 0 || file->count == 0 ? result : rename_into_place(file, published_sec);
}

void runfile_release(struct runfile *file) {
    draft_release(&file->draft);
    *file = (struct runfile){file->folder};
}

int run_folder_put(const struct run_folder *folder, const char *name, const struct record *record,
                   double published_sec) {
    CLEANUP(packed_release) struct packed packed = {0};
    CLEANUP(runfile_release) struct runfile file = {*folder};
    snprintf(file.name.text, sizeof file.name.text, "%s", name ? name : "");
    int result = record_pack(record, published_sec, &packed);
    if (result == 0)
        result = runfile_add(&file, &packed);
    return result < 0 ? result : rename_into_place(&file, published_sec);
}

static int read_packed(FILE *stream, off_t *left, struct packed *packed) {
    uint32_t size;
    if (fread(&size, sizeof size, 1, stream) != 1)
        return ferror(stream) ? -errno : -EBADMSG;
    packed->size = le32toh(size);
    *left -= (off_t)sizeof size + (off_t)packed->size;
    if (packed->size == 0 || packed->size > PACK_MAX_BYTES || *left < 0)
        return -EBADMSG;
    if (!(packed->bytes = malloc(packed->size)))
        return -ENOMEM;
    if (fread(packed->bytes, packed->size, 1, stream) != 1)
        return ferror(stream) ? -errno : -EBADMSG;
    return 0;
}

static int read_all(FILE *stream, off_t left, packed_visitor *visit, void *context) {
    bool damaged = left == 0;
    for (const off_t size = left; left > 0;) {
        CLEANUP(packed_release) struct packed packed = {.offset = (size_t)(size - left) + sizeof(uint32_t)};
        int result = read_packed(stream, &left, &packed);
        if (result < 0)
            return result;
        result = packed_check(&packed) ? visit(&packed, context) : -EBADMSG;
        if (result < 0 && result != -EBADMSG)
            return result;
        damaged |= result < 0;
    }
    return damaged ? -EBADMSG : 0;
}

static int read_named(int folder_fd, const char *name, packed_visitor *visit, void *context) {
    AUTO_CLOSE int fd = openat(folder_fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return errno == ELOOP ? -EBADMSG : -errno;
    if (!S_ISREG(status.st_mode))
        return -EBADMSG;
    AUTO_FCLOSE FILE *stream = fdopen(fd, "r");
    if (!stream)
        return -ENOMEM;
    fd_take(&fd);
    return read_all(stream, status.st_size, visit, context);
}

int runfile_read(int folder_fd, const char *name, packed_visitor *visit, void *context) {
    int result = read_named(folder_fd, name, visit, context);
    return result == -ENOENT || result == -ESTALE ? 0
                                                  : result; /* NFS says ESTALE if another node deleted it */
}

int runfile_set_aside(int folder_fd, const char *name) {
    char damaged[NAME_MAX + 1];
    snprintf(damaged, sizeof damaged, "%s" RUNFILE_DAMAGED, name);
    return renameat(folder_fd, name, folder_fd, damaged) < 0 && errno != ENOENT ? -errno : 0;
}

static void remove_if_abandoned(int folder_fd, const char *name) {
    struct stat status;
    if (fstatat(folder_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        clock_epoch_sec() - (double)status.st_mtime > ABANDONED_AFTER_SEC)
        unlinkat(folder_fd, name, 0);
}

const char *runfile_next_name(DIR *listing, size_t *newer_count) {
    for (const struct dirent *entry; (entry = readdir(listing));) {
        const char *name = entry->d_name, *dot = strrchr(name, '.');
        long format = dot && dot[1] == 'v' ? strtol(dot + 2, NULL, 10) : 0;
        if (strncmp(name, DRAFT_PREFIX, strlen(DRAFT_PREFIX)) == 0)
            remove_if_abandoned(dirfd(listing), name);
        else if (format == HISTORY_FORMAT && strlen(name) < sizeof(struct runfile_name))
            return name;
        else if (format > HISTORY_FORMAT && newer_count)
            ++*newer_count;
    }
    return NULL;
}

static int newest_first(const void *left, const void *right) {
    return strcmp(((const struct listed_file *)right)->name.text,
                  ((const struct listed_file *)left)->name.text);
}

static int list_add(struct file_list *list, const char *name) {
    const char *dash = strrchr(name, '-');
    if (!dash)
        return 0;
    if (!ARRAY_GROW(list->files, list->count))
        return -ENOMEM;
    struct listed_file *file = &list->files[list->count++];
    *file = (struct listed_file){.published_sec = (double)strtoull(name, NULL, 16) / 1e6,
                                 .count = strtoul(dash + 1, NULL, 10)};
    snprintf(file->name.text, sizeof file->name.text, "%s", name);
    list->run_count += file->count;
    return 0;
}

int run_folder_list(const struct run_folder *folder, struct file_list *list) {
    *list = (struct file_list){0};
    if (folder->fd < 0)
        return 0;
    AUTO_CLOSEDIR DIR *listing = folder_list(folder->fd, ".", 0);
    if (!listing)
        return -errno;
    for (const char *name; (name = runfile_next_name(listing, &list->newer_count));)
        if (list_add(list, name) < 0)
            return -ENOMEM;
    if (list->count > 0)
        qsort(list->files, list->count, sizeof *list->files, newest_first);
    return 0;
}

void file_list_release(struct file_list *list) {
    free(list->files);
    *list = (struct file_list){0};
}

size_t file_list_count_unindexed(const struct file_list *list) {
    size_t runs = 0;
    for (size_t i = 0; i < list->count; i++)
        runs += list->files[i].is_indexed ? 0 : list->files[i].count;
    return runs;
}

size_t file_list_take_unindexed(const struct file_list *list, size_t most_runs) {
    size_t end = 0;
    for (size_t i = 0, runs = 0; i < list->count && runs < most_runs; i++) {
        if (!list->files[i].is_indexed) {
            runs += list->files[i].count;
            end = i + 1;
        }
    }
    return end;
}

struct listed_file *file_list_find(const struct file_list *list, const char *name) {
    struct listed_file key;
    snprintf(key.name.text, sizeof key.name.text, "%s", name ? name : "");
    return list->count > 0 ? bsearch(&key, list->files, list->count, sizeof key, newest_first) : NULL;
}

size_t run_folder_count_runs(const struct run_folder *folder) {
    CLEANUP(file_list_release) struct file_list list = {0};
    run_folder_list(folder, &list);
    return list.run_count;
}

/* Reads the files that were not in the last listing. Returns 1 if one of them had gone. */
static int read_new_files(const struct run_folder *folder, struct file_list *last, packed_visitor *visit,
                          void *context) {
    CLEANUP(file_list_release) struct file_list earlier = *last;
    int has_missed = 0, result = run_folder_list(folder, last);
    for (size_t i = 0; i < last->count && result == 0; i++) {
        const char *name = last->files[i].name.text;
        result = file_list_find(&earlier, name) ? 0 : read_named(folder->fd, name, visit, context);
        has_missed |= result == -ENOENT || result == -ESTALE;
        result = result == -ENOENT || result == -ESTALE || result == -EBADMSG ? 0 : result;
    }
    return result < 0 ? result : has_missed;
}

int run_folder_each(const struct run_folder *folder, packed_visitor *visit, void *context) {
    CLEANUP(file_list_release) struct file_list list = {0};
    int result = 1;
    for (int listing = 0; listing < MAX_LISTINGS && result > 0; listing++)
        result = read_new_files(folder, &list, visit, context);
    return result < 0 ? result : 0;
}

/* Some file systems cannot sync a folder, and need not. */
int run_folder_sync(const struct run_folder *folder) {
    return fsync(folder->fd) < 0 && errno != EINVAL ? -errno : 0;
}
