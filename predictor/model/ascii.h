/* Tests on characters that, unlike those of ctype.h, do not depend on the locale. */
#pragma once

#include <stdbool.h>

static inline bool is_letter(char c) {
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static inline bool is_digit(char c) {
    return c >= '0' && c <= '9';
}
