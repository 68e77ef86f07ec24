/* cmocka, with the headers that it needs first. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

/* cmocka 2 deprecates assert_in_range, and the releases before it have no replacement. */
#define CMOCKA_DISABLE_DEPRECATION_WARNINGS
#include <cmocka.h>

#define assert_between(value, low, high)                                                        \
    do {                                                                                        \
        double actual_ = (double)(value);                                                       \
        if (!(actual_ >= (double)(low) && actual_ <= (double)(high)))                           \
            fail_msg("%s is %g, not %g to %g", #value, actual_, (double)(low), (double)(high)); \
    } while (0)
