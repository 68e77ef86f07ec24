/* The one thing that a site's history needs of root. */
#pragma once

#include <sys/types.h>

/* Makes the history's folder, which stays root's, and gives the account its subfolders. Those of release 0.1
 * are closed to everyone else. A folder that is the account's already is left alone, as it must be where a
 * file server squashes root. Returns a refusal, or NULL. */
const char *site_hand_over(const char *path, uid_t account, gid_t group);
