/* What stdout can show, and text made to fit it. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

enum ink { INK_PLAIN, INK_BOLD, INK_DIM, INK_RED, INK_GREEN, INK_YELLOW, INK_BLUE, INK_MAGENTA };

struct terminal {
    FILE *out;
    int columns, rows; /* 0 where there is no edge, as in a pipe */
    bool colour, unicode;
};

/* Whether a descriptor leads to a terminal that obeys escape sequences. */
bool terminal_is_capable(int fd);

/* Colour needs a terminal and no NO_COLOR. COLUMNS overrides the width. */
struct terminal terminal_detect(void);

const char *terminal_ink(const struct terminal *terminal, enum ink ink);

/* The columns that printable UTF-8 text takes. */
int text_width(const char *text);

/* Writes printable text in exactly `width` columns. Text that is too long loses its middle. */
void terminal_put_fitted(const struct terminal *terminal, const char *text, int width, bool to_right);

/* Writes any text from column `indent` on, wrapped back to that column, and ends the line. */
void terminal_put_wrapped(const struct terminal *terminal, const char *text, int indent);

/* A column filled to `eighths` of its height, from 0 to 8. */
const char *terminal_block(const struct terminal *terminal, int eighths);

#define LINE_LABEL_WIDTH 10

/* A labelled line of clauses with commas between them. It starts with only its terminal set. */
struct labelled_line {
    const struct terminal *terminal;
    char text[8192];
};

void line_add_if(struct labelled_line *line, bool is_known, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void line_add_text(struct labelled_line *line, const char *format,
                   const char *text); /* unless it is NULL or empty */

/* Prints the line unless it is empty, and empties it for the next. */
void line_print(struct labelled_line *line, const char *label);
