/* Numbers for names that must not collide. They are no secret. */
#pragma once

#include <stdint.h>

/* Never waits and never fails: without the kernel's help it goes by the clock and the pid. */
uint64_t random_number(void);
