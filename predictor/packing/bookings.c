#include <headroom/booking.h>

static uint64_t shortfall_bytes(const struct hr_booking *booking) {
    return booking->owner_bytes > booking->booked_bytes ? booking->owner_bytes - booking->booked_bytes : 0;
}

/* Every job whose shortfall is free can end and give back its booking. That is repeated until no more can. */
bool hr_bookings_are_safe(uint64_t node_bytes, const struct hr_booking *bookings, size_t count) {
    uint64_t unbooked_bytes = node_bytes;
    for (size_t i = 0; i < count; i++) {
        if (bookings[i].booked_bytes > unbooked_bytes)
            return false;
        unbooked_bytes -= bookings[i].booked_bytes;
    }
    for (uint64_t free_bytes = unbooked_bytes;;) {
        uint64_t freed_bytes = unbooked_bytes;
        size_t ended = 0;
        for (size_t i = 0; i < count; i++)
            if (shortfall_bytes(&bookings[i]) <= free_bytes) {
                freed_bytes += bookings[i].booked_bytes;
                ended++;
            }
        if (ended == count || freed_bytes == free_bytes)
            return ended == count;
        free_bytes = freed_bytes;
    }
}

bool hr_bookings_top_up(uint64_t node_bytes, struct hr_booking *bookings, size_t count, size_t index) {
    struct hr_booking before = bookings[index];
    uint64_t step_bytes = before.booked_bytes / 2 + 1, most_bytes = shortfall_bytes(&before);
    bookings[index].booked_bytes += step_bytes < most_bytes ? step_bytes : most_bytes;
    if (most_bytes > 0 && hr_bookings_are_safe(node_bytes, bookings, count))
        return true;
    bookings[index] = before;
    return false;
}
