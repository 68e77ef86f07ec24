#include "scheduler/notation.h"

#include "os/environment.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MOST_AMOUNT 1e12
#define MOST_BYTES 1e18
#define PBS_WORD_BYTES 8

const char *notation_find(const char *text, const char *key) {
    for (const char *line = text; line && *line; line = strchrnul(line, '\n')) {
        line += strspn(line, " \t\n");
        if (strncasecmp(line, key, strlen(key)) != 0)
            continue;
        const char *sign = line + strlen(key) + strspn(line + strlen(key), " ");
        if (*sign == '=')
            return sign + 1 + strspn(sign + 1, " ");
    }
    return "";
}

static double within(double value, double most) {
    return value > 0 && value < most ? value : 0;
}

double notation_amount(const char *text) {
    return isdigit((unsigned char)*text) ? within(strtod(text, NULL), MOST_AMOUNT) : 0;
}

double notation_variable(const char *name) {
    return notation_amount(environment_text(name));
}

double notation_clock_sec(const char *text) {
    double days = 0, seconds = 0;
    for (char *end; isdigit((unsigned char)*text); text = end + 1) {
        double part = strtod(text, &end);
        if (*end == '-')
            days = part;
        else
            seconds = seconds * 60 + part;
        if (*end != '-' && *end != ':')
            break;
    }
    return within(days * 86400 + seconds, MOST_AMOUNT);
}

uint64_t notation_bytes(double bytes) {
    return (uint64_t)within(bytes, MOST_BYTES);
}

uint64_t notation_size(const char *text, enum request_syntax syntax) {
    static const char prefixes[] = "kmgtp";
    char *end;
    double bytes = strtod(text, &end);
    const char *prefix = *end ? strchr(prefixes, tolower((unsigned char)*end)) : NULL;
    if (prefix) {
        bool is_decimal = syntax == SYNTAX_GRID_ENGINE && *end == *prefix;
        bytes *= pow(is_decimal ? 1000 : 1024, (double)(prefix - prefixes + 1));
        end++;
    }
    return notation_bytes(tolower((unsigned char)*end) == 'w' ? bytes * PBS_WORD_BYTES : bytes);
}
