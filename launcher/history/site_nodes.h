/* The nodes whose hooks are known to work. Each has a small file in the site's history, which the site
 * monitors of its jobs keep fresh and `book` reads. */
#pragma once

#include "history/site_folder.h"

struct node_mark {
    double epoch_sec; /* when it was written; 0 for a node that has none */
    double factor;    /* a job's memory limit can be this many times its booking there */
};

/* The site must be open for writing. */
int site_mark_node(struct site *site, const char *node, double factor);

struct node_mark site_read_mark(const struct site *site, const char *node);
