#include "slurm/listing.h"

#include "os/format.h"
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

bool listing_init(struct listing *listing, const char *const *fields) {
    uint64_t number;
    if (getrandom(&number, sizeof number, 0) != sizeof number)
        return false;
    *listing = (struct listing){.option = "--Format="};
    TEXT_SET(listing->separator, "|%012" PRIx64, number >> 16);
    for (; *fields; fields++) {
        size_t length = strlen(listing->option);
        snprintf(listing->option + length, sizeof listing->option - length, "%s%s:%s",
                 listing->field_count++ ? "," : "", *fields, listing->separator);
    }
    return true;
}

bool listing_next(struct listing *listing, char **values) {
    for (size_t i = 0; i < listing->field_count; i++) {
        char *start = listing->rest + (i == 0 && *listing->rest == '\n');
        char *end = strstr(start, listing->separator);
        if (!end)
            return false;
        *end = '\0';
        values[i] = strcmp(start, "(null)") == 0 || strcmp(start, "N/A") == 0 ? end : start;
        listing->rest = end + strlen(listing->separator);
    }
    return true;
}

double listing_seconds(const char *text) {
    char *end;
    double days = 0, seconds = (double)strtoul(text, &end, 10);
    if (*end == '-') {
        days = seconds;
        seconds = (double)strtoul(end + 1, &end, 10);
    }
    while (*end == ':')
        seconds = 60 * seconds + (double)strtoul(end + 1, &end, 10);
    return 86400 * days + seconds;
}

double listing_bytes(const char *text) {
    static const char units[] = "MGTP";
    char *end;
    double amount = strtod(text, &end);
    const char *unit = *end ? strchr(units, *end) : NULL;
    return amount > 0 ? round(ldexp(amount, unit ? 10 * (int)(unit - units) : 0)) * 1048576 : 0;
}
