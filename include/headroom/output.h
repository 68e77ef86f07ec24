/* What a job prints: counters that show its progress, and a runtime's own out-of-memory error.
 * docs/internals/method.md has the method. */
#ifndef HEADROOM_OUTPUT_H
#define HEADROOM_OUTPUT_H

#include <headroom/predictor.h>

HR_BEGIN_DECLS

#define HR_MAX_STREAMS 4

/* A piece of output. It need not be whole lines, and may hold any bytes. */
struct hr_output {
    double t_sec; /* when its last byte was printed, on the clock of the samples */
    const char *text;
    size_t length;
    unsigned stream;  /* which file it is from, below HR_MAX_STREAMS */
    bool follows_gap; /* text was skipped before it */
};

/* Pieces come in order of time. The tracker holds only numbers, hashes and each stream's unfinished word, in
 * bounded memory. Returns 0, -EINVAL or -ENOMEM. */
int hr_tracker_observe_output(struct hr_tracker *tracker, const struct hr_output *output);

/* The strings are constants. */
struct hr_memory_error {
    const char *what;         /* such as "Java's heap" */
    const char *setting;      /* the runtime's option that limits it, such as "-Xmx"; NULL if it has none */
    const char *setting_unit; /* what follows a number of MiB in that option */
    bool is_on_gpu;
    uint64_t refused_bytes; /* the allocation that failed; 0 if the error does not say */
};

/* Looks for a runtime's out-of-memory error in the last output of a job that failed. */
bool hr_memory_error_find(const char *text, size_t length, struct hr_memory_error *error);

/* How much of the output's end is worth that search. */
#define HR_MEMORY_ERROR_BYTES 32768

HR_END_DECLS

#endif
