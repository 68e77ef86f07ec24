/* Finds the runs in a site's history that one job can learn from: its user's own, and those that the site
 * shares. A shared run has no user, name, id or request, only a short hash of its kind and request, and its
 * week. */
#include "history/site.h"

#include "os/array.h"
#include "os/cleanup.h"
#include "os/folder.h"
#include "text/hash.h"
#include <errno.h>
#include <headroom/requests.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#define FOLDER ".anonymous"
#define FILE_COUNT 64
#define RUNS_FOR_KEY 32
#define WEEK_SEC 604800.0

/* Figures are rounded, because an exact one could be looked up in an accounting report that shows users. */
#define KEPT_BITS 6

/* The hash of a job's kind and request, or 0 if either is unknown. It has only 32 bits, so that someone who
 * tries every name and request gets many false matches. */
static uint32_t key_of(const struct hr_job *job) {
    char kind[HR_KIND_SIZE], text[HR_KIND_SIZE + 128];
    uint64_t bytes = hr_job_owner_request(job).memory_bytes;
    if (!job->name || bytes == 0)
        return 0;
    hr_name_kind(job->name, kind);
    snprintf(text, sizeof text, "%s %" PRIu64 " %g %g %g", kind, bytes >> 20, fmax(job->cpus, 1),
             fmax(hr_job_number(job, HR_ATTR_NODES), 1), hr_job_number(job, HR_ATTR_GPUS));
    return (uint32_t)(hash_text(text) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

static struct runfile_name file_name(uint32_t number) {
    struct runfile_name name;
    snprintf(name.text, sizeof name.text, "%02" PRIu32 ".v%d", number, HISTORY_FORMAT);
    return name;
}

struct shared_run {
    uint32_t key;
    enum hr_status status;
    double start_sec;
    float runtime_sec, peak_bytes, cpu_sec, reused_bytes;
    bool reuse_is_measured;
};

struct shared_runs {
    struct shared_run *all;
    size_t count;
};

static float round_up(double value) {
    double step = value > 0 ? exp2(ilogb(value) - KEPT_BITS + 1) : 1;
    return (float)(ceil(value / step) * step);
}

static int collect(const struct packed *packed, void *context) {
    struct shared_runs *runs = context;
    struct unpacked unpacked;
    const struct hr_run *run = &unpacked.record.run;
    uint32_t key = record_unpack(packed, &unpacked) < 0 ? 0 : key_of(&run->job);
    if (key == 0 || run->missing_count > 0 || run->is_stalled ||
        (run->status != HR_COMPLETED && run->status != HR_OOM && run->status != HR_TIMEOUT))
        return 0;
    if (!ARRAY_GROW(runs->all, runs->count))
        return -ENOMEM;
    runs->all[runs->count++] = (struct shared_run){key,
                                                   run->status,
                                                   run->job.start_sec,
                                                   round_up(run->runtime_sec),
                                                   round_up((double)run->peak_bytes),
                                                   round_up(run->cpu_sec),
                                                   round_up(run->reused_bytes),
                                                   run->reuse_is_measured};
    return 0;
}

static int collect_folder(const struct run_folder *folder, void *runs) {
    return site_read_folder(folder, collect, runs);
}

static int by_file_key_and_newest(const void *left, const void *right) {
    const struct shared_run *a = left, *b = right;
    return 4 * ORDER(a->key % FILE_COUNT, b->key % FILE_COUNT) + 2 * ORDER(a->key, b->key) +
           ORDER(b->start_sec, a->start_sec);
}

static int write_run(struct runfile *file, const struct shared_run *run, size_t rank) {
    CLEANUP(packed_release) struct packed packed = {0};
    char id[32];
    snprintf(id, sizeof id, "shared-%08" PRIx32 "-%zu", run->key, rank);
    struct record record = {{{id, .start_sec = WEEK_SEC * floor(run->start_sec / WEEK_SEC)},
                             run->status,
                             run->runtime_sec,
                             (uint64_t)run->peak_bytes,
                             run->cpu_sec,
                             .reused_bytes = run->reused_bytes,
                             run->reuse_is_measured}};
    int result = record_pack(&record, 0, &packed);
    return result < 0 ? result : runfile_add(file, &packed);
}

/* Writes one of the shared files. Its runs start at position `next` among the sorted runs. */
static int write_file(int folder_fd, uint32_t number, const struct shared_runs *runs, size_t *next) {
    CLEANUP(runfile_release) struct runfile file = {{folder_fd, 0644}, file_name(number)};
    int result = 0;
    for (size_t first = *next; result == 0 && *next < runs->count; ++*next) {
        const struct shared_run *run = &runs->all[*next];
        if (run->key % FILE_COUNT != number)
            break;
        first = run->key == runs->all[first].key ? first : *next;
        result = *next - first < RUNS_FOR_KEY ? write_run(&file, run, *next - first) : 0;
    }
    if (file.count == 0)
        unlinkat(folder_fd, file.name.text, 0);
    return result < 0 ? result : runfile_commit(&file, 0);
}

int site_sharing_renew(struct site *site, bool is_shared) {
    struct shared_runs runs = {0};
    AUTO_CLOSE int fd = subfolder_open(site->users_fd, FOLDER, is_shared ? 0755 : 0);
    if (fd < 0)
        return fd == -ENOENT ? 0 : fd;
    int result = is_shared ? site_each_folder(site, SITE_OF_USERS, collect_folder, &runs) : 0;
    size_t next = 0;
    if (runs.count > 0)
        qsort(runs.all, runs.count, sizeof *runs.all, by_file_key_and_newest);
    for (uint32_t number = 0; number < FILE_COUNT && result == 0; number++)
        result = write_file(fd, number, &runs, &next);
    free(runs.all);
    if (!is_shared)
        unlinkat(site->users_fd, FOLDER, AT_REMOVEDIR);
    return result;
}

struct shared_search {
    const struct hr_job *job;
    char id_start[24];
    packed_visitor *visit;
    void *context;
};

static int offer(const struct packed *packed, void *context) {
    const struct shared_search *search = context;
    const struct hr_job *job = search->job;
    CLEANUP(packed_release) struct packed named = {0};
    struct unpacked unpacked;
    struct hr_job *other = &unpacked.record.run.job;
    if (!memmem(packed->bytes, packed->size, search->id_start, strlen(search->id_start)) ||
        record_unpack(packed, &unpacked) < 0)
        return 0;
    *other = (struct hr_job){other->id,
                             HR_OTHER_USER,
                             job->name,
                             .label = job->label,
                             .start_sec = other->start_sec,
                             .cpus = job->cpus,
                             .requested_bytes = hr_job_owner_request(job).memory_bytes};
    int result = record_pack(&unpacked.record, 0, &named);
    return result < 0 ? result : search->visit(&named, search->context);
}

/* Visits those with the job's hash, as runs of its name and request whose user is HR_OTHER_USER. */
static int site_shared_runs(struct site *site, const struct hr_job *job, packed_visitor *visit,
                            void *context) {
    struct shared_search search = {job, "", visit, context};
    uint32_t key = key_of(job);
    AUTO_CLOSE int fd = key ? folder_open(site->users_fd, FOLDER) : -1;
    snprintf(search.id_start, sizeof search.id_start, "shared-%08" PRIx32 "-", key);
    return fd < 0 ? 0 : runfile_read(fd, file_name(key % FILE_COUNT).text, offer, &search);
}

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
