/* Reads a site's history twice, to keep most of it out of a database. The first reading finds the runs that
 * need one: those whose id or job's number comes again, and the newest. */
#pragma once

#include "history/filter.h"
#include "history/site.h"

/* See history_open_site_part. */
struct sieve {
    const struct history_filter *filter;
    record_visitor *visit;
    void *context;
};

int site_sift(const char *folder, const struct sieve *sieve, packed_visitor *keep, void *context);
