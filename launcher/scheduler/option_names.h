/* Finds a word among a submit command's options. struct directive says how their names are listed. */
#pragma once

#include "scheduler/table.h"

struct option_match {
    const struct directive *row; /* NULL if there is none */
    char name[40];
    int value_count;
    bool has_more_values;
    bool is_value_optional; /* it is then only ever part of the option's own word */
    bool is_outdated;       /* an abbreviation that later releases find ambiguous */
    size_t candidates;      /* above 1 if it is ambiguous */
};

/* By the first `length` bytes of `word`, which has no dashes. */
struct option_match option_find_name(const struct submit_command *command, const char *word, size_t length);
struct option_match option_find_letter(const struct submit_command *command, char letter);
