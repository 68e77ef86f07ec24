/* A record as a few hundred bytes with a checksum: the form that it has in files and in the database. */
#pragma once

#include "history/record.h"

/* Longer texts and lists are cut. Together these keep a record below PACK_MAX_BYTES. */
#define PACK_MAX_TEXT_BYTES 4096
#define PACK_MAX_SAMPLES 128
#define PACK_MAX_OUTLOOKS 64
#define PACK_MAX_BYTES (4 << 20)

struct packed {
    unsigned char *bytes;
    size_t size;
};

/* The curve is thinned if the record would otherwise take over 2 KiB on disk.
 * `published_sec` orders two records with one id; see `revision`. */
int record_pack(const struct record *record, double published_sec, struct packed *packed);
void packed_release(struct packed *packed);
bool packed_is_intact(const struct packed *packed);

/* The record borrows from the packed bytes and from the rest of this structure. */
struct unpacked {
    struct record record;
    /* The higher one stands: an outcome above a guess that the run was lost, then the later published. */
    int64_t revision;
    struct hr_sample curve[PACK_MAX_SAMPLES];
    struct hr_outlook outlooks[PACK_MAX_OUTLOOKS];
    struct event *events;
    unsigned char *event_bytes;
};

/* Leaves out the events, and so allocates nothing. -EBADMSG for damaged bytes. */
int record_unpack(const struct packed *packed, struct unpacked *unpacked);

/* Unpacks a record and lends it to a visitor. */
int packed_visit(const struct packed *packed, bool with_events, record_visitor *visit, void *context);
