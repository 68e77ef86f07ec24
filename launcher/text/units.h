/* Sizes and durations, as users type them and as they read best. */
#pragma once

#include "text/message.h"
#include <headroom/predictor.h>
#include <stdint.h>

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
