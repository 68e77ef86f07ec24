/* The counters in a job's output, each followed as the loop that it may count, and the numbers in its command
 * or output that may be their totals: "--epochs 40", "nsteps = 5000", "Found 300 files". */
#include "output/loops.h"

#include "model/hash_table.h"
#include "model/tuning.h"
#include <headroom/attributes.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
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
static void add_printed(struct named_totals *totals, const struct printed_number *number) {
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

bool hr_loop_is_noise(const struct loop *loop) {
    return loop->falls > NOISY_FALL_SHARE * loop->rises;
}

/* Hashes and file names make many numbers that are seen once, and they must not displace a slow outer loop.
 */
static double worth_keeping(const struct loop *loop, double t_sec) {
    double worth =
        1 + lesser(loop->rises + loop->earlier_laps, 4) + 4 * (loop->total > 0 || loop->label.is_loop);
    bool has_ended = loop->total > 0 && loop_latest(loop).value >= loop->total && loop->earlier_laps == 0;
    return (hr_loop_is_noise(loop) || has_ended ? 1 : worth) /
           (1 + 4 * (t_sec - loop->seen_sec) / (t_sec + 1));
}

static struct loop *make_room(struct loops *loops, double t_sec) {
    if (loops->count < MAX_LOOPS)
        return &loops->all[loops->count++];
    struct loop *least = loops->all;
    double least_worth = INFINITY;
    for (struct loop *loop = loops->all; loop < loops->all + MAX_LOOPS; loop++) {
        double worth = worth_keeping(loop, t_sec);
        least = worth < least_worth ? loop : least;
        least_worth = lesser(worth, least_worth);
    }
    return least;
}

static void start_lap(struct loop *loop, struct hr_point point) {
    loop->earlier_laps += loop->rises > 0;
    loop->start_value = loop->previous_value = point.value;
    loop->start_sec = point.t_sec;
    loop->stride = loop->longest_gap_sec = 0;
    loop->rises = loop->falls = 0;
    loop->points[0] = point;
    loop->count = 1;
}

/* Drops the point that is missed least, leaving them somewhat denser at the start. */
static void thin(struct loop *loop) {
    struct hr_point *points = loop->points;
    size_t dropped = 1;
    double least = INFINITY;
    for (size_t i = 1; i + 1 < loop->count; i++) {
        double gap =
            square(points[i + 1].t_sec - points[i - 1].t_sec) / (points[i + 1].t_sec - points[0].t_sec);
        dropped = gap < least ? i : dropped;
        least = lesser(gap, least);
    }
    memmove(&points[dropped], &points[dropped + 1], (--loop->count - dropped) * sizeof *points);
}

/* Only the last value in a piece of output is known to be of the piece's time. */
static void rise(struct loop *loop, struct hr_point point) {
    struct hr_point latest = loop_latest(loop);
    loop->stride =
        loop->rises++ ? lesser(loop->stride, point.value - latest.value) : point.value - latest.value;
    loop->previous_value = latest.value;
    loop->longest_gap_sec = greater(point.t_sec - latest.t_sec, loop->longest_gap_sec);
    if (point.t_sec < latest.t_sec + SAME_MOMENT_SEC) {
        loop->points[loop->count - 1].value = point.value;
        return;
    }
    if (loop->count == MAX_LOOP_POINTS)
        thin(loop);
    loop->points[loop->count++] = point;
}

/* A program may print the same counts to two files, and the one that is read second only repeats them. */
static void advance(struct loop *loop, struct hr_point point, unsigned stream) {
    double latest = loop_latest(loop).value;
    if (stream != loop->stream && point.value <= latest)
        return;
    loop->stream = stream;
    loop->seen_sec = point.t_sec;
    if (point.value > latest)
        rise(loop, point);
    else if (point.value < latest &&
             (point.value <= loop->start_value || point.value <= RESTART_SHARE * latest))
        start_lap(loop, point);
    else if (point.value < latest && point.value != loop->previous_value) /* which a slower rank repeats */
        loop->falls++;
}

static struct loop *count_under(struct loops *loops, uint64_t key, const struct printed_number *number) {
    uint64_t id = hr_key_join_number(key, number->total);
    struct hr_point point = {number->t_sec, number->value};
    struct loop *loop = loops->all;
    while (loop < loops->all + loops->count && loop->id != id)
        loop++;
    if (loop < loops->all + loops->count) {
        advance(loop, point, number->stream);
    } else {
        loop = make_room(loops, number->t_sec);
        *loop = (struct loop){id,
                              (uint32_t)(key >> 33) | 1,
                              number->form,
                              .unit = number->unit,
                              .total = number->total,
                              .first_sec = number->t_sec,
                              .seen_sec = number->t_sec,
                              .stream = number->stream};
        start_lap(loop, point);
    }
    /* Each table that starts its lines with a number has a heading of its own. */
    if (loop->rises == 0)
        loop->label = number->place == 0 ? number->label : (struct number_name){0};
    return loop;
}

/* A number with a total is followed under its label and also without it, since a label may be a file's name
 * that changes with every line. Its laps are counted too, for a job that shows nothing of its outer loop. */
static void count_with_total(struct loops *loops, const struct printed_number *number) {
    uint64_t key = hr_key_join(number->form, 0);
    if (number->label.key && number->place == 0 && !number->has_heading)
        count_under(loops, hr_key_join(key, number->label.key), number);
    const struct loop *loop = count_under(loops, key, number);
    if (loop->earlier_laps > 0 && loop->rises == 0 && number->form == FORM_FRACTION)
        count_under(loops, hr_key_join(key, 1) ^ (loop->id & UINT32_MAX),
                    &(struct printed_number){
                        .value = loop->earlier_laps, .t_sec = number->t_sec, .stream = number->stream});
}

/* A count stands next to its label or its unit. The rest of a row of numbers are results. Any line of words
 * can pass for a heading, so only a heading such as "Step" tells one table from the others. */
static void take_number(const struct printed_number *number, void *context) {
    struct loops *loops = context;
    uint64_t label = number->has_heading && !number->label.is_loop ? 0 : number->label.key;
    add_printed(&loops->totals, number);
    if (number->form != FORM_PLAIN)
        count_with_total(loops, number);
    else if (number->unit.key)
        count_under(loops, hr_key_join(number->unit.key, 0), number);
    else if (number->place == 0)
        count_under(loops, hr_key_join(label, 2), number);
}

struct loops *hr_loops_create(void) {
    struct loops *loops = calloc(1, sizeof *loops);
    for (size_t i = 0; loops && i < HR_MAX_STREAMS; i++)
        loops->scanners[i] = (struct scanner){take_number, loops, (unsigned)i, .last_share = -1};
    return loops;
}

void hr_loops_read(struct loops *loops, const struct hr_output *output) {
    if (output->follows_gap)
        hr_scanner_skip_line(&loops->scanners[output->stream]);
    hr_scanner_read(&loops->scanners[output->stream], output->text, output->length, output->t_sec);
}

static double rate_between(const struct hr_point *from, const struct hr_point *to) {
    return (to->value - from->value) / (to->t_sec - from->t_sec);
}

/* A loop's first turn is often slow, so it is left out. */
struct loop_pace hr_loop_pace(const struct loop *loop, size_t count) {
    const struct hr_point *first = loop->points, *last = first + count - 1, *from = first + (count > 2);
    const struct hr_point *start = last - from >= 2 ? from : first, *middle = start + 1;
    while (middle + 1 < last && middle->t_sec < (start->t_sec + last->t_sec) / 2)
        middle++;
    double change = middle < last ? log(rate_between(middle, last) / rate_between(start, middle)) : 0;
    return (struct loop_pace){rate_between(from, last), fabs(change)};
}
