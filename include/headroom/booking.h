/* Booking by forecast: a scheduler packs a node by what its jobs are expected to use, while each job may
 * still grow to what its owner asked for. A job that outgrows its booking is topped up, and waits if it must.
 */
#ifndef HEADROOM_BOOKING_H
#define HEADROOM_BOOKING_H

#include <headroom/requests.h>

HR_BEGIN_DECLS

/* What to book of HR_MEMORY or HR_TIME before a job starts. 0 leaves the owner's figure. Give the job the
 * present time as its `start_sec`, since the ages of running jobs are taken at that moment. */
double hr_tracker_booking(struct hr_tracker *tracker, enum hr_resource resource,
                          const struct hr_terms *terms);

#define HR_MAX_NODE_JOBS 1024

/* One job's memory on a node. */
struct hr_booking {
    uint64_t booked_bytes;  /* what the scheduler has set aside for it */
    uint64_t owner_bytes;   /* the most that it can come to need */
    uint64_t granted_bytes; /* its booking with its top-ups; 0 until it may begin */
    bool wants_more;        /* it is near its grant */
    bool is_held;           /* it cannot go on without more */
    bool spans_nodes;       /* it may have to wait on another node too */
};

/* Set `bytes`, and leave the rest 0. */
struct hr_node {
    uint64_t bytes;
    uint64_t other_bytes;   /* promised to jobs that are not among the bookings */
    uint64_t top_up_bytes;  /* what the scheduler has set aside beyond the bookings */
    uint64_t reserve_bytes; /* what to keep free, since a job has had to wait before it could begin */
};

/* The banker's test: the least memory with which there is an order in which each job that has begun could
 * reach its owner's request and end. A node that has that much after every start and top-up cannot deadlock.
 */
uint64_t hr_bookings_least_bytes(const struct hr_booking *bookings, size_t count);

/* Lets jobs begin and tops them up, in the order given, as far as that is safe and the scheduler has set the
 * memory aside. Returns the `top_up_bytes` to ask the scheduler for, which may be more than is free. */
uint64_t hr_node_decide(struct hr_node *node, struct hr_booking *bookings, size_t count);

/* How much each job may use beyond its grant, with the node still safe if every one of them kept it. */
uint64_t hr_node_loan_bytes(const struct hr_node *node, const struct hr_booking *bookings, size_t count);

HR_END_DECLS

#endif
