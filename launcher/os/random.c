#include "os/random.h"

#include "os/clock.h"
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

uint64_t random_number(void) {
    uint64_t number;
    if (getrandom(&number, sizeof number, GRND_NONBLOCK) == sizeof number)
        return number;
    return (uint64_t)(clock_monotonic_sec() * 1e9) * 65599 + (uint64_t)getpid();
}

struct random_id random_id(void) {
    struct random_id id;
    snprintf(id.text, sizeof id.text, "%012" PRIx64, random_number() & 0xffffffffffff);
    return id;
}
