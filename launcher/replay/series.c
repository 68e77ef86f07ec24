#include "replay/series.h"
#include <errno.h>
#include <jansson.h>
#include <string.h>

enum column { GRANT, PEAK_P50, PEAK_P90, RUNTIME_P50, RUNTIME_P90, COLUMN_COUNT };

static const char *const column_keys[COLUMN_COUNT] = {"grant", "peak_p50", "peak_p90", "runtime_p50",
                                                      "runtime_p90"};

static double cell_of(const struct replay_step *step, enum column column) {
    const double cells[COLUMN_COUNT] = {step->grant_bytes, step->peak_p50_bytes, step->peak_p90_bytes,
                                        step->runtime_p50_sec, step->runtime_p90_sec};
    return cells[column];
}

/* There are millions of numbers and most repeat the one before, so a tree of JSON values would take longer
 * to build and print than the replay takes to run. */
static void write_column(FILE *stream, const struct replayed *job, enum column column) {
    char text[64] = "null";
    double shown = 0;
    fprintf(stream, ",\"%s\":", column_keys[column]);
    for (size_t i = 0; i <= job->run->curve_count; i++) {
        /* A job that a policy ended keeps its last grant and has no more forecasts. */
        double value = i <= job->sampled ? cell_of(&job->steps[i], column) : column == GRANT ? shown : 0;
        if (value != shown)
            snprintf(text, sizeof text, value <= 0 ? "null" : column < RUNTIME_P50 ? "%.0f" : "%.7g", value);
        shown = value;
        putc_unlocked(i ? ',' : '[', stream);
        fputs_unlocked(text, stream);
    }
    putc_unlocked(']', stream);
}

static void write_moment(FILE *stream, const char *key, double t_sec) {
    fprintf(stream, t_sec < 0 ? ",\"%s\":null" : ",\"%s\":%.15g", key, t_sec);
}

int series_write(FILE *stream, const struct replayed *job) {
    json_auto_t *id = json_string(job->run->job.id);
    if (!id)
        return -ENOMEM;
    fputs("{\"id\":", stream);
    json_dumpf(id, stream, JSON_ENCODE_ANY);
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        write_column(stream, job, column);
    write_moment(stream, "memory_warning_at", job->memory_warning_sec);
    write_moment(stream, "time_warning_at", job->time_warning_sec);
    fputs("}\n", stream);
    return ferror(stream) ? -errno : 0;
}
