/* A job's parameters as the predictor keeps them: names and categories as hashes. */
#pragma once

#include <headroom/attributes.h>
#include <stdint.h>

struct parameter {
    uint32_t key;
    uint32_t category; /* 0 for a number */
    float number;
    bool is_input; /* the size of one input among several */
};

struct job_parameters {
    const struct parameter *all;
    uint32_t count;
    float threads;       /* 0 if no option sets them */
    bool threads_sure;   /* the option cannot mean anything else */
    uint64_t categories; /* a hash of those that are categories; 0 if there are none */
    uint64_t values;     /* a hash of all but the sizes of inputs and the index in an array */
};

/* The result points into `storage`. */
struct job_parameters hr_parameters_of(const struct hr_job *job, struct parameter storage[HR_MAX_PARAMETERS]);

uint32_t hr_parameter_key(const char *name);

/* NULL if there is none. */
const struct parameter *hr_parameter_find(const struct job_parameters *parameters, uint32_t key);
