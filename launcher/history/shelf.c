#include "history/shelf.h"

#include "os/array.h"
#include "os/cleanup.h"
#include "os/folder.h"
#include "os/random.h"
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

int shelf_commit(struct runfile *file, double published_sec, struct runfile_name *name) {
    snprintf(name->text, sizeof name->text, "%014" PRIx64 "-%016" PRIx64 "-%zu.v%d",
             (uint64_t)round(published_sec * 1e6), random_number(), file->count, HISTORY_FORMAT);
    return draft_commit(&file->draft, name->text);
}

int shelf_put(const struct shelf *shelf, const struct record *record, double published_sec) {
    CLEANUP(packed_release) struct packed packed = {0};
    CLEANUP(runfile_release) struct runfile file = {0};
    struct runfile_name name;
    int result = record_pack(record, published_sec, &packed);
    if (result == 0)
        result = draft_begin(&file.draft, shelf->fd, shelf->file_mode);
    if (result == 0)
        result = runfile_add(&file, &packed);
    return result < 0 ? result : shelf_commit(&file, published_sec, &name);
}

static int newest_first(const void *left, const void *right) {
    return strcmp(((const struct shelf_file *)right)->name.text,
                  ((const struct shelf_file *)left)->name.text);
}

static int list_add(struct shelf_list *list, const char *name) {
    const char *dash = strrchr(name, '-');
    if (!dash)
        return 0;
    if (!ARRAY_GROW(list->files, list->count))
        return -ENOMEM;
    struct shelf_file *file = &list->files[list->count++];
    *file =
        (struct shelf_file){.published_usec = strtoull(name, NULL, 16), .count = strtoul(dash + 1, NULL, 10)};
    snprintf(file->name.text, sizeof file->name.text, "%s", name);
    return 0;
}

int shelf_list(const struct shelf *shelf, struct shelf_list *list) {
    *list = (struct shelf_list){0};
    if (shelf->fd < 0)
        return 0;
    AUTO_CLOSEDIR DIR *listing = folder_list(shelf->fd, ".", 0);
    if (!listing)
        return -errno;
    for (const char *name; (name = runfile_next_name(listing, &list->newer_count));)
        if (list_add(list, name) < 0)
            return -ENOMEM;
    if (list->count > 0)
        qsort(list->files, list->count, sizeof *list->files, newest_first);
    return 0;
}

void shelf_list_release(struct shelf_list *list) {
    free(list->files);
    *list = (struct shelf_list){0};
}

struct shelf_file *shelf_list_find(const struct shelf_list *list, const char *name) {
    struct shelf_file key;
    snprintf(key.name.text, sizeof key.name.text, "%s", name);
    return list->count > 0 ? bsearch(&key, list->files, list->count, sizeof key, newest_first) : NULL;
}
