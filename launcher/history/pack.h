/* A record as a few hundred bytes with a checksum: its form in run files. Integers are
 * LEB128.
 *
 *   CRC-32 of the rest (4 bytes, little-endian)
 *   publishing time in microseconds, status, flags
 *   the record's fields; the progress's fields, if it is running
 *   count, and that many neighbours' ids
 *   count, and that many outlooks
 *   count, shift, and for each sample the changes in time, need, CPU and bytes read
 *   count; unless 0, the events' size and the events, deflated
 *   with PACK_HAS_TRAILER: lists of attributes, further resources, series and nodes; their size (4 bytes)
 *
 * Fields are tags and values up to a tag of 0. A tag is twice the row's number from 1, plus 1 for text. Text
 * ends with a NUL. A number is four times its digits plus the number of thousands to divide them by; or, plus
 * 3, an odd number and the places to shift it left.
 *
 * Readers skip the tags, flags, resources and final bytes that they do not know, so all of these can be added
 * to. */
#pragma once

#include "history/masking.h"
#include <headroom/identity.h>

/* Longer texts and lists are cut. Together these keep a record below PACK_MAX_BYTES. */
#define PACK_MAX_TEXT_BYTES 4096
#define PACK_MAX_SAMPLES 128
#define PACK_MAX_OUTLOOKS 64
#define PACK_MAX_BYTES (4 << 20)

#define PACK_CHECKSUM_BYTES 4
#define PACK_SHIFTED 3
#define PACK_SHIFT_BITS 6

enum { PACK_HAS_SUBMIT = 1, PACK_HAS_EXIT_CODE = 2, PACK_HAS_READ = 4, PACK_HAS_TRAILER = 8 };

/* The run was named by today's rules; any other is recognised afresh as it is unpacked. When the rules next
 * change, this takes a new bit, and RECOGNITION_VERSION goes up. */
enum { PACK_IS_RECOGNISED = 16, RECOGNITION_VERSION = 2 };

/* Without this, "account" is the only attribute of the table, and any other key is a parameter's. */
enum { PACK_HAS_JOB_ROWS = 32 };

/* The run was masked by today's rules. Any other is masked as it is unpacked, until it is packed anew. */
enum { PACK_IS_MASKED = 64 };

struct packed {
    unsigned char *bytes;
    size_t size;
    bool is_checked; /* by packed_check, so unpacking need not */
    size_t offset;   /* in the run file that it was read from */
};

typedef int packed_visitor(const struct packed *packed, void *context);

/* The curve and series are thinned if the record would otherwise take over 2 KiB on disk.
 * `published_sec` orders two records with one id; see `revision`. */
int record_pack(const struct record *record, double published_sec, struct packed *packed);
void packed_release(struct packed *packed);

/* A packed_visitor that replaces the struct packed in `copy`. */
int packed_copy(const struct packed *packed, void *copy);

/* Whether the checksum is right. packed_check also remembers that it is. */
bool packed_is_intact(const struct packed *packed);
bool packed_check(struct packed *packed);

/* The record borrows from the packed bytes and from the rest of this structure. */
struct unpacked {
    struct record record;
    /* Of two records with one id the higher wins: an outcome over `lost` or `running`, then the later
     * published. */
    int64_t revision;
    double published_sec;
    struct hr_sample curve[PACK_MAX_SAMPLES];
    struct hr_outlook outlooks[PACK_MAX_OUTLOOKS];
    struct hr_attribute attributes[RECORD_MAX_ATTRIBUTES];
    struct hr_series series[HR_MAX_SERIES];
    struct hr_point points[HR_MAX_SERIES][HR_MAX_POINTS];
    struct hr_part parts[HR_MAX_PARTS];
    struct hr_identity identity; /* of a run that was recognised afresh */
    struct masked_record masked;
};

/* Gives a run the name that its command has today, which it then borrows from `identity`. */
void record_recognise(struct record *record, struct hr_identity *identity);

/* Leaves out the events, and so leaves nothing to free. -EBADMSG for damaged bytes. */
int record_unpack(const struct packed *packed, struct unpacked *unpacked);

/* Faster, and only for its fields and attributes. It may not notice damage. */
int record_peek(const struct packed *packed, struct unpacked *unpacked);

/* Whether the bytes may hold what today's rules would mask. */
bool packed_needs_masking(const struct packed *packed);

/* Lends a visitor the packed record, or in its place a masked one if it needs that. */
int packed_visit_masked(const struct packed *packed, packed_visitor *visit, void *context);

/* Unpacks a record and lends it to a visitor. */
int packed_visit(const struct packed *packed, bool with_events, record_visitor *visit, void *context);
