/* bench_history FOLDER [RUNS]...   What history costs a job, and the disk, as it grows.
 *
 * Fills a local and a shared history below FOLDER, which must not exist, with runs that have full curves.
 * Times are medians of CPU time, beside that of writing and renaming a small file. */
#include "history/history.h"
#include "os/cleanup.h"
#include "os/file.h"
#include <fts.h>
#include <math.h>
#include <sys/stat.h>
#include <time.h>

enum { REPEATS = 51, SAMPLES = 128, OUTLOOKS = 12, EVENTS = 6, NAMES = 4, NODES = 1000 };

struct example {
    char id[16], name[32], reasons[EVENTS][96];
    struct hr_sample curve[SAMPLES];
    struct hr_outlook outlooks[OUTLOOKS];
    struct event events[EVENTS];
    struct record record;
};

static void check(int result, const struct error *error) {
    if (result < 0) {
        message_print("%s", error->text);
        exit(1);
    }
}

static void invent_course(struct example *example, double runtime_sec, double peak) {
    for (int i = 0; i < SAMPLES; i++)
        example->curve[i] = (struct hr_sample){runtime_sec * pow((i + 1.0) / SAMPLES, 2),
                                               (uint64_t)(peak * drand48()) & ~4095UL, 4 * drand48(),
                                               (uint64_t)(1e8 * (i + drand48()))};
    for (int i = 0; i < OUTLOOKS; i++)
        example->outlooks[i] =
            (struct hr_outlook){runtime_sec * i / OUTLOOKS, (uint64_t)(peak * (1 + drand48())),
                                peak * drand48(),           peak * (1 + drand48()),
                                runtime_sec * drand48(),    runtime_sec * (1 + drand48())};
    for (int i = 0; i < EVENTS; i++) {
        snprintf(example->reasons[i], sizeof *example->reasons, "similar runs reach %.1f GiB within %ld min",
                 9 * drand48(), lrand48() % 60);
        example->events[i] = (struct event){
            runtime_sec * drand48(), "raise", example->reasons[i],          "memory", round(peak * drand48()),
            round(peak * drand48()), 0,       (uint64_t)(peak * drand48()), 12};
    }
}

static const struct record *invent(struct example *example, long number) {
    double runtime_sec = 600 + 3000 * drand48(), peak = 1e9 + 8e9 * drand48();
    snprintf(example->id, sizeof example->id, "%06lx%06lx", lrand48() & 0xffffff, lrand48() & 0xffffff);
    snprintf(example->name, sizeof example->name, "bwa mem %ld", number % NAMES);
    invent_course(example, runtime_sec, peak);
    struct hr_job job = {example->id,
                         "ann",
                         example->name,
                         "-t # *.fa *.fq",
                         "/home/ann/projects/genomes",
                         "nightly",
                         "AMD EPYC 7763",
                         "short",
                         .start_sec = 1.7e9 + (double)number + drand48(),
                         4,
                         (uint64_t)(peak / 3),
                         1UL << 34,
                         7200,
                         .command = "bwa mem -t 4 reference/genome.fa reads/sample-0042.fq"};
    example->record =
        (struct record){{job, HR_COMPLETED, runtime_sec, (uint64_t)peak, 3 * runtime_sec, example->curve,
                         SAMPLES, example->outlooks, OUTLOOKS, .host = "node017"},
                        .mode = "cgroup",
                        "cgroup-v2",
                        "4711001",
                        true,
                        .events = example->events,
                        EVENTS,
                        {example->id, example->id, example->id, example->id, example->id}};
    return &example->record;
}

static void fill(long from, long to) {
    CLEANUP(history_release) struct history *history = NULL;
    struct example example;
    struct error error;
    check(history_open_writable(&history, &error), &error);
    for (long number = from; number < to; number++)
        check(history_add(history, invent(&example, number), &error), &error);
    check(history_flush(history, &error), &error);
}

static int ignore(const struct record *record, void *context) {
    (void)record, (void)context;
    return 0;
}

static void write_file(const struct record *record) {
    AUTO_CLOSE int fd = open("peer.new", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (file_write_all(fd, record, sizeof *record) < 0 || rename("peer.new", record->run.job.id) < 0)
        exit(1);
}

static void publish(const struct record *record) {
    struct error error;
    check(history_publish(record, &error), &error);
}

static void visit(const struct record *record) {
    CLEANUP(history_release) struct history *history = NULL;
    struct error error;
    check(history_open(&history, &error), &error);
    check(history_candidates(history, &record->run.job, &(int64_t){0}, ignore, NULL, &error), &error);
}

static void visit_from_new_node(const struct record *record) {
    setenv("HEADROOM_INDEX", record->run.job.id, 1);
    visit(record);
    setenv("HEADROOM_INDEX", "index", 1);
}

static int compare(const void *left, const void *right) {
    return (*(const clock_t *)left > *(const clock_t *)right) -
           (*(const clock_t *)left < *(const clock_t *)right);
}

static double median_ms(void (*action)(const struct record *), int repeats) {
    clock_t times[REPEATS];
    struct example example;
    for (int i = 0; i < repeats; i++) {
        const struct record *record = invent(&example, 1000000 + i);
        times[i] = -clock();
        action(record);
        times[i] += clock();
    }
    qsort(times, (size_t)repeats, sizeof *times, compare);
    clock_t median = times[repeats / 2];
    return 1e3 * (double)median / CLOCKS_PER_SEC;
}

static double disk_bytes(const char *folder) {
    FTS *walk = fts_open((char *[]){(char *)folder, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    double bytes = 0;
    for (const FTSENT *entry; (entry = fts_read(walk));)
        bytes += entry->fts_info == FTS_F ? 512.0 * (double)entry->fts_statp->st_blocks : 0;
    fts_close(walk);
    return bytes;
}

static void measure(const char *storage, char **sizes) {
    setenv("HEADROOM_HISTORY", storage, 1);
    setenv("HEADROOM_HISTORY_STORAGE", storage, 1);
    for (long stored = 0, runs; *sizes; stored = runs + REPEATS) {
        fill(stored, runs = strtol(*sizes++, NULL, 10));
        double bytes = disk_bytes(storage) / (double)runs, visit_ms = median_ms(visit, REPEATS);
        double peer_ms = median_ms(write_file, REPEATS), publish_ms = median_ms(publish, REPEATS);
        printf("%-7s %7ld %10.0f %7.3f (%4.1fx) %9.2f", storage, runs, bytes, publish_ms,
               publish_ms / peer_ms, visit_ms);
        printf(*storage == 's' ? " %12.0f\n" : "\n", *storage == 's' ? median_ms(visit_from_new_node, 3) : 0);
    }
}

static void measure_nodes(void) {
    CLEANUP(packed_release) struct packed merged = {0};
    struct example example;
    struct error error;
    setenv("HEADROOM_HISTORY", "nodes", 1);
    for (size_t i = 0; i < NODES; i++) {
        struct record part = *invent(&example, 0);
        part.run.job.id = "wide";
        part.part.index = i;
        part.part.count = NODES;
        publish(&part);
    }
    clock_t start = clock();
    int state = history_gather("wide", &merged, &error);
    check(state == PARTS_STORED ? 0 : error_set(&error, -1, "the parts were not stored"), &error);
    printf("%d parts merged and stored in %.0f ms, as %zu bytes\n", NODES,
           1e3 * (double)(clock() - start) / CLOCKS_PER_SEC, merged.size);
}

int main(int argc, char **argv) {
    if (argc < 2 || mkdir(argv[1], 0700) < 0 || chdir(argv[1]) < 0) {
        fputs("usage: bench_history NEW_FOLDER [RUNS]...\n", stderr);
        return 2;
    }
    char **sizes = argc > 2 ? argv + 2 : (char *[]){"1000", "10000", "100000", NULL};
    setenv("HEADROOM_INDEX", "index", 1);
    measure_nodes();
    puts("storage    runs  bytes/run      publish ms  visit ms  new node ms");
    measure("local", sizes);
    measure("shared", sizes);
    return 0;
}
