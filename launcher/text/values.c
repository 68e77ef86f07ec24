/* Numbers, sizes, durations and dates as other programs write them. Each parser takes the whole text. */
#include "text/units.h"

#include "os/cleanup.h"
#include <math.h>
#include <string.h>
#include <time.h>

#define DIGITS "0123456789"
#define MAX_NUMBER 0x1p60

/* As seconds this would be past the year 5000, and as milliseconds it is 1973. */
#define LEAST_EPOCH_MS 1e11
#define LEAST_EPOCH_US (1e3 * LEAST_EPOCH_MS)

bool value_is_blank(const char *text) {
    static const char *const words[] = {"",
                                        "-",
                                        "NA",
                                        "N/A",
                                        "NaN",
                                        "null",
                                        "None",
                                        "Unknown",
                                        "UNLIMITED",
                                        "INVALID",
                                        "Partition_Limit",
                                        "undefined"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasecmp(text, words[i]) == 0)
            return true;
    return false;
}

struct digits {
    char text[64];
};

/* False for "1,234", which is a thousand times more in one country than in another. */
static bool with_decimal_point(const char *text, struct digits *digits) {
    if (snprintf(digits->text, sizeof digits->text, "%s", text) >= (int)sizeof digits->text)
        return false;
    char *comma = strchr(digits->text, ',');
    if (!comma)
        return true;
    *comma = '.';
    return strspn(comma + 1, DIGITS) != 3 || comma - digits->text > 3 || text[0] == '0';
}

bool value_number(const char *text, double *number) {
    struct digits digits;
    char *end;
    if (!with_decimal_point(text, &digits) || strspn(digits.text, DIGITS ".") == 0 || strpbrk(text, "xX"))
        return false;
    double value = strtod(digits.text, &end);
    if (end == digits.text || value > MAX_NUMBER || (*end && strcmp(end, "%") != 0 && strcmp(end, " %") != 0))
        return false;
    *number = value;
    return true;
}

static bool scaled_number(const char *text, double unit, double *amount) {
    double number;
    if (!value_number(text, &number) || number * unit > MAX_NUMBER)
        return false;
    *amount = number * unit;
    return true;
}

bool value_size(const char *text, double bare_bytes, double *bytes) {
    struct digits digits;
    struct error unused;
    uint64_t parsed;
    if (scaled_number(text, bare_bytes, bytes))
        return true;
    if (!with_decimal_point(text, &digits) || size_parse(digits.text, &parsed, &unused) < 0)
        return false;
    *bytes = (double)parsed;
    return true;
}

bool value_duration(const char *text, double bare_sec, double *seconds) {
    char clock[64];
    struct error unused;
    if (scaled_number(text, bare_sec, seconds))
        return true;
    const char *colon = strchr(text, ':');
    bool lacks_hours = colon && !strchr(colon + 1, ':') && !strchr(text, '-');
    if (snprintf(clock, sizeof clock, "%s%s", lacks_hours ? "0:" : "", text) >= (int)sizeof clock)
        return false;
    char *comma = strchr(clock, ',');
    if (comma)
        *comma = '.';
    return duration_parse(clock, seconds, &unused) == 0;
}

static const char *scan_date_and_time(const char *text, struct tm *date, double *fraction_sec) {
    const char *at =
        strspn(text, DIGITS) == 4 ? strptime(text, text[4] == '/' ? "%Y/%m/%d" : "%Y-%m-%d", date) : NULL;
    if (!at || *at == '\0')
        return at;
    at = *at == 'T' || *at == 't' || *at == ' ' ? strptime(at + 1, "%H:%M", date) : NULL;
    if (at && *at == ':')
        at = strptime(at, ":%S", date);
    if (at && (*at == '.' || *at == ','))
        for (int place = 1; *++at >= '0' && *at <= '9'; place++)
            *fraction_sec += (*at - '0') * pow(10, -place);
    return at;
}

bool value_moment(const char *text, struct moment *moment) {
    double number, fraction_sec = 0;
    if (value_number(text, &number)) {
        moment->epoch_sec = moment->face_sec = number / (number >= LEAST_EPOCH_US   ? 1e6
                                                         : number >= LEAST_EPOCH_MS ? 1e3
                                                                                    : 1);
        return number >= 1e8; /* anything less is a spreadsheet's day number or a bare date */
    }
    struct tm date = {.tm_isdst = -1}, zone = {0};
    const char *rest = scan_date_and_time(text, &date, &fraction_sec);
    const char *end = rest && *rest ? strptime(rest, "%z", &zone) : rest;
    if (!end || *end)
        return false;
    struct tm face = date;
    moment->face_sec = (double)timegm(&face) + fraction_sec;
    moment->epoch_sec =
        *rest ? moment->face_sec - (double)zone.tm_gmtoff : (double)mktime(&date) + fraction_sec;
    return moment->epoch_sec > 0;
}
