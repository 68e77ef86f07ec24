#include "report/groups.h"

#include "os/array.h"
#include "text/hash.h"
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define KEY_SIZE 1024

static void group_free(struct group *group) {
    free(group->recent);
    free(group->parameters);
    free(group->drawable_id);
    free(group);
}

void groups_release(struct groups *groups) {
    for (size_t i = 0; i < groups->count; i++)
        if (groups->slots || groups->items[i]->is_sum)
            group_free(groups->items[i]);
    free(groups->items);
    free(groups->slots);
}

struct group_key {
    const char *user, *kind;
    uint64_t hash;
};

static bool has_key(const struct group *group, const struct group_key *key) {
    return group->hash == key->hash && strcmp(group->kind, key->kind) == 0 &&
           strcmp(group->user, key->user) == 0;
}

/* The group's slot, or the free one that it would take. */
static struct group **find_slot(const struct groups *groups, const struct group_key *key) {
    size_t at = (size_t)(key->hash >> 20) & (groups->slot_count - 1);
    while (groups->slots[at] && !has_key(groups->slots[at], key))
        at = (at + 1) & (groups->slot_count - 1);
    return &groups->slots[at];
}

static bool make_room(struct groups *groups) {
    if (2 * groups->count < groups->slot_count)
        return true;
    size_t count = MAX(2 * groups->slot_count, 16);
    struct group **slots = calloc(count, sizeof(struct group *));
    if (!slots)
        return false;
    free(groups->slots);
    groups->slots = slots;
    groups->slot_count = count;
    for (size_t i = 0; i < groups->count; i++) {
        struct group *group = groups->items[i];
        *find_slot(groups, &(struct group_key){group->user, group->kind, group->hash}) = group;
    }
    return true;
}

/* One allocation holds the group and its texts. */
static struct group *group_create(struct groups *groups, const struct group_key *key, const char *name) {
    size_t size = strlen(key->user) + strlen(key->kind) + strlen(name) + 3;
    struct group *group = ARRAY_GROW(groups->items, groups->count) ? calloc(1, sizeof *group + size) : NULL;
    if (!group)
        return NULL;
    char *user = (char *)(group + 1);
    char *kind = stpcpy(user, key->user) + 1;
    char *own_name = stpcpy(kind, key->kind) + 1;
    stpcpy(own_name, name);
    *group = (struct group){user, kind, key->hash, strcmp(name, kind) == 0 ? kind : own_name};
    return *find_slot(groups, key) = groups->items[groups->count++] = group;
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
    struct group_key key = {printable_copy(user, texts[0]), printable_copy(kind, texts[1])};
    key.hash = group_hash(key.user, key.kind);
    if (!make_room(groups))
        return NULL;
    struct group *group = *find_slot(groups, &key);
    group = group ? group : group_create(groups, &key, printable_copy(name, texts[2]));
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

static int by_idle_share(const void *left, const void *right) {
    int order = ORDER(group_at(right)->idle_share, group_at(left)->idle_share);
    return order ? order : group_by_runtime(left, right);
}

void groups_sort(struct groups *groups, int (*order)(const void *, const void *)) {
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
int groups_sum(struct groups *jobs, int (*order)(const void *, const void *), struct groups *sums) {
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

int groups_rank_by_idle(const struct groups *groups, const struct usage *total, struct groups *ranked) {
    if (ranked != groups && !(ranked->items = calloc(groups->count, sizeof(struct group *))))
        return -ENOMEM;
    ranked->count = groups->count;
    for (size_t at = 0; at < groups->count; at++) {
        struct group *group = ranked->items[at] = groups->items[at];
        group->idle_share = 0;
        for (size_t i = 0; i < ALLOCATION_KINDS; i++)
            group->idle_share += fmax(share_of(group->usage.allocated[i].idle, total->allocated[i].idle), 0);
    }
    groups_sort(ranked, by_idle_share);
    return 0;
}
