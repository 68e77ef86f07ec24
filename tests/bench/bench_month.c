/* bench_month   Supervises a real process through 30 simulated days, with real samples, checkpoints and
 * look-ups in the history that HEADROOM_HISTORY names. Prints the day and the resident size in KiB. */
#include "job/monitor.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/random.h"
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define STEP_SEC 10
#define DAY_SEC 86400

static void print_size(long day) {
    char text[4096];
    process_read(getpid(), "status", text, sizeof text);
    printf("%ld %" PRIu64 "\n", day, file_field(text, "VmRSS"));
}

static void live_through_month(struct sampler *sampler, struct history_worker *worker) {
    for (long second = STEP_SEC; second <= 30L * DAY_SEC; second += STEP_SEC) {
        sampler->start_sec -= STEP_SEC;
        sampler_step(sampler);
        history_worker_start_due(worker, &(struct record){.mode = "process"});
        while (history_worker_fd(worker) >= 0) {
            history_worker_release(worker);
            poll(&(struct pollfd){history_worker_fd(worker), POLLIN}, 1, -1);
            history_worker_claim(worker);
            history_worker_collect(worker);
        }
        if (second % DAY_SEC == 0)
            print_size(second / DAY_SEC);
    }
}

int main(void) {
    struct random_id id = random_id();
    struct hr_job job = {id.text, getenv("LOGNAME"), "sleep", .start_sec = clock_epoch_sec()};
    struct journal journal = {.is_quiet = true, .log_fd = -1, .job = &job};
    struct probe probe;
    struct sampler sampler;
    pid_t sleeper = fork();
    if (sleeper == 0)
        _exit(pause());
    mallopt(M_ARENA_MAX, 1);
    probe_init(&probe, getpid(), false);
    struct history_worker *worker =
        sampler_init(&sampler, &job, &(struct effective_limits){.action = ACTION_ADAPT}, &probe, &journal) ==
                0
            ? history_worker_create(&sampler, &job, NULL, NULL)
            : NULL;
    if (sleeper > 0 && worker)
        live_through_month(&sampler, worker);
    return sleeper < 0 || kill(sleeper, SIGKILL) < 0 || !worker;
}
