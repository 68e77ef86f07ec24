/* bench_describe COMMAND [ARG]...
 *
 * What recognising a command costs, in CPU time: the first time, as a run pays it, and then on average. */
#include "job/describe.h"
#include <stdio.h>
#include <time.h>

#define REPEATS 2000

static double cpu_usec(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static double mean_usec(char *const *argv, int repeats) {
    double start_usec = cpu_usec();
    for (int i = 0; i < repeats; i++) {
        struct description description;
        description_create(&description, argv, &(struct description_hints){0}, &(struct error){0});
        description_destroy(&description);
    }
    return (cpu_usec() - start_usec) / repeats;
}

int main(int argc, char **argv) {
    (void)argc;
    printf("first: %.0f us\n", mean_usec(argv + 1, 1));
    printf("later: %.0f us\n", mean_usec(argv + 1, REPEATS));
    return 0;
}
