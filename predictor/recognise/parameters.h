/* What a command is told: its options and arguments, as named numbers and categories. */
#pragma once

#include "recognise/programs.h"
#include <headroom/attributes.h>
#include <stdint.h>

/* Starts as {visit, context}. */
struct parameter_scan {
    hr_parameter_visitor *visit;
    void *context;
    size_t commands, count;
    uint64_t names[HR_MAX_PARAMETERS]; /* hashes of those used so far */
};

/* Visits the parameters of one simple command. If it only hands a line to a shell, those are its variables.
 */
void hr_parameters_scan(struct parameter_scan *scan, const struct hr_word *words, size_t count,
                        const struct hr_target *target);

/* Whether a text is a path or a file's name. */
bool hr_looks_like_file(const char *text);

/* How surely a parameter of this name is a number of threads. */
enum thread_option { NOT_THREADS, MAYBE_THREADS, THREADS };
enum thread_option hr_thread_option(const char *name);
