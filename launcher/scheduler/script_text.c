/* A job script as text: reading and quoting it, telling whose it is, and splitting its directives into words.
 */
#include "scheduler/submission.h"

#include "os/array.h"
#include "os/cleanup.h"
#include "text/lines.h"
#include <errno.h>
#include <string.h>
#include <unistd.h>

#define BLANKS " \t\r\v\f"
#define READ_BYTES 65536

/* This is not the shell's way: a backslash counts within any quotes and protects no blank but a space, "#"
 * starts a comment even within a word, and nothing is expanded. Returns where the word ends, or NULL for an
 * open quote. */
static const char *scan_word(struct script_words *store, const char *at) {
    char quote = 0;
    for (; *at && *at != '\n' && (quote || !strchr(BLANKS "#", *at)); at++) {
        if (*at == '\\' && at[1] != ' ' && strchr(quote ? "\n" : BLANKS "\n", at[1]))
            continue;
        if (quote ? *at == quote : *at == '"' || *at == '\'')
            quote = quote ? 0 : *at;
        else
            *store->next++ = *at == '\\' ? *++at : *at;
    }
    *store->next++ = '\0';
    return quote ? NULL : at;
}

static int split_line(struct script_words *store, const char *at, const char *path, size_t line,
                      struct error *error) {
    while (*(at += strspn(at, BLANKS)) && *at != '\n' && *at != '#') {
        if (store->count == SCRIPT_MAX_DIRECTIVE_WORDS)
            return error_set(error, -E2BIG, "%s has over %d words in its directives", path,
                             SCRIPT_MAX_DIRECTIVE_WORDS);
        if (!ARRAY_GROW(store->words, store->count + 1) || !ARRAY_GROW(store->lines, store->count))
            return error_errno(error, -ENOMEM, "cannot read %s", path);
        bool is_backslash = *at == '\\';
        store->lines[store->count] = line;
        store->words[store->count] = store->next;
        if (!(at = scan_word(store, at)))
            return error_set(error, -EINVAL, "%s:%zu: a quote is not closed", path, line);
        store->count += !is_backslash || *store->words[store->count];
        store->words[store->count] = NULL;
    }
    return 0;
}

void script_words_release(struct script_words *store) {
    free(store->storage);
    free(store->words);
    free(store->lines);
}

/* What follows the marker, or NULL. A loose marker may have blanks before and after its "#". */
static const char *after_marker(const char *line, const char *marker, bool is_loose) {
    if (is_loose && *marker == '#' && line[strspn(line, BLANKS)] == '#') {
        line += strspn(line, BLANKS) + 1;
        line += strspn(line, BLANKS);
        marker++;
    }
    return strncmp(line, marker, strlen(marker)) == 0 ? line + strlen(marker) : NULL;
}

static bool starts_option(const char *text) {
    return text && text[strspn(text, BLANKS)] == '-';
}

static const char *next_line(const char *line) {
    line = strchrnul(line, '\n');
    return line + (*line == '\n');
}

int script_words_find(struct script_words *store, const struct submit_command *command, const char *text,
                      const char *marker, struct directives *directives, struct error *error) {
    store->next = store->storage = malloc(strlen(text) + 1);
    int result = store->storage ? 0 : error_errno(error, -ENOMEM, "cannot read %s", store->path);
    bool in_body = false, goes_on = false;
    size_t number = 1;
    for (const char *line = text; result == 0 && *line; line = next_line(line), number++) {
        const char *rest = goes_on ? line : after_marker(line, marker, command->is_marker_loose);
        const char *first = line + strspn(line, BLANKS);
        rest = command->is_marker_loose && !starts_option(rest) ? NULL : rest;
        if (rest && !in_body) {
            result = split_line(store, rest, store->path, number, error);
        } else if (starts_option(after_marker(first, marker, false))) {
            TEXT_SET(directives->notes->place, "%.140s:%zu", store->path, number);
            directives_note(directives, "this line %s, so the scheduler ignores it",
                            in_body ? "comes after the first command" : "is indented");
        }
        in_body |= !rest && !command->reads_whole_script && !strchr("#\n", *first);
        goes_on =
            rest && !in_body && command->joins_lines && *line != '\n' && strchrnul(line, '\n')[-1] == '\\';
    }
    return result;
}

static int copy_lines(struct lines *lines, FILE *stream, struct error *error) {
    int result;
    size_t number = 1;
    for (char *line; (result = lines_next(lines, &line, error)) > 0; number++) {
        for (; number < lines_number(lines); number++)
            fputc('\n', stream);
        fprintf(stream, "%s\n", line);
        if ((size_t)ftell(stream) - number > SCRIPT_MAX_BYTES || number > SCRIPT_MAX_BYTES)
            return error_set(error, -EFBIG, "%s is over %d MiB, too large for a job script",
                             lines_path(lines), SCRIPT_MAX_BYTES >> 20);
    }
    return result;
}

int script_text_load(const char *path, char **text, struct error *error) {
    CLEANUP(lines_close) struct lines *lines = NULL;
    size_t size;
    int result = lines_open(&lines, path, error);
    if (result < 0)
        return result;
    FILE *stream = open_memstream(text, &size);
    result = stream ? copy_lines(lines, stream, error) : 0;
    return !stream || fclose(stream) != 0 ? error_errno(error, -ENOMEM, "cannot read %s", path) : result;
}

char *script_text_read_exact(int fd, size_t *length) {
    char *text = NULL;
    *length = 0;
    for (char *grown; *length <= SCRIPT_MAX_BYTES && (grown = realloc(text, *length + READ_BYTES + 1));) {
        text = grown;
        ssize_t count = read(fd, text + *length, READ_BYTES);
        if (count < 0)
            break;
        *length += (size_t)count;
        text[*length] = '\0';
        if (count == 0)
            return text;
    }
    free(text);
    return NULL;
}

void script_text_put_quoted(FILE *stream, const char *before, const char *word) {
    fprintf(stream, "%s'", before);
    for (; *word; word++)
        *word == '\'' ? fputs("'\\''", stream) : fputc(*word, stream);
    fputc('\'', stream);
}

const struct scheduler *script_text_detect(const char *text) {
    for (const char *line = text; *line; line = next_line(line))
        for (size_t i = 0; i < SCHEDULER_COUNT; i++) {
            const struct submit_command *command = schedulers[i]->submit;
            const char *rest = command && command->marker ? after_marker(line, command->marker, false) : NULL;
            /* "#$" also starts lines that are merely commented out. */
            if (starts_option(rest) || (rest && strlen(command->marker) > 2 && strchr(" \t", *rest)))
                return schedulers[i];
        }
    for (size_t i = 0; i < SCHEDULER_COUNT; i++)
        if (schedulers[i]->submit && schedulers[i]->submit->is_own && schedulers[i]->submit->is_own(text))
            return schedulers[i];
    return NULL;
}
