#include <headroom/run.h>
#include <strings.h>

static const char *const names[] = {
    [HR_COMPLETED] = "completed", [HR_FAILED] = "failed",   [HR_OOM] = "oom",   [HR_TIMEOUT] = "timeout",
    [HR_CANCELLED] = "cancelled", [HR_RUNNING] = "running", [HR_LOST] = "lost",
};

const char *hr_status_name(enum hr_status status) {
    return names[status];
}

bool hr_status_parse(const char *word, enum hr_status *status) {
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (strcasecmp(word, names[i]) == 0) {
            *status = (enum hr_status)i;
            return true;
        }
    }
    return false;
}
