/* `headroom predict`: the forecast for a job on each of the allocations that are to be compared. */
#pragma once

#include "scheduler/table.h"
#include "text/options.h"

enum { MAX_LISTED = 32, SYNTAX_NOT_CHOSEN = SYNTAX_HEADROOM + 1 };

struct predict_options {
    bool json, explain;
    const char *name, *cpus, *types, *nodes;
    struct word_list inputs, parameters;
    uint64_t input_bytes, memory_bytes;
    double time_sec;
    enum request_syntax syntax;
};

/* In rising order. */
struct counts {
    double all[MAX_LISTED];
    size_t count;
};

/* Every CPU count is tried on every count of nodes of every type. */
struct choices {
    struct counts cpus, nodes;
    const char *types[MAX_LISTED];
    size_t type_count;
    char type_text[2048];
};

/* `argv` is a command, a job script, or a submit command with its options. */
int predict_print(const struct predict_options *settings, struct choices *choices, char **argv,
                  struct error *error);
