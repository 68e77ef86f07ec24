/* Turns a command line into the terms by which its runs are recognised, with its secrets left out. */
#ifndef HEADROOM_IDENTITY_H
#define HEADROOM_IDENTITY_H

#include <headroom/version.h>
#include <stdbool.h>

HR_BEGIN_DECLS

/* Longer texts are cut, and end with "...". */
struct hr_identity {
    char name[128];      /* "bwa mem | samtools sort" */
    char arguments[384]; /* "-t # *.fa *.fq.gz | -o *.bam" */
    char command[1024];  /* shell-quoted */
    HR_RESERVED(8);
};

/* A word that may name a file which the job reads. */
struct hr_operand {
    const char *path;
    const char *folder; /* where a `cd` earlier in a shell line led; empty if there was none */
    bool expands;       /* a shell will expand variables or patterns in it */
    HR_RESERVED(2);
};

/* Returns whether the path exists, which tells a file from a subcommand. */
typedef bool hr_operand_visitor(const struct hr_operand *operand, void *context);

/* `argv` ends with NULL. Returns 0, or -ENOMEM with an empty identity. */
int hr_identify(char *const *argv, hr_operand_visitor *visit, void *context, struct hr_identity *identity);

/* Returns a copy of a shell line with its secrets replaced by "***", for free(); NULL if memory runs out. */
char *hr_mask_line(const char *line);

HR_END_DECLS

#endif
