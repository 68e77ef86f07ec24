/* System-call filters for jobs. This is the only module that sees libseccomp. */
#pragma once

#include "text/message.h"

enum seccomp_profile {
    PROFILE_CONTAIN = 1, /* no escape from the job, and no administration of the kernel */
    PROFILE_OFFLINE = 2, /* the same, and no network */
    PROFILE_SITE = 4,    /* the calls that the site's policy lists */
};

/* A list of "none", "contain", "offline" and "site". */
int seccomp_filter_parse_profiles(const char *text, unsigned *profiles, struct error *error);

/* Checks that a list holds only the names of system calls. */
int seccomp_filter_check_calls(const char *calls, struct error *error);

/* Confines the calling process and all that it starts, for good. With no profile it does nothing. */
int seccomp_filter_self(unsigned profiles, const char *site_calls);
