/* A request in the words of the system that it is to be pasted into. */
#pragma once

#include <headroom/predictor.h>

enum request_syntax {
    SYNTAX_SLURM,
    SYNTAX_PBS,
    SYNTAX_LSF,
    SYNTAX_GRID_ENGINE,
    SYNTAX_HTCONDOR,
    SYNTAX_NEXTFLOW,
    SYNTAX_SNAKEMAKE,
    SYNTAX_HEADROOM,
};

/* Indexed by the enum, and ended by NULL. */
extern const char *const request_syntax_names[];

#define REQUEST_CHUNKS_SIZE 256

enum memory_basis { MEMORY_PER_NODE, MEMORY_PER_CPU, MEMORY_PER_GPU };

/* How a job has asked so far. Schedulers refuse a request that mixes two ways of asking, so advice keeps to
 * the job's. 0 or empty where nothing is known. */
struct request_form {
    enum request_syntax syntax;
    enum memory_basis basis;
    double cpus, gpus, tasks;         /* on the first node */
    char chunks[REQUEST_CHUNKS_SIZE]; /* PBS's "select=..." or Torque's "nodes=..." */
    char parallel_environment[32];
    double most_bytes, most_sec; /* no figure goes above these */
};

struct request_text {
    char text[REQUEST_CHUNKS_SIZE + 128];
};

/* Such as "--mem=6G --time=1:20:00". Figures are rounded up to round ones, and those that are 0 left out. */
struct request_text request_format(const struct request_form *form, const struct hr_request *request);

/* A sentence that starts with ". " if Slurm does not allow the request's time, or might not; else empty. */
struct request_text request_caveat(const struct request_form *form, const struct hr_request *request);
