/* The folder of a site's history, and who can read what in it.
 *
 *     users/              the site's account owns it and all below; the readers' group can list it
 *     users/NAME/         one user's run folder; that user and the readers' group can read it
 *     users/.anonymous/   see site_sharing.h
 *
 * Nobody but the account can write, so no user can forge or remove a record. */
#pragma once

#include "history/run_folder.h"
#include "text/message.h"
#include <sys/types.h>

#define SITE_MAX_USER_RUNS (1 << 20)

/* Start with {folder, readers}. */
struct site {
    const char *folder;
    const char *readers; /* a group's name, for a writer; NULL or "" for none */
    bool is_open, acts_as_account;
    int fd, users_fd;
    gid_t readers_id;
    int acl_error; /* the last failure to let a reader in */
};

/* From either of these until site_close, root's thread opens files as the account where it has to: for
 * writing, and on a file server that squashes root. */
int site_open(struct site *site);
int site_open_writable(struct site *site, struct error *error);
void site_close(struct site *site);

/* Returns a descriptor of the user's run folder. `create` also sets who can read it. */
int site_open_user(struct site *site, const char *user, bool create);

enum site_folders { SITE_OLD = 1, SITE_OF_USERS = 2, SITE_ALL = 3 };
typedef int run_folder_visitor(const struct run_folder *folder, void *context);

/* Visits those that the caller can read. An ordinary user gets their own. */
int site_each_folder(struct site *site, enum site_folders which, run_folder_visitor *visit, void *context);

/* Sets who can read each user's folder, for when the readers or the users have changed. */
void site_renew_access(struct site *site);
