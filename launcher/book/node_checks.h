/* Checks a node by sending it a tiny job in the partition of top-ups. If its hooks work, they mark the node
 * in the site's history. The job's prolog also starts the node's process, should all of ours there have been
 * killed. */
#pragma once

#include "book/slurm_cluster.h"

/* Checks the nodes that a job is to be booked for and that are not known, and the busy ones that have fallen
 * silent. Returns how many jobs it sent. */
size_t node_checks_send(struct slurm_cluster *cluster, const struct pending_queue *queue);

/* Waits a short while for the marks of those nodes. */
void node_checks_await(struct slurm_cluster *cluster, const char *folder);
