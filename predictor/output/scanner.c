/* Finds the numbers in printed text, with the names beside them. The text may be cut anywhere. */
#include "output/loops.h"

#include "model/hash_table.h"
#include <math.h>
#include <string.h>

static const char LIMITS[] = " max maximum total tot ";
static const char QUALIFIERS[] = " n nb nr num number no of count end last final stop limit train training ";
static const char INTERVALS[] = " every per each period interval frequency freq stride after ";
static const char MEASURES[] =
    " acc accuracy loss prec precision recall top auc iou miou dice score correct identity confidence "
    "lr rate ratio coverage rank eta elapsed timestamp "
    "cpu gpu mem memory ram vram rss vsz heap swap cache buffer queue disk quota util usage load used free "
    "err error fail failed failure warning retry retries skipped dropped rejected ";
static const char LOOP_STEMS[] = " epoc step iter roun cycl fold pass tria gene epis swee rep repe repl ";

enum { STEM_LETTERS = 4, LONGEST_LISTED = 12 };

/* Whether a word, in any case, is in a list of small-letter words that each have a space on both sides. */
static bool word_is_in(const char *word, size_t length, const char *list) {
    char wanted[LONGEST_LISTED + 3] = " ";
    if (length == 0 || length > LONGEST_LISTED)
        return false;
    for (size_t i = 0; i < length; i++)
        wanted[i + 1] = (char)(word[i] | 0x20);
    wanted[length + 1] = ' ';
    return strstr(list, wanted);
}

/* Takes a qualifier off a word such as "maxiter" or "nsteps". */
static size_t qualifier_length(const char *word, size_t length, struct number_name *name) {
    for (size_t cut = length > 5 ? 5 : 3; cut > 0; cut -= cut > 1 ? 2 : 1) {
        if (cut + 2 < length && word_is_in(word, cut, " total max num n ")) {
            name->is_qualified = true;
            return cut;
        }
    }
    return 0;
}

static void take_noun(struct number_name *name, const char *word, size_t length) {
    name->is_measure |= word_is_in(word, length, MEASURES) ||
                        ((word[length - 1] | 0x20) == 's' && word_is_in(word, length - 1, MEASURES));
    name->is_interval |= word_is_in(word, length, INTERVALS);
    name->counts_down |= word_is_in(word, length, " remaining left pending todo chk ");
    name->is_compound |= name->stem != 0;
    size_t cut = qualifier_length(word, length, name);
    word += cut;
    length -= cut;
    name->is_plural = length > 2 && (word[length - 1] | 0x20) == 's' && (word[length - 2] | 0x20) != 's';
    length = length - name->is_plural < STEM_LETTERS ? length - name->is_plural : STEM_LETTERS;
    name->is_loop = word_is_in(word, length, LOOP_STEMS);
    name->stem = 0;
    for (size_t i = 0; i < length; i++)
        name->stem |= (uint32_t)(word[i] | 0x20) << 8 * i;
}

/* A word ends at a mark, or where a capital follows a small letter. */
static size_t word_length(const char *text, size_t most) {
    size_t length = 0;
    while (length < most && is_letter(text[length]) &&
           !(length > 0 && text[length] <= 'Z' && text[length - 1] >= 'a'))
        length++;
    return length;
}

struct number_name hr_name_of(const char *text, size_t length) {
    struct number_name name = {(uint32_t)(hr_key_of(text, length) >> 33)};
    for (size_t at = 0, size; at < length; at += size ? size : 1) {
        size = word_length(text + at, length - at);
        if (word_is_in(text + at, size, LIMITS))
            name.is_limit = name.is_qualified = true;
        else if (word_is_in(text + at, size, QUALIFIERS))
            name.is_qualified = true;
        else if (size > 0)
            take_noun(&name, text + at, size);
    }
    name.is_compound &= !name.is_limit;
    return name;
}

struct number_name hr_name_join(struct number_name first, struct number_name last) {
    struct number_name name = last.stem || !first.stem ? last : first;
    name.key = first.key ? (uint32_t)(hr_key_join(first.key, last.key) >> 33) : last.key;
    name.is_qualified = first.is_qualified || last.is_qualified;
    name.is_limit = first.is_limit || last.is_limit;
    name.is_interval = first.is_interval || last.is_interval;
    name.is_compound = !name.is_limit && (first.is_compound || last.is_compound || (first.stem && last.stem));
    return name;
}

bool hr_stems_agree(uint32_t a, uint32_t b) {
    uint32_t shorter = a < b ? a : b;
    uint32_t mask = shorter >> 24 ? UINT32_MAX : shorter >> 16 ? 0xffffff : 0xffff;
    return shorter != 0 && ((a ^ b) & mask) == 0;
}

/* What headroom itself prints starts with this, perhaps after a bar that has no line end. */
static const char OWN_PREFIX[] = "headroom:";

enum { FIRST_YEAR = 1900, LAST_YEAR = 2100, WEEKS_IN_YEAR = 53, CLOCK_STEM = 0x3a3a3a3a };

static const char *parse_digits(const char *at, double *value) {
    for (; is_digit(*at); at++)
        *value = *value * 10 + (*at - '0');
    return at;
}

static size_t count_digits(const char *at) {
    size_t count = 0;
    while (is_digit(at[count]))
        count++;
    return count;
}

const char *hr_number_parse(const char *text, double *value) {
    *value = 0;
    const char *at = parse_digits(text, value), *whole_end;
    for (bool may_group = at - text <= 3;
         may_group && (*at == ',' || *at == '_') && count_digits(at + 1) == 3 && at[4] != '.';)
        at = parse_digits(at + 1, value);
    if (*(whole_end = at) == '.' && is_digit(at[1])) {
        at = parse_digits(at + 1, value);
        *value /= pow(10, (double)(at - whole_end - 1));
    }
    size_t sign = (*at | 0x20) == 'e' && (at[1] == '+' || at[1] == '-');
    if ((*at | 0x20) == 'e' && is_digit(at[1 + sign]) && count_digits(at + 1 + sign) <= 2) {
        double exponent = 0, direction = at[1] == '-' ? -1 : 1;
        at = parse_digits(at + 1 + sign, &exponent);
        *value *= pow(10, direction * exponent);
    }
    return at;
}

/* A month or a week of a year, as in "06/2020". A total of 2000 is common, so it takes a leading zero too. */
static bool is_month_of_year(const struct scanner *scanner) {
    const struct printed_number *held = &scanner->held;
    return held->total >= FIRST_YEAR && held->total <= LAST_YEAR && held->value <= WEEKS_IN_YEAR &&
           !held->label.is_loop && (held->total != 2000 || scanner->held_is_padded);
}

/* A line "run 5000" says how many steps the table after it will cover, from whichever step it begins with. */
static void follow_run(struct scanner *scanner) {
    struct printed_number *held = &scanner->held;
    if (held->form != FORM_PLAIN || held->place > 0)
        return;
    if (!held->has_heading && held->label.key == scanner->first_name.key &&
        held->label.key == hr_name_of("run", 3).key) {
        scanner->run_length = held->value;
        scanner->run_end = 0;
    } else if (scanner->run_length > 0 && held->has_heading && held->label.is_loop) {
        scanner->run_end = scanner->run_end > 0 ? scanner->run_end : held->value + scanner->run_length;
        held->form = held->value <= scanner->run_end ? FORM_FRACTION : FORM_PLAIN;
        held->total = held->form == FORM_FRACTION ? scanner->run_end : 0;
    }
}

static void release(struct scanner *scanner) {
    struct printed_number *held = &scanner->held;
    bool is_held = scanner->holding != HELD_NONE;
    scanner->holding = HELD_NONE;
    if (!is_held || (held->form != FORM_PLAIN && !(held->value <= held->total && held->total > 0)) ||
        is_month_of_year(scanner))
        return;
    follow_run(scanner);
    /* In "950/1000 (95%)" the percentage says nothing new. */
    bool repeats = held->form == FORM_PERCENT && fabs(held->value / 100 - scanner->last_share) < 0.015;
    if (held->form == FORM_FRACTION)
        scanner->last_share = held->value / held->total;
    if (held->form != FORM_PLAIN && held->label.counts_down && held->place == 0)
        held->value = held->total - held->value;
    if (!repeats && held->value < LARGEST_COUNT && held->total < LARGEST_COUNT &&
        !(held->label.is_measure && held->place == 0))
        scanner->visit(held, scanner->context);
}

static void take_number(struct scanner *scanner, double value, bool has_two_digits) {
    if (scanner->holding == HELD_WANTS_TOTAL) {
        scanner->held.form = FORM_FRACTION;
        scanner->held.total = value;
        scanner->held_may_be_date &= has_two_digits && value <= 31;
        scanner->holding = HELD_NUMBER;
        return;
    }
    release(scanner);
    scanner->held = scanner->next;
    scanner->held.value = value;
    scanner->held.t_sec = scanner->word_sec;
    scanner->held.stream = scanner->stream;
    if (!scanner->first_name.key && !scanner->line_has_number) {
        scanner->held.label = scanner->heading;
        scanner->held.label.is_measure = false;
        scanner->held.has_heading = true;
    }
    scanner->held_may_be_date = has_two_digits;
    scanner->held_is_padded = has_two_digits && value < 10;
    scanner->held_has_suffix = false;
    scanner->holding = HELD_NUMBER;
    scanner->next.place++;
}

/* A clock is a count only as a position in a recording: "time=00:01:05.2" of "Duration: 00:10:00". Both get a
 * stem that no word has, so that no other number is compared with them. */
static const char *read_clock(struct scanner *scanner, const char *start, const char *at, double value) {
    if (scanner->held.form == FORM_FRACTION && scanner->held_may_be_date && at - start == 2)
        scanner->holding = HELD_NONE; /* "01/26 10:43" */
    for (double part; *at == ':' && is_digit(at[1]); value = 60 * value + part)
        at = hr_number_parse(at + 1, &part);
    struct number_name label = scanner->next.label;
    bool is_total = label.stem == hr_name_of("duration", 8).stem;
    release(scanner);
    if (scanner->next.place > 0 || !(is_total || label.stem == hr_name_of("time", 4).stem))
        return at;
    scanner->next.label = scanner->next.phrase =
        (struct number_name){label.key, CLOCK_STEM, .is_qualified = is_total};
    take_number(scanner, value, false);
    scanner->line_has_number = true;
    return at;
}

static const char *read_number(struct scanner *scanner, const char *start) {
    double value;
    const char *at = hr_number_parse(start, &value);
    scanner->is_in_phrase = false;
    if (*at == ':' && count_digits(at + 1) == 2)
        return read_clock(scanner, start, at, value);
    size_t second = *at && strchr("/-.", *at) ? count_digits(at + 1) : 0;
    bool is_date_or_version =
        second > 0 && (*at == '.' || (at[1 + second] == *at && is_digit(at[2 + second])));
    if (is_date_or_version) {
        release(scanner);
        return start + strspn(start, "0123456789/-.");
    }
    /* The 1 of "top1", "acc@1" or "c_sum[1]" is part of the name, so its line may still be a heading. */
    const char *before = start > scanner->word + 1 && strchr("_[", start[-1]) ? start - 1 : start;
    bool is_in_name = before > scanner->word && (is_letter(before[-1]) || before[-1] == '@');
    if (!is_in_name || !scanner->next.label.is_measure)
        take_number(scanner, value, at - start == 2);
    scanner->line_has_number |= !is_in_name;
    return at;
}

/* 1 if the word is no size such as k, MB or GiB. */
static double suffix_factor(const char *word, size_t length) {
    static const char letters[] = "KMGT";
    const char *letter = strchr(letters, *word == 'k' ? 'K' : *word);
    if (!letter || !(length == 1 || word_is_in(word + 1, length - 1, " b i ib ")))
        return 1;
    return pow(length > 1 && word[1] == 'i' ? 1024 : 1000, (double)(letter - letters + 1));
}

/* Returns whether the word belongs to the number before it, as in "3 of 10" or "2 MB". */
static bool extend_held(struct scanner *scanner, const char *word, size_t length) {
    struct printed_number *held = &scanner->held;
    double factor = suffix_factor(word, length);
    if (scanner->holding == HELD_NONE || held->form == FORM_PERCENT)
        return false;
    if (held->form == FORM_PLAIN && word_is_in(word, length, " of out ")) {
        scanner->holding = HELD_WANTS_TOTAL;
        return true;
    }
    if (factor == 1 || scanner->holding == HELD_WANTS_TOTAL)
        return false;
    /* In "1.2/3.4 GB" the size is of both. */
    if (held->form == FORM_PLAIN || (word == scanner->word && !scanner->held_has_suffix))
        held->value *= factor;
    held->total *= factor;
    return scanner->held_has_suffix = true;
}

static const char *read_name(struct scanner *scanner, const char *start) {
    const char *at = start;
    while (is_letter(*at) || ((*at == '_' || *at == '-') && is_letter(at[1])))
        at++;
    size_t length = (size_t)(at - start);
    if (extend_held(scanner, start, length))
        return at;
    struct number_name name = hr_name_of(start, length);
    if (scanner->holding == HELD_NUMBER && *at != '=' && *at != ':') {
        bool is_duration = scanner->held.form == FORM_PLAIN &&
                           word_is_in(start, length, " s ms us sec secs seconds m min mins minutes h hours ");
        bool is_load =
            scanner->held.form != FORM_PLAIN && !scanner->held.label.is_loop &&
            word_is_in(start, length, " accuracy cpu memory identity used free full errors failed ");
        if (is_duration || is_load)
            scanner->holding = HELD_NONE;
        if (name.is_plural)
            scanner->held.unit = name;
    }
    release(scanner);
    struct number_name phrase = scanner->is_in_phrase ? hr_name_join(scanner->next.phrase, name) : name;
    scanner->next = (struct printed_number){.label = name, .phrase = phrase};
    scanner->is_in_phrase = true;
    if (!scanner->first_name.key)
        scanner->first_name = name;
    return at;
}

static void read_mark(struct scanner *scanner, char mark) {
    scanner->is_in_phrase = false;
    if (scanner->holding != HELD_NUMBER || scanner->held.form != FORM_PLAIN || (mark != '/' && mark != '%')) {
        release(scanner);
    } else if (mark == '/') {
        scanner->holding = HELD_WANTS_TOTAL;
    } else {
        scanner->held.form = FORM_PERCENT;
        scanner->held.total = 100;
    }
}

static void end_word(struct scanner *scanner) {
    size_t length = scanner->length, prefix = sizeof OWN_PREFIX - 1;
    scanner->word[length] = '\0';
    if (length >= prefix && strcmp(scanner->word + length - prefix, OWN_PREFIX) == 0) {
        scanner->word[length - prefix] = '\0';
        scanner->mode = SCAN_SKIP_LINE;
    }
    for (const char *at = scanner->word; *at;) {
        if (is_digit(*at))
            at = read_number(scanner, at);
        else if (is_letter(*at))
            at = read_name(scanner, at);
        else
            read_mark(scanner, *at++);
    }
    memset(scanner->word, 0, length);
    scanner->length = 0;
}

static void end_line(struct scanner *scanner) {
    end_word(scanner);
    release(scanner);
    if (!scanner->line_has_number && scanner->first_name.key)
        scanner->heading = scanner->first_name;
    scanner->next = (struct printed_number){0};
    scanner->first_name = (struct number_name){0};
    scanner->line_has_number = scanner->is_in_phrase = false;
    scanner->last_share = -1;
    scanner->mode = SCAN_TEXT;
}

/* Colours are skipped. Any other control sequence moves the cursor or erases, and so ends a line. */
static void read_escaped(struct scanner *scanner, unsigned char byte) {
    if (scanner->mode == SCAN_ESCAPE)
        scanner->mode = byte == '[' ? SCAN_CONTROL : SCAN_TEXT;
    else if (byte == 'm')
        scanner->mode = SCAN_TEXT;
    else if (byte >= '@')
        end_line(scanner);
}

void hr_scanner_read(struct scanner *scanner, const char *text, size_t length, double t_sec) {
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)text[i];
        if (byte == '\n' || byte == '\r' || byte == '\b') {
            end_line(scanner);
        } else if (scanner->mode != SCAN_TEXT) {
            if (scanner->mode != SCAN_SKIP_LINE)
                read_escaped(scanner, byte);
        } else if (byte == '\033') {
            scanner->mode = SCAN_ESCAPE;
        } else if (byte > ' ' && byte < 0x7f) {
            scanner->word[scanner->length++] = (char)byte;
            scanner->word_sec = t_sec;
            if (scanner->length == SCANNER_WORD_BYTES)
                end_word(scanner);
        } else if (scanner->length > 0) {
            end_word(scanner);
        }
    }
    /* A bar's line is not ended until the next update, which may be long in coming. */
    if (scanner->length > 0 && scanner->word[scanner->length - 1] == '%') {
        end_word(scanner);
        release(scanner);
    }
}

void hr_scanner_skip_line(struct scanner *scanner) {
    memset(scanner->word, 0, scanner->length);
    scanner->length = 0;
    scanner->holding = HELD_NONE;
    scanner->line_has_number = true;
    scanner->mode = SCAN_SKIP_LINE;
}
