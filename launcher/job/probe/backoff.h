/* The memory limit that headroom itself shares with the job, as in a scheduler's cgroup or a container.
 *
 * The kernel can choose a second victim before the first one's pages have come free. Whoever asks for memory
 * at that moment causes a second kill, and opening a file is enough. So headroom delays its samples there.
 */
#pragma once

#include "os/cgroup.h"

struct backoff {
    int version; /* 0 if there is no such limit */
    int limit_fd, usage_fd, stat_fd;
    double reached_at_sec; /* 0 unless work is being put off */
};

/* Finds the tightest memory limit on `own`, which is where the calling process is. */
void backoff_open(struct backoff *backoff, const struct cgroup_place *own);
void backoff_close(struct backoff *backoff);

/* How long to put off work that takes memory, before asking again; 0 to do it now. Takes no memory itself. */
double backoff_delay_sec(struct backoff *backoff, double now_sec);
