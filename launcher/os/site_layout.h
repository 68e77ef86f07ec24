/* The names in a site history's folder, which root's side and the history's both need. */
#pragma once

#include <stdbool.h>
#include <string.h>

#define SITE_ACCOUNT "headroom"
#define SITE_NOBODY 65534
#define SITE_MAKE_ACCOUNT \
    "run 'useradd --system --no-create-home --uid ID " SITE_ACCOUNT "', with the same ID on every node"
#define SITE_NO_ACCOUNT "there is no account " SITE_ACCOUNT ", so nothing is stored for the site"
#define SITE_USERS "users"

/* Release 0.1 kept all users' runs in the folders 00 to 63, for anyone to read. */
static inline bool site_is_old_folder(const char *name) {
    return strlen(name) == 2 && strspn(name, "0123456789") == 2;
}
