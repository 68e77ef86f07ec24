/* Finds the stored runs that a forecast should consider. */
#include "history/checkpoint.h"
#include "history/history.h"
#include "history/repeats.h"
#include "history/site_search.h"
#include "history/store.h"
#include "history/unvaried.h"
#include "os/clock.h"
#include <errno.h>
#include <string.h>

#define MAX_UNFOLDED_FILES 128
#define ENOUGH_OWN_RUNS 10
#define BRIEF_DIVISOR 6

/* Each group is the newest few of one index, so the cost does not grow with the history. The last one steps
 * from node type to node type, for their speeds. */
#define NEWEST(condition, most)                                                                            \
    "SELECT * FROM (SELECT seq, start FROM main.runs WHERE " condition " ORDER BY start DESC LIMIT " #most \
    ") UNION "

/* A broken array can fill the newest with false starts, so a few runs come from well before the latest. */
#define OF_NAME_BEFORE(seconds)                                                                             \
    "user IS ?1 AND name IS ?2 AND start < (SELECT max(start) FROM main.runs WHERE user IS ?1 AND name IS " \
    "?2) - " #seconds

/* clang-format off */
static const char first_sql[] =
    "WITH RECURSIVE nodes (type) AS (SELECT '' UNION ALL"
    " SELECT (SELECT min(node) FROM main.runs WHERE node > type) FROM nodes WHERE type IS NOT NULL LIMIT 17) "
    NEWEST("user IS ?1 AND name IS ?2", 200 / ?9)
    NEWEST(OF_NAME_BEFORE(3600), 8)
    NEWEST(OF_NAME_BEFORE(86400), 8)
    NEWEST("command_key = ?5", 32)
    NEWEST("name = ?2", 32 / ?9)
    NEWEST("label = ?3", 32 / ?9)
    NEWEST("input_key = ?6", 16)
    NEWEST("request_key = ?7", 32 / ?9)
    NEWEST("request_key = ?10", 16 / ?9)
    NEWEST("request_key = ?11", 16 / ?9)
    NEWEST("user IS ?1", 96 / ?9)
    "SELECT * FROM (SELECT seq, start FROM nodes CROSS JOIN main.runs WHERE type IS NOT ?4 AND seq IN"
    " (SELECT seq FROM main.runs WHERE node = type ORDER BY start DESC LIMIT 16) ORDER BY start DESC LIMIT 64 / ?9)"
    " ORDER BY start";

static const char later_sql[] =
    "SELECT * FROM (SELECT seq FROM main.runs NOT INDEXED"
    " WHERE seq > max(?8, (SELECT max(seq) FROM main.runs) - 8192) AND (name = ?2 OR label = ?3)"
    " ORDER BY seq DESC LIMIT 128) ORDER BY seq";
/* clang-format on */

/* A cursor holds the last row that was there, and the time of the visit. */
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
    bool is_brief, counts_own;
    struct repeat_filter filter;
    struct review *review;
};

static bool same_text(const char *left, const char *right) {
    return left && right && strcmp(left, right) == 0;
}

/* The hooks and a prefix can follow one job at once, and neither is a run like the other. */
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
    int result = repeat_filter_add(packed, &search->filter);
    return result == -EBADMSG ? 0 : result;
}

/* The rows are chosen without their data, which would make them slow to sort. */
static int offer_rows(struct database *database, const struct visit_cursor *last,
                      struct candidate_search *search) {
    AUTO_FINALIZE sqlite3_stmt *rows = NULL;
    AUTO_FINALIZE sqlite3_stmt *fetch = NULL;
    int result = database_prepare(database, last->visited_sec ? later_sql : first_sql, &rows);
    if (result < 0 ||
        (result = database_prepare(database, "SELECT data FROM main.runs WHERE seq = ?1", &fetch)) < 0)
        return result;
    statement_bind_job(rows, search->job, database->places);
    statement_bind_size(rows, 10, search->job, -1);
    statement_bind_size(rows, 11, search->job, 1);
    sqlite3_bind_int64(rows, 8, last->seq);
    sqlite3_bind_int(rows, 9, search->is_brief ? BRIEF_DIVISOR : 1);
    while (result >= 0 && (result = statement_step(rows)) > 0) {
        sqlite3_bind_int64(fetch, 1, sqlite3_column_int64(rows, 0));
        result = rows_each(database, fetch, offer_packed, search);
    }
    return result;
}

/* Reads the run files that a local database has not folded in yet. */
static int read_unfolded(struct history *history, double since_sec, packed_visitor *visit, void *context) {
    CLEANUP(file_list_release) struct file_list list = {0};
    int result = history->home.shared ? 0 : run_folder_list(&history->home.runs, &list);
    for (size_t i = list.count < MAX_UNFOLDED_FILES ? list.count : MAX_UNFOLDED_FILES;
         i-- > 0 && result == 0;) {
        if (list.files[i].published_sec + 1 >= since_sec)
            result = runfile_read(history->home.runs.fd, list.files[i].name.text, visit, context);
        result = result == -EBADMSG ? 0 : result;
    }
    return result;
}

static int offer_all(struct history *history, const struct visit_cursor *last, struct visit_cursor *next,
                     struct candidate_search *search) {
    if (!history->has_overlay && history->home.shared) {
        /* An insert touches a page of each index. */
        database_run(&history->database, "PRAGMA cache_size = -512");
        store_fold(history);
    }
    if (!history->has_overlay)
        store_tidy(history);
    /* Running ones come first, so that the outcome of a job that ends meanwhile replaces its checkpoint. */
    int result = checkpoint_each(&history->home, search->job, offer_packed, search);
    if (result == 0 && history->database.handle)
        result = database_number(&history->database, "SELECT max(seq) FROM main.runs", 0, &next->seq);
    if (result == 0 && history->database.handle && next->seq != last->seq)
        result = offer_rows(&history->database, last, search);
    if (result == 0)
        result = read_unfolded(history, last->visited_sec, offer_packed, search);
    if (result == 0 && history->site && !last->visited_sec && search->own_count < ENOUGH_OWN_RUNS)
        site_candidates(history->site, search->job, ENOUGH_OWN_RUNS - search->own_count, offer_packed,
                        search);
    return result < 0 ? result : repeat_filter_flush(&search->filter);
}

int history_candidates(struct history *history, const struct hr_job *job, int64_t *cursor,
                       record_visitor *visit, void *context, struct error *error) {
    struct candidate_search search = {job,
                                      visit,
                                      context,
                                      .is_brief = *cursor == HISTORY_BRIEF_CURSOR,
                                      history->site,
                                      {offer, &search, job, preview},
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
