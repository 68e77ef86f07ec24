/* A request in the words of the system that it is to be pasted into. */
#pragma once

#include <headroom/predictor.h>

enum request_syntax {
    SYNTAX_SLURM,
    SYNTAX_PBS,
    SYNTAX_LSF,
    SYNTAX_GRID_ENGINE,
    SYNTAX_HTCONDOR,
    SYNTAX_NEXTFLOW,
    SYNTAX_SNAKEMAKE,
    SYNTAX_HEADROOM,
};

/* Indexed by the enum, and ended by NULL. */
extern const char *const request_syntax_names[];

struct request_text {
    char text[160];
};

/* Such as "--mem=6G --time=1:20:00". Figures are rounded up to round ones, and those that are 0 left out. */
struct request_text request_format(enum request_syntax syntax, const struct hr_request *request);
