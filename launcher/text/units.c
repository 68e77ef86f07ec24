#include "text/units.h"

#include "os/cleanup.h"
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>

#define MAX_BYTES 0x1p60
#define MAX_SECONDS (100 * 365 * 86400.0)

static const char *skip_spaces(const char *at) {
    return at + strspn(at, " \t");
}

/* Digits with an optional fraction. strtod alone would also take signs, exponents, hex and "inf". */
static bool scan_number(const char **at, double *number) {
    size_t length = strspn(*at, "0123456789.");
    char digits[32], *end;
    if (length == 0 || length >= sizeof digits)
        return false;
    snprintf(digits, sizeof digits, "%.*s", (int)length, *at);
    *number = strtod(digits, &end);
    *at += length;
    return *end == '\0';
}

static double scan_size_unit(const char **at) {
    static const char letters[] = "bkmgtp";
    const char *letter = **at ? strchr(letters, tolower((unsigned char)**at)) : NULL;
    if (!letter)
        return 0;
    ++*at;
    if (letter != letters) {
        *at += tolower((unsigned char)**at) == 'i';
        *at += tolower((unsigned char)**at) == 'b';
    }
    return ldexp(1, 10 * (int)(letter - letters));
}

int size_parse(const char *text, uint64_t *bytes, struct error *error) {
    const char *at = skip_spaces(text);
    double number, unit = 0;
    if (scan_number(&at, &number)) {
        at = skip_spaces(at);
        if (*at == '\0' && number > 0)
            return error_set(error, -EINVAL,
                             "\"%s\" is %.12g MiB to Slurm but %.12g bytes to PBS: write %.12gM or %.12gB",
                             text, number, number, number, number);
        unit = *at ? scan_size_unit(&at) : 1;
    }
    if (unit == 0 || *skip_spaces(at))
        return error_set(error, -EINVAL, "\"%s\" is not a size: write it like 512M or 1.5G", text);
    if (number * unit > MAX_BYTES)
        return error_set(error, -ERANGE, "\"%s\" is more than the largest size, 1024P", text);
    *bytes = (uint64_t)ceil(number * unit);
    return 0;
}

static double scan_duration_unit(const char **at) {
    static const struct {
        const char *word;
        double seconds;
    } units[] = {{"ms", 0.001},   {"s", 1},     {"sec", 1},     {"secs", 1},    {"second", 1},
                 {"seconds", 1},  {"m", 60},    {"min", 60},    {"mins", 60},   {"minute", 60},
                 {"minutes", 60}, {"h", 3600},  {"hr", 3600},   {"hrs", 3600},  {"hour", 3600},
                 {"hours", 3600}, {"d", 86400}, {"day", 86400}, {"days", 86400}};
    size_t length = 0;
    while (isalpha((unsigned char)(*at)[length]))
        length++;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strlen(units[i].word) == length && strncasecmp(*at, units[i].word, length) == 0) {
            *at += length;
            return units[i].seconds;
        }
    }
    return 0;
}

/* "1h30m": each unit smaller than the one before. */
static bool scan_worded_duration(const char *at, double *seconds) {
    *seconds = 0;
    for (double larger = INFINITY, number; scan_number(&at, &number);) {
        at = skip_spaces(at);
        double unit = scan_duration_unit(&at);
        if (unit == 0 || unit >= larger)
            return false;
        *seconds += number * unit;
        larger = unit;
        at = skip_spaces(at);
        if (*at == '\0')
            return true;
    }
    return false;
}

/* Up to three numbers between colons. Returns how many, or 0 if the text is anything else. */
static int scan_clock_fields(const char *at, double fields[3]) {
    for (int count = 1; count <= 3 && scan_number(&at, &fields[count - 1]); count++) {
        if (*skip_spaces(at) == '\0')
            return count;
        if (*at++ != ':')
            break;
    }
    return 0;
}

static int refuse_ambiguous(const char *text, const double *fields, int count, struct error *error) {
    if (count == 1)
        return error_set(error, -EINVAL,
                         "\"%s\" is %g minutes to Slurm but %g seconds to PBS: write %gm or %gs", text,
                         fields[0], fields[0], fields[0], fields[0]);
    return error_set(
        error, -EINVAL,
        "\"%s\" is %g minutes %g seconds to Slurm but %g hours %g minutes to LSF: write %gm%gs or %gh%gm",
        text, fields[0], fields[1], fields[0], fields[1], fields[0], fields[1], fields[0], fields[1]);
}

int duration_parse(const char *text, double *seconds, struct error *error) {
    const char *start = skip_spaces(text), *at = start;
    double days = 0, fields[3] = {0}, total;
    bool has_days = scan_number(&at, &days) && *at == '-';
    int count = scan_clock_fields(has_days ? at + 1 : start, fields);
    if (!has_days && count > 0 && count < 3 && fields[0] + fields[1] > 0)
        return refuse_ambiguous(text, fields, count, error);
    if (count > 0)
        total = (has_days ? days * 86400 : 0) + fields[0] * 3600 + fields[1] * 60 + fields[2];
    else if (!scan_worded_duration(start, &total))
        return error_set(error, -EINVAL, "\"%s\" is not a duration: write it like 90s, 1h30m or 1-12:00:00",
                         text);
    if (total > MAX_SECONDS)
        return error_set(error, -ERANGE, "\"%s\" is more than the longest duration, 100 years", text);
    *seconds = total;
    return 0;
}

struct scale {
    const char *unit;
    double divisor;
    int decimals;
};

static struct scale size_scale(double bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    size_t power = 0;
    while (power + 1 < COUNT_OF(units) && bytes >= ldexp(999.5, 10 * (int)power))
        power++;
    double divisor = ldexp(1, 10 * (int)power);
    bool coarse = power == 0 || bytes / divisor >= (power >= 3 ? 99.95 : 9.95);
    return (struct scale){units[power], divisor, coarse ? 0 : 1};
}

/* Both ends in one unit, or just one figure if they print alike. */
static struct phrase range_format(double low, double high, struct scale scale) {
    char ends[2][24];
    struct phrase phrase;
    snprintf(ends[0], sizeof ends[0], "%.*f", scale.decimals, low / scale.divisor);
    snprintf(ends[1], sizeof ends[1], "%.*f", scale.decimals, high / scale.divisor);
    if (strcmp(ends[0], ends[1]) == 0)
        snprintf(phrase.text, sizeof phrase.text, "%s %s", ends[1], scale.unit);
    else
        snprintf(phrase.text, sizeof phrase.text, "%s-%s %s", ends[0], ends[1], scale.unit);
    return phrase;
}

struct phrase size_format(double bytes) {
    return size_range_format(bytes, bytes);
}

struct phrase size_range_format(double low, double high) {
    return range_format(low, high, size_scale(high));
}

struct phrase duration_range_format(double low, double high) {
    struct scale scale = high < 0.0095  ? (struct scale){"ms", 0.001, 0}
                         : high < 0.995 ? (struct scale){"s", 1, 2}
                         : high < 9.95  ? (struct scale){"s", 1, 1}
                         : high < 119.5 ? (struct scale){"s", 1, 0}
                         : high < 597   ? (struct scale){"min", 60, 1}
                         : high < 7200  ? (struct scale){"min", 60, 0}
                                        : (struct scale){"h", 3600, high < 36000};
    return range_format(low, high, scale);
}

struct phrase duration_format(double seconds) {
    if (seconds < 3570)
        return duration_range_format(seconds, seconds);
    struct phrase phrase;
    double minutes = round(seconds / 60), hours = floor(minutes / 60);
    if (hours >= 48)
        snprintf(phrase.text, sizeof phrase.text, "%.0f d %.0f h", floor(hours / 24), fmod(hours, 24));
    else if (minutes == hours * 60)
        snprintf(phrase.text, sizeof phrase.text, "%.0f h", hours);
    else
        snprintf(phrase.text, sizeof phrase.text, "%.0f h %02.0f min", hours, fmod(minutes, 60));
    return phrase;
}

struct phrase elapsed_format(double seconds) {
    struct phrase phrase;
    double whole = floor(seconds), minutes = floor(whole / 60);
    if (minutes >= 60)
        snprintf(phrase.text, sizeof phrase.text, "%.0f:%02.0f:%02.0f", floor(minutes / 60),
                 fmod(minutes, 60), fmod(whole, 60));
    else
        snprintf(phrase.text, sizeof phrase.text, "%.0f:%02.0f", minutes, fmod(whole, 60));
    return phrase;
}

struct phrase amount_format(enum hr_resource resource, double amount) {
    enum hr_unit unit = hr_resource_describe(resource)->unit;
    struct phrase phrase;
    if (unit == HR_UNIT_BYTES || unit == HR_UNIT_SECONDS)
        return unit == HR_UNIT_BYTES ? size_format(amount) : duration_format(amount);
    snprintf(phrase.text, sizeof phrase.text, unit == HR_UNIT_COUNT || amount >= 1000 ? "%.0f" : "%.3g",
             amount);
    return phrase;
}

struct phrase progress_format(const struct hr_forecast *forecast) {
    double count = forecast->progress_count, total = forecast->progress_total;
    struct phrase phrase = {"-"};
    if (total != 100 && total < 1e6 && total > 0 && count == floor(count) && total == floor(total))
        snprintf(phrase.text, sizeof phrase.text, "%.0f/%.0f", count, total);
    else if (total > 0)
        snprintf(phrase.text, sizeof phrase.text, "%.0f%%", floor(100 * fmin(count / total, 1)));
    return phrase;
}
