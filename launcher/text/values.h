/* Numbers, sizes, durations and dates as other programs write them. Each parser takes the whole text. */
#pragma once

#include <stdbool.h>

/* What these programs write for a value that they do not have, such as "-", "NA" or "Unknown". */
bool value_is_blank(const char *text);

/* Not negative. A decimal comma is taken where it cannot be a thousands separator; so is a closing "%". */
bool value_number(const char *text, double *number);

/* With a binary suffix, or a number of `bare_bytes`. */
bool value_size(const char *text, double bare_bytes, double *bytes);

/* "[D-][H:]M:S", "1h 2m 3s", or a number of `bare_sec`. */
bool value_duration(const char *text, double bare_sec, double *seconds);

struct moment {
    double epoch_sec;
    double face_sec; /* as if the clock showed UTC, and so the same in whatever time zone it is read */
};

/* ISO 8601, in the local time zone unless it names one; or seconds or milliseconds since the epoch. */
bool value_moment(const char *text, struct moment *moment);
