/* Text in arrays of a fixed size. */
#pragma once

#include <stdio.h>

/* Writes a string into an array, cutting off what does not fit. */
#define TEXT_SET(array, ...) snprintf(array, sizeof(array), __VA_ARGS__)
