/* The answer of `predict`, for a person and for a program. */
#pragma once

#include "estimate/estimate.h"
#include <stdio.h>

struct answer {
    const struct lookup *lookup;
    const struct script *script; /* may be NULL */
    const struct estimate *estimates;
    size_t count;
    struct request_form form;
    bool cpus_were_chosen, types_were_chosen, nodes_were_chosen, compares_nodes, explain;
};

int answer_print_text(const struct answer *answer);
int answer_print_json(FILE *stream, const struct answer *answer);

/* The request to paste. */
struct request_text answer_request(const struct answer *answer, const struct estimate *estimate);
