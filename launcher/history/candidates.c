/* Finds the stored runs that a forecast should consider. */
#include "history/history.h"
#include "history/masking.h"
#include "history/store.h"
#include "os/clock.h"
#include <errno.h>
#include <string.h>

#define ENOUGH_OWN_RUNS 10

/* Fewer runs than this are read straight from their files. That spares a job the wait for a commit and, until
 * there is an index, the megabyte of SQLite's code. */
#define BACKLOG_RUNS 32

/* A job indexes about this many runs each time, so that its start does not depend on the size of the history.
 * Local files cost less to read. */
#define SHARED_INDEXED_RUNS RUNFILE_FULL_RUNS
#define LOCAL_INDEXED_RUNS (8 * RUNFILE_FULL_RUNS)

#define MAX_UNINDEXED_FILES 128

/* A cursor holds the index's last row, and the time of the visit. */
struct visit_cursor {
    int64_t seq;
    uint32_t visited_sec;
};

struct candidate_search {
    const struct hr_job *job;
    record_visitor *visit;
    void *context;
    int visit_error;
    size_t own_count;
    bool is_brief, counts_own, has_met_unmasked;
    struct repeat_filter filter;
    struct review *review;
};

static bool same_text(const char *left, const char *right) {
    return left && right && strcmp(left, right) == 0;
}

/* The hooks and `headroom run` can watch the same job at once. Neither may learn from the other's record. */
static bool is_own_try(const struct hr_job *job, const struct hr_run *run) {
    return !job->command != !run->job.command &&
           (run->status == HR_RUNNING || run->job.start_sec >= job->start_sec) &&
           same_text(hr_job_text(job, HR_ATTR_JOB_ID), hr_job_text(&run->job, HR_ATTR_JOB_ID));
}

static bool is_candidate(const struct hr_job *job, const struct record *record) {
    return !same_text(record->run.job.id, job->id) && !record->left_work && !is_own_try(job, &record->run);
}

static int preview(const struct record *record, void *context) {
    struct candidate_search *search = context;
    if (is_candidate(search->job, record))
        review_add(search->review, record);
    return 0;
}

static int offer(const struct record *record, void *context) {
    struct candidate_search *search = context;
    if (!is_candidate(search->job, record) || !review_keeps(search->review, record))
        return 0;
    int result = unvaried_visit(record, search->job, search->visit, search->context);
    search->visit_error = result < 0 ? result : 0;
    return result < 0 ? -ECANCELED : 0;
}

static int offer_packed(const struct packed *packed, void *context) {
    struct candidate_search *search = context;
    struct unpacked unpacked;
    const struct hr_run *run = &unpacked.record.run;
    if (search->counts_own && search->own_count < ENOUGH_OWN_RUNS && record_unpack(packed, &unpacked) == 0)
        search->own_count += run->status == HR_COMPLETED && same_text(run->job.name, search->job->name);
    search->has_met_unmasked |= packed_needs_masking(packed);
    int result = repeat_filter_add(packed, &search->filter);
    return result == -EBADMSG ? 0 : result;
}

/* Lists the run files, and marks those that the index has. Returns 1 if the index should be updated. */
static int list_files(struct history *history, struct file_list *list) {
    file_list_release(list);
    int result = run_folder_list(&history->home.runs, list);
    if (result == 0 && history->index.database.handle)
        result = index_compare(&history->index, list);
    return result != 0 ? result : file_list_count_unindexed(list) >= BACKLOG_RUNS;
}

static int open_index(struct history *history, bool create) {
    char path[PATH_MAX];
    if (history->index.database.handle || !home_index_path(&history->home, path) ||
        (!create && access(path, F_OK) < 0))
        return 0;
    return index_open(&history->index, path);
}

/* A job can do without an index that is locked or damaged, since it then reads the newest files itself. */
static void give_up_index(struct history *history, int cause) {
    if (cause == -EUCLEAN)
        index_delete(&history->index);
    index_close(&history->index);
}

/* Returns 1 if the index has just taken in the newest files, and so no other file needs reading. */
static int catch_up(struct history *history, struct file_list *list) {
    struct index *index = &history->index;
    int result = open_index(history, false);
    if (result == 0 && (result = list_files(history, list)) > 0 &&
        (result = open_index(history, true)) == 0 && index->database.handle) {
        result = index_update_newest(index, history->home.shared ? SHARED_INDEXED_RUNS : LOCAL_INDEXED_RUNS);
        if (result == 0)
            result = (result = list_files(history, list)) < 0 ? result : 1;
        else if (result != -EUCLEAN)
            result = 0;
    }
    if (result >= 0)
        return result;
    give_up_index(history, result);
    return (result = list_files(history, list)) < 0 ? result : 0;
}

static int offer_unindexed(struct history *history, struct file_list *list, double since_sec,
                           struct candidate_search *search) {
    size_t end = file_list_take_unindexed(list, RUNFILE_FULL_RUNS), first = 0;
    for (size_t count = 0; first < end && count < MAX_UNINDEXED_FILES; first++)
        count += !list->files[first].is_indexed;
    while (first-- > 0) {
        struct listed_file *file = &list->files[first];
        if (file->is_indexed || file->published_sec + 1 < since_sec)
            continue;
        search->has_met_unmasked = false;
        int result = runfile_read(history->home.runs.fd, file->name.text, offer_packed, search);
        if (result < 0 && result != -EBADMSG)
            return result;
        file->needs_rewrite = search->has_met_unmasked;
    }
    return 0;
}

/* A file that is merged away meanwhile has left its runs in a new one, which a second listing finds. */
static int offer_stored(struct history *history, struct file_list *list, const struct visit_cursor *last,
                        struct visit_cursor *next, struct candidate_search *search) {
    int is_current = catch_up(history, list), missed_count = 0, result = 0;
    if (is_current < 0)
        return is_current;
    next->seq = last->seq;
    if (history->index.database.handle)
        missed_count = index_each_candidate(&history->index, search->job, search->is_brief, &next->seq,
                                            offer_packed, search);
    if (missed_count < 0)
        give_up_index(history, missed_count);
    if (missed_count != 0 && (result = list_files(history, list)) < 0)
        return result;
    return is_current && missed_count == 0 ? 0 : offer_unindexed(history, list, last->visited_sec, search);
}

static void tidy(struct history *history, struct file_list *list) {
    struct home *home = &history->home;
    if (run_folder_rewrite_flagged(&home->runs, list, RUNFILE_FULL_RUNS, &history->damaged_count)) {
        migration_blank_damaged(home);
        migration_blank_old_database(home);
    }
    if (file_list_needs_compacting(list, home->max_runs))
        run_folder_compact(&home->runs, home->max_runs, NULL);
}

static int offer_all(struct history *history, const struct visit_cursor *last, struct visit_cursor *next,
                     struct candidate_search *search) {
    CLEANUP(file_list_release) struct file_list list = {0};
    /* Running ones come first, so that the outcome of a job that ends meanwhile replaces its checkpoint. */
    int result = checkpoint_each(&history->home, search->job, offer_packed, search);
    if (result == 0 && !last->visited_sec && (history->migration_error < 0 || history->home.shared) &&
        migration_is_due(&history->home))
        migration_each_left(&history->home, RUNFILE_FULL_RUNS, offer_packed, search);
    if (result == 0)
        result = offer_stored(history, &list, last, next, search);
    if (result == 0 && history->site && !last->visited_sec && search->own_count < ENOUGH_OWN_RUNS)
        site_candidates(history->site, search->job, ENOUGH_OWN_RUNS - search->own_count, offer_packed,
                        search);
    if (result == 0 && (result = repeat_filter_flush(&search->filter)) == 0)
        tidy(history, &list);
    return result;
}

int history_candidates(struct history *history, const struct hr_job *job, int64_t *cursor,
                       record_visitor *visit, void *context, struct error *error) {
    struct candidate_search search = {job,
                                      visit,
                                      context,
                                      .is_brief = *cursor == HISTORY_BRIEF_CURSOR,
                                      .counts_own = history->site,
                                      .filter = {offer, &search, job, preview},
                                      &history->review};
    history->review = (struct review){job};
    *cursor = search.is_brief ? 0 : *cursor;
    struct visit_cursor last = {*cursor >> 32, (uint32_t)*cursor}, next = {0, (uint32_t)clock_epoch_sec()};
    int result = offer_all(history, &last, &next, &search);
    repeat_filter_release(&search.filter);
    if (search.visit_error < 0)
        return error_errno(error, search.visit_error, "cannot learn from the history");
    if (result < 0)
        return store_fail(history, result, error);
    *cursor = search.is_brief ? 0 : (next.seq & INT32_MAX) << 32 | next.visited_sec;
    return 0;
}

void history_use_site(struct history *history, const char *folder) {
    history->site = folder;
}

const struct review *history_review(const struct history *history) {
    return &history->review;
}
