/* waiter MIB   Allocates at full speed while another thread sits in epoll_wait, which a freeze would
 * interrupt. Fails if it was interrupted. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>

static void *wait_for_nothing(void *unused) {
    struct epoll_event event;
    epoll_wait(epoll_create1(0), &event, 1, -1);
    perror("epoll_wait");
    exit(1);
    return unused;
}

int main(int argc, char **argv) {
    pthread_t thread;
    size_t size = argc > 1 ? strtoul(argv[1], NULL, 10) << 20 : 0;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED || pthread_create(&thread, NULL, wait_for_nothing, NULL) != 0)
        return 2;
    madvise(memory, size, MADV_HUGEPAGE);
    for (size_t at = 0; at < size; at += 4096)
        ((volatile char *)memory)[at] = 1;
    return 0;
}
