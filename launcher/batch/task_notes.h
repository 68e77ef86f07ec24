/* The options that a task may give for itself, in a comment at the end of its line:
 *
 *     bwa mem ref.fa a.fq > a.sam  # headroom: --cpus 8 --memory 6G */
#pragma once

#include "batch/tasks.h"

/* Cuts the comment off a line, and returns what followed "headroom:", or an empty string. `storage` has room
 * for the line. */
const char *task_notes_split(char *line, char *storage);

/* Sets the task's limits, name and input from its notes, unquoted as the shell would. Nothing is expanded.
 * The last two point into `storage`, which has room for the notes. */
int task_notes_apply(struct task *task, char *storage, struct error *error);
