/* The runs that a site shares between its users. A shared run has no user, name, id or request, only a short
 * hash of its kind and request, and its week. */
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

int site_shared_runs(struct site *site, const struct hr_job *job, packed_visitor *visit, void *context) {
    struct shared_search search = {job, "", visit, context};
    uint32_t key = key_of(job);
    AUTO_CLOSE int fd = key ? folder_open(site->users_fd, FOLDER) : -1;
    snprintf(search.id_start, sizeof search.id_start, "shared-%08" PRIx32 "-", key);
    return fd < 0 ? 0 : runfile_read(fd, file_name(key % FILE_COUNT).text, offer, &search);
}
