#include "report/summary.h"

#include "os/array.h"
#include "text/hash.h"
#include <errno.h>
#include <math.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#define KEY_SIZE 1024

static void group_free(void *item) {
    struct group *group = item;
    free(group->recent);
    free(group->parameters);
    free(group->drawable_id);
    free(group);
}

void groups_release(struct groups *groups) {
    for (size_t i = 0; i < groups->count; i++)
        if (groups->items[i]->is_sum)
            group_free(groups->items[i]);
    tdestroy(groups->tree, group_free);
    free(groups->items);
}

/* The hash comes first, since it nearly always decides. */
static int by_key(const void *left, const void *right) {
    const struct group *a = left, *b = right;
    int order = a->hash != b->hash ? ORDER(a->hash, b->hash) : strcmp(a->kind, b->kind);
    return order ? order : strcmp(a->user, b->user);
}

/* One allocation holds the group and its texts. */
static struct group *group_create(struct groups *groups, const struct group *key, const char *name) {
    size_t size = strlen(key->user) + strlen(key->kind) + strlen(name) + 3;
    struct group *group = ARRAY_GROW(groups->items, groups->count) ? calloc(1, sizeof *group + size) : NULL;
    if (!group)
        return NULL;
    char *user = (char *)(group + 1);
    char *kind = stpcpy(user, key->user) + 1;
    char *own_name = stpcpy(kind, key->kind) + 1;
    stpcpy(own_name, name);
    *group = (struct group){user, kind, key->hash, strcmp(name, kind) == 0 ? kind : own_name};
    if (tsearch(group, &groups->tree, by_key))
        return groups->items[groups->count++] = group;
    free(group);
    return NULL;
}

/* Keys are made printable first, so that no two groups look alike in any output. */
static const char *printable_copy(const char *text, char copy[KEY_SIZE]) {
    if (!text)
        return "";
    *(char *)mempcpy(copy, text, strnlen(text, KEY_SIZE - 1)) = '\0';
    return text_make_printable(copy);
}

uint64_t group_hash(const char *user, const char *kind) {
    return (hash_text(user) * HASH_PRIME ^ hash_text(kind)) * HASH_PRIME;
}

struct group *groups_add(struct groups *groups, const char *user, const char *kind, const char *name,
                         const struct usage *usage) {
    char texts[3][KEY_SIZE];
    struct group key; /* by_key reads only the three fields that are set here */
    key.user = printable_copy(user, texts[0]);
    key.kind = printable_copy(kind, texts[1]);
    key.hash = group_hash(key.user, key.kind);
    struct group **found = tfind(&key, &groups->tree, by_key);
    struct group *group = found ? *found : group_create(groups, &key, printable_copy(name, texts[2]));
    if (!group)
        return NULL;
    if (group->name != group->kind && strcmp(group->name, printable_copy(name, texts[2])) != 0)
        group->name = group->kind;
    usage_add(&group->usage, usage);
    return group;
}

static const struct group *group_at(const void *item) {
    return *(struct group *const *)item;
}

int group_by_kind(const void *left, const void *right) {
    return strcmp(group_at(left)->kind, group_at(right)->kind);
}

int group_by_user(const void *left, const void *right) {
    return strcmp(group_at(left)->user, group_at(right)->user);
}

int group_by_runtime(const void *left, const void *right) {
    int order = ORDER(group_at(right)->usage.totals[TOTAL_RUNTIME_SEC],
                      group_at(left)->usage.totals[TOTAL_RUNTIME_SEC]);
    order = order ? order : group_by_kind(left, right);
    return order ? order : group_by_user(left, right);
}

int group_by_unused_memory(const void *left, const void *right) {
    double a = usage_unused_byte_sec(&group_at(left)->usage),
           b = usage_unused_byte_sec(&group_at(right)->usage);
    return a != b ? ORDER(b, a) : group_by_runtime(left, right);
}

int group_by_idle_share(const void *left, const void *right) {
    int order = ORDER(group_at(right)->idle_share, group_at(left)->idle_share);
    return order ? order : group_by_runtime(left, right);
}

/* Several tables share an order, and checking it costs far less than sorting again. */
void groups_sort(const struct groups *groups, group_order *order) {
    size_t sorted = 1;
    while (sorted < groups->count && order(&groups->items[sorted - 1], &groups->items[sorted]) <= 0)
        sorted++;
    if (sorted < groups->count)
        qsort(groups->items, groups->count, sizeof(struct group *), order);
}

static struct group *sum_of(struct group *const *jobs, size_t count) {
    struct group *sum = malloc(sizeof *sum);
    if (sum)
        *sum = (struct group){jobs[0]->user, jobs[0]->kind, .name = jobs[0]->name, .is_sum = true};
    for (size_t i = 0; sum && i < count; i++) {
        usage_add(&sum->usage, &jobs[i]->usage);
        sum->name = strcmp(sum->name, jobs[i]->name) == 0 ? sum->name : sum->kind;
    }
    return sum;
}

/* A job that is alone serves as its own sum, which halves the memory where all names differ. */
int groups_sum(const struct groups *jobs, group_order *order, struct groups *sums) {
    groups_sort(jobs, order);
    for (size_t first = 0, end = 0; first < jobs->count; first = end) {
        while (end < jobs->count && order(&jobs->items[first], &jobs->items[end]) == 0)
            end++;
        if (!ARRAY_GROW(sums->items, sums->count))
            return -ENOMEM;
        struct group *sum = end - first == 1 ? jobs->items[first] : sum_of(jobs->items + first, end - first);
        if (!sum)
            return -ENOMEM;
        sums->items[sums->count++] = sum;
    }
    return 0;
}
