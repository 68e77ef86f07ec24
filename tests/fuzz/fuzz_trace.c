/* The trace reader. Seeds: tests/fuzz/trace */
#include "records.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct memory_file file = memory_file_create(data, size);
    trace_read(file.path, record_exercise, NULL, &(struct error){""});
    close(file.fd);
    return 0;
}
