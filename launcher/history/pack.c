#include "history/pack.h"

#include "history/fields.h"
#include "os/cleanup.h"
#include <endian.h>
#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>
#include <zlib.h>

/* A record of this size takes just under 2 KiB together with its row in the index. */
#define BUDGET_BYTES 1490
#define LEAST_SAMPLES 32
#define SAMPLES_PER_POINT (PACK_MAX_SAMPLES / HR_MAX_POINTS) /* series are thinned along with the curve */
#define SAMPLE_BYTES 16                                      /* hardly any sample takes more than this */

static void put_integer(FILE *out, uint64_t number) {
    for (; number >= 0x80; number >>= 7)
        putc_unlocked((int)(number & 0x7f) | 0x80, out);
    putc_unlocked((int)number, out);
}

static void put_change(FILE *out, uint64_t *last, uint64_t next) {
    put_integer(out, next >= *last ? (next - *last) * 2 : (*last - next) * 2 - 1);
    *last = next;
}

static void put_number(FILE *out, double number) {
    uint64_t integer = (uint64_t)number;
    int zeros = integer > 0 ? __builtin_ctzll(integer) : 0;
    if (number == floor(number) && zeros > PACK_SHIFT_BITS) {
        put_integer(out, ((integer >> zeros) << PACK_SHIFT_BITS | (uint64_t)zeros) * 4 + PACK_SHIFTED);
        return;
    }
    int thousands = number == floor(number) ? 0 : number == round(number * 1e3) / 1e3 ? 1 : 2;
    put_integer(out, (uint64_t)round(number * pow(1e3, thousands)) * 4 + thousands);
}

static void put_text(FILE *out, const char *text) {
    fwrite_unlocked(text, 1, strnlen(text, PACK_MAX_TEXT_BYTES), out);
    putc_unlocked('\0', out);
}

static void put_fields(FILE *out, const struct field *fields, const void *owner) {
    for (size_t row = 1; fields->key; fields++, row++) {
        const char *text = field_get_text(fields, owner);
        double number = field_get_number(fields, owner);
        if (text) {
            put_integer(out, row * 2 + 1);
            put_text(out, text);
        } else if (number != 0) {
            put_integer(out, row * 2);
            put_number(out, number);
        }
    }
    put_integer(out, 0);
}

static void put_list(FILE *out, const struct field *fields, const void *items, size_t count, size_t size) {
    put_integer(out, count);
    for (size_t i = 0; i < count; i++)
        put_fields(out, fields, (const char *)items + i * size);
}

static uint64_t whole(double number) {
    return number > 0 ? (uint64_t)round(fmin(number, FIELD_MAX_NUMBER)) : 0;
}

static void put_curve(FILE *out, const struct hr_run *run, size_t most_samples, bool has_read) {
    struct hr_sample curve[PACK_MAX_SAMPLES];
    size_t count = hr_curve_thin(run->curve, run->curve_count, curve, most_samples);
    uint64_t bits = UINT64_C(1) << 30, t_ms = 0, need = 0, cpu = 0, read = 0;
    for (size_t i = 0; i < count; i++)
        bits |= curve[i].need_bytes;
    int shift = __builtin_ctzll(bits); /* the kernel counts in pages */
    put_integer(out, count);
    put_integer(out, (uint64_t)shift);
    for (const struct hr_sample *sample = curve; sample < curve + count; sample++) {
        put_change(out, &t_ms, whole(sample->t_sec * 1e3));
        put_change(out, &need, whole((double)sample->need_bytes) >> shift);
        put_change(out, &cpu, isnan(sample->cpu_cores) ? 0 : whole(sample->cpu_cores * 1e3) + 1);
        if (has_read)
            put_change(out, &read, whole((double)sample->read_bytes));
    }
}

static int stream_finish(FILE *stream) {
    bool failed = ferror(stream);
    return fclose(stream) != 0 || failed ? -ENOMEM : 0;
}

static int put_deflated(FILE *out, const char *bytes, size_t size) {
    uLongf deflated_size = deflateBound(NULL, size);
    AUTO_FREE unsigned char *deflated = malloc(deflated_size);
    /* zlib's default tables would take far longer to clear than these few bytes take to compress. */
    z_stream stream = {(Bytef *)bytes, (uInt)size, .next_out = deflated, .avail_out = (uInt)deflated_size};
    if (!deflated ||
        deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, 12, 4, Z_DEFAULT_STRATEGY) != Z_OK)
        return -ENOMEM;
    bool is_whole = deflate(&stream, Z_FINISH) == Z_STREAM_END;
    deflateEnd(&stream);
    if (!is_whole)
        return -ENOMEM;
    put_integer(out, size);
    fwrite_unlocked(deflated, 1, stream.total_out, out);
    return 0;
}

static int put_events(FILE *out, const struct record *record) {
    size_t count = MIN(record->event_count, RECORD_MAX_EVENTS), size;
    put_integer(out, count);
    if (count == 0)
        return 0;
    AUTO_FREE char *bytes = NULL;
    FILE *plain = open_memstream(&bytes, &size);
    if (!plain)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        put_fields(plain, event_fields, &record->events[i]);
    return stream_finish(plain) < 0 || !bytes ? -ENOMEM : put_deflated(out, bytes, size);
}

static void put_lists(FILE *out, const struct record *record) {
    size_t neighbours = 0, outlooks = MIN(record->run.outlook_count, PACK_MAX_OUTLOOKS);
    while (neighbours < RECORD_MAX_NEIGHBOURS && record->neighbours[neighbours])
        neighbours++;
    put_integer(out, neighbours);
    for (size_t i = 0; i < neighbours; i++)
        put_text(out, record->neighbours[i]);
    put_list(out, outlook_fields, record->run.outlooks, outlooks, sizeof(struct hr_outlook));
}

/* An attribute may be any number, so it keeps all its bits. With the bytes reversed, a round number becomes a
 * short integer. */
static void put_attributes(FILE *out, const struct hr_job *job) {
    size_t count = MIN(job->extra_count, RECORD_MAX_ATTRIBUTES);
    put_integer(out, count);
    for (size_t i = 0; i < count; i++) {
        const struct hr_attribute *attribute = &job->extra[i];
        uint64_t bits;
        memcpy(&bits, &attribute->number, sizeof bits);
        put_text(out, attribute->key);
        put_integer(out, attribute->text != NULL);
        if (attribute->text)
            put_text(out, attribute->text);
        else
            put_integer(out, __builtin_bswap64(bits));
    }
}

/* The list ends with an empty name. */
static void put_resources(FILE *out, const struct record *record) {
    struct resource_figures figures;
    for (enum hr_resource resource = HR_FIRST_FURTHER; resource < HR_RESOURCE_COUNT; resource++) {
        if (record_get_figures(record, resource, &figures)) {
            put_text(out, hr_resource_describe(resource)->name);
            put_fields(out, resource_fields, &figures);
        }
    }
    put_text(out, "");
}

static void put_series(FILE *out, const struct hr_series *series, size_t most_points) {
    struct hr_point points[HR_MAX_POINTS + 1];
    size_t count = 0;
    uint64_t t_ms = 0;
    for (size_t i = 0; i < series->count; i++) {
        points[count] = series->points[i];
        count = hr_points_thin(points, count + 1, most_points);
    }
    put_text(out, hr_resource_describe(series->resource)->name);
    put_integer(out, series->device);
    put_integer(out, count);
    for (size_t i = 0; i < count; i++) {
        put_change(out, &t_ms, whole(points[i].t_sec * 1e3));
        put_number(out, field_round(points[i].value));
    }
}

static void put_trailer(FILE *out, const struct record *record, size_t most_points) {
    const struct hr_run *run = &record->run;
    size_t series_count = MIN(run->series_count, HR_MAX_SERIES),
           part_count = MIN(run->part_count, HR_MAX_PARTS);
    long start = ftell(out);
    put_attributes(out, &run->job);
    put_resources(out, record);
    put_integer(out, series_count);
    for (size_t i = 0; i < series_count; i++)
        put_series(out, &run->series[i], most_points);
    put_list(out, part_fields, run->parts, part_count, sizeof *run->parts);
    fwrite_unlocked(&(uint32_t){htole32((uint32_t)(ftell(out) - start))}, 1, sizeof(uint32_t), out);
}

static int put_record(FILE *out, const struct record *record, double published_sec, size_t most_samples) {
    const struct hr_run *run = &record->run;
    bool has_read = false;
    for (size_t i = 0; i < run->curve_count; i++)
        has_read |= run->curve[i].read_bytes > 0;
    put_integer(out, whole(published_sec * 1e6));
    put_integer(out, run->status);
    put_integer(out, run->job.has_submit * PACK_HAS_SUBMIT | record->has_exit_code * PACK_HAS_EXIT_CODE |
                         has_read * PACK_HAS_READ | PACK_HAS_TRAILER | PACK_IS_RECOGNISED |
                         PACK_HAS_JOB_ROWS | PACK_IS_MASKED);
    put_fields(out, record_fields, record);
    if (run->status == HR_RUNNING)
        put_fields(out, progress_fields, &record->progress);
    put_lists(out, record);
    put_curve(out, run, MAX(most_samples, LEAST_SAMPLES), has_read);
    int result = put_events(out, record);
    put_trailer(out, record, most_samples / SAMPLES_PER_POINT);
    return result;
}

static uint32_t checksum(const struct packed *packed) {
    return htole32(
        (uint32_t)crc32_z(0, packed->bytes + PACK_CHECKSUM_BYTES, packed->size - PACK_CHECKSUM_BYTES));
}

static int pack(const struct record *record, double published_sec, size_t most_samples,
                struct packed *packed) {
    char *bytes = NULL;
    size_t size;
    FILE *out = open_memstream(&bytes, &size);
    if (!out)
        return -ENOMEM;
    uint32_t sum = 0;
    fwrite_unlocked(&sum, 1, sizeof sum, out);
    int result = put_record(out, record, published_sec, most_samples);
    if (stream_finish(out) < 0 || result < 0 || !bytes) {
        free(bytes);
        return -ENOMEM;
    }
    *packed = (struct packed){(unsigned char *)bytes, size};
    sum = checksum(packed);
    memcpy(bytes, &sum, sizeof sum);
    return 0;
}

int record_pack(const struct record *record, double published_sec, struct packed *packed) {
    /* Below LEAST_SAMPLES only the series shrink, down to two points each. */
    size_t series_count = record->run.series_count,
           least = series_count ? 2 * SAMPLES_PER_POINT : LEAST_SAMPLES;
    for (size_t samples = series_count ? PACK_MAX_SAMPLES
                                       : MAX(MIN(record->run.curve_count, PACK_MAX_SAMPLES), least);
         ;) {
        int result = pack(record, published_sec, samples, packed);
        if (result < 0 || packed->size <= BUDGET_BYTES || samples <= least)
            return result;
        samples -=
            MIN((packed->size - BUDGET_BYTES) / (SAMPLE_BYTES + 4 * series_count) + 1, samples - least);
        packed_release(packed);
    }
}

void packed_release(struct packed *packed) {
    free(packed->bytes);
    *packed = (struct packed){0};
}

int packed_copy(const struct packed *packed, void *copy) {
    unsigned char *bytes = malloc(packed->size);
    if (!bytes)
        return -ENOMEM;
    packed_release(copy);
    *(struct packed *)copy =
        (struct packed){memcpy(bytes, packed->bytes, packed->size), packed->size, packed->is_checked};
    return 0;
}

bool packed_is_intact(const struct packed *packed) {
    if (packed->is_checked || packed->size <= PACK_CHECKSUM_BYTES)
        return packed->is_checked;
    uint32_t sum = checksum(packed);
    return memcmp(packed->bytes, &sum, sizeof sum) == 0;
}

bool packed_check(struct packed *packed) {
    return packed->is_checked = packed_is_intact(packed);
}
