/* Sizes, durations, dates and signals: as users type them, as other programs write them, and as they read
 * best. */
#pragma once

#include "text/message.h"
#include <headroom/predictor.h>
#include <stdbool.h>
#include <stdint.h>

/* units.c */

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

/* "512M", "1.5G", "4gb", "4 GiB": binary, in any case, up to 1024 PiB. A bare number is refused as ambiguous.
 */
int size_parse(const char *text, uint64_t *bytes, struct error *error);

/* "90s", "1h30m", "2d", "1:30:00", "1-12:00:00", up to 100 years. "10" and "10:00" are refused as ambiguous.
 */
int duration_parse(const char *text, double *seconds, struct error *error);

/* Short text returned by value: `size_format(n).text` lasts to the end of the statement. */
struct phrase {
    char text[96];
};

struct phrase size_format(double bytes);                      /* "5.4 GiB" */
struct phrase size_range_format(double low, double high);     /* "5.1-5.6 GiB" */
struct phrase duration_format(double seconds);                /* "1 h 07 min" */
struct phrase duration_range_format(double low, double high); /* "48-71 min" */
struct phrase elapsed_format(double seconds);                 /* "9:10", "1:09:10" */

/* Where a job says that it is: "30/600", or "45%" for a total that is a hundred, vast or not whole. */
struct phrase progress_format(const struct hr_forecast *forecast);

/* In the resource's unit. */
struct phrase amount_format(enum hr_resource resource, double amount);

/* values.c */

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

/* signal_names.c */

/* "USR1", "sigusr1" or "10"; 0 for anything else. */
int signal_parse(const char *text);

/* "USR1", or "RT" for a signal with no name. */
const char *signal_name(int signal);
