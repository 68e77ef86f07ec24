/* Turns a command line into the terms by which its runs are recognised, with its secrets left out. */
#ifndef HEADROOM_IDENTITY_H
#define HEADROOM_IDENTITY_H

#include <headroom/attributes.h>
#include <stdbool.h>

HR_BEGIN_DECLS

/* Longer texts are cut, and end with "...". */
struct hr_identity {
    char name[128];                             /* "bwa mem | samtools sort" */
    char arguments[384];                        /* "-t # *.fa *.fq.gz | -o *.bam" */
    char command[1024];                         /* shell-quoted */
    uint32_t programs_digest, arguments_digest; /* of all of the name and the arguments, less the numbers */
};

enum hr_file_type { HR_FILE_OTHER, HR_FILE_FOLDER, HR_FILE_EXECUTABLE };

/* A word that may name a file which the job reads. */
struct hr_operand {
    const char *path;
    const char *folder;  /* where a `cd` earlier in a shell line led; empty if there was none */
    bool expands;        /* a shell will expand variables or patterns in it */
    bool may_be_program; /* this only asks for its type; if it is an input, it is visited again */
    bool passes_folder;  /* a folder of this name is no input, as after `cd` or in place of a subcommand */
    enum hr_file_type *type; /* the visitor may say here what it found */
};

/* Returns whether the path exists, which tells a file from a subcommand. */
typedef bool hr_operand_visitor(const struct hr_operand *operand, void *context);

/* `argv` ends with NULL. Returns 0, or -ENOMEM with an empty identity. */
int hr_identify(char *const *argv, hr_operand_visitor *visit, void *context, struct hr_identity *identity);

/* The parameters are parts of the script's text, so any of them may be a secret. */
struct hr_script_visitors {
    hr_operand_visitor *operand; /* either may be NULL */
    hr_parameter_visitor *parameter;
    void *context;
};

/* The same for the text of a shell script, of which the identity keeps no text but the names of its first
 * programs. Those are its name and its command, and its arguments are a digest. */
int hr_identify_script(const char *text, const struct hr_script_visitors *visitors,
                       struct hr_identity *identity);

/* Recognises a job afresh from its stored command, and looks at no file. Returns true, with a name and
 * arguments, if an earlier version named it otherwise. A name that a user or a scheduler gave is kept. */
bool hr_identify_stored(const struct hr_job *job, struct hr_identity *identity);

/* A name with "#" for its numbers and tags: align_S12_L002 and align_S7 are both align_#. NULL gives "". */
#define HR_KIND_SIZE 128
void hr_name_kind(const char *name, char kind[HR_KIND_SIZE]);

/* Whether unrelated jobs may well share the name, as with "job.sh" or "test". */
bool hr_name_is_generic(const char *name);

/* Returns a copy of a shell line with its secrets replaced by "***", for free(); NULL if memory runs out. */
char *hr_mask_line(const char *line);

/* Replaces each long random word, such as a key or a hash, with "***". The text never gets longer. */
void hr_mask_random_words(char *text);

HR_END_DECLS

#endif
