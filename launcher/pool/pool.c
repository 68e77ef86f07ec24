#include "pool/pool.h"

#include "os/cleanup.h"
#include "os/clock.h"
#include "os/process.h"
#include "os/random.h"
#include "pool/entry.h"
#include "pool/users.h"
#include <errno.h>
#include <string.h>

/* So that a shared folder that someone has flooded costs a bounded time. */
#define MAX_NAMES 50000

struct pool {
    DIR *folder;
    int fd;
    struct pool_entry own;
    struct hr_amount budget;
    char *site_tree;
    struct other_users others;
    struct pool_entry *entries;
    struct hr_member *members;
    pid_t *parents;
    size_t count, capacity;
};

static struct process_stat stat_of(pid_t pid) {
    struct process_stat stat;
    return process_stat_read(pid, &stat) == 0 ? stat : (struct process_stat){0};
}

static void identify(struct pool_entry *own, const struct pool_budget *budget) {
    if (budget->scope)
        own->scope = pool_checksum(budget->scope, strlen(budget->scope)) + 2 * budget->memory_bytes;
    own->supervisor = getpid();
    own->member.id = random_number();
    pid_t ancestor = getppid();
    for (size_t i = 0; i < POOL_MAX_ANCESTORS && ancestor > 0; i++, ancestor = stat_of(ancestor).parent)
        own->ancestors[i] = ancestor;
}

int pool_open(struct pool **opened, const struct pool_budget *budget, struct error *error) {
    AUTO_CLOSE int fd = pool_folder_open(error);
    if (fd < 0)
        return fd;
    struct pool *pool = calloc(1, sizeof *pool);
    if (!pool || !(pool->folder = fdopendir(fd))) {
        free(pool);
        return error_errno(error, -ENOMEM, "cannot open the pool");
    }
    fd_take(&fd);
    pool->fd = -1;
    pool->budget = (struct hr_amount){(double)budget->memory_bytes, budget->cpus};
    pool->site_tree = budget->site_tree && !budget->scope ? strdup(budget->site_tree) : NULL;
    identify(&pool->own, budget);
    *opened = pool;
    return 0;
}

void pool_close(struct pool *pool) {
    if (!pool)
        return;
    if (pool->fd >= 0)
        unlinkat(dirfd(pool->folder), pool_entry_name(pool->own.member.id).text, 0);
    fd_close(&pool->fd);
    closedir(pool->folder);
    free(pool->site_tree);
    free(pool->entries);
    free(pool->members);
    free(pool->parents);
    free(pool);
}

int pool_publish(struct pool *pool, struct hr_member *member, double valid_sec) {
    member->id = pool->own.member.id;
    if (pool->fd < 0)
        pool->fd = pool_entry_create(dirfd(pool->folder), member->id);
    pool->own.member = *member;
    pool->own.valid_until = clock_monotonic_sec() + valid_sec;
    return pool->fd < 0 ? pool->fd : pool_entry_write(pool->fd, &pool->own);
}

/* Keeps room for the next entry, other users and the caller. */
static int make_room(struct pool *pool) {
    if (pool->count + 3 <= pool->capacity)
        return 0;
    size_t capacity = 2 * pool->capacity + 4;
    struct pool_entry *entries = reallocarray(pool->entries, capacity, sizeof *entries);
    pool->entries = entries ? entries : pool->entries;
    struct hr_member *members = reallocarray(pool->members, capacity, sizeof *members);
    pool->members = members ? members : pool->members;
    pid_t *parents = reallocarray(pool->parents, capacity, sizeof *parents);
    pool->parents = parents ? parents : pool->parents;
    if (!entries || !members || !parents)
        return -ENOMEM;
    pool->capacity = capacity;
    return 0;
}

static int by_supervisor(const void *left, const void *right) {
    return ((const struct pool_entry *)left)->supervisor - ((const struct pool_entry *)right)->supervisor;
}

static int read_entries(struct pool *pool) {
    pool->count = 0;
    rewinddir(pool->folder);
    struct dirent *file;
    for (size_t names = 0; make_room(pool) == 0; names++) {
        if (names == MAX_NAMES || pool->count == POOL_MAX_MEMBERS || !(file = readdir(pool->folder))) {
            qsort(pool->entries, pool->count, sizeof *pool->entries, by_supervisor);
            return 0;
        }
        pool->count += pool_entry_read(dirfd(pool->folder), file->d_name, &pool->entries[pool->count]);
    }
    return -ENOMEM;
}

/* The supervisor whose job this one is a part of, or 0. */
static pid_t find_outer_supervisor(const struct pool *pool, const struct pool_entry *entry) {
    struct pool_entry key;
    for (size_t i = 0; i < POOL_MAX_ANCESTORS && (key.supervisor = entry->ancestors[i]); i++)
        if (bsearch(&key, pool->entries, pool->count, sizeof key, by_supervisor))
            return key.supervisor;
    return 0;
}

/* A nested run is already counted in the outer one, so it shares only with the runs nested beside it. */
static bool is_peer(const struct pool *pool, const struct pool_entry *entry, pid_t outer, double now) {
    return entry->member.id != pool->own.member.id && now <= entry->valid_until &&
           (entry->scope == pool->own.scope ||
            (!pool->own.scope && entry->member.state != HR_MEMBER_WAITING)) &&
           find_outer_supervisor(pool, entry) == outer;
}

/* A job in a smaller pool takes up room in the machine's, but answers only to its own. */
static struct hr_member as_fixed(struct hr_member member) {
    member.is_fixed = true;
    member.state = HR_MEMBER_RUNNING;
    member.step_bytes = 0;
    return member;
}

int pool_survey(struct pool *pool, bool thorough, struct pool_view *view) {
    int result = read_entries(pool);
    if (result < 0)
        return result;
    size_t count = 0;
    pid_t outer = find_outer_supervisor(pool, &pool->own);
    double now = clock_monotonic_sec();
    for (const struct pool_entry *entry = pool->entries; entry < pool->entries + pool->count; entry++) {
        if (!is_peer(pool, entry, outer, now) || (thorough && stat_of(entry->supervisor).state == 'T'))
            continue;
        pool->parents[count] = entry->ancestors[0];
        pool->members[count++] = entry->scope == pool->own.scope ? entry->member : as_fixed(entry->member);
    }
    if (pool->site_tree && !outer &&
        other_users_measure(&pool->others, pool->site_tree, pool->budget, &pool->members[count]))
        pool->parents[count++] = 0;
    *view = (struct pool_view){pool->members, pool->parents, count};
    return 0;
}
