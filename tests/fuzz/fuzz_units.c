#include "records.h"

#include "os/cleanup.h"
#include "text/units.h"
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_FREE char *text = strndup((const char *)data, size);
    struct error error;
    uint64_t bytes;
    double seconds;
    /* Whatever is accepted can be printed, and what is printed can be read again. */
    if (size_parse(text, &bytes, &error) == 0 &&
        size_parse(size_format((double)bytes).text, &bytes, &error) < 0)
        abort();
    if (duration_parse(text, &seconds, &error) == 0 &&
        duration_parse(duration_format(seconds).text, &seconds, &error) < 0)
        abort();
    signal_name(signal_parse(text));
    if (strpbrk(text_make_printable(text), "\n\r\033\177"))
        abort();
    return 0;
}
