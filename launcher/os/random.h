/* Numbers for names that must not collide. They are no secret. */
#pragma once

#include <stdint.h>

/* Never waits and never fails: without the kernel's help it goes by the clock and the pid. */
uint64_t random_number(void);

/* Twelve hex digits. */
struct random_id {
    char text[13];
};

struct random_id random_id(void);
