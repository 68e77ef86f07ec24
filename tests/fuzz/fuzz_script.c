/* Seeds: tests/fuzz/script */
#include "os/cleanup.h"
#include "scheduler/table.h"
#include "slurm/obstacles.h"
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_FREE char *text = strndup((const char *)data, size);
    script_text_detect(text);
    script_check_run(&(struct script_check){0}, text, (char *[]){NULL});
    for (size_t i = 0; i < SCHEDULER_COUNT; i++) {
        CLEANUP(submission_clear) struct submission submission = {0};
        struct error error;
        if (submission_read(&submission, schedulers[i], (char *[]){"", NULL}, text, &error) < 0)
            continue;
        struct hr_request request = directives_request(&submission.directives);
        struct request_form form = directives_form(&submission.directives);
        if (!(request.cpus >= 0 && request.time_sec >= 0))
            abort();
        directives_describe(&submission.directives, &request);
        request_format(&form, &request);
    }
    return 0;
}
