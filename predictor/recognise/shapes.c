/* Reduces an argument to its shape and a name to its kind, so that runs on other files, with nearby numbers
 * or under other tags look alike. */
#include "recognise/words.h"

#include <headroom/identity.h>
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

/* The letters that start a word with digits are its stem, as in sample12. A short or hexadecimal start is
 * part of the tag, as in S1, L002 and af3c. */
static size_t stem_length(const char *word, size_t length, bool is_alone) {
    size_t letters = hr_letters_length(word);
    bool is_hash = length >= 4 && strspn(word, "abcdef" HR_DIGITS) == length;
    if (letters == length)
        return is_hash && !is_alone && word[length] == '-' && length == 4 ? 0 : length;
    return is_hash || (letters < 3 && !is_alone) ? 0 : letters;
}

/* Python's temporary files, by which Snakemake runs a script: tmpab12_xyz.stats.py. */
static const char *skip_temporary(const char *name) {
    return hr_starts_with(name, "tmp") &&
                   strspn(name, HR_LOWER_CASE HR_DIGITS "_") == strlen("tmpXXXXXXXX") &&
                   name[strlen("tmpXXXXXXXX")] == '.' && strchr(name + strlen("tmpXXXXXXXX."), '.')
               ? name + strlen("tmpXXXXXXXX.")
               : name;
}

void hr_name_kind(const char *name, char kind[HR_KIND_SIZE]) {
    struct hr_text text = hr_text_over(kind, HR_KIND_SIZE);
    const char *at = skip_temporary(name ? name : "");
    size_t before_bracket = strcspn(at, "([");
    const char *end = at + (before_bracket ? before_bracket : strlen(at));
    bool is_alone = !at[hr_word_length(at)] || at + hr_word_length(at) == hr_extension(at);
    while (at < end) {
        size_t gap = 0;
        while (at + gap < end && hr_word_length(at + gap) == 0 && !hr_starts_with(at + gap, HR_MASK))
            gap++;
        bool is_masked = hr_starts_with(at + gap, HR_MASK);
        size_t length = is_masked ? strlen(HR_MASK) : hr_word_length(at + gap);
        size_t stem = is_masked ? 0 : stem_length(at + gap, length, is_alone);
        /* Tags in a row are one. */
        if (stem > 0 || length == 0 || text.length == 0 || kind[text.length - 1] != '#') {
            hr_text_add_part(&text, at, gap + stem);
            hr_text_add(&text, stem < length ? "#" : "");
        }
        at += gap + length;
    }
    hr_text_add(&text, *end ? "#" : "");
}

static bool is_generic_word(const char *word, size_t length) {
    char lower[HR_KIND_SIZE] = "";
    for (size_t i = 0; i < length; i++)
        lower[i] = (char)(word[i] | 0x20);
    return length < 2 ||
           hr_listed("job jobscript myjob my run submit sub script batch test main task go array slurm "
                     "sbatch pbs qsub sge lsf sh bash out py",
                     lower);
}

enum name_worth hr_kind_worth(const char *kind) {
    if (hr_listed(
            "wrap STDIN stdin sbatch salloc srun bash sh zsh csh tcsh interactive QLOGIN QRLOGIN INTERACTIVE "
            "allocation unnamed unknown NONAME (null) .command.sh .command.run condor_exec.exe",
            kind))
        return NAME_DEFAULT;
    for (size_t length; *kind; kind += length ? length : 1) {
        length = hr_letters_length(kind);
        if (*kind & 0x80 || !is_generic_word(kind, length))
            return NAME_TELLS;
    }
    return NAME_GENERIC;
}

bool hr_name_is_generic(const char *name) {
    char kind[HR_KIND_SIZE];
    hr_name_kind(name, kind);
    return hr_kind_worth(kind) != NAME_TELLS;
}

bool hr_name_is_like_program(const char *name) {
    size_t length = strlen(name);
    if (skip_temporary(name) != name || strpbrk(name, "(["))
        return false;
    bool ends_in_number = length > 2 && strspn(name + length - 2, HR_DIGITS) == 2;
    return *hr_extension(name) || strchr(name, ' ') || !(strpbrk(name, "_-.:") || ends_in_number);
}
