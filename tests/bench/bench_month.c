/* bench_month   Supervises a real process through 30 simulated days, with real samples, checkpoints and
 * look-ups in the history that HEADROOM_HISTORY names. Prints the day and the resident size in KiB. */
#include "job/monitor.h"
#include "os/file.h"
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

static void live_through_month(struct monitor *monitor) {
    struct sampler *sampler = &monitor->sampler;
    struct history_worker *worker = monitor->worker;
    for (long second = STEP_SEC; second <= 30L * DAY_SEC; second += STEP_SEC) {
        sampler->start_sec -= STEP_SEC;
        sampler_step(sampler);
        history_worker_start_due(worker);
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
    struct policy policy;
    pid_t sleeper = fork();
    if (sleeper == 0)
        _exit(pause());
    mallopt(M_ARENA_MAX, 1);
    policy_resolve(&(struct policy_file){0}, &(struct policy_subject){0}, &policy);
    struct monitor *monitor = monitor_attach(&(struct monitor_plan){
        {.root = getpid()}, {NULL, getenv("LOGNAME"), "sleep"}, .policy = &policy, .uses_history = true});
    if (sleeper > 0 && monitor) {
        monitor->journal.is_quiet = true;
        monitor->sampler.effective.action = ACTION_ADAPT;
        live_through_month(monitor);
    }
    return sleeper < 0 || kill(sleeper, SIGKILL) < 0 || !monitor;
}
