#include "history/fields.h"
#include "history/pack.h"
#include "history/pack_layout.h"
#include "os/cleanup.h"
#include <errno.h>
#include <math.h>
#include <string.h>
#include <zlib.h>

#define REVISION_TIME_BITS 60

/* Once damaged, an input gives only zeros, which end every list. */
struct input {
    const unsigned char *at, *end;
    bool damaged;
};

static uint64_t give_up(struct input *in) {
    in->damaged = true;
    in->at = in->end;
    return 0;
}

static uint64_t take_integer(struct input *in) {
    uint64_t number = 0;
    for (int shift = 0; shift < 64 && in->at < in->end; shift += 7) {
        number |= (uint64_t)(*in->at & 0x7f) << shift;
        if (*in->at++ < 0x80)
            return number;
    }
    return give_up(in);
}

static uint64_t take_at_most(struct input *in, uint64_t most) {
    uint64_t number = take_integer(in);
    return number <= most ? number : give_up(in);
}

static uint64_t take_change(struct input *in, uint64_t *last, uint64_t most) {
    uint64_t change = take_integer(in);
    *last += change % 2 ? ~(change / 2) : change / 2;
    return *last <= most ? *last : give_up(in);
}

static double take_number(struct input *in) {
    static const double divisors[] = {1, 1e3, 1e6};
    uint64_t code = take_integer(in), digits = code / 4;
    if (code % 4 == PACK_SHIFTED)
        return ldexp((double)(digits >> PACK_SHIFT_BITS), (int)(digits % (1 << PACK_SHIFT_BITS)));
    return (double)digits / divisors[code % 4];
}

static const char *take_text(struct input *in) {
    const unsigned char *text = in->at, *nul = memchr(text, '\0', (size_t)(in->end - text));
    if (!nul) {
        give_up(in);
        return NULL;
    }
    in->at = nul + 1;
    return (const char *)text;
}

static void take_fields(struct input *in, const struct field *fields, void *owner) {
    size_t rows = 0;
    while (fields[rows].key)
        rows++;
    for (uint64_t tag; (tag = take_integer(in)) != 0;) {
        const struct field *field = tag / 2 - 1 < rows ? &fields[tag / 2 - 1] : NULL;
        bool is_text = tag % 2;
        const char *text = is_text ? take_text(in) : NULL;
        double number = is_text ? 0 : take_number(in);
        if (field && is_text != (field->type == FIELD_TEXT))
            give_up(in);
        else if (field && is_text)
            field_set_text(field, owner, text);
        else if (field)
            field_set_number(field, owner, number);
    }
}

static void take_lists(struct input *in, struct unpacked *unpacked) {
    struct record *record = &unpacked->record;
    for (size_t i = 0, count = take_at_most(in, RECORD_MAX_NEIGHBOURS); i < count; i++)
        record->neighbours[i] = take_text(in);
    record->run.outlooks = unpacked->outlooks;
    record->run.outlook_count = take_at_most(in, PACK_MAX_OUTLOOKS);
    for (size_t i = 0; i < record->run.outlook_count; i++) {
        unpacked->outlooks[i] = (struct hr_outlook){0};
        take_fields(in, outlook_fields, &unpacked->outlooks[i]);
    }
}

static void take_curve(struct input *in, struct unpacked *unpacked, bool has_read) {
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

static int take_events(struct input *in, struct unpacked *unpacked) {
    size_t count = take_at_most(in, RECORD_MAX_EVENTS);
    if (count == 0)
        return 0;
    uLongf size = take_at_most(in, PACK_MAX_BYTES);
    unpacked->event_bytes = malloc(size + 1);
    unpacked->events = calloc(count, sizeof *unpacked->events);
    if (!unpacked->event_bytes || !unpacked->events)
        return -ENOMEM;
    int code = uncompress(unpacked->event_bytes, &size, in->at, (uLong)(in->end - in->at));
    if (code != Z_OK)
        return code == Z_MEM_ERROR ? -ENOMEM : -EBADMSG;
    struct input plain = {unpacked->event_bytes, unpacked->event_bytes + size};
    for (size_t i = 0; i < count; i++)
        take_fields(&plain, event_fields, &unpacked->events[i]);
    unpacked->record.events = unpacked->events;
    unpacked->record.event_count = count;
    return plain.damaged ? -EBADMSG : 0;
}

static int64_t take_revision(struct input *in, enum hr_status *status) {
    uint64_t published_usec = take_at_most(in, (UINT64_C(1) << REVISION_TIME_BITS) - 1);
    *status = (enum hr_status)take_at_most(in, HR_LOST);
    uint64_t rank = *status == HR_LOST || *status == HR_RUNNING ? 0 : 1;
    return (int64_t)(rank << REVISION_TIME_BITS | published_usec);
}

static int unpack(const struct packed *packed, bool with_events, struct unpacked *unpacked) {
    struct record *record = &unpacked->record;
    *record = (struct record){0};
    unpacked->events = NULL;
    unpacked->event_bytes = NULL;
    if (!packed_is_intact(packed))
        return -EBADMSG;
    struct input in = {packed->bytes + PACK_CHECKSUM_BYTES, packed->bytes + packed->size};
    unpacked->revision = take_revision(&in, &record->run.status);
    uint64_t flags = take_integer(&in);
    record->run.job.has_submit = flags & PACK_HAS_SUBMIT;
    record->has_exit_code = flags & PACK_HAS_EXIT_CODE;
    take_fields(&in, record_fields, record);
    if (record->run.status == HR_RUNNING)
        take_fields(&in, progress_fields, &record->progress);
    take_lists(&in, unpacked);
    take_curve(&in, unpacked, flags & PACK_HAS_READ);
    int result = with_events ? take_events(&in, unpacked) : 0;
    return in.damaged || !record->run.job.id ? -EBADMSG : result;
}

int record_unpack(const struct packed *packed, struct unpacked *unpacked) {
    return unpack(packed, false, unpacked);
}

static void unpacked_release(struct unpacked *unpacked) {
    free(unpacked->events);
    free(unpacked->event_bytes);
}

int packed_visit(const struct packed *packed, bool with_events, record_visitor *visit, void *context) {
    CLEANUP(unpacked_release) struct unpacked unpacked;
    int result = unpack(packed, with_events, &unpacked);
    return result < 0 ? result : visit(&unpacked.record, context);
}
