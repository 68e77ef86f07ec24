/* Turns a command line into the terms by which its runs are recognised, with its secrets left out. */
#ifndef HEADROOM_IDENTITY_H
#define HEADROOM_IDENTITY_H

#include <stdbool.h>

/* Longer texts are cut, and end with "...". */
struct hr_identity {
    char name[128];      /* "bwa mem | samtools sort" */
    char arguments[384]; /* "-t # *.fa *.fq.gz | -o *.bam" */
    char command[1024];  /* shell-quoted */
};

/* A word that may name a file which the job reads. */
struct hr_operand {
    const char *path;
    const char *folder; /* where a `cd` earlier in a shell line led; empty if there was none */
    bool expands;       /* a shell will expand variables or patterns in it */
};

/* Returns whether the path exists, which tells a file from a subcommand. */
typedef bool hr_operand_visitor(const struct hr_operand *operand, void *context);

/* `argv` ends with NULL. Returns 0, or -ENOMEM with an empty identity. */
int hr_identify(char *const *argv, hr_operand_visitor *visit, void *context, struct hr_identity *identity);

/* Returns a copy of a shell line with its secrets replaced by "***", for free(); NULL if memory runs out. */
char *hr_mask_line(const char *line);

#endif
