/* Reads the records that pack.c writes. */
#include "history/fields.h"
#include "history/pack.h"
#include "os/cleanup.h"
#include <errno.h>
#include <math.h>
#include <string.h>
#include <zlib.h>

#define REVISION_TIME_BITS 60

/* Once damaged, an input gives only zeros and empty texts, which end every list. */
struct packed_input {
    const unsigned char *at, *end;
    bool damaged;
};

static uint64_t mark_damaged(struct packed_input *in) {
    in->damaged = true;
    in->at = in->end;
    return 0;
}

static uint64_t take_integer(struct packed_input *in) {
    uint64_t number = 0;
    for (int shift = 0; shift < 64 && in->at < in->end; shift += 7) {
        number |= (uint64_t)(*in->at & 0x7f) << shift;
        if (*in->at++ < 0x80)
            return number;
    }
    return mark_damaged(in);
}

static uint64_t take_at_most(struct packed_input *in, uint64_t most) {
    uint64_t number = take_integer(in);
    return number <= most ? number : mark_damaged(in);
}

static uint64_t take_change(struct packed_input *in, uint64_t *last, uint64_t most) {
    uint64_t change = take_integer(in);
    *last += change % 2 ? ~(change / 2) : change / 2;
    return *last <= most ? *last : mark_damaged(in);
}

static double take_number(struct packed_input *in) {
    static const double divisors[] = {1, 1e3, 1e6};
    uint64_t code = take_integer(in), digits = code / 4;
    if (code % 4 == PACK_SHIFTED)
        return (double)(digits >> PACK_SHIFT_BITS) * (double)(UINT64_C(1) << digits % (1 << PACK_SHIFT_BITS));
    return (double)digits / divisors[code % 4];
}

static const char *take_text(struct packed_input *in) {
    const unsigned char *text = in->at, *nul = memchr(text, '\0', (size_t)(in->end - text));
    if (!nul) {
        mark_damaged(in);
        return "";
    }
    in->at = nul + 1;
    return (const char *)text;
}

static void take_fields(struct packed_input *in, const struct field *fields, void *owner) {
    size_t rows = 0; /* counted only as far as the tags reach */
    for (uint64_t tag; (tag = take_integer(in)) != 0;) {
        while (rows < tag / 2 && fields[rows].key)
            rows++;
        const struct field *field = tag / 2 - 1 < rows ? &fields[tag / 2 - 1] : NULL;
        bool is_text = tag % 2;
        const char *text = is_text ? take_text(in) : NULL;
        double number = is_text ? 0 : take_number(in);
        if (field && (is_text ? !field_set_text(field, owner, text) : field->type < FIELD_REAL))
            mark_damaged(in);
        else if (field && !is_text)
            field_set_number(field, owner, number);
    }
}

static size_t take_list(struct packed_input *in, const struct field *fields, void *items, size_t most,
                        size_t size) {
    size_t count = take_at_most(in, most);
    memset(items, 0, count * size);
    for (size_t i = 0; i < count; i++)
        take_fields(in, fields, (char *)items + i * size);
    return count;
}

static void take_lists(struct packed_input *in, struct unpacked *unpacked) {
    struct record *record = &unpacked->record;
    for (size_t i = 0, count = take_at_most(in, RECORD_MAX_NEIGHBOURS); i < count; i++)
        record->neighbours[i] = take_text(in);
    record->run.outlooks = unpacked->outlooks;
    record->run.outlook_count =
        take_list(in, outlook_fields, unpacked->outlooks, PACK_MAX_OUTLOOKS, sizeof(struct hr_outlook));
}

static void take_curve(struct packed_input *in, struct unpacked *unpacked, bool has_read) {
    size_t count = take_at_most(in, PACK_MAX_SAMPLES);
    uint64_t shift = take_at_most(in, 30), most = (uint64_t)FIELD_MAX_NUMBER;
    uint64_t t_ms = 0, need = 0, cpu = 0, read = 0;
    for (struct hr_sample *sample = unpacked->curve; sample < unpacked->curve + count; sample++) {
        sample->t_sec = (double)take_change(in, &t_ms, most) / 1e3;
        if (sample > unpacked->curve)
            sample->t_sec = fmax(sample->t_sec, sample[-1].t_sec);
        sample->need_bytes = take_change(in, &need, most >> shift) << shift;
        sample->cpu_cores = take_change(in, &cpu, most + 1) > 0 ? (double)(cpu - 1) / 1e3 : NAN;
        sample->read_bytes = has_read ? take_change(in, &read, most) : 0;
    }
    unpacked->record.run.curve = unpacked->curve;
    unpacked->record.run.curve_count = count;
}

/* Attributes were stored from a job's `extra`, so they go straight back there. */
static void take_attribute(struct packed_input *in, struct hr_job *job, uint64_t flags) {
    struct hr_attribute attribute = {take_text(in)};
    if (!(flags & PACK_HAS_JOB_ROWS) && strcmp(attribute.key, "account") != 0)
        attribute.key = parameter_key(attribute.key);
    if (take_integer(in))
        attribute.text = take_text(in);
    else
        memcpy(&attribute.number, &(uint64_t){__builtin_bswap64(take_integer(in))}, sizeof attribute.number);
    if (isfinite(attribute.number))
        job->extra[job->extra_count++] = attribute;
}

static void take_resources(struct packed_input *in, struct record *record) {
    enum hr_resource resource;
    for (const char *name; *(name = take_text(in));) {
        struct resource_figures figures = {0};
        take_fields(in, resource_fields, &figures);
        if (hr_resource_parse(name, &resource))
            record_set_figures(record, resource, &figures);
    }
}

/* False for a resource that this version does not know. */
static bool take_series(struct packed_input *in, struct hr_series *series, struct hr_point *points) {
    uint64_t t_ms = 0;
    *series = (struct hr_series){.points = points};
    bool is_known = hr_resource_parse(take_text(in), &series->resource);
    series->device = (uint32_t)take_at_most(in, INT32_MAX);
    series->count = take_at_most(in, HR_MAX_POINTS);
    for (size_t i = 0; i < series->count; i++) {
        points[i].t_sec = fmax((double)take_change(in, &t_ms, (uint64_t)FIELD_MAX_NUMBER) / 1e3,
                               i ? points[i - 1].t_sec : 0);
        points[i].value = field_round(take_number(in));
    }
    return is_known;
}

/* Also moves the input's end back to where the trailer starts. */
static void take_trailer(struct packed_input *in, struct unpacked *unpacked, uint64_t flags) {
    struct hr_run *run = &unpacked->record.run;
    uint32_t size;
    memcpy(&size, in->end - sizeof size, sizeof size);
    if ((int64_t)le32toh(size) > in->end - in->at - (int64_t)sizeof size) {
        mark_damaged(in);
        return;
    }
    struct packed_input trailer = {in->end - sizeof size - le32toh(size), in->end - sizeof size};
    in->end = trailer.at;
    run->job.extra = unpacked->attributes;
    run->job.extra_capacity = RECORD_MAX_ATTRIBUTES;
    run->series = unpacked->series;
    run->parts = unpacked->parts;
    for (size_t left = take_at_most(&trailer, RECORD_MAX_ATTRIBUTES); left > 0; left--)
        take_attribute(&trailer, &run->job, flags);
    take_resources(&trailer, &unpacked->record);
    for (size_t left = take_at_most(&trailer, HR_MAX_SERIES); left > 0; left--)
        run->series_count +=
            take_series(&trailer, &unpacked->series[run->series_count], unpacked->points[run->series_count]);
    run->part_count = take_list(&trailer, part_fields, unpacked->parts, HR_MAX_PARTS, sizeof *run->parts);
    in->damaged |= trailer.damaged;
}

/* `*storage` holds the events and their texts, for free(). */
static int take_events(struct packed_input *in, struct record *record, void **storage) {
    size_t count = take_at_most(in, RECORD_MAX_EVENTS);
    if (count == 0)
        return 0;
    uLongf size = take_at_most(in, PACK_MAX_BYTES);
    struct event *events = *storage = calloc(1, count * sizeof *events + size + 1);
    if (!events)
        return -ENOMEM;
    unsigned char *bytes = (unsigned char *)(events + count);
    int code = uncompress(bytes, &size, in->at, (uLong)(in->end - in->at));
    if (code != Z_OK)
        return code == Z_MEM_ERROR ? -ENOMEM : -EBADMSG;
    struct packed_input plain = {bytes, bytes + size};
    for (size_t i = 0; i < count; i++)
        take_fields(&plain, event_fields, &events[i]);
    record->events = events;
    record->event_count = count;
    return plain.damaged ? -EBADMSG : 0;
}

static int64_t take_revision(struct packed_input *in, enum hr_status *status) {
    uint64_t published_usec = take_at_most(in, (UINT64_C(1) << REVISION_TIME_BITS) - 1);
    *status = (enum hr_status)take_at_most(in, HR_LOST);
    uint64_t rank = *status == HR_LOST || *status == HR_RUNNING ? 0 : 1;
    return (int64_t)(rank << REVISION_TIME_BITS | published_usec);
}

void record_recognise(struct record *record, struct hr_identity *identity) {
    if (!hr_identify_stored(&record->run.job, identity))
        return;
    record->run.job.name = identity->name;
    record->run.job.arguments = identity->arguments;
}

/* Returns the flags. */
static uint64_t take_head(struct packed_input *in, struct unpacked *unpacked) {
    struct record *record = &unpacked->record;
    *record = (struct record){0};
    unpacked->revision = take_revision(in, &record->run.status);
    unpacked->published_sec = (double)(unpacked->revision % (INT64_C(1) << REVISION_TIME_BITS)) / 1e6;
    uint64_t flags = take_integer(in);
    record->run.job.has_submit = flags & PACK_HAS_SUBMIT;
    record->has_exit_code = flags & PACK_HAS_EXIT_CODE;
    take_fields(in, record_fields, record);
    return flags;
}

int record_peek(const struct packed *packed, struct unpacked *unpacked) {
    if (packed->size <= PACK_CHECKSUM_BYTES)
        return -EBADMSG;
    struct packed_input in = {packed->bytes + PACK_CHECKSUM_BYTES, packed->bytes + packed->size};
    uint64_t flags = take_head(&in, unpacked);
    if (!(flags & PACK_IS_MASKED) && unpacked->record.run.job.command)
        return record_unpack(packed, unpacked); /* its name may change */
    if (flags & PACK_HAS_TRAILER)
        take_trailer(&in, unpacked, flags);
    if (!(flags & PACK_IS_MASKED))
        record_mask_names(&unpacked->record, &unpacked->masked.texts);
    return in.damaged || !unpacked->record.run.job.id ? -EBADMSG : 0;
}

static int unpack(const struct packed *packed, void **events, struct unpacked *unpacked) {
    struct record *record = &unpacked->record;
    if (!packed_is_intact(packed))
        return -EBADMSG;
    struct packed_input in = {packed->bytes + PACK_CHECKSUM_BYTES, packed->bytes + packed->size};
    uint64_t flags = take_head(&in, unpacked);
    if (record->run.status == HR_RUNNING)
        take_fields(&in, progress_fields, &record->progress);
    take_lists(&in, unpacked);
    take_curve(&in, unpacked, flags & PACK_HAS_READ);
    if (flags & PACK_HAS_TRAILER)
        take_trailer(&in, unpacked, flags);
    if (!(flags & PACK_IS_RECOGNISED))
        record_recognise(record, &unpacked->identity);
    if (!(flags & PACK_IS_MASKED) && record_mask(record, &unpacked->masked) < 0)
        return -ENOMEM;
    int result = events ? take_events(&in, record, events) : 0;
    bool is_sound =
        record->run.job.id && (record->part.count == 0 || record->part.index < record->part.count);
    return in.damaged || !is_sound ? -EBADMSG : result;
}

int record_unpack(const struct packed *packed, struct unpacked *unpacked) {
    return unpack(packed, NULL, unpacked);
}

int packed_visit(const struct packed *packed, bool with_events, record_visitor *visit, void *context) {
    AUTO_FREE void *events = NULL;
    struct unpacked unpacked;
    int result = unpack(packed, with_events ? &events : NULL, &unpacked);
    return result < 0 ? result : visit(&unpacked.record, context);
}

bool packed_needs_masking(const struct packed *packed) {
    enum hr_status status;
    if (packed->size <= PACK_CHECKSUM_BYTES)
        return false;
    struct packed_input in = {packed->bytes + PACK_CHECKSUM_BYTES, packed->bytes + packed->size};
    take_revision(&in, &status);
    return !(take_integer(&in) & PACK_IS_MASKED);
}

int packed_visit_masked(const struct packed *packed, packed_visitor *visit, void *context) {
    if (!packed_needs_masking(packed))
        return visit(packed, context);
    AUTO_FREE void *events = NULL;
    CLEANUP(packed_release) struct packed masked = {0};
    struct unpacked unpacked;
    int result = unpack(packed, &events, &unpacked);
    if (result == 0)
        result = record_pack(&unpacked.record, unpacked.published_sec, &masked);
    return result < 0 ? result : visit(&masked, context);
}
