/* Bounded text, and small tests on words. */
#include "recognise/words.h"

#include "model/ascii.h"
#include <string.h>

struct hr_text hr_text_over(char *bytes, size_t size) {
    bytes[0] = '\0';
    return (struct hr_text){bytes, size};
}

static void mark_cut(struct hr_text *text) {
    size_t end = text->size - sizeof "...";
    while (end > 0 && (text->bytes[end] & 0xc0) == 0x80)
        end--;
    memcpy(text->bytes + end, "...", sizeof "...");
    text->length = end + strlen("...");
    text->cut = true;
}

void hr_text_add_part(struct hr_text *text, const char *more, size_t length) {
    if (text->cut)
        return;
    size_t room = text->size - 1 - text->length, taken = length < room ? length : room;
    memcpy(text->bytes + text->length, more, taken);
    text->length += taken;
    text->bytes[text->length] = '\0';
    if (taken < length)
        mark_cut(text);
}

void hr_text_add(struct hr_text *text, const char *more) {
    hr_text_add_part(text, more, strlen(more));
}

void hr_text_add_quoted(struct hr_text *text, const char *word) {
    if (*word && word[strspn(word, HR_LETTERS HR_DIGITS "_-+=.,/:@%")] == '\0') {
        hr_text_add(text, word);
        return;
    }
    hr_text_add(text, "'");
    for (; *word && !text->cut; word++)
        if (*word == '\'')
            hr_text_add(text, "'\\''");
        else
            hr_text_add_part(text, word, 1);
    hr_text_add(text, "'");
}

void hr_text_add_digest(struct hr_text *text, uint64_t hash, int letters) {
    hr_text_add(text, "<");
    for (int i = 0; i < letters; i++, hash /= 26)
        hr_text_add_part(text, &HR_LOWER_CASE[hash % 26], 1);
    hr_text_add(text, ">");
}

bool hr_listed(const char *list, const char *word) {
    size_t length = strlen(word);
    if (length == 0 || strchr(word, ' '))
        return false;
    for (const char *at = list; (at = strstr(at, word)); at++)
        if ((at == list || at[-1] == ' ') && (at[length] == ' ' || at[length] == '\0'))
            return true;
    return false;
}

bool hr_starts_with(const char *word, const char *start) {
    return strncmp(word, start, strlen(start)) == 0;
}

bool hr_ends_with_any(const char *word, const char *list) {
    for (size_t length = strlen(word), end; *list; list += end + (list[end] == ' '))
        if ((end = strcspn(list, " ")) <= length && memcmp(word + length - end, list, end) == 0)
            return true;
    return false;
}

bool hr_is_option(const char *word) {
    return (word[0] == '-' && word[1]) || strcmp(word, "+o") == 0;
}

bool hr_is_assignment(const char *word) {
    const char *equals = strchr(word, '=');
    return equals && equals > word && word + strspn(word, HR_LETTERS HR_DIGITS "_") == equals;
}

const char *hr_base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash && slash[1] ? slash + 1 : path;
}

size_t hr_word_length(const char *text) {
    size_t length = 0;
    while (is_letter(text[length]) || is_digit(text[length]))
        length++;
    return length;
}

size_t hr_letters_length(const char *text) {
    size_t length = 0;
    while (is_letter(text[length]))
        length++;
    return length;
}

const char *hr_extension(const char *path) {
    const char *dot = strrchr(path, '.');
    return dot && is_letter(dot[1]) && !dot[1 + hr_word_length(dot + 1)] ? dot : path + strlen(path);
}

uint64_t hr_hash(const char *text, const char *ignored) {
    uint64_t hash = UINT64_C(14695981039346656037);
    for (; *text; text++)
        if (!*ignored || !strchr(ignored, *text))
            hash = (hash ^ (unsigned char)*text) * UINT64_C(1099511628211);
    return hash;
}

/* "128,256" is a list. So commas group digits only where some group starts with 0. */
size_t hr_digits_length(const char *text) {
    size_t first = strspn(text, HR_DIGITS), length = first;
    char mark = text[first];
    bool is_number = mark != ',';
    if (first == 0 || first > 3 || *text == '0' || !mark || !strchr("_',", mark))
        return first;
    for (; text[length] == mark && strspn(text + length + 1, HR_DIGITS) == 3; length += 4)
        is_number |= text[length + 1] == '0';
    return is_number ? length : first;
}
