/* Booking by forecast: a scheduler packs a node by what its jobs are expected to use, while each job may
 * still grow to what its owner asked for. A job that outgrows its booking is topped up, and waits if it must.
 */
#ifndef HEADROOM_BOOKING_H
#define HEADROOM_BOOKING_H

#include <headroom/requests.h>

HR_BEGIN_DECLS

/* What to book of HR_MEMORY or HR_TIME before a job starts. 0 leaves the owner's figure. */
double hr_tracker_booking(struct hr_tracker *tracker, enum hr_resource resource,
                          const struct hr_terms *terms);

/* One job's memory on a node. */
struct hr_booking {
    uint64_t booked_bytes; /* with its top-ups */
    uint64_t owner_bytes;  /* the most that it can come to need */
};

/* The banker's test: whether the bookings fit in the node, and there is an order in which each job could
 * reach its owner's request and end. A node that passes it at every start and top-up cannot deadlock. */
bool hr_bookings_are_safe(uint64_t node_bytes, const struct hr_booking *bookings, size_t count);

/* Tops up the job at `index` by half of its booking, or up to its owner's request. Returns false, and changes
 * nothing, if that would not be safe and the job has to wait. */
bool hr_bookings_top_up(uint64_t node_bytes, struct hr_booking *bookings, size_t count, size_t index);

HR_END_DECLS

#endif
