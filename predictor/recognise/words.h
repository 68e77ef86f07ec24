/* Bounded text, small tests on words, and the shapes of arguments and names. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* words.c */

/* What stands in place of a secret. */
#define HR_MASK "***"

#define HR_DIGITS "0123456789"
#define HR_LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define HR_UPPER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define HR_LETTERS HR_LOWER_CASE HR_UPPER_CASE

/* A string in someone else's array of at least 8 bytes. What does not fit gives way to "...". */
struct hr_text {
    char *bytes;
    size_t size, length;
    bool cut;
};

struct hr_text hr_text_over(char *bytes, size_t size);
void hr_text_add(struct hr_text *text, const char *more);
void hr_text_add_part(struct hr_text *text, const char *more, size_t length);

/* Adds the word as a shell would need it typed. */
void hr_text_add_quoted(struct hr_text *text, const char *word);

/* Adds a hash as a few letters in angle brackets. */
void hr_text_add_digest(struct hr_text *text, uint64_t hash, int letters);

/* Whether a list of words with single spaces between them has this one. */
bool hr_listed(const char *list, const char *word);

bool hr_starts_with(const char *word, const char *start);
bool hr_ends_with_any(const char *word, const char *list);
bool hr_is_option(const char *word);
bool hr_is_assignment(const char *word);
const char *hr_base_name(const char *path);

/* How many letters, or letters and digits, start the text. strspn is slow for so large a set. */
size_t hr_letters_length(const char *text);
size_t hr_word_length(const char *text);

/* The length of the whole number that starts the text, with the marks in 20_000, 20'000 or 20,000. */
size_t hr_digits_length(const char *text);

/* ".py" of "a/b.py"; the empty end of the path if it has no extension. */
const char *hr_extension(const char *path);

/* FNV-1a of all but the `ignored` bytes. */
uint64_t hr_hash(const char *text, const char *ignored);

/* shapes.c */

/* `is_path` says that the word, or its value after "=", is known to name a file. */
void hr_abstract(const char *word, bool is_path, struct hr_text *out);

enum name_worth {
    NAME_TELLS,   /* whoever uses it means the same */
    NAME_GENERIC, /* such as job.sh: it tells only one user's jobs apart */
    NAME_DEFAULT, /* such as wrap or STDIN, which a scheduler gives to any job */
};

/* Takes a kind, as hr_name_kind gives it. */
enum name_worth hr_kind_worth(const char *kind);

/* Whether a name could be a program's or a script's, in which a digit is no tag: step1.py is not step2.py. */
bool hr_name_is_like_program(const char *name);
