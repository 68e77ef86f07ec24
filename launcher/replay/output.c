#include "replay/output.h"

#include "report/outcome.h"
#include <errno.h>
#include <jansson.h>

/* Writes the figure at `offset` of every step. There are millions of numbers and most repeat the one before,
 * so a tree of JSON values would take longer to build and print than the replay takes to run. */
static void write_forecasts(FILE *stream, const struct replayed *job, size_t offset, const char *format) {
    char text[64] = "null";
    double shown = 0;
    for (size_t i = 0; i <= job->run->curve_count; i++) {
        /* A job that a policy ended keeps its last grant and has no more forecasts. */
        double next = i <= job->sampled ? *(const double *)((const char *)&job->steps[i] + offset)
                      : offset == offsetof(struct replay_step, grant_bytes) ? shown
                                                                            : 0;
        if (next != shown)
            snprintf(text, sizeof text, next <= 0 ? "null" : format, next);
        shown = next;
        putc_unlocked(i ? ',' : '[', stream);
        fputs_unlocked(text, stream);
    }
    putc_unlocked(']', stream);
}

static void write_resource(FILE *stream, const struct replayed *job, enum hr_resource resource) {
    const struct hr_resource_row *row = hr_resource_describe(resource);
    const char *format = row->unit == HR_UNIT_BYTES ? "%.0f" : "%.7g";
    double warning_sec = job->warning_sec[resource];
    fprintf(stream, ",\"%s_p50\":", quantity_of(resource).key);
    write_forecasts(stream, job, offsetof(struct replay_step, p50[resource]), format);
    fprintf(stream, ",\"%s_p90\":", quantity_of(resource).key);
    write_forecasts(stream, job, offsetof(struct replay_step, p90[resource]), format);
    fprintf(stream, warning_sec < 0 ? ",\"%s_warning_at\":null" : ",\"%s_warning_at\":%.15g", row->name,
            warning_sec);
}

static int begin_job(FILE *stream, const struct replayed *job) {
    json_auto_t *id = json_string(job->run->job.id);
    if (!id)
        return -ENOMEM;
    fputs("{\"id\":", stream);
    json_dumpf(id, stream, JSON_ENCODE_ANY);
    return 0;
}

int replay_write_requests(FILE *stream, const struct replayed *job) {
    static const char *const keys[HR_SIZED_RESOURCES] = {[HR_MEMORY] = "memory", [HR_TIME] = "walltime"};
    if (begin_job(stream, job) < 0)
        return -ENOMEM;
    for (enum hr_resource resource = 0; resource < HR_SIZED_RESOURCES; resource++) {
        fprintf(stream, ",\"%s\":[", keys[resource]);
        for (size_t i = 0; i < job->tries[resource].count; i++)
            fprintf(stream, i ? ",%.0f" : "%.0f", job->tries[resource].amounts[i]);
        putc(']', stream);
    }
    for (enum hr_resource resource = 0; resource < HR_SIZED_RESOURCES; resource++) {
        fprintf(stream, "%s\"%s\":", resource ? "," : ",\"booking\":{", keys[resource]);
        fprintf(stream, job->bookings[resource] > 0 ? "%.0f" : "null", job->bookings[resource]);
    }
    fputs("}}\n", stream);
    return ferror(stream) ? -errno : 0;
}

int replay_write_forecasts(FILE *stream, const struct replayed *job) {
    if (begin_job(stream, job) < 0)
        return -ENOMEM;
    fputs(",\"grant\":", stream);
    write_forecasts(stream, job, offsetof(struct replay_step, grant_bytes), "%.0f");
    for (enum hr_resource resource = 0; resource < HR_RESOURCE_COUNT; resource++)
        if (resource < HR_CPU || (resource >= HR_FIRST_FURTHER && hr_run_use(job->run, resource) > 0))
            write_resource(stream, job, resource);
    fputs("}\n", stream);
    return ferror(stream) ? -errno : 0;
}
