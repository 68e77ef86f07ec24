/* The memory limit that headroom itself shares with the job, as in a scheduler's cgroup or a container.
 *
 * The kernel can choose a second victim before the first one's pages have come free. Whoever asks for memory
 * at that moment causes a second kill, and opening a file is enough. So headroom keeps still at that limit.
 */
#pragma once

#include "meter/hierarchy.h"

struct wall {
    int version; /* 0 if there is no such limit */
    int limit_fd, usage_fd, stat_fd;
    double reached_at_sec; /* 0 unless work is being put off */
};

/* Finds the tightest memory limit on `own`, which is where the calling process is. */
void wall_open(struct wall *wall, const struct cgroup_place *own);
void wall_close(struct wall *wall);

/* How long to put off work that takes memory, before asking again; 0 to do it now. Takes no memory itself. */
double wall_delay_sec(struct wall *wall, double now_sec);
