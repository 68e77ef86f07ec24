/* Finds the numbers in printed text, with the names beside them. The text may be cut anywhere. */
#pragma once

#include "model/ascii.h"
#include <stddef.h>
#include <stdint.h>

/* A name such as "Epoch", "val_acc" or "--max-steps", as hashes. It is all zero for no name. */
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

enum number_form { FORM_PLAIN, FORM_FRACTION, FORM_PERCENT };

struct printed_number {
    enum number_form form;
    double value, total; /* the total is 0 for a plain number */
    double t_sec;
    struct number_name label;  /* the last name before it in its line, or else the heading of its column */
    struct number_name phrase; /* the label with the words before it, back to a mark or a number */
    struct number_name unit;   /* a plural right after it, as in "300 reads" */
    bool has_heading;          /* the label is a heading */
    unsigned stream;
    unsigned place; /* how many numbers lie between the label and it */
};

typedef void number_visitor(const struct printed_number *number, void *context);

/* A larger number is an id of some kind. */
#define LARGEST_COUNT 1e18

#define SCANNER_WORD_BYTES 96

struct scanner {
    number_visitor *visit;
    void *context;
    unsigned stream;
    enum { SCAN_TEXT, SCAN_ESCAPE, SCAN_CONTROL, SCAN_SKIP_LINE } mode;
    char word[SCANNER_WORD_BYTES + 1]; /* the text since the last space, until the next one comes */
    size_t length;
    double word_sec;

    struct printed_number next; /* the label and place that the line's next number will have */
    struct printed_number held; /* a number that the text after it may still change */
    enum { HELD_NONE, HELD_NUMBER, HELD_WANTS_TOTAL } holding;
    bool held_may_be_date, held_is_padded, held_has_suffix;
    bool is_in_phrase;                      /* the last thing read was a name */
    double last_share;                      /* of the line's latest fraction; -1 for none */
    struct number_name first_name, heading; /* of this line, and of the last that had no number */
    bool line_has_number;
    double run_length,
        run_end; /* of a table of steps that "run 5000" has announced; the end is 0 before it */
};

void hr_scanner_read(struct scanner *scanner, const char *text, size_t length, double t_sec);

/* Drops the line under way, up to the next line's start. */
void hr_scanner_skip_line(struct scanner *scanner);

/* Reads a number such as 12, 1,200, 1_200 or 1.2e3 that starts with a digit, and returns its end. */
const char *hr_number_parse(const char *text, double *value);
