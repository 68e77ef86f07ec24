/* climb CGROUP_MOUNT ROUNDS   Inside a v2 job: grows until the kernel holds it, then times the wait for a
 * raise. The time runs from before the write that met the limit. Prints one latency in milliseconds a round.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define STEP_BYTES (64 << 10)

static int open_own(const char *mount, const char *file) {
    char name[512], path[1024];
    FILE *membership = fopen("/proc/self/cgroup", "r");
    if (!membership || fscanf(membership, "0::%511s", name) != 1)
        exit(1);
    fclose(membership);
    snprintf(path, sizeof path, "%s%s/%s", mount, name, file);
    return open(path, O_RDONLY);
}

static long read_number(int fd, const char *key) {
    char text[256] = "";
    const char *at = pread(fd, text, sizeof text - 1, 0) > 0 ? strstr(text, key) : NULL;
    return at ? strtol(at + strlen(key), NULL, 10) : -1;
}

static double now_msec(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    int events = open_own(argv[1], "memory.events"), high = open_own(argv[1], "memory.high");
    char *next = mmap(NULL, (size_t)1 << 32, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    int current = open_own(argv[1], "memory.current");
    for (long round = strtol(argv[2], NULL, 10); round > 0; round--) {
        usleep(300000);
        long limit = read_number(high, ""), holds = read_number(events, "high ");
        double touched_msec = 0;
        while (read_number(events, "high ") == holds && read_number(high, "") == limit) {
            /* Far from the limit, larger steps get there sooner. */
            size_t step = limit - read_number(current, "") > 6 << 20 ? 2 << 20 : STEP_BYTES;
            touched_msec = now_msec();
            memset(next, 1, step);
            next += step;
        }
        while (read_number(high, "") == limit)
            usleep(200);
        printf("%.3f\n", now_msec() - touched_msec);
    }
    return 0;
}
