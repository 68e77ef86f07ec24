/* What pack.c writes and unpack.c reads. Integers are LEB128.
 *
 *   CRC-32 of the rest (4 bytes, little-endian)
 *   publishing time in microseconds, status, flags
 *   the record's fields; the progress's fields, if it is running
 *   count, and that many neighbours' ids
 *   count, and that many outlooks
 *   count, shift, and for each sample the changes in time, need, CPU and bytes read
 *   count; unless 0, the events' size and the events, deflated
 *
 * Fields are tags and values up to a tag of 0. A tag is twice the row's number from 1, plus 1 for text, so a
 * reader can skip a field that it does not know. Text ends with a NUL. A number is four times its digits plus
 * the number of thousands to divide them by; or, plus 3, an odd number and the places to shift it left. */
#pragma once

#define PACK_CHECKSUM_BYTES 4
#define PACK_SHIFTED 3
#define PACK_SHIFT_BITS 6

enum { PACK_HAS_SUBMIT = 1, PACK_HAS_EXIT_CODE = 2, PACK_HAS_READ = 4 };
