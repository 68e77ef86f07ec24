#include "history/run_folder.h"

#include "os/array.h"
#include "os/cleanup.h"
#include "os/folder.h"
#include "os/random.h"
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

int run_folder_commit(struct runfile *file, double published_sec, struct runfile_name *name) {
    snprintf(name->text, sizeof name->text, "%014" PRIx64 "-%016" PRIx64 "-%zu.v%d",
             (uint64_t)round(published_sec * 1e6), random_number(), file->count, HISTORY_FORMAT);
    return draft_commit(&file->draft, name->text);
}

int run_folder_put(const struct run_folder *run_folder, const struct record *record, double published_sec) {
    CLEANUP(packed_release) struct packed packed = {0};
    CLEANUP(runfile_release) struct runfile file = {0};
    struct runfile_name name;
    int result = record_pack(record, published_sec, &packed);
    if (result == 0)
        result = draft_begin(&file.draft, run_folder->fd, run_folder->file_mode);
    if (result == 0)
        result = runfile_add(&file, &packed);
    return result < 0 ? result : run_folder_commit(&file, published_sec, &name);
}

static int newest_first(const void *left, const void *right) {
    return strcmp(((const struct run_folder_file *)right)->name.text,
                  ((const struct run_folder_file *)left)->name.text);
}

static int list_add(struct run_folder_list *list, const char *name) {
    const char *dash = strrchr(name, '-');
    if (!dash)
        return 0;
    if (!ARRAY_GROW(list->files, list->count))
        return -ENOMEM;
    struct run_folder_file *file = &list->files[list->count++];
    *file = (struct run_folder_file){.published_usec = strtoull(name, NULL, 16),
                                     .count = strtoul(dash + 1, NULL, 10)};
    snprintf(file->name.text, sizeof file->name.text, "%s", name);
    return 0;
}

int run_folder_list(const struct run_folder *run_folder, struct run_folder_list *list) {
    *list = (struct run_folder_list){0};
    if (run_folder->fd < 0)
        return 0;
    AUTO_CLOSEDIR DIR *listing = folder_list(run_folder->fd, ".", 0);
    if (!listing)
        return -errno;
    for (const char *name; (name = runfile_next_name(listing, &list->newer_count));)
        if (list_add(list, name) < 0)
            return -ENOMEM;
    if (list->count > 0)
        qsort(list->files, list->count, sizeof *list->files, newest_first);
    return 0;
}

void run_folder_list_release(struct run_folder_list *list) {
    free(list->files);
    *list = (struct run_folder_list){0};
}

struct run_folder_file *run_folder_list_find(const struct run_folder_list *list, const char *name) {
    struct run_folder_file key;
    snprintf(key.name.text, sizeof key.name.text, "%s", name);
    return list->count > 0 ? bsearch(&key, list->files, list->count, sizeof key, newest_first) : NULL;
}
