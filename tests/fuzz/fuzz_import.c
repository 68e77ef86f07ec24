/* Every importer. Seeds: tests/history/formats */
#include "history/import/import.h"
#include "records.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct memory_file file = memory_file_create(data, size);
    struct error error;
    struct import import = {
        .visit = record_exercise, .error = &error, .own_user = "ann", .written_sec = 1.7e9};
    if (lines_open(&import.lines, file.path, &error) == 0)
        import_read(&import);
    lines_close(&import.lines);
    close(file.fd);
    return 0;
}
