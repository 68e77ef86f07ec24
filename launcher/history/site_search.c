/* Finds the runs in a site's history that a user's jobs can learn from. */
#include "history/site.h"

#include "os/array.h"
#include "os/cleanup.h"
#include <errno.h>
#include <headroom/identity.h>
#include <math.h>
#include <string.h>

#define MOST_SEARCHED_RUNS 16384
#define MAX_CANDIDATES 64

/* Runs that did not complete, or were as brief as this, may all be of one broken or cancelled array. The
 * job's real runs would then be far longer, and are looked for among this many. */
#define BRIEF_SEC 60
#define FAR_LONGER 100
#define MOST_SEARCHED_AGAIN 2048

/* Up to this many kinds, looking for their first letters in a run is faster than unpacking it. */
#define FEW_KINDS 2

struct found_run {
    double start_sec, completed_sec;
    struct packed packed;
};

/* The latest runs of one kind, oldest first. */
struct kind_runs {
    char kind[HR_KIND_SIZE];
    struct found_run *runs;
    size_t count;
};

/* One reading of a user's runs, from the newest file back, until every kind has all the runs it can take. */
struct scan {
    const char *user;
    struct kind_runs *kinds; /* sorted */
    size_t kind_count, most_runs;
    double least_sec;
    bool takes_any; /* its one kind stands for all */
    size_t run_count, full_count;
};

static int by_kind(const void *left, const void *right) {
    return strcmp(left, right);
}

static struct kind_runs *find_kind(struct kind_runs *kinds, size_t count, const char *name) {
    char kind[HR_KIND_SIZE];
    hr_name_kind(name, kind);
    return count > 0 ? bsearch(kind, kinds, count, sizeof *kinds, by_kind) : NULL;
}

static void kind_runs_release(struct kind_runs *kind) {
    while (kind->count > 0)
        packed_release(&kind->runs[--kind->count].packed);
    free(kind->runs);
}

static double completed_sec(const struct hr_run *run) {
    return run->status == HR_COMPLETED ? run->runtime_sec : 0;
}

static int keep(struct scan *scan, struct kind_runs *kind, const struct packed *packed,
                const struct hr_run *run) {
    struct found_run added = {run->job.start_sec, completed_sec(run)};
    bool is_full = kind->count == MAX_CANDIDATES;
    if (is_full && added.start_sec <= kind->runs->start_sec)
        return 0;
    if ((!is_full && !ARRAY_GROW(kind->runs, kind->count)) || packed_copy(packed, &added.packed) < 0)
        return -ENOMEM;
    if (is_full) {
        packed_release(&kind->runs->packed);
        memmove(kind->runs, kind->runs + 1, --kind->count * sizeof *kind->runs);
    }
    size_t at = kind->count++;
    for (; at > 0 && kind->runs[at - 1].start_sec >= added.start_sec; at--)
        kind->runs[at] = kind->runs[at - 1];
    kind->runs[at] = added;
    scan->full_count += !is_full && kind->count == MAX_CANDIDATES;
    return 0;
}

static bool may_be_wanted(const struct scan *scan, const struct packed *packed) {
    bool may_be = scan->kind_count > FEW_KINDS;
    for (size_t i = 0; i < scan->kind_count && !may_be; i++) {
        const char *stem = scan->kinds[i].kind + strspn(scan->kinds[i].kind, "#");
        may_be = memmem(packed->bytes, packed->size, stem, strcspn(stem, "#"));
    }
    return may_be;
}

static int consider(const struct packed *packed, void *context) {
    struct scan *scan = context;
    struct unpacked unpacked;
    const struct hr_run *run = &unpacked.record.run;
    scan->run_count++;
    if (!may_be_wanted(scan, packed) || record_peek(packed, &unpacked) < 0 || !run->job.user ||
        strcmp(run->job.user, scan->user) != 0 || completed_sec(run) < scan->least_sec)
        return 0;
    struct kind_runs *kind =
        scan->takes_any ? scan->kinds : find_kind(scan->kinds, scan->kind_count, run->job.name);
    return kind && packed_is_intact(packed) ? keep(scan, kind, packed, run) : 0;
}

static bool is_over(const struct scan *scan) {
    return scan->full_count == scan->kind_count || scan->run_count >= scan->most_runs;
}

static int scan_folder(const struct run_folder *folder, void *context) {
    struct scan *scan = context;
    CLEANUP(file_list_release) struct file_list list = {0};
    int result = is_over(scan) ? 0 : run_folder_list(folder, &list);
    for (size_t i = 0; i < list.count && !is_over(scan) && (result == 0 || result == -EBADMSG); i++)
        result = runfile_read(folder->fd, list.files[i].name.text, consider, scan);
    return result == -EBADMSG ? 0 : result;
}

/* The old folders are read until a writer closes them. */
static int scan_user(struct site *site, struct scan scan) {
    AUTO_CLOSE int fd = site_open_user(site, scan.user, false);
    return site->users_fd < 0 ? site_each_folder(site, SITE_OLD, scan_folder, &scan)
                              : scan_folder(&(struct run_folder){fd}, &scan);
}

int site_search_add(struct site_search *search, const struct hr_job *job) {
    const char *names[] = {job->name, job->label ? job->label : job->name};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (!ARRAY_GROW(search->kinds, search->kind_count))
            return -ENOMEM;
        search->kinds[search->kind_count] = (struct kind_runs){""};
        hr_name_kind(names[i], search->kinds[search->kind_count++].kind);
    }
    return 0;
}

static int read_kinds(struct site_search *search) {
    if (search->is_read)
        return 0;
    search->is_read = true;
    size_t count = 0;
    if (search->kind_count > 0)
        qsort(search->kinds, search->kind_count, sizeof *search->kinds, by_kind);
    for (size_t i = 0; i < search->kind_count; i++)
        if (count == 0 || by_kind(&search->kinds[i], &search->kinds[count - 1]) != 0)
            search->kinds[count++] = search->kinds[i];
    search->kind_count = count;
    return scan_user(search->site, (struct scan){search->user, search->kinds, count, MOST_SEARCHED_RUNS});
}

void site_search_release(struct site_search *search) {
    while (search->kind_count > 0)
        kind_runs_release(&search->kinds[--search->kind_count]);
    if (search->latest)
        kind_runs_release(search->latest);
    free(search->kinds);
    free(search->latest);
}

static bool has_run(const struct kind_runs *kind, const struct packed *packed) {
    for (size_t i = 0; kind && i < kind->count; i++)
        if (kind->runs[i].packed.size == packed->size &&
            memcmp(kind->runs[i].packed.bytes, packed->bytes, packed->size) == 0)
            return true;
    return false;
}

/* Leaves out the runs that `visited` has too. That may be NULL. */
static int visit_runs(const struct kind_runs *kind, const struct kind_runs *visited, packed_visitor *visit,
                      void *context) {
    int result = 0;
    for (size_t i = 0; i < kind->count && result >= 0; i++)
        result = has_run(visited, &kind->runs[i].packed) ? 0 : visit(&kind->runs[i].packed, context);
    return result;
}

static int visit_past_brief_runs(const struct site_search *search, const struct kind_runs *latest,
                                 packed_visitor *visit, void *context) {
    CLEANUP(kind_runs_release) struct kind_runs longer = {""};
    double longest_sec = 0.01;
    for (size_t i = 0; i < latest->count; i++)
        longest_sec = fmax(longest_sec, latest->runs[i].completed_sec);
    if (latest->count < MAX_CANDIDATES || longest_sec >= BRIEF_SEC)
        return 0;
    memcpy(longer.kind, latest->kind, sizeof longer.kind);
    int result = scan_user(
        search->site, (struct scan){search->user, &longer, 1, MOST_SEARCHED_AGAIN, FAR_LONGER * longest_sec});
    return result < 0 ? result : visit_runs(&longer, NULL, visit, context);
}

static int read_latest(struct site_search *search) {
    if (search->latest)
        return 0;
    if (!(search->latest = calloc(1, sizeof *search->latest)))
        return -ENOMEM;
    return scan_user(search->site,
                     (struct scan){search->user, search->latest, 1, MOST_SEARCHED_RUNS, .takes_any = true});
}

int site_search_visit(struct site_search *search, const struct hr_job *job, size_t enough,
                      packed_visitor *visit, void *context) {
    int result = read_kinds(search);
    if (result < 0)
        return result;
    const struct kind_runs *by_name = find_kind(search->kinds, search->kind_count, job->name),
                           *by_label = find_kind(search->kinds, search->kind_count,
                                                 job->label ? job->label : job->name);
    if (!by_name || !by_label)
        return -ENOENT;
    result = visit_runs(by_name, NULL, visit, context);
    if (result >= 0)
        result = visit_past_brief_runs(search, by_name, visit, context);
    if (result >= 0 && by_label != by_name)
        result = visit_runs(by_label, NULL, visit, context);
    if (result < 0 || by_name->count + (by_label != by_name ? by_label->count : 0) >= enough)
        return result < 0 ? result : 0;
    if ((result = read_latest(search)) >= 0)
        result = visit_runs(search->latest, by_name, visit, context);
    return result < 0 ? result : site_shared_runs(search->site, job, visit, context);
}

int site_candidates(const char *folder, const struct hr_job *job, size_t enough, packed_visitor *visit,
                    void *context) {
    CLEANUP(site_close) struct site site = {folder};
    CLEANUP(site_search_release) struct site_search search = {&site, job->user};
    int result = site_open(&site);
    if (result < 0 || !job->user || !job->name)
        return result == -ENOENT ? 0 : result;
    result = site_search_add(&search, job);
    return result < 0 ? result : site_search_visit(&search, job, enough, visit, context);
}
