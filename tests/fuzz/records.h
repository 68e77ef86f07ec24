/* What the targets that produce records share. */
#pragma once

#include "history/pack.h"
#include "history/trace.h"
#include "os/cleanup.h"
#include "os/file.h"
#include "report/chart.h"
#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct memory_file {
    int fd;
    char path[32];
};

static inline struct memory_file memory_file_create(const uint8_t *data, size_t size) {
    struct memory_file file = {memfd_create("input", MFD_CLOEXEC)};
    if (file.fd < 0 || file_write_all(file.fd, data, size) < 0)
        abort();
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.fd);
    return file;
}

static inline int record_accept(const struct record *record, void *context) {
    (void)record, (void)context;
    return 0;
}

static inline int record_show(const struct record *record, void *context) {
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (trace_write(out, record) < 0 || fflush(out) != 0)
        abort();
    struct memory_file file = memory_file_create((const uint8_t *)text, size);
    if (trace_read(file.path, record_accept, context, &(struct error){""}) < 0)
        abort();
    close(file.fd);
    details_print(record, &(struct terminal){.out = out, .columns = 24});
    return fclose(out);
}

/* Whatever a reader accepts must survive being stored, exported, read again and drawn. */
static inline int record_exercise(const struct record *record, void *context) {
    CLEANUP(packed_release) struct packed packed = {0};
    if (record_pack(record, 1, &packed) < 0 || packed_visit(&packed, true, record_show, context) < 0)
        abort();
    return 0;
}
