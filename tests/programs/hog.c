/* hog [-k KIND] MIB SECONDS [MIB SECONDS]...
 *
 * Uses each amount of memory in turn, and keeps it for the time given. "+MIB" reaches the amount steadily
 * over that time instead. KIND is the way to allocate: plain, threads, huge, populate or tmpfs. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define THREADS 4

struct span {
    char *start;
    size_t size;
};

static void require(int succeeded, const char *what) {
    if (!succeeded) {
        perror(what);
        exit(1);
    }
}

static void *touch(void *argument) {
    const struct span *span = argument;
    for (size_t at = 0; at < span->size; at += 4096)
        ((volatile char *)span->start)[at] = 1;
    return NULL;
}

static void touch_in_threads(struct span span) {
    pthread_t threads[THREADS];
    struct span parts[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        parts[i] = (struct span){span.start + i * (span.size / THREADS), span.size / THREADS};
        require(pthread_create(&threads[i], NULL, touch, &parts[i]) == 0, "pthread_create");
    }
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void write_to_tmpfs(size_t size) {
    static char block[MIB];
    int fd = memfd_create("hog", 0);
    for (size_t done = 0; done < size; done += MIB)
        require(write(fd, block, MIB) == MIB, "write");
}

static void grow(const char *kind, struct span span) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | (strcmp(kind, "populate") == 0 ? MAP_POPULATE : 0);
    require(mmap(span.start, span.size, PROT_READ | PROT_WRITE, flags, -1, 0) != MAP_FAILED, "mmap");
    madvise(span.start, span.size, strcmp(kind, "huge") == 0 ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    if (strcmp(kind, "threads") == 0)
        touch_in_threads(span);
    else if (strcmp(kind, "tmpfs") == 0)
        write_to_tmpfs(span.size);
    else
        touch(&span);
}

static void resize(const char *kind, struct span *held, size_t size) {
    if (size > held->size)
        grow(kind, (struct span){held->start + held->size, size - held->size});
    else
        madvise(held->start + size, held->size - size, MADV_DONTNEED);
    held->size = size;
}

static void rest(double seconds) {
    struct timespec left = {(time_t)seconds, (long)((seconds - (double)(time_t)seconds) * 1e9)};
    while (nanosleep(&left, &left) < 0)
        ;
}

int main(int argc, char **argv) {
    int first = argc > 2 && strcmp(argv[1], "-k") == 0 ? 3 : 1;
    const char *kind = first == 3 ? argv[2] : "plain";
    struct span held = {
        mmap(NULL, 65536 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)};
    require(held.start != MAP_FAILED, "mmap");
    for (int i = first; i + 1 < argc; i += 2) {
        size_t target = strtoul(argv[i], NULL, 10) * MIB;
        size_t steps = argv[i][0] == '+' && target > held.size ? (target - held.size) / MIB : 1;
        for (size_t left = steps; left-- > 0;) {
            resize(kind, &held, target - left * MIB);
            rest(strtod(argv[i + 1], NULL) / (double)steps);
        }
    }
    return 0;
}
