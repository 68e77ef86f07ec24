/* leader MIB SECONDS   The main thread leaves at once. Another then holds the memory for the time given. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *volatile held;

static void *hold(void *words) {
    char **argv = words;
    size_t size = strtoul(argv[1], NULL, 10) << 20;
    usleep(200000);
    held = malloc(size);
    memset(held, 1, size);
    sleep((unsigned)strtoul(argv[2], NULL, 10));
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t thread;
    if (argc != 3 || pthread_create(&thread, NULL, hold, argv) != 0)
        return 2;
    pthread_exit(NULL);
}
