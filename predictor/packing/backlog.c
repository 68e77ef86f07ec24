#include "backlog.h"

#include <errno.h>
#include <stdlib.h>

static struct hr_line *find_line(struct hr_backlog *backlog, struct hr_kind *kind) {
    uint64_t key = hr_key_join((uintptr_t)kind, 1);
    struct hr_line *line = backlog->keeps_order ? backlog->newest : hr_table_find(&backlog->open, key);
    if (line && line->kind == kind)
        return line;
    line = calloc(1, sizeof *line);
    if (!line || (!backlog->keeps_order && hr_table_add(&backlog->open, key, line) < 0)) {
        free(line);
        return NULL;
    }
    *line = (struct hr_line){kind, backlog->wave, backlog->arrivals++};
    backlog->wave += backlog->keeps_order;
    *(backlog->newest ? &backlog->newest->next : &backlog->oldest) = line;
    return backlog->newest = line;
}

int hr_backlog_add(struct hr_backlog *backlog, struct hr_kind *kind, size_t tag) {
    struct hr_line *line = find_line(backlog, kind);
    if (!line)
        return -ENOMEM;
    if (line->count == line->capacity) {
        size_t *tags = realloc(line->tags, (2 * line->capacity + 1) * sizeof *tags);
        if (!tags)
            return -ENOMEM;
        line->tags = tags;
        line->capacity = 2 * line->capacity + 1;
    }
    line->tags[line->count++] = tag;
    backlog->waiting++;
    return 0;
}

size_t hr_backlog_take(struct hr_backlog *backlog, struct hr_line *line) {
    backlog->waiting--;
    line->promise = (struct hr_promise){0};
    return line->tags[line->first++];
}

static void remove_line(struct hr_line **link) {
    struct hr_line *line = *link;
    *link = line->next;
    free(line->tags);
    free(line);
}

void hr_backlog_release(struct hr_backlog *backlog) {
    while (backlog->oldest)
        remove_line(&backlog->oldest);
    free(backlog->open.slots);
}

size_t hr_backlog_window(struct hr_backlog *backlog, struct hr_line *window[HR_BACKLOG_WINDOW]) {
    free(backlog->open.slots);
    backlog->open = (struct table){0};
    backlog->wave++;
    size_t count = 0;
    struct hr_line **link = &backlog->oldest;
    while (*link && count < HR_BACKLOG_WINDOW) {
        if ((*link)->first == (*link)->count) {
            remove_line(link);
        } else {
            window[count++] = *link;
            link = &(*link)->next;
        }
    }
    if (!*link)
        backlog->newest = count ? window[count - 1] : NULL;
    return count;
}

static int by_rank(const void *left, const void *right) {
    const struct hr_line *a = *(struct hr_line *const *)left, *b = *(struct hr_line *const *)right;
    if (a->wave != b->wave)
        return a->wave < b->wave ? -1 : 1;
    if (a->kind->urgency != b->kind->urgency)
        return a->kind->urgency > b->kind->urgency ? -1 : 1;
    if (a->kind->example.job.input_bytes != b->kind->example.job.input_bytes)
        return a->kind->example.job.input_bytes > b->kind->example.job.input_bytes ? -1 : 1;
    return (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

void hr_backlog_rank(struct hr_line **window, size_t count) {
    qsort(window, count, sizeof(struct hr_line *), by_rank);
}
