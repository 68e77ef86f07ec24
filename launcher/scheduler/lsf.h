/* How a site's LSF reads an amount of memory, by its lsf.conf and lsb.params. */
#pragma once

#include "scheduler/table.h"

struct lsf_site {
    bool has_settings;     /* lsf.conf was found */
    double unit_bytes;     /* of a bare number; 0 if the site sets none */
    bool has_parameters;   /* lsb.params was found */
    bool reserves_by_task; /* rusage[mem] is for each task, and not for each node */
};

/* Where the files do not say, the reservation is for each task. That is the larger reading, which gives no
 * false warning. */
struct lsf_site lsf_site_read(void);
