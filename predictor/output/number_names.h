/* The names that stand beside printed numbers, such as "Epoch", "val_acc" and "--max-steps", as hashes. */
#pragma once

#include "model/ascii.h"
#include <stddef.h>
#include <stdint.h>

/* All zero for no name. */
struct number_name {
    uint32_t key;
    uint32_t stem;     /* the start of its last noun: "Epoch", "num_epochs" and "nepoch" have one stem */
    bool is_plural;    /* "epochs" */
    bool is_qualified; /* by a word such as "max" or "num" */
    bool is_limit;     /* that word is one such as "max" or "total" */
    bool is_compound;  /* it has other nouns, as "warmup_steps" does, and no "max" or "total" */
    bool is_measure;   /* its number is no count of work: an accuracy, a loss, a load */
    bool counts_down;  /* "remaining" */
    bool is_interval;  /* it says how often something is done: "every", "period" */
    bool is_loop;      /* its noun is a usual word for the turn of a loop */
};

/* The text is letters, with '_' or '-' between its words. */
struct number_name hr_name_of(const char *text, size_t length);

/* The name of two in a row, such as "number" and "steps". The first may be all zero. */
struct number_name hr_name_join(struct number_name first, struct number_name last);

/* Whether one abbreviates the other, as "it" does "iterations". */
bool hr_stems_agree(uint32_t a, uint32_t b);

/* Whether a word, in any case, is in a list of small-letter words that each have a space on both sides. */
bool hr_word_is_in(const char *word, size_t length, const char *list);
