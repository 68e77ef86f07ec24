#include <headroom/run.h>
#include <string.h>

enum { JOB_STRINGS = 8 };

size_t hr_job_copy_strings(struct hr_job *job, char *storage) {
    const char **strings[JOB_STRINGS] = {&job->id,     &job->user,  &job->name, &job->arguments,
                                         &job->folder, &job->label, &job->node, &job->queue};
    size_t used = 0;
    for (size_t i = 0; i < JOB_STRINGS; i++) {
        size_t size = *strings[i] ? strlen(*strings[i]) + 1 : 0;
        if (storage && size)
            *strings[i] = memcpy(storage + used, *strings[i], size);
        used += size;
    }
    return used;
}
