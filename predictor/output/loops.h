/* From the text that a job prints to its numbers, and from those to its loops and their totals. */
#pragma once

#include "model/ascii.h"
#include <headroom/output.h>
#include <stddef.h>
#include <stdint.h>

/* scanner.c */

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

/* loops.c */

#define MAX_TOTALS 96

struct named_total {
    struct number_name name;
    double value;
    double t_sec; /* when it was first printed; -1 for an argument */
};

struct named_totals {
    struct named_total all[MAX_TOTALS];
    size_t count;
};

/* Takes the numbers in the job's command, and in its script. */
void hr_totals_add_job(struct named_totals *totals, const struct hr_job *job);

/* A count that needs a total. */
struct total_query {
    struct number_name label, unit;
    double value, first_sec;
    uint32_t learnt_key; /* the name that earlier runs found their total under; 0 for none */
};

struct found_total {
    double value;  /* 0 if there is none, or if two are equally likely */
    bool is_guess; /* it is only the one argument that could be the total */
};

struct found_total hr_totals_find(const struct named_totals *totals, const struct total_query *query);

/* The key of the total that a count has ended at, to within one stride; 0 if there is none. */
uint32_t hr_totals_find_reached(const struct named_totals *totals, const struct total_query *query,
                                double stride);

#define MAX_LOOPS 48
#define MAX_LOOP_POINTS 20

/* A lap is one rise of the counter. An inner loop has many, and the whole job's loop has one. */
struct loop {
    uint64_t id;
    uint32_t key; /* the same in every run of the program, whatever the total */
    enum number_form form;
    struct number_name label, unit;
    double total;               /* as printed beside it; else 0 */
    double first_sec, seen_sec; /* in any lap */
    unsigned earlier_laps;
    unsigned stream; /* which it was last seen in */

    /* The rest is of the present lap. */
    double start_value, start_sec;
    double previous_value, stride; /* the stride is the least rise */
    double longest_gap_sec;
    unsigned rises, falls;
    struct hr_point points[MAX_LOOP_POINTS]; /* when it got to each value; both rise */
    size_t count;
};

struct loops {
    struct scanner scanners[HR_MAX_STREAMS];
    struct named_totals totals;
    struct loop all[MAX_LOOPS];
    size_t count;
};

/* For free(). NULL if memory runs out. */
struct loops *hr_loops_create(void);
void hr_loops_read(struct loops *loops, const struct hr_output *output);

static inline struct hr_point loop_latest(const struct loop *loop) {
    return loop->points[loop->count - 1];
}

/* A number that wanders up and down counts nothing. */
bool hr_loop_is_noise(const struct loop *loop);

/* What a loop's pace says of its end. */
struct loop_pace {
    double per_sec;
    double unevenness; /* how far the pace has changed, in logarithms */
};

/* Going by the first `count` points, at least 2. */
struct loop_pace hr_loop_pace(const struct loop *loop, size_t count);
