/* bench_report FOLDER [JOBS [SAMPLES]]   What `headroom report` costs on a site's history.
 *
 * Fills FOLDER, which must not exist, with a million jobs of a year from 1,000 users, each with a curve of
 * SAMPLES (default 0, as when imported). Then times the program beside this one, and a bare reading of the
 * runs. */
#include "history/site.h"
#include "os/cleanup.h"
#include "os/clock.h"
#include <libgen.h>
#include <math.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum { USERS = 1000, KINDS = 20 };

static void check(bool is_done) {
    if (!is_done) {
        perror("bench_report");
        exit(1);
    }
}

static void add_job(struct site_batch *batch, long number, long count, size_t samples) {
    char id[32], job_id[16], user[16], account[16], name[32];
    long owner = (long)(USERS * pow(drand48(), 3)), kind = (long)(KINDS * pow(drand48(), 2));
    double runtime_sec = 60 * exp(6 * drand48()), peak = 1e8 * (double)(kind + 1) * (1 + drand48()),
           cpus = 1 << kind % 6;
    struct hr_sample curve[HR_MAX_SAMPLES];
    for (size_t i = 0; i < samples; i++)
        curve[i] = (struct hr_sample){runtime_sec * (double)(i + 1) / (double)samples,
                                      (uint64_t)(peak * drand48()), cpus * drand48()};
    snprintf(id, sizeof id, "%06lx%06lx", lrand48() & 0xffffff, number);
    snprintf(job_id, sizeof job_id, "%ld", 1000000 + number);
    snprintf(user, sizeof user, "user%ld", owner);
    snprintf(account, sizeof account, "group%ld", owner / 10);
    snprintf(name, sizeof name, "step%c_sample%ld", (char)('a' + kind), number);
    struct hr_attribute extra[] = {{"account", account},
                                   {"qos", "normal"},
                                   {"cluster", "alpha"},
                                   {"job_id", job_id},
                                   {"nodes", .number = 1}};
    struct hr_job job = {id,
                         user,
                         name,
                         .label = name,
                         .queue = "short",
                         .start_sec = 1.7e9 + 3.15e7 * (double)number / (double)count,
                         cpus,
                         0,
                         1UL << 34,
                         86400,
                         extra,
                         COUNT_OF(extra)};
    struct record record = {{job, number % 20 ? HR_COMPLETED : HR_FAILED, runtime_sec, (uint64_t)peak,
                             cpus * runtime_sec * drand48(), curve, samples, .host = "node017"},
                            .mode = samples ? "scheduler" : NULL,
                            .scheduler_job = job_id};
    check(site_batch_add(batch, &record) == 0);
}

static void fill(const char *folder, long count, size_t samples) {
    CLEANUP(site_close) struct site site = {folder};
    struct site_batch batch = {&site, .keeps_all = true};
    check(mkdir(folder, 0755) == 0 && site_open_writable(&site, &(struct error){""}) == 0);
    for (long number = 0; number < count; number++)
        add_job(&batch, number, count, samples);
    check(site_batch_flush(&batch) == 0);
}

static int unpack_run(const struct packed *packed, void *context) {
    struct unpacked unpacked;
    (void)context;
    return record_unpack(packed, &unpacked);
}

static void time_report(const char *program, const char *folder, const char *format, const char *grouping,
                        double peer_sec) {
    struct rusage usage;
    int status;
    double start_sec = clock_monotonic_sec();
    pid_t pid = fork();
    if (pid == 0)
        _exit(execl(program, program, "report", "--site", folder, format, grouping, "/dev/null", NULL));
    check(wait4(pid, &status, 0, &usage) == pid && status == 0);
    double cpu_sec = (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                     (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
    printf("%s %s %5.1f s of CPU (%.1f times reading), %5.1f s in all, %ld MiB\n", format, grouping, cpu_sec,
           cpu_sec / peer_sec, clock_monotonic_sec() - start_sec, usage.ru_maxrss / 1024);
}

int main(int argc, char **argv) {
    char program[4096];
    if (argc < 2)
        return fputs("usage: bench_report FOLDER [JOBS [SAMPLES]]\n", stderr), 2;
    snprintf(program, sizeof program, "%s/../headroom", dirname(argv[0]));
    fill(argv[1], argc > 2 ? strtol(argv[2], NULL, 10) : 1000000,
         argc > 3 ? strtoul(argv[3], NULL, 10) % (HR_MAX_SAMPLES + 1) : 0);
    double peer_sec = -clock_thread_sec();
    check(site_each(argv[1], unpack_run, NULL) == 0);
    printf("reading  %5.1f s of CPU\n", peer_sec += clock_thread_sec());
    time_report(program, argv[1], "--html", "--by-kind", peer_sec);
    time_report(program, argv[1], "--json", "--by-kind", peer_sec);
    time_report(program, argv[1], "--json", "--by-name", peer_sec);
    return 0;
}
