#include "job/deadline.h"

#include "os/clock.h"
#include <math.h>

void deadline_init(struct deadline *deadline, const struct allocation *allocation) {
    *deadline = (struct deadline){.allocation = allocation};
}

void deadline_destroy(struct deadline *deadline) {
    deadline->allocation = NULL;
}

double deadline_follow(struct deadline *deadline, struct watch *watch) {
    if (!deadline->is_set && deadline->allocation->deadline_epoch_sec > 0)
        watch_set_deadline(watch, deadline->allocation->deadline_epoch_sec - clock_epoch_sec());
    deadline->is_set = true;
    return INFINITY;
}
