#include "packing/backlog.h"
#include "model/array.h"

#include <errno.h>
#include <stdlib.h>

static struct waiting_list *find_list(struct backlog *backlog, struct task_kind *kind) {
    uint64_t key = hr_key_join((uintptr_t)kind, 1);
    struct waiting_list *list = backlog->keeps_order ? backlog->newest : hr_table_find(&backlog->open, key);
    if (list && list->kind == kind)
        return list;
    list = calloc(1, sizeof *list);
    if (!list || (!backlog->keeps_order && hr_table_add(&backlog->open, key, list) < 0)) {
        free(list);
        return NULL;
    }
    *list = (struct waiting_list){kind, backlog->wave, backlog->arrivals++};
    backlog->wave += backlog->keeps_order;
    *(backlog->newest ? &backlog->newest->next : &backlog->oldest) = list;
    return backlog->newest = list;
}

int hr_backlog_add(struct backlog *backlog, struct task_kind *kind, size_t tag) {
    struct waiting_list *list = find_list(backlog, kind);
    if (!list || !ARRAY_RESERVE(list->tags, list->capacity, list->count + 1))
        return -ENOMEM;
    list->tags[list->count++] = tag;
    backlog->waiting++;
    return 0;
}

size_t hr_backlog_take(struct backlog *backlog, struct waiting_list *list) {
    backlog->waiting--;
    list->promise = (struct hr_promise){0};
    return list->tags[list->first++];
}

static void remove_list(struct waiting_list **link) {
    struct waiting_list *list = *link;
    *link = list->next;
    free(list->tags);
    free(list);
}

void hr_backlog_release(struct backlog *backlog) {
    while (backlog->oldest)
        remove_list(&backlog->oldest);
    free(backlog->open.slots);
}

size_t hr_backlog_window(struct backlog *backlog, struct waiting_list *window[BACKLOG_WINDOW]) {
    free(backlog->open.slots);
    backlog->open = (struct hash_table){0};
    backlog->wave++;
    size_t count = 0;
    struct waiting_list **link = &backlog->oldest;
    while (*link && count < BACKLOG_WINDOW) {
        if ((*link)->first == (*link)->count) {
            remove_list(link);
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
    const struct waiting_list *a = *(struct waiting_list *const *)left,
                              *b = *(struct waiting_list *const *)right;
    if (a->wave != b->wave)
        return a->wave < b->wave ? -1 : 1;
    if (a->kind->urgency != b->kind->urgency)
        return a->kind->urgency > b->kind->urgency ? -1 : 1;
    if (a->kind->example.job.input_bytes != b->kind->example.job.input_bytes)
        return a->kind->example.job.input_bytes > b->kind->example.job.input_bytes ? -1 : 1;
    return (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

void hr_backlog_rank(struct waiting_list **window, size_t count) {
    qsort(window, count, sizeof(struct waiting_list *), by_rank);
}
