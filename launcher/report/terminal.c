#include "report/terminal.h"

#include "os/cleanup.h"
#include "os/environment.h"
#include "text/message.h"
#include <locale.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <wchar.h>

#define LEAST_COLUMNS 20
#define MOST_COLUMNS 1000

static bool wants_unicode(void) {
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *locale = environment_text(variables[i]);
        if (*locale)
            return strcasestr(locale, "utf-8") || strcasestr(locale, "utf8");
    }
    return false;
}

bool terminal_is_capable(int fd) {
    return isatty(fd) && strcmp(environment_text("TERM"), "dumb") != 0;
}

struct terminal terminal_detect(void) {
    const char *columns = environment_text("COLUMNS");
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    long width = *columns ? strtol(columns, NULL, 10) : size.ws_col;
    setlocale(LC_CTYPE, "C.UTF-8"); /* for the widths of characters */
    return (struct terminal){
        .out = stdout,
        .columns = width <= 0              ? 0
                   : width < LEAST_COLUMNS ? LEAST_COLUMNS
                   : width > MOST_COLUMNS  ? MOST_COLUMNS
                                           : (int)width,
        .rows = size.ws_row,
        .colour = terminal_is_capable(STDOUT_FILENO) && !*environment_text("NO_COLOR"),
        .unicode = wants_unicode(),
    };
}

const char *terminal_ink(const struct terminal *terminal, enum ink ink) {
    static const char *const codes[] = {"\033[0m",    "\033[0;1m",  "\033[0;2m",  "\033[0;31m",
                                        "\033[0;32m", "\033[0;33m", "\033[0;34m", "\033[0;35m"};
    return terminal->colour ? codes[ink] : "";
}

/* Steps over one character, and returns its width. */
static int step(const char **at) {
    uint32_t code;
    size_t length = text_decode(*at, &code);
    *at += length ? length : 1;
    return length && wcwidth((wchar_t)code) >= 0 ? wcwidth((wchar_t)code) : 1;
}

int text_width(const char *text) {
    int width = 0;
    while (*text)
        width += step(&text);
    return width;
}

/* The end of the longest start of `text` that fits in `*room`, which is reduced by its width. */
static const char *fitting_end(const char *text, int *room) {
    for (const char *next = text; *next; text = next) {
        int width = step(&next);
        if (width > *room)
            break;
        *room -= width;
    }
    return text;
}

void terminal_put_fitted(const struct terminal *terminal, const char *text, int width, bool to_right) {
    int spare = width - text_width(text);
    if (spare >= 0) {
        fprintf(terminal->out, "%*s%s%*s", to_right ? spare : 0, "", text, to_right ? 0 : spare, "");
        return;
    }
    int room = width / 2;
    const char *cut = fitting_end(text, &room), *tail = cut;
    for (spare--; *tail && spare < 0;)
        spare += step(&tail);
    fprintf(terminal->out, "%.*s%s%s%*s", (int)(cut - text), text, terminal->unicode ? "…" : "~", tail, spare,
            "");
}

void terminal_put_wrapped(const struct terminal *terminal, const char *text, int indent) {
    AUTO_FREE char *copy = strdup(text);
    const char *at = copy ? text_make_printable(copy) : "";
    do {
        int room = terminal->columns > indent + 1 ? terminal->columns - indent : MOST_COLUMNS * 100;
        const char *end = fitting_end(at, &room), *space = memrchr(at, ' ', (size_t)(end - at) + 1);
        if (*end && space && space > at)
            end = space;
        fprintf(terminal->out, "%*s%.*s\n", at == copy ? 0 : indent, "", (int)(end - at), at);
        at = end + strspn(end, " ");
    } while (*at);
}

const char *terminal_block(const struct terminal *terminal, int eighths) {
    static const char *const blocks[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const letters[] = {" ", "_", "_", ".", ":", ":", "+", "#", "#"};
    return terminal->unicode ? blocks[eighths] : letters[eighths];
}

void line_add_if(struct labelled_line *line, bool is_known, const char *format, ...) {
    size_t length = strlen(line->text);
    if (!is_known || length + 3 > sizeof line->text)
        return;
    char *end = stpcpy(line->text + length, length > 0 ? ", " : "");
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(end, sizeof line->text - (size_t)(end - line->text), format, arguments);
    va_end(arguments);
}

void line_add_text(struct labelled_line *line, const char *format, const char *text) {
    line_add_if(line, text && *text, format, text);
}

void line_print(struct labelled_line *line, const char *label) {
    const struct terminal *terminal = line->terminal;
    if (!line->text[0])
        return;
    fprintf(terminal->out, "%s%-*s %s", terminal_ink(terminal, INK_BOLD), LINE_LABEL_WIDTH - 1, label,
            terminal_ink(terminal, INK_PLAIN));
    terminal_put_wrapped(terminal, line->text, LINE_LABEL_WIDTH);
    line->text[0] = '\0';
}
