/* Finds the runs in a site's history that one job can learn from. */
#include "history/site.h"

#include "os/cleanup.h"
#include <errno.h>
#include <headroom/requests.h>
#include <math.h>
#include <string.h>

#define MOST_SEARCHED_RUNS 16384
#define MAX_CANDIDATES 64

/* Runs as brief as this may all be the false starts of a broken array. The job's real runs would then be far
 * longer, and are looked for among this many. */
#define BRIEF_SEC 60
#define FAR_LONGER 100
#define MOST_SEARCHED_AGAIN 2048

/* The latest runs of one kind, oldest first. */
struct site_search {
    const char *user;
    char kind[HR_KIND_SIZE];
    bool wants_other_kinds; /* in place of this one */
    struct found_run {
        double start_sec, runtime_sec;
        struct packed packed;
    } runs[MAX_CANDIDATES];
    size_t count, searched;
    double least_sec, longest_sec; /* the shortest run that is wanted, and the longest that was found */
};

static int keep(struct site_search *search, const struct packed *packed, const struct hr_run *run) {
    double start_sec = run->job.start_sec;
    struct found_run *runs = search->runs, added = {start_sec, run->runtime_sec};
    if (search->count == MAX_CANDIDATES && start_sec <= runs->start_sec)
        return 0;
    if (packed_copy(packed, &added.packed) < 0)
        return -ENOMEM;
    if (search->count == MAX_CANDIDATES) {
        packed_release(&runs->packed);
        memmove(runs, runs + 1, --search->count * sizeof *runs);
    }
    size_t at = search->count++;
    for (; at > 0 && runs[at - 1].start_sec >= start_sec; at--)
        runs[at] = runs[at - 1];
    runs[at] = added;
    return 0;
}

static int consider(const struct packed *packed, void *context) {
    struct site_search *search = context;
    struct unpacked unpacked;
    const struct hr_job *job = &unpacked.record.run.job;
    const char *stem = search->kind + strspn(search->kind, "#");
    char kind[HR_KIND_SIZE];
    search->searched++;
    if ((!search->wants_other_kinds && !memmem(packed->bytes, packed->size, stem, strcspn(stem, "#"))) ||
        record_unpack(packed, &unpacked) < 0 || !job->user || strcmp(job->user, search->user) != 0)
        return 0;
    hr_name_kind(job->name, kind);
    bool is_wanted = (strcmp(kind, search->kind) != 0) == search->wants_other_kinds &&
                     unpacked.record.run.runtime_sec >= search->least_sec;
    return is_wanted ? keep(search, packed, &unpacked.record.run) : 0;
}

static int search_folder(const struct run_folder *folder, void *context) {
    struct site_search *search = context;
    CLEANUP(file_list_release) struct file_list list = {0};
    int result = search->searched < MOST_SEARCHED_RUNS ? run_folder_list(folder, &list) : 0;
    for (size_t i = 0; i < list.count && search->count < MAX_CANDIDATES &&
                       search->searched < MOST_SEARCHED_RUNS && (result == 0 || result == -EBADMSG);
         i++)
        result = runfile_read(folder->fd, list.files[i].name.text, consider, search);
    return result == -EBADMSG ? 0 : result;
}

/* Returns how many it found. The old folders are searched until a writer closes them. */
static int search_kind(struct site *site, struct site_search *search, packed_visitor *visit, void *context) {
    AUTO_CLOSE int fd = site_open_user(site, search->user, false);
    int result = site->users_fd < 0 ? site_each_folder(site, SITE_OLD, search_folder, search)
                                    : search_folder(&(struct run_folder){fd}, search);
    for (size_t i = 0; i < search->count; i++) {
        result = result < 0 ? result : visit(&search->runs[i].packed, context);
        packed_release(&search->runs[i].packed);
        search->longest_sec = fmax(search->longest_sec, search->runs[i].runtime_sec);
    }
    return result < 0 ? result : (int)search->count;
}

static int search_past_brief_runs(struct site *site, const struct site_search *latest, packed_visitor *visit,
                                  void *context) {
    struct site_search again = {latest->user, .searched = MOST_SEARCHED_RUNS - MOST_SEARCHED_AGAIN,
                                .least_sec = FAR_LONGER * fmax(latest->longest_sec, 0.01)};
    memcpy(again.kind, latest->kind, sizeof again.kind);
    return latest->count == MAX_CANDIDATES && latest->longest_sec < BRIEF_SEC
               ? search_kind(site, &again, visit, context)
               : 0;
}

int site_candidates(const char *folder, const struct hr_job *job, size_t enough, packed_visitor *visit,
                    void *context) {
    CLEANUP(site_close) struct site site = {folder};
    struct site_search by_name = {job->user}, by_label = {job->user};
    int result = site_open(&site);
    if (result < 0 || !job->user || !job->name)
        return result == -ENOENT ? 0 : result;
    hr_name_kind(job->name, by_name.kind);
    hr_name_kind(job->label ? job->label : job->name, by_label.kind);
    result = search_kind(&site, &by_name, visit, context);
    if (result >= 0)
        result = search_past_brief_runs(&site, &by_name, visit, context);
    if (result >= 0 && strcmp(by_name.kind, by_label.kind) != 0)
        result = search_kind(&site, &by_label, visit, context);
    if (result < 0 || by_name.count + by_label.count >= enough)
        return result < 0 ? result : 0;
    struct site_search others = {job->user, .wants_other_kinds = true};
    memcpy(others.kind, by_name.kind, sizeof others.kind);
    result = search_kind(&site, &others, visit, context);
    return result < 0 ? result : site_shared_runs(&site, job, visit, context);
}
