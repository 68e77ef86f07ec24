/* What `import --site` and `forget --site` both do around their work. */
#pragma once

#include "history/site.h"
#include "policy/policy.h"

/* Start with {0}. */
struct site_writer {
    struct policy_file config;
    struct policy policy;
    struct site site; /* closed between these calls, so that root opens other files as itself */
};

/* Makes the folder if need be, and moves the runs of release 0.1 to their users' folders. */
int site_writer_begin(struct site_writer *writer, const char *folder, struct error *error);

/* Brings who can read what into line with the policy. */
int site_writer_finish(struct site_writer *writer, struct error *error);
void site_writer_release(struct site_writer *writer);

/* Refuses, before runs are added, if the history would not belong to an account of its own. */
int site_writer_check_account(const char *folder, struct error *error);
