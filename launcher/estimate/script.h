/* A batch job's script: what its #SBATCH or #PBS lines ask for, and the commands that it runs. */
#pragma once

#include "scheduler/directives.h"

#define SCRIPT_MAX_COMMANDS 256
#define SCRIPT_MAX_WORDS 256 /* of one line; the rest are dropped */
#define SCRIPT_MAX_BYTES (16 << 20)

struct script {
    const char *path;
    struct directives directives;
    char *commands[SCRIPT_MAX_COMMANDS]; /* the first logical lines, with their here-documents */
    size_t command_count;
    size_t ignored_line; /* the first directive that comes too late to count; 0 for none */
};

/* Reads the script that a command line stands for: "sbatch [OPTION]... FILE", "qsub [OPTION]... FILE", or a
 * file with directives. Returns 1, or 0 if the line is an ordinary command. */
int script_read(struct script *script, char **argv, struct error *error);
void script_clear(struct script *script);
