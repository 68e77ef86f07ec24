/* Recognises stored runs afresh. A run does not say where its name came from, or which of its words were
 * files, so both are worked out from its name and arguments. */
#include "recognise/command.h"
#include "recognise/words.h"
#include <string.h>

/* Where `length` bytes of `word` stand in the text between such bytes as end a word; NULL if nowhere. */
static const char *find_word(const char *text, const char *word, size_t length) {
    static const char ends[] = " \t\n'\"/=;|&()<>`";
    const char *end = text + strlen(text);
    for (const char *at = text; length > 0 && (at = memmem(at, (size_t)(end - at), word, length)); at++)
        if ((at == text || strchr(ends, at[-1])) && strchr(ends, at[length]))
            return at;
    return NULL;
}

/* A word that was no file is still to be seen in the name or the arguments. */
static bool was_file(const struct hr_operand *operand, void *context) {
    const struct hr_job *job = context;
    char bytes[64];
    struct hr_text shape = hr_text_over(bytes, sizeof bytes);
    hr_abstract(operand->path, false, &shape);
    if (hr_is_verb(operand->path) || job->input_bytes == 0)
        *operand->type = HR_FILE_FOLDER;
    return !find_word(job->arguments, bytes, shape.length) &&
           !find_word(job->name, operand->path, strlen(operand->path));
}

/* A name that was worked out is made of the command's words, and a wrong one stopped short of the program. */
static bool came_from_command(const char *name, const char *command, const char *better) {
    const char *first = find_word(command, name, strcspn(name, " ;"));
    for (const char *at = name; *at; at += strspn(at, " ;|")) {
        size_t length = strcspn(at, " ;|");
        if (!find_word(command, at, length))
            return false;
        at += length;
    }
    const char *program = find_word(command, better, strcspn(better, " ;"));
    return !strpbrk(name, "\n\t=<>&\"'") && first && program && first <= program;
}

bool hr_identify_stored(const struct hr_job *job, struct hr_identity *identity) {
    const char *command = job->command;
    if (!command || !job->name || !job->arguments || (job->label && strcmp(job->label, job->name) == 0) ||
        hr_identify_line(command, was_file, (void *)job, identity) < 0)
        return false;
    /* The same arguments show that the command was read in the same way, and so that the name was given. */
    return strcmp(identity->name, job->name) != 0 && strcmp(identity->arguments, job->arguments) != 0 &&
           came_from_command(job->name, command, identity->name);
}
