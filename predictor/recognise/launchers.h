/* Sees past programs that only start another: wrappers such as nice, launchers such as srun, containers, and
 * front ends such as torchrun. Those that no table lists are known by their names and by what follows them.
 */
#pragma once

#include "recognise/programs.h"

/* A simple command, of at least one word. */
struct hr_command {
    const struct hr_word *words;
    size_t count;
    bool (*is_executable)(const struct hr_word *word, void *context); /* NULL if files cannot be seen */
    void *context;
};

struct hr_target hr_target_find(const struct hr_command *command);
