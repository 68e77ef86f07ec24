#include "output/number_names.h"
#include "model/hash_table.h"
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

bool hr_word_is_in(const char *word, size_t length, const char *list) {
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
        if (cut + 2 < length && hr_word_is_in(word, cut, " total max num n ")) {
            name->is_qualified = true;
            return cut;
        }
    }
    return 0;
}

static void take_noun(struct number_name *name, const char *word, size_t length) {
    name->is_measure |= hr_word_is_in(word, length, MEASURES) ||
                        ((word[length - 1] | 0x20) == 's' && hr_word_is_in(word, length - 1, MEASURES));
    name->is_interval |= hr_word_is_in(word, length, INTERVALS);
    name->counts_down |= hr_word_is_in(word, length, " remaining left pending todo chk ");
    name->is_compound |= name->stem != 0;
    size_t cut = qualifier_length(word, length, name);
    word += cut;
    length -= cut;
    name->is_plural = length > 2 && (word[length - 1] | 0x20) == 's' && (word[length - 2] | 0x20) != 's';
    length = length - name->is_plural < STEM_LETTERS ? length - name->is_plural : STEM_LETTERS;
    name->is_loop = hr_word_is_in(word, length, LOOP_STEMS);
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
        if (hr_word_is_in(text + at, size, LIMITS))
            name.is_limit = name.is_qualified = true;
        else if (hr_word_is_in(text + at, size, QUALIFIERS))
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
