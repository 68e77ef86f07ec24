/* What a command is told: its options and arguments, as named numbers and categories. */
#include "recognise/command.h"

#include "recognise/words.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Past this many, positional arguments are a list of like things. */
#define MOST_POSITIONS 6

/* strtod would follow the caller's locale, and take "nan" and "0x10". Returns where the number ends. */
static const char *read_decimal(const char *text, double *number) {
    const char *at = text + (*text == '-' || *text == '+');
    double digits = 0, scale = 0;
    size_t whole = hr_digits_length(at), fraction = at[whole] == '.' ? strspn(at + whole + 1, HR_DIGITS) : 0;
    if (whole + fraction == 0)
        return text;
    for (const char *end = at + whole + (fraction ? fraction + 1 : 0); at < end; at++)
        digits = strchr(HR_DIGITS, *at) ? 10 * digits + (*at - '0') : digits;
    if ((*at == 'e' || *at == 'E') && strspn(at + 1 + (at[1] == '-' || at[1] == '+'), HR_DIGITS))
        scale = (double)strtol(at + 1, (char **)&at, 10);
    *number = (*text == '-' ? -digits : digits) * pow(10, scale - (double)fraction);
    return at;
}

bool hr_parameter_number(const char *text, double *number) {
    static const char multiples[] = "kmgt";
    const char *unit = read_decimal(text, number);
    const char *multiple = *unit ? strchr(multiples, *unit | 0x20) : NULL;
    if (unit == text)
        return false;
    if (multiple && (!unit[1] || strcasecmp(unit + 1, "b") == 0 || strcasecmp(unit + 1, "ib") == 0))
        *number *= pow(1024, (double)(multiple - multiples + 1));
    else if (*unit && !hr_listed("% b B s x", unit))
        return false;
    return fabs(*number) < 1e30;
}

bool hr_looks_like_file(const char *text) {
    const char *dot = strrchr(text, '.');
    return strchr(text, '/') || (dot && strspn(dot + 1, HR_LETTERS));
}

enum thread_option hr_thread_option(const char *name) {
    const char *blank = strrchr(name, ' '), *option = blank ? blank + 1 : name;
    if (strcasestr(option, "thread") ||
        hr_listed("--cpus --cpu --cores --ncpus --ncores --nproc --jobs --n_jobs --n-jobs --parallel -@",
                  option))
        return THREADS;
    return hr_listed("-t -T -p -j -nt", option) ? MAYBE_THREADS : NOT_THREADS;
}

static bool is_name_taken(const struct parameter_scan *scan, uint64_t hash) {
    for (size_t i = 0; i < scan->count; i++)
        if (scan->names[i] == hash)
            return true;
    return false;
}

/* One command of a line, as it is read. */
struct command_scan {
    struct parameter_scan *scan;
    const char *program; /* it comes before the names of all but a line's first command */
    bool takes_text;
    size_t positions;
};

/* A name that comes again gets a count. A masked secret is no value. */
static void add(struct command_scan *command, const char *name, size_t length, const char *value) {
    struct parameter_scan *scan = command->scan;
    char key[HR_PARAMETER_NAME_SIZE];
    struct hr_attribute parameter = {key};
    if (!hr_parameter_number(value, &parameter.number))
        parameter = (struct hr_attribute){key, value};
    if (scan->count == HR_MAX_PARAMETERS || strstr(value, "***") || (parameter.text && !command->takes_text))
        return;
    int used = snprintf(key, sizeof key - 8, "%s%s%.*s", command->program, *command->program ? " " : "",
                        (int)length, name);
    used = used < (int)sizeof key - 8 ? used : (int)sizeof key - 9;
    for (int again = 2; is_name_taken(scan, scan->names[scan->count] = hr_hash(key, "")); again++)
        snprintf(key + used, 8, " #%d", again);
    scan->count++;
    scan->visit(&parameter, scan->context);
}

static bool is_level(const char *word) {
    return word[0] == '-' && strspn(word + 1, HR_DIGITS) && !strchr(word, '.');
}

static bool is_value(const char *word) {
    double number;
    return word[0] != '-' || (!is_level(word) && hr_parameter_number(word, &number));
}

/* Returns how many words the option takes. Whether it has a value cannot be known, so a word after a flag is
 * taken for one. That does no harm, as long as runs are read alike. */
static size_t add_option(struct command_scan *command, const struct hr_word *words, size_t count, size_t at) {
    const char *word = words[at].text;
    size_t letters = 1 + strspn(word + 1, HR_LETTERS "@:+");
    double number;
    if (is_level(word)) {
        char digits[16];
        size_t length = strspn(word + 1, HR_DIGITS);
        snprintf(digits, sizeof digits, "%.*s", (int)length, word + 1);
        add(command, "level", strlen("level"), digits);
        if (word[1 + length])
            add(command, "level suffix", strlen("level suffix"), word + 1 + length);
    } else if (word[1] != '-' && hr_parameter_number(word + letters, &number)) {
        add(command, word, letters, word + letters);
    } else if (at + 1 < count && is_value(words[at + 1].text) && !hr_is_assignment(words[at + 1].text)) {
        if (!hr_word_is_output(words, count, at + 1))
            add(command, word, strlen(word), words[at + 1].text);
        return 2;
    } else {
        add(command, word, strlen(word), "");
    }
    return 1;
}

static void add_words(struct command_scan *command, const struct hr_word *words, size_t count) {
    for (size_t at = 1; at < count;) {
        const char *word = words[at].text, *equals = strchr(word, '=');
        bool is_option = word[0] == '-' && word[1] && !is_value(word);
        char position[32];
        if (is_option && !equals) {
            at += add_option(command, words, count, at);
            continue;
        }
        bool is_output = hr_word_is_output(words, count, at++);
        if (equals && !is_output && (is_option || !memchr(word, ' ', (size_t)(equals - word))))
            add(command, word, (size_t)(equals - word), equals + 1);
        else if (!is_output && ++command->positions <= MOST_POSITIONS)
            add(command, position,
                (size_t)snprintf(position, sizeof position, "argument %zu", command->positions), word);
    }
}

/* Of what comes before the program, only variables and the number of ranks are its concern. */
static void add_prefix(struct parameter_scan *scan, const struct hr_word *words, size_t count) {
    struct command_scan command = {scan, "", true};
    const char *launcher = hr_base_name(words[0].text);
    for (size_t at = 0; at < count; at++) {
        const char *word = words[at].text;
        if (hr_is_assignment(word))
            add(&command, word, strcspn(word, "="), strchr(word, '=') + 1);
        else if (at + 1 < count && hr_listed("-n -np --ntasks", word) &&
                 hr_listed("srun mpirun mpiexec", launcher))
            add(&command, "ranks", strlen("ranks"), words[at + 1].text);
    }
}

void hr_parameters_scan(struct parameter_scan *scan, const struct hr_word *words, size_t count,
                        const struct hr_target *target) {
    const char *program = hr_base_name(words[target->script].text);
    bool only_assigns = hr_is_assignment(words[target->program].text) || strcmp(program, "export") == 0;
    add_prefix(scan, words, only_assigns ? count : target->program);
    if (only_assigns || target->line)
        return;
    bool is_minor = hr_program_is_minor(program);
    struct command_scan command = {scan, is_minor || scan->commands++ > 0 ? program : "", !is_minor};
    add_words(&command, words + target->program, target->script - target->program);
    add_words(&command, words + target->script, count - target->script);
}
