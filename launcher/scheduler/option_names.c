#include "scheduler/option_names.h"

#include <string.h>

/* Options in the order in which they came. An abbreviation means the earliest that it fits. */
enum option_age { AGE_FIRST, AGE_ADDED, AGE_RECENT, AGE_COUNT };

struct option_cursor {
    const struct directive *row;
    const char *at;
    enum option_age age;
    char letter;
    struct option_match match;
};

static bool next_option(struct option_cursor *cursor) {
    if (cursor->at && !*cursor->at)
        cursor->at = NULL, cursor->row++;
    const char *at = cursor->at ? cursor->at : cursor->row->names;
    if (!at)
        return false;
    cursor->age = strspn(at, "+");
    at += cursor->age;
    int length = (int)strcspn(at, ",:? ");
    cursor->match = (struct option_match){cursor->row, .candidates = 1};
    cursor->letter = at[length] == ',' ? at[length + 1] : '\0';
    TEXT_SET(cursor->match.name, "%.*s", length ? length : 1, length ? at : &cursor->letter);
    at += length + (cursor->letter ? 2 : 0);
    cursor->match.value_count = (int)strspn(at, ":");
    cursor->match.is_value_optional = *at == '?';
    cursor->match.has_more_values = at[cursor->match.value_count] == '*';
    at += strcspn(at, " ");
    cursor->at = at + (*at == ' ');
    return true;
}

struct option_match option_find_letter(const struct submit_command *command, char letter) {
    for (struct option_cursor cursor = {command->options}; next_option(&cursor);)
        if (cursor.letter == letter)
            return cursor.match;
    return (struct option_match){0};
}

struct option_match option_find_name(const struct submit_command *command, const char *word, size_t length) {
    struct option_match found[AGE_COUNT] = {{0}}, longest = {0};
    for (struct option_cursor cursor = {command->options}; next_option(&cursor);) {
        size_t own = strlen(cursor.match.name);
        if (strncmp(cursor.match.name, word, own < length ? own : length) != 0)
            continue;
        if (own == length)
            return cursor.match;
        if (own < length && cursor.match.value_count > 0 && own > strlen(longest.name))
            longest = cursor.match;
        if (own > length) {
            cursor.match.candidates += found[cursor.age].candidates;
            found[cursor.age] = cursor.match;
        }
    }
    if (command->style == OPTIONS_WORDS || command->style == OPTIONS_JOINED_WORDS)
        return command->style == OPTIONS_JOINED_WORDS ? longest : (struct option_match){0};
    found[AGE_FIRST].is_outdated = found[AGE_ADDED].row;
    return found[found[AGE_FIRST].row ? AGE_FIRST : found[AGE_ADDED].row ? AGE_ADDED : AGE_RECENT];
}
