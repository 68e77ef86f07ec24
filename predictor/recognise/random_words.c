/* Tells keys, tokens and hashes from the words that people write, by the pairs of characters in them. Each
 * pair scores about the logarithm of how much likelier it is in random text than in a name. */
#include "model/ascii.h"
#include "recognise/words.h"
#include <headroom/identity.h>
#include <string.h>
#include <sys/param.h>

/* What may stand between the parts of one token. A dot may not, so that a file keeps its extension. */
#define JOINTS "-_+/%!#$^&~"

enum {
    USUAL_BYTES = 14,
    LEAST_BYTES = 16,
    LEAST_JOINED_BYTES = 20,
    LEAST_DECIMAL_DIGITS = 24,
    LEAST_SCORE = 10,
    LEAST_DIFFERENT_BYTES = 7, /* DNA has fewer */
    UUID_BYTES = 36,
};

/* For each letter, those that often follow it in English and in the names of programs. */
static const char *const followers[] = {"bcdfgiklmnprstuvwxy",
                                        "aeilorsuy",
                                        "acehiklortuy",
                                        "adeiorsuy",
                                        "abcdefglmnpqrstvwxy",
                                        "aefilortu",
                                        "aeghilmnorsu",
                                        "aeiortuy",
                                        "abcdefglmnoprstvxz",
                                        "aeou",
                                        "aeis",
                                        "adefilostuy",
                                        "abeimopsu",
                                        "acdefgiklnostuvy",
                                        "abcdfgiklmnoprstuvw",
                                        "aehiloprstu",
                                        "u",
                                        "acdegikmnorstuvy",
                                        "acehiklmopstuy",
                                        "acehilorstuy",
                                        "abcdegilmnprst",
                                        "aeio",
                                        "aehinor",
                                        "aeipt",
                                        "emnops",
                                        "aeio"};

/* A run of letters and digits. */
struct part {
    size_t length;
    int score;
    bool has_both_cases;
};

static bool is_capital(char byte) {
    return byte >= 'A' && byte <= 'Z';
}

static bool is_small(char byte) {
    return byte >= 'a' && byte <= 'z';
}

static int score_pair(char before, char first, char second) {
    if (is_digit(first) || is_digit(second))
        return is_digit(first) == is_digit(second) ? 0 : is_digit(first) && is_letter(before) ? 2 : 1;
    if (is_small(first) && is_capital(second))
        return is_small(before) ? 1 : 3;
    int score = strchr(followers[(first | 0x20) - 'a'], second | 0x20) ? -1 : 2;
    return score + 2 * (is_capital(before) && is_capital(first) && is_small(second));
}

static struct part read_part(const char *text) {
    struct part part = {hr_word_length(text)};
    bool has_small = false, has_capital = false;
    uint64_t seen = 0;
    for (size_t i = 0; i < part.length; i++) {
        part.score += i > 0 ? score_pair(i > 1 ? text[i - 2] : ' ', text[i - 1], text[i]) : 0;
        has_small |= is_small(text[i]);
        has_capital |= is_capital(text[i]);
        seen |= UINT64_C(1) << (is_digit(text[i]) ? text[i] - '0' : 10 + (text[i] | 0x20) - 'a');
    }
    part.has_both_cases = has_small && has_capital;
    /* People seldom write so much without a joint. */
    part.score += part.length > USUAL_BYTES ? (int)MIN(part.length - USUAL_BYTES, 64) / 2 : 0;
    if (part.length > 2 * LEAST_DIFFERENT_BYTES && __builtin_popcountll(seen) < LEAST_DIFFERENT_BYTES)
        part.score = -(int)MIN(part.length, 64);
    return part;
}

static bool is_hex(char byte) {
    return is_digit(byte) || (is_letter(byte) && (byte | 0x20) <= 'f');
}

static bool is_uuid(const char *text) {
    for (size_t i = 0; i < UUID_BYTES; i++)
        if (i == 8 || i == 13 || i == 18 || i == 23 ? text[i] != '-' : !is_hex(text[i]))
            return false;
    return true;
}

/* Hexadecimal has too few letters for their pairs to tell. */
static bool has_long_hex(const char *text, size_t length) {
    for (size_t i = 0, run = 0, letters = 0; i < length; i++) {
        run = is_hex(text[i]) ? run + 1 : 0;
        letters = run ? letters + is_letter(text[i]) : 0;
        if (run >= (letters > 1 ? LEAST_BYTES : LEAST_DECIMAL_DIGITS) && letters < run)
            return true;
    }
    return false;
}

static bool reads_as_word(struct part part) {
    return part.length > 2 && 3 * part.score < -(int)part.length + 2;
}

/* Follows joined parts up to one that reads as a word, and sets `length` to theirs. Returns whether some
 * stretch of them is random. A joint counts against that, and more so between parts of one case. */
static bool is_random_chain(const char *text, size_t *length) {
    bool is_random = false;
    bool had_both_cases = false;
    int score = 0;
    *length = hr_word_length(text);
    for (const char *at = text, *start = text;;) {
        struct part part = read_part(at);
        if (part.length == 0 || (reads_as_word(part) && !(part.has_both_cases && part.length < 6)))
            return is_random;
        score -= part.has_both_cases || had_both_cases ? 1 : 4;
        had_both_cases = part.has_both_cases;
        start = score <= 0 ? at : start;
        score = (score <= 0 ? 0 : score) + part.score;
        at += part.length;
        *length = (size_t)(at - text);
        is_random |= score >= LEAST_SCORE && at - start >= LEAST_JOINED_BYTES;
        at += strspn(at, JOINTS);
    }
}

/* The length of the random word of one part that starts here; 0 if there is none. */
static size_t random_part_length(const char *text) {
    if (is_uuid(text))
        return UUID_BYTES;
    size_t length = hr_word_length(text);
    return length >= LEAST_BYTES && (has_long_hex(text, length) || read_part(text).score >= LEAST_SCORE)
               ? length
               : 0;
}

/* Base64 has both cases, and its joints are among its digits. A hash or a UUID ends at a joint. */
static bool has_random_part_of_one_case(const char *text, size_t length) {
    for (const char *at = text; at < text + length; at += hr_word_length(at) + 1)
        if (random_part_length(at) && !read_part(at).has_both_cases)
            return true;
    return false;
}

void hr_mask_random_words(char *text) {
    if (strnlen(text, LEAST_BYTES) < LEAST_BYTES)
        return;
    char *to = text;
    for (const char *at = text, *chain_end = text; *at;) {
        size_t length = 0, random = 0;
        if (at >= chain_end && is_random_chain(at, &length) && !has_random_part_of_one_case(at, length))
            random = length;
        chain_end = at >= chain_end ? at + length : chain_end;
        random = random ? random : random_part_length(at);
        length = random ? random : hr_word_length(at) + !hr_word_length(at);
        to = random ? mempcpy(to, HR_MASK, strlen(HR_MASK)) : (char *)memmove(to, at, length) + length;
        at += length;
    }
    *to = '\0';
}
