/* A scratch folder, with a history in it, for one test. */
#pragma once

#include "os/cleanup.h"
#include "os/folder.h"
#include "unit.h"
#include <ftw.h>
#include <limits.h>

struct scratch {
    char root[64], site[128];
};

static inline int use_scratch(void **state, const char *storage) {
    struct scratch *scratch = calloc(1, sizeof *scratch);
    char path[128];
    snprintf(scratch->root, sizeof scratch->root, "/tmp/headroom-test-XXXXXX");
    assert_non_null(mkdtemp(scratch->root));
    snprintf(path, sizeof path, "%s/history", scratch->root);
    snprintf(scratch->site, sizeof scratch->site, "%s/site", scratch->root);
    setenv("HEADROOM_HISTORY", path, 1);
    setenv("HEADROOM_INDEX", scratch->root, 1);
    setenv("HEADROOM_HISTORY_STORAGE", storage, 1);
    *state = scratch;
    return 0;
}

static inline int use_local(void **state) {
    return use_scratch(state, "local");
}

static inline int use_shared(void **state) {
    return use_scratch(state, "shared");
}

/* Writes the file, and makes its folder if need be. */
static inline void put_file(const char *folder, const char *name, const char *text) {
    char path[PATH_MAX];
    assert_int_equal(folder_create(folder, 0700), 0);
    assert_in_range(snprintf(path, sizeof path, "%s/%s", folder, name), 1, sizeof path - 1);
    AUTO_FCLOSE FILE *file = fopen(path, "we");
    assert_true(file && fputs(text, file) >= 0);
}

static inline int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static inline int remove_scratch(void **state) {
    AUTO_FREE struct scratch *scratch = *state;
    return nftw(scratch->root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

#define IN_STORAGE(test, name, use) ((struct CMUnitTest){#test name, test, use, remove_scratch})
#define IN_BOTH_STORAGES(test) \
    IN_STORAGE(test, " (local)", use_local), IN_STORAGE(test, " (shared)", use_shared)
