#include "os/clock.h"

#include <errno.h>
#include <time.h>

static double clock_read_sec(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

double clock_monotonic_sec(void) {
    return clock_read_sec(CLOCK_MONOTONIC);
}

double clock_epoch_sec(void) {
    return clock_read_sec(CLOCK_REALTIME);
}

double clock_boot_sec(void) {
    return clock_read_sec(CLOCK_BOOTTIME);
}

double clock_thread_sec(void) {
    return clock_read_sec(CLOCK_THREAD_CPUTIME_ID);
}

void clock_sleep(double duration_sec) {
    struct timespec left = {.tv_sec = (time_t)duration_sec};
    left.tv_nsec = (long)((duration_sec - (double)left.tv_sec) * 1e9);
    while (nanosleep(&left, &left) < 0 && errno == EINTR)
        ;
}
