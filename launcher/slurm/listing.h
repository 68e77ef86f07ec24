/* Reads a listing of squeue's whose fields may hold any text of a user's, even a newline. Each field ends
 * with a separator that is chosen at random, so that no job's name can pass for another field or another job.
 * Root's programs link this. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct listing {
    char separator[20];
    char option[1536]; /* for squeue */
    size_t field_count;
    char *rest; /* set this to squeue's output, which is cut up in place */
};

/* `fields` are squeue's names for them, and end with NULL. Returns false if there is no randomness. */
bool listing_init(struct listing *listing, const char *const *fields);

/* Points at the next job's fields. One that Slurm has no value for is empty. */
bool listing_next(struct listing *listing, char **values);

/* A time limit such as "1-02:00:00", or a size such as "600M" or "1.50G". Both are 0 for "UNLIMITED". */
double listing_seconds(const char *text);
double listing_bytes(const char *text);
