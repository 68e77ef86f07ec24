#include "output/totals.h"
#include "model/numbers.h"
#include <headroom/attributes.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static bool sounds_like_total(const struct named_total *total) {
    return total->name.is_plural || total->name.is_qualified || total->t_sec < 0;
}

static int rank_of(const struct named_total *total) {
    return total->value == 0 ? 0 : 1 + sounds_like_total(total) + total->name.is_loop;
}

/* A name keeps its first value. One whose value then rises is a count itself, and is left with 0. */
static void add(struct named_totals *totals, const struct named_total *added) {
    struct named_total *least = totals->all;
    for (struct named_total *total = totals->all; total < totals->all + totals->count; total++) {
        if (total->name.key == added->name.key) {
            if (added->value > total->value && total->t_sec >= 0)
                total->value = 0;
            return;
        }
        least = rank_of(total) < rank_of(least) ? total : least;
    }
    if (totals->count < MAX_TOTALS)
        totals->all[totals->count++] = *added;
    else if (rank_of(added) > rank_of(least))
        *least = *added;
}

/* A total is named by the words before it and by its unit, as in "Number of steps: 500" or "Found 9 files".
 */
void hr_totals_add_printed(struct named_totals *totals, const struct printed_number *number) {
    if (number->form != FORM_PLAIN || number->phrase.is_interval)
        return;
    if (number->unit.key)
        add(totals,
            &(struct named_total){hr_name_join(number->phrase, number->unit), number->value, number->t_sec});
    if (number->label.stem && number->place == 0 && !number->has_heading && !number->label.is_compound)
        add(totals, &(struct named_total){number->phrase, number->value, number->t_sec});
}

/* Of "--trainer.max_epochs", the name is "max_epochs". */
static struct number_name name_of_option(const char *word, size_t length) {
    size_t start = length;
    while (start > 0 && word[start - 1] != '.')
        start--;
    return hr_name_of(word + start, length - start);
}

static void add_command(struct named_totals *totals, const char *command) {
    struct number_name option = {0};
    uint32_t positional_count = 0;
    for (const char *word = command; *word; word += *word != '\0') {
        size_t length = strcspn(word, " ='\";\n");
        struct named_total total = {option, .t_sec = -1};
        if (is_digit(*word) && hr_number_parse(word, &total.value) == word + length &&
            total.value < LARGEST_COUNT) {
            total.name.key = option.key ? option.key : ++positional_count;
            add(totals, &total);
        }
        if (length > 0)
            option = name_of_option(word, length);
        if (length > 0 && *word != '-' && word[length] != '=' && !option.is_loop)
            option = (struct number_name){0};
        word += length;
    }
}

void hr_totals_add_job(struct named_totals *totals, const struct hr_job *job) {
    if (job->command)
        add_command(totals, job->command);
    for (const struct hr_attribute *at = job->extra; at && at < job->extra + job->extra_count; at++) {
        char word[HR_PARAMETER_NAME_SIZE + 32];
        if (at->text || strncmp(at->key, HR_SCRIPT_PARAMETER, strlen(HR_SCRIPT_PARAMETER)) != 0 ||
            !(at->number >= 1 && at->number < LARGEST_COUNT))
            continue;
        const char *name = strstr(at->key, " argument ") ? "" : strrchr(at->key, ' ') + 1;
        snprintf(word, sizeof word, "%s=%" PRIu64, name, (uint64_t)at->number);
        add_command(totals, word);
    }
}

/* How well a number's name fits a count, from the worst to the best. */
enum name_fit {
    FIT_NONE,
    FIT_ARGUMENT,  /* "500", "-n 500" or "--rounds 500", or "-e 500" for "epoch" */
    FIT_PHRASE,    /* "Running 500 steps" */
    FIT_NOUN,      /* "steps: 500", "--step 500" */
    FIT_QUALIFIED, /* "number of steps: 500", "--max-steps 500" */
    FIT_LEARNT
};

static enum name_fit fit_of_name(const struct named_total *total, const struct total_query *query) {
    const struct number_name *name = &total->name;
    bool is_argument = total->t_sec < 0;
    if (name->is_interval || (is_argument && name->is_compound) || !sounds_like_total(total))
        return FIT_NONE;
    if (hr_stems_agree(name->stem, query->label.stem) || hr_stems_agree(name->stem, query->unit.stem))
        return name->is_compound ? (name->is_qualified ? FIT_NOUN : FIT_PHRASE)
                                 : (name->is_qualified ? FIT_QUALIFIED : FIT_NOUN);
    return is_argument && (name->stem == 0 || name->is_loop || name->stem == (query->label.stem & 0xff))
               ? FIT_ARGUMENT
               : FIT_NONE;
}

static enum name_fit fit_of(const struct named_total *total, const struct total_query *query) {
    /* Settings may reach the file after the first counts, but such a number may also be the count itself. */
    if (total->value < greater(query->value, 2) ||
        (total->value == query->value && total->t_sec > query->first_sec))
        return FIT_NONE;
    return total->name.key == query->learnt_key ? FIT_LEARNT : fit_of_name(total, query);
}

struct found_total hr_totals_find(const struct named_totals *totals, const struct total_query *query) {
    struct found_total found = {0};
    enum name_fit best = FIT_NONE;
    for (const struct named_total *total = totals->all; total < totals->all + totals->count; total++) {
        enum name_fit fit = fit_of(total, query);
        if (fit > best)
            found = (struct found_total){total->value, (best = fit) == FIT_ARGUMENT};
        else if (fit == best && total->value != found.value)
            found.value = 0;
    }
    return found;
}

uint32_t hr_totals_find_reached(const struct named_totals *totals, const struct total_query *query,
                                double stride) {
    const struct named_total *best = NULL;
    for (const struct named_total *total = totals->all; total < totals->all + totals->count; total++)
        if (total->value >= query->value && total->value <= query->value + stride &&
            total->t_sec <= query->first_sec && (!best || fit_of(total, query) > fit_of(best, query)))
            best = total;
    return best ? best->name.key : 0;
}
