#include "scheduler/notation.h"

#include "os/cleanup.h"
#include "os/environment.h"
#include "os/file.h"
#include <ctype.h>
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MOST_AMOUNT 1e12
#define MOST_BYTES 1e18
#define PBS_WORD_BYTES 8
#define MAX_FILE_BYTES (256 * KIB)

char *notation_read_file(const char *path, struct stat *status) {
    char *text = stat(path, status) == 0 && S_ISREG(status->st_mode) ? malloc(MAX_FILE_BYTES) : NULL;
    if (text)
        file_read(AT_FDCWD, path, text, MAX_FILE_BYTES);
    return text;
}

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

struct request_text notation_line(const char *text, const char *key) {
    struct request_text line;
    const char *value = notation_find(text, key);
    TEXT_SET(line.text, "%.*s", (int)strcspn(value, "\n"), value);
    return line;
}

double notation_count_words(const char *text, const char *separators) {
    double count = 0;
    for (; text && *(text += strspn(text, separators)); text += strcspn(text, separators))
        count++;
    return count;
}

bool notation_is_listed(const char *patterns, const char *word) {
    for (size_t length; (length = strcspn(patterns, " ")); patterns += length + (patterns[length] == ' ')) {
        char pattern[64];
        if (length >= sizeof pattern || (*patterns != *word && !strchr("*?[", *patterns)))
            continue;
        *(char *)mempcpy(pattern, patterns, length) = '\0';
        if (fnmatch(pattern, word, 0) == 0)
            return true;
    }
    return false;
}

struct job_shape notation_slots(double nodes, double slots, double gpus) {
    nodes = slots == 1 ? 1 : nodes;
    if (nodes == 0 || slots == 0)
        return (struct job_shape){nodes, .cpus = slots, gpus};
    return (struct job_shape){nodes, nodes > 1 ? slots : 1, nodes > 1 ? 1 : slots, slots, gpus};
}

void notation_lower(double *limit, double other) {
    if (other > 0 && (*limit == 0 || other < *limit))
        *limit = other;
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

uint64_t notation_size(const char *text, bool small_is_decimal) {
    static const char prefixes[] = "kmgtp";
    char *end;
    double bytes = strtod(text, &end);
    const char *prefix = *end ? strchr(prefixes, tolower((unsigned char)*end)) : NULL;
    if (prefix) {
        bool is_decimal = small_is_decimal && *end == *prefix;
        bytes *= pow(is_decimal ? 1000 : 1024, (double)(prefix - prefixes + 1));
        end++;
    }
    return notation_bytes(tolower((unsigned char)*end) == 'w' ? bytes * PBS_WORD_BYTES : bytes);
}

/* In columns of fixed width, a value that is too long ends in "+". */
static bool state_is(const char *state, const char *word) {
    size_t length = strcspn(state, "+ ");
    return strncasecmp(state, word, length) == 0 &&
           (word[length] == '\0' || (state[length] == '+' && length >= 4));
}

bool notation_slurm_state(const char *state, enum hr_status *status) {
    static const struct {
        const char *word;
        enum hr_status status;
    } states[] = {
        {"COMPLETED", HR_COMPLETED}, {"FAILED", HR_FAILED},       {"OUT_OF_MEMORY", HR_OOM},
        {"TIMEOUT", HR_TIMEOUT},     {"CANCELLED", HR_CANCELLED}, {"DEADLINE", HR_TIMEOUT},
        {"PREEMPTED", HR_CANCELLED}, {"REQUEUED", HR_CANCELLED},  {"REVOKED", HR_CANCELLED},
        {"NODE_FAIL", HR_LOST},      {"BOOT_FAIL", HR_LOST},      {"RUNNING", HR_RUNNING},
        {"PENDING", HR_RUNNING},     {"SUSPENDED", HR_RUNNING},   {"RESIZING", HR_RUNNING},
        {"COMPLETING", HR_RUNNING},
    };
    for (size_t i = 0; state && i < COUNT_OF(states); i++) {
        if (state_is(state, states[i].word)) {
            *status = states[i].status;
            return true;
        }
    }
    return false;
}
