/* Adds up the size of what a job reads, at a bounded cost. Each file counts once. */
#pragma once

#include "probe/settings.h"
#include <headroom/identity.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

/* Past these, the rest of the words are taken to be like the first, and the rest of a folder is left out. */
#define INPUTS_MAX_WORDS 2000
#define INPUTS_MAX_ENTRIES 20000

/* More inputs than this are a list of like things, of which only the total counts. */
#define INPUTS_MAX_APART 4

/* Starts as {0}. */
struct inputs {
    uint64_t named_bytes, other_bytes;
    size_t words, entries;
    struct {
        dev_t device;
        ino_t inode;
    } seen[64];
    size_t seen_count;
    uint64_t apart_bytes[INPUTS_MAX_APART]; /* of each word, pattern or folder, in order */
    size_t count;
    struct settings_numbers settings; /* from the named files that are settings, and so no input */
};

/* A visitor for hr_identify, with the inputs as its context. Folders count for nothing here. */
bool inputs_add_operand(const struct hr_operand *operand, void *inputs);

/* A file, or a folder with all below it. Returns a negative errno; -E2BIG if only part of it was counted. */
int inputs_add_tree(struct inputs *inputs, const char *path);

void inputs_add_stdin(struct inputs *inputs);
uint64_t inputs_bytes(const struct inputs *inputs);
