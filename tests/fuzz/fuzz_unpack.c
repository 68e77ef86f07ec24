/* The decoding of stored runs and their curves, behind a checksum that is always right. */
#include "history/pack.h"
#include "records.h"
#include <endian.h>
#include <string.h>
#include <zlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(packed_release)
    struct packed packed = {malloc(PACK_CHECKSUM_BYTES + size), PACK_CHECKSUM_BYTES + size};
    uint32_t sum = htole32((uint32_t)crc32_z(0, data, size));
    memcpy(packed.bytes, &sum, sizeof sum);
    memcpy(packed.bytes + sizeof sum, data, size);
    packed_visit(&packed, true, record_exercise, NULL);
    return 0;
}
