/* What can be found out about a job before it starts: its settings files, its inputs, its script and its kind
 * of machine. */
#pragma once

#include <headroom/attributes.h>
#include <headroom/identity.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

/* settings.c */

/* A file with more bytes or values than these is data. */
#define SETTINGS_MAX_BYTES 65536
#define SETTINGS_MAX_VALUES 1000
#define SETTINGS_MAX_KEPT 48

struct settings_numbers {
    struct {
        char name[HR_PARAMETER_NAME_SIZE]; /* with dots between the levels */
        double number;
    } all[SETTINGS_MAX_KEPT];
    size_t count, file_count;
};

/* Adds the file's numbers, except those with the names of secrets. Returns false, with nothing added, if it
 * is not a settings file. */
bool settings_read(struct settings_numbers *numbers, const char *path);

/* Returns the text of a regular file of at most SETTINGS_MAX_BYTES with no NUL in it, for free(), or NULL. */
char *settings_read_text(const char *path);

/* An hr_parameter_visitor that adds a script's numbers, by the same rule. */
void settings_add_from_script(const struct hr_attribute *parameter, void *numbers);

/* inputs.c */

#define SCRIPT_FILE_MAX_BYTES 65536

/* A shape has this many digits for the programs, and as many for their arguments. They are too few to confirm
 * a guess at a password. */
#define SCRIPT_SHAPE_DIGITS 5

/* The digests by which a script is recognised under any path, and by which a rewritten one is noticed. */
struct script_marks {
    char hash[17];                           /* of the whole text */
    char shape[2 * SCRIPT_SHAPE_DIGITS + 1]; /* empty unless it is for a shell */
};

/* Goes by the script's first line, or else by its file's name, which may be NULL. */
bool script_is_for_a_shell(const char *text, const char *name);
struct script_marks script_marks_of(const char *text, const char *name);

/* The digests of the script that gave a command its name. Both are empty if that is not a small text file. */
struct script_marks script_marks_of_command(char *const *argv, const char *name);

#define INPUTS_MAX_ENTRIES 20000

/* More inputs than this are a list of like things, of which only the total counts. */
#define INPUTS_MAX_APART 4

/* Outputs tend to come last, so only a command's last words are followed. */
#define INPUTS_MAX_FOLLOWED 12

/* A word that may name an output, as it was before the job. */
struct named_file {
    char path[256]; /* empty if it is too long */
    uint64_t bytes;
    uint64_t stamp; /* changes when the file is written; 0 if there is none */
    size_t input;   /* its place in `apart_bytes` */
    bool is_folder;
};

/* Starts as {0}. */
struct inputs {
    uint64_t named_bytes, other_bytes;
    uint64_t folder_bytes; /* of the named folders, each at least 1; they are no part of the input size */
    size_t words, entries;
    struct {
        dev_t device;
        ino_t inode;
    } seen[64];
    size_t seen_count;
    uint64_t apart_bytes[2 * INPUTS_MAX_APART]; /* of each word, pattern or folder; 0 for an output */
    size_t count;
    struct named_file followed[INPUTS_MAX_FOLLOWED]; /* a ring */
    size_t followed_count;
    struct settings_numbers settings; /* from the named files that are settings, and so no input */
};

/* A visitor for hr_identify, with the inputs as its context. */
bool inputs_add_operand(const struct hr_operand *operand, void *inputs);

/* A file, or a folder with all below it. Returns a negative errno; -E2BIG if only part of it was counted. */
int inputs_add_tree(struct inputs *inputs, const char *path);

void inputs_add_stdin(struct inputs *inputs);
uint64_t inputs_bytes(const struct inputs *inputs);

/* The followed word at this distance from the last; NULL past the first. */
struct named_file *inputs_followed(struct inputs *inputs, size_t distance);

/* Whether the file or folder has been made or written since it was added. */
bool inputs_has_changed(const struct named_file *file);

/* Takes an output out of the input sizes. */
void inputs_mark_output(struct inputs *inputs, struct named_file *file);

/* node_type.c */

/* Such as "intel-xeon-gold-6248". */
void node_type_find(char *type, size_t size);

/* The same from a processor's own name, such as "Intel(R) Xeon(R) Gold 6248 CPU @ 2.50GHz". */
void node_type_from_model(const char *model, char *type, size_t size);
