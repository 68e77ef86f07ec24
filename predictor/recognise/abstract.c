#include "recognise/abstract.h"

#include <string.h>

#define LONGEST_PLAIN_WORD 40
#define DIGEST_LETTERS 6

/* ".fq.gz" of "a.1.fq.gz"; the empty end of the name if it has no extension. */
static const char *find_extension(const char *name, size_t length) {
    const char *end = name + length, *dot = memrchr(name, '.', length);
    if (!dot || end - dot > 8 || !hr_letters_length(dot + 1) || dot + 1 + hr_word_length(dot + 1) != end)
        return end;
    if (*end || !hr_listed(".gz .bz2 .xz .zst", dot))
        return dot;
    return find_extension(name, (size_t)(dot - name));
}

/* A quantity keeps its order of magnitude, which says much of a job's size: 250M is ###M, and 0.5 is .#. */
static void add_quantity(const char *number, struct hr_text *out) {
    const char *at = number + strspn(number, "0");
    if (!strspn(at, HR_DIGITS))
        hr_text_add(out, *at == '.' ? ".#" : "#");
    for (const char *end = number + hr_digits_length(number); at < end; at++)
        hr_text_add(out, strchr(HR_DIGITS, *at) ? "#" : "");
    hr_text_add(out, at + strspn(at, HR_DIGITS "."));
}

static void add_without_digits(const char *word, struct hr_text *out) {
    while (*word) {
        size_t plain = strcspn(word, HR_DIGITS), digits = strspn(word + plain, HR_DIGITS);
        hr_text_add_part(out, word, plain);
        hr_text_add(out, digits ? "#" : "");
        word += plain + digits;
    }
}

static bool is_quantity(const char *word) {
    const char *unit = word + hr_digits_length(word);
    unit += strspn(unit, HR_DIGITS ".");
    return strspn(word, HR_DIGITS) && strlen(unit) <= 3 && !unit[strspn(unit, HR_LETTERS "%")] &&
           (unit[-1] != '.' || !*unit);
}

static void add_value(const char *value, bool is_path, struct hr_text *out) {
    const char *name = hr_base_name(value), *extension = find_extension(name, strlen(name));
    bool is_text = !is_path && strpbrk(value, " \t\n");
    if (!is_text && (is_path || *extension || strchr(value, '/'))) {
        hr_text_add(out, "*");
        hr_text_add(out, extension);
    } else if (is_text || strlen(value) > LONGEST_PLAIN_WORD) {
        hr_text_add_digest(out, hr_hash(value, HR_DIGITS), DIGEST_LETTERS); /* inline code and the like */
    } else if (is_quantity(value)) {
        add_quantity(value, out);
    } else {
        add_without_digits(value, out);
    }
}

void hr_abstract(const char *word, bool is_path, struct hr_text *out) {
    size_t name = strspn(word, HR_LETTERS HR_DIGITS "_-.");
    if (word[name] == '=')
        name++;
    else if (word[0] != '-')
        name = 0;
    else if (word[1] != '-' && strlen(word) > 2) /* -j8 has a value; xz's -9 is an option of its own */
        name = strspn(word, HR_LETTERS "-");
    hr_text_add_part(out, word, name);
    if (word[name])
        add_value(word + name, is_path, out);
}
