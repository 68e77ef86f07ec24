/* A submit command's options, from its command line, the environment and the script, read as that command
 * reads them. The environment is the caller's own. */
#include "scheduler/submission.h"

#include "os/cleanup.h"
#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

struct option_match {
    const struct directive *row; /* NULL if there is none */
    char name[40];
    int value_count;
    bool has_more_values;
    bool is_value_optional; /* it is then only ever part of the option's own word */
    bool is_outdated;       /* an abbreviation that later releases find ambiguous */
    size_t candidates;      /* above 1 if it is ambiguous */
};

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

static struct option_match option_find_letter(const struct submit_command *command, char letter) {
    for (struct option_cursor cursor = {command->options}; next_option(&cursor);)
        if (cursor.letter == letter)
            return cursor.match;
    return (struct option_match){0};
}

/* By the first `length` bytes of `word`, which has no dashes. */
static struct option_match option_find_name(const struct submit_command *command, const char *word,
                                            size_t length) {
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

#define MAX_INCLUDE_DEPTH 4

/* A list of options, and how far it has been read. */
struct option_reader {
    struct submission *submission;
    const struct submit_command *command;
    char *const *words;
    const char *path;    /* NULL for a command line */
    const size_t *lines; /* of each word in that file */
    size_t at, first_given, script_at;
    struct error *error;
};

static bool is_file(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static const char *find_given(const struct submission *submission, const char *name, size_t from) {
    for (size_t i = submission->given.count, length = strlen(name); i > from; i--)
        if (strncmp(submission->given.words[i - 1], name, length) == 0 &&
            submission->given.words[i - 1][length] == '=')
            return submission->given.words[i - 1] + length + 1;
    return NULL;
}

const char *submission_option(const struct submission *submission, const char *name) {
    return find_given(submission, name, 0);
}

static int refuse(const struct option_reader *reader, const char *word, const char *cause, const char *more) {
    return error_set(reader->error, -EINVAL, "%s: \"%.80s\" %s%s", reader->submission->notes.place, word,
                     cause, more);
}

static int apply(struct option_reader *reader, const struct option_match *match, const char *value) {
    struct submission *submission = reader->submission;
    const struct submit_command *command = reader->command;
    struct directives other = {submission->directives.scheduler};
    struct directives *directives = submission->is_first_component ? &submission->directives : &other;
    bool is_long = command->style == OPTIONS_GETOPT && match->name[1];
    TEXT_SET(submission->notes.option, "%s%s", is_long ? "--" : "-", match->name);
    const char *earlier = reader->path && command->first_counts && strstr(command->first_counts, match->name)
                              ? find_given(submission, match->name, reader->first_given)
                              : NULL;
    if (earlier && strcmp(earlier, value) != 0)
        directives_note(directives, "-%s is given twice, and the first counts", match->name);
    if (earlier)
        return 0;
    if (match->is_outdated)
        directives_note(directives, "today's %s finds this abbreviation ambiguous: write --%s", command->name,
                        match->name);
    if (submission->is_first_component && command == directives->scheduler->submit)
        argv_add(&submission->given, "%s=%s", match->name, value);
    if (command->include_option && strcmp(match->name, command->include_option) == 0)
        return is_file(value) ? submission_read_file(submission, value, reader->error)
                              : refuse(reader, value, "is not a file of options", "");
    const char *wanted = directive_apply(directives, match->row, value);
    return wanted ? refuse(reader, directives->bad_value, "is not ", wanted) : 0;
}

/* Where their number is not known, values go on to the next option, the end of a line, or a script. */
static void pass_values(struct option_reader *reader) {
    for (const char *next; (next = reader->words[reader->at + 1]) && *next != '-' &&
                           (reader->path ? reader->lines[reader->at] == reader->lines[reader->at + 1]
                                         : !is_file(next) && reader->words[reader->at + 2]);)
        reader->at++;
}

/* `joined` is the part of the option's own word that holds its value, if any does. */
static int take_values(struct option_reader *reader, const struct option_match *match, const char *joined) {
    const char *word = reader->words[reader->at], *values[2] = {joined};
    if (match->candidates > 1)
        return refuse(reader, word, "is ambiguous: write the option out", "");
    if (joined && !match->value_count && !match->is_value_optional)
        return refuse(reader, word, "takes no value", "");
    for (int i = joined != NULL; i < match->value_count; i++)
        if (!(values[i] = reader->words[++reader->at]))
            return refuse(reader, word, "lacks its value", "");
    if (match->has_more_values)
        pass_values(reader);
    char pair[256];
    if (values[1])
        TEXT_SET(pair, "%s %s", values[0], values[1]);
    return apply(reader, match, values[1] ? pair : values[0] ? values[0] : "");
}

/* Sites add options of their own. */
static int pass_unknown(struct option_reader *reader) {
    const char *word = reader->words[reader->at];
    reader->submission->has_unknown_option = true;
    TEXT_SET(reader->submission->notes.option, "%s", word);
    directive_unread(&reader->submission->directives, NULL, "");
    if (!strchr(word, '='))
        pass_values(reader);
    return 0;
}

static int read_letters(struct option_reader *reader, const char *letters) {
    for (int result = 0; *letters; letters++) {
        struct option_match match = option_find_letter(reader->command, *letters);
        if (!match.row)
            return pass_unknown(reader);
        if (match.value_count || match.is_value_optional)
            return take_values(reader, &match, letters[1] ? letters + 1 : NULL);
        if ((result = apply(reader, &match, "")) < 0)
            return result;
    }
    return 0;
}

static int read_option(struct option_reader *reader) {
    const char *word = reader->words[reader->at] + 1;
    bool is_getopt = reader->command->style == OPTIONS_GETOPT;
    if (is_getopt && *word != '-')
        return read_letters(reader, word);
    word += is_getopt;
    size_t length = strcspn(word, is_getopt ? "=" : "");
    struct option_match match = option_find_name(reader->command, word, length);
    const char *rest = word + (is_getopt ? length : MIN(length, strlen(match.name)));
    return match.row ? take_values(reader, &match, *rest ? rest + is_getopt : NULL) : pass_unknown(reader);
}

static bool starts_component(const struct option_reader *reader, const char *word) {
    return reader->command->has_components &&
           (reader->path ? strcasecmp(word, "hetjob") == 0 || strcasecmp(word, "packjob") == 0
                         : strcmp(word, ":") == 0);
}

/* Stops at the first word that is no option. */
static int read_options(struct option_reader *reader) {
    struct submission *submission = reader->submission;
    int result = 0;
    size_t components = 1;
    reader->first_given = submission->given.count;
    for (const char *word; result == 0 && (word = reader->words[reader->at]); reader->at++) {
        if (reader->path)
            TEXT_SET(submission->notes.place, "%.140s:%zu", reader->path, reader->lines[reader->at]);
        else
            TEXT_SET(submission->notes.place, "%s", reader->command->name);
        /* Grid Engine's -soft lasts to the end of its line. */
        if (reader->path ? reader->at == 0 || reader->lines[reader->at] != reader->lines[reader->at - 1]
                         : reader->at == 1)
            submission->directives.is_soft = false;
        /* Pasting from a web page or a document turns hyphens into these dashes. */
        if (strncmp(word, "\u2013", 3) == 0 || strncmp(word, "\u2014", 3) == 0)
            return refuse(reader, word, "starts with a typographic dash: retype it with hyphens", "");
        if (starts_component(reader, word)) {
            submission->is_first_component = false;
            if (++components > submission->component_count)
                submission->component_count = components;
        } else if (reader->command->takes_definitions && (word[0] != '-' || !word[1])) {
            if (strchr(word, '=') && !is_file(word))
                argv_add(&submission->given, "define=%s", word);
            else if (!reader->script_at && word[0] != '-')
                reader->script_at = reader->at;
        } else if (reader->path && reader->command->allows_stray_words && word[0] != '-') {
            pass_unknown(reader);
        } else if (word[0] != '-' || !word[1] || strcmp(word, "--") == 0) {
            reader->at += strcmp(word, "--") == 0;
            break;
        } else if ((result = read_option(reader)) < 0) {
            return result;
        }
    }
    submission->is_first_component = true;
    return 0;
}

static int read_text(struct submission *submission, const struct submit_command *command, const char *text,
                     const char *path, const char *marker, struct error *error) {
    CLEANUP(script_words_release) struct script_words found = {path};
    int result = script_words_find(&found, command, text, marker, &submission->directives, error);
    struct option_reader reader = {submission, command, found.words, path, found.lines, .error = error};
    if (result < 0 || !found.words || (result = read_options(&reader)) < 0 || !found.words[reader.at])
        return result;
    return refuse(&reader, found.words[reader.at], "is neither an option nor the value of one", "");
}

int submission_read_lines(struct submission *submission, const struct submit_command *command,
                          const char *marker, struct error *error) {
    return read_text(submission, command, submission->text, submission->path ? submission->path : "stdin",
                     marker, error);
}

int submission_read_file(struct submission *submission, const char *path, struct error *error) {
    AUTO_FREE char *text = NULL;
    if (!is_file(path))
        return 0;
    if (submission->depth == MAX_INCLUDE_DEPTH)
        return error_set(error, -EINVAL, "%s: files of options include each other too deeply", path);
    int result = script_text_load(path, &text, error);
    submission->depth++;
    if (result == 0)
        result = read_text(submission, submission->directives.scheduler->submit, text, path, "", error);
    submission->depth--;
    return result;
}

static int read_variables(struct option_reader *reader) {
    int result = 0;
    char variable[40], name[40];
    for (const char *at = reader->command->variables;
         result == 0 && at && sscanf(at, " %39[^=]=%39s", variable, name) == 2; at = strchr(at + 1, ' ')) {
        struct option_match match = option_find_name(reader->command, name, strlen(name));
        const char *value = getenv(variable);
        TEXT_SET(reader->submission->notes.place, "%s", variable);
        if (value && (*value || !match.value_count))
            result = apply(reader, &match, match.value_count || match.is_value_optional ? value : "");
    }
    return result;
}

static char *join_words(char *const *words) {
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    for (; stream && *words; words++)
        fprintf(stream, "%s%c", *words, words[1] ? ' ' : '\n');
    return stream && fclose(stream) == 0 ? text : NULL;
}

/* A first reading of the command line finds the script, and whatever changes how that is read. */
static int find_script(struct submission *submission, const struct submission *line, char *const *operands,
                       const char *text, struct error *error) {
    const struct submit_command *command = submission->directives.scheduler->submit;
    const char *wrapped = submission_option(line, "wrap");
    if (wrapped && *operands)
        return error_set(error, -EINVAL, "%s takes a script or --wrap, not both", command->name);
    submission->path = *operands;
    submission->is_wrapped = wrapped || (*operands &&
                                         (line->directives.is_command || strcmp(operands[-1], "--") == 0 ||
                                          (command->takes_command && !is_file(*operands))) &&
                                         !command->has_components);
    submission->was_loaded = !submission->is_wrapped && !text && *operands && is_file(*operands);
    if (!submission->is_wrapped && !text)
        return submission->was_loaded ? script_text_load(*operands, &submission->text, error) : 0;
    submission->text = wrapped                  ? strdup(wrapped)
                       : submission->is_wrapped ? join_words(operands)
                                                : strdup(text);
    return submission->text ? 0 : error_errno(error, -ENOMEM, "cannot read the script");
}

static int read_script(struct submission *submission, const struct submission *line, struct error *error) {
    const struct submit_command *command = submission->directives.scheduler->submit;
    const char *marker = command->marker_option ? submission_option(line, command->marker_option) : NULL;
    marker = marker ? marker : command->marker_variable ? getenv(command->marker_variable) : NULL;
    marker = marker ? marker : command->marker;
    int result = command->read_defaults ? command->read_defaults(submission, error) : 0;
    if (result < 0 || !submission->text || submission->is_wrapped)
        return result;
    if (marker && *marker)
        result = submission_read_lines(submission, command, marker, error);
    return result == 0 && command->read_more ? command->read_more(submission, line, error) : result;
}

static void start(struct submission *submission, const struct scheduler *scheduler) {
    *submission = (struct submission){
        {scheduler, &submission->notes}, .component_count = 1, .is_first_component = true};
}

int submission_read(struct submission *submission, const struct scheduler *scheduler, char *const *argv,
                    const char *text, struct error *error) {
    CLEANUP(submission_clear) struct submission line;
    struct directives *directives = &submission->directives;
    start(&line, scheduler);
    start(submission, scheduler);
    struct option_reader reader = {&line, scheduler->submit, argv, .at = 1, .error = error};
    int result = read_options(&reader);
    if (result < 0)
        return result;
    size_t at = reader.script_at ? reader.script_at : reader.at;
    submission->script_index = argv[at] ? at : 0;
    if ((result = find_script(submission, &line, argv + at, text, error)) < 0)
        return result;
    reader = (struct option_reader){submission, scheduler->submit, argv, .at = 1, .error = error};
    if ((result = read_script(submission, &line, error)) < 0 || (result = read_variables(&reader)) < 0 ||
        (result = read_options(&reader)) < 0)
        return result;
    if (line.given.out_of_memory || submission->given.out_of_memory)
        return error_errno(error, -ENOMEM, "cannot read the options");
    TEXT_SET(submission->notes.place, "%s", submission->path ? submission->path : scheduler->submit->name);
    if (submission->component_count > 1)
        directives_note(directives, "only the first of the job's %zu components is forecast",
                        submission->component_count);
    if (!*directives->name)
        TEXT_SET(directives->name, "%s",
                 submission->path         ? basename(submission->path)
                 : submission->is_wrapped ? "wrap"
                                          : scheduler->submit->stdin_name);
    directives_settle(directives);
    return scheduler->submit->finish ? scheduler->submit->finish(submission, error) : 0;
}

void submission_clear(struct submission *submission) {
    argv_release(&submission->given);
    free(submission->text);
    submission->text = NULL;
}
