#include "history/upgrade.h"

#include "history/reindex.h"
#include "history/remnants.h"
#include <errno.h>

bool upgrade_files(struct database *index, const struct home *home, size_t most_runs) {
    CLEANUP(file_list_release) struct file_list list = {0};
    AUTO_FINALIZE sqlite3_stmt *names = NULL;
    if (database_prepare(index, "SELECT name FROM indexed_files WHERE needs_masking ORDER BY name DESC",
                         &names) < 0 ||
        statement_step(names) <= 0 || !run_folder_lock(&home->runs))
        return false;
    run_folder_list(&home->runs, &list);
    size_t runs = 0;
    do {
        const char *name = (const char *)sqlite3_column_text(names, 0);
        struct listed_file *file = name ? file_list_find(&list, name) : NULL;
        runs += file ? file->count : 0;
        if (file && run_folder_rewrite(&home->runs, file) < 0)
            break;
    } while (runs < most_runs && statement_step(names) > 0);
    run_folder_unlock(&home->runs);
    remnants_blank_damaged(home);
    remnants_remove(home->fd, ".", HOME_DATABASE ".old*");
    return runs > 0;
}

static int refuse_unmasked(const struct packed *packed, void *context) {
    (void)context;
    return packed_needs_masking(packed) ? -EEXIST : 0;
}

bool upgrade_has_waiting_file(const struct home *home, const struct file_list *list) {
    return list->count > 0 && runfile_read(home->runs.fd, list->files[list->count - 1].name.text,
                                           refuse_unmasked, NULL) == -EEXIST;
}

void upgrade_pages(struct database *database, const struct home *home) {
    if (!reindex_has_rewritten(database) || reindex_steps_left(database) != 0)
        return;
    remnants_blank_old_database(home);
    remnants_blank_damaged(home);
    database_run(database, "VACUUM; DROP TABLE " REINDEX_REWRITTEN "; PRAGMA wal_checkpoint(TRUNCATE)");
}
