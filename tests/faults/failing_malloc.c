/* Preloaded into headroom alone: makes allocation number $FAIL_ALLOCATION fail. */
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);

static atomic_long countdown;

__attribute__((constructor)) static void arm(void) {
    const char *number = getenv("FAIL_ALLOCATION");
    countdown = number ? strtol(number, NULL, 10) : 0;
    unsetenv("LD_PRELOAD");
}

static int fails(void) {
    if (--countdown != 0)
        return 0;
    errno = ENOMEM;
    return 1;
}

void *malloc(size_t size) {
    return fails() ? NULL : __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size) {
    return fails() ? NULL : __libc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size) {
    return fails() ? NULL : __libc_realloc(ptr, size);
}
